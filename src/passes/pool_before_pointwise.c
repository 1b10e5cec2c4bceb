/* The mean of a 1 x 1 convolution is that convolution of the mean. Where a squeeze-excite follows
 * one that widens the map, this reads the narrow map instead, and the wide one need never be
 * stored. */
#include <string.h>

#include "passes/match.h"

static bool is_global_mean(const oar_node *node) {
  enum { AVERAGE = 1 };
  if (!oar_node_is(node, "pool2d") || !oar_node_is_plain(node) ||
      OAR_ATTR_OF(node, int, "pooling_type") != AVERAGE ||
      OAR_ATTR_OF(node, int, "data_format") % 2)
    return false;
  const oar_ints size = OAR_ATTR_OF(node, oar_ints, "ksize");
  return OAR_ATTR_OF(node, bool, "adaptive") && size.count == 2 && oar_ints_are_all(size, 1);
}

static bool widens_linearly(const oar_node *conv) {
  if (!oar_is_linear_conv(conv) || !oar_ints_are_all(OAR_ATTR_OF(conv, oar_ints, "paddings"), 0))
    return false;
  const int64_t *dims = oar_node_input(conv, "Filter")->constant->shape.dims;
  return dims[2] == 1 && dims[3] == 1 && dims[0] > dims[1] * OAR_ATTR_OF(conv, int64_t, "groups");
}

static oar_status rewrite(const oar_pass *pass, oar_block *block, size_t position,
                          const oar_node *conv) {
  oar_graph *graph = pass->graph;
  oar_node *pool = block->nodes[position], *copy = oar_graph_add_node(graph, conv->op);
  oar_value *result = oar_result(pool), *mean = oar_graph_add_value(graph, result->name);
  if (!copy || !mean) return oar_fail_memory(pass->err);
  copy->attrs = conv->attrs;
  mean->dtype = OAR_F32;
  mean->declared = OAR_SHAPE(-1, -1, 1, 1);
  mean->producer = pool;
  bool done = oar_node_add_output(graph, copy, 0, result) && oar_block_append(graph, block, copy);
  for (size_t i = 0; done && i < conv->inputs.count; i++) {
    done = oar_node_add_input(graph, copy, conv->inputs.items[i].slot,
                              i ? conv->inputs.items[i].value : mean);
  }
  if (!done) return oar_fail_memory(pass->err);
  pool->inputs.items[0].value = oar_first_input(conv);
  pool->outputs.items[0].value = mean;
  memmove(block->nodes + position + 2, block->nodes + position + 1,
          (block->node_count - position - 2) * sizeof copy);
  block->nodes[position + 1] = copy;
  return OAR_OK;
}

oar_status oar_pool_before_pointwise(const oar_pass *pass, oar_block *block) {
  for (size_t position = 0; position < block->node_count; position++) {
    if (!is_global_mean(block->nodes[position])) continue;
    const oar_value *map = oar_first_input(block->nodes[position]);
    if (map->home == block && map->use_count <= 2 && widens_linearly(map->producer))
      OAR_TRY(rewrite(pass, block, position, map->producer));
  }
  return OAR_OK;
}
