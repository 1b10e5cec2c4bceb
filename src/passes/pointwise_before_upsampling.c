/* A 1 x 1 convolution of a map joined to an upsampled one, as in a feature pyramid, is the sum of
 * two convolutions, and one of them can run before the upsampling, on a quarter of the pixels or
 * fewer. */
#include <string.h>

#include "passes/match.h"

static int64_t declared_channels(const oar_value *map) {
  return map->declared.rank == 4 ? map->declared.dims[1] : -1;
}

/* Which of the two joined maps is upsampled, or -1 if the node is not such a convolution. */
static int upsampled_side(const oar_block *block, const oar_node *conv) {
  if (!oar_is_linear_pointwise(conv) || OAR_ATTR_OF(conv, int64_t, "groups") != 1) return -1;
  const oar_value *joined = oar_first_input(conv);
  const oar_node *concat = joined->producer;
  if (joined->home != block || !oar_node_is(concat, "concat") || !oar_node_is_plain(concat) ||
      concat->inputs.count != 2 || OAR_ATTR_OF(concat, int64_t, "axis") != 1)
    return -1;
  const int64_t first = declared_channels(concat->inputs.items[0].value),
                second = declared_channels(concat->inputs.items[1].value);
  if (first < 1 || second < 1 ||
      oar_node_input(conv, "Filter")->constant->shape.dims[1] - first != second)
    return -1;
  for (int side = 0; side < 2; side++) {
    if (oar_is_whole_upsampling(concat->inputs.items[side].value->producer)) return side;
  }
  return -1;
}

/* The convolution of one joined map, with its columns of the filter. */
static oar_node *convolve_part(const oar_pass *pass, const oar_node *conv, oar_value *map,
                               int64_t first, int64_t channels) {
  const oar_tensor *filter = oar_node_input(conv, "Filter")->constant;
  const int64_t rows = filter->shape.dims[0], columns = filter->shape.dims[1];
  oar_node *part = oar_copy_node(pass, conv, map, oar_result(conv));
  float *weights =
      part ? oar_new_weights(pass, part, "Filter", &OAR_SHAPE(rows, channels, 1, 1)) : NULL;
  for (int64_t row = 0; weights && row < rows; row++) {
    memcpy(weights + row * channels, (const float *)filter->data + row * columns + first,
           channels * sizeof(float));
  }
  return weights ? part : NULL;
}

static bool rewrite(const oar_pass *pass, oar_block *block, size_t position, int side) {
  const oar_node *conv = block->nodes[position];
  const oar_port *maps = oar_first_input(conv)->producer->inputs.items;
  const oar_node *upsampling = maps[side].value->producer;
  const int64_t starts[] = {0, declared_channels(maps[0].value)};
  oar_node *small = convolve_part(pass, conv, oar_first_input(upsampling), starts[side],
                                  declared_channels(maps[side].value));
  oar_node *large = convolve_part(pass, conv, maps[!side].value, starts[!side],
                                  declared_channels(maps[!side].value));
  oar_node *grown =
      small ? oar_copy_node(pass, upsampling, oar_result(small), oar_result(conv)) : NULL;
  oar_node *sum = oar_graph_add_node(pass->graph, pass->find_op("elementwise_add"));
  if (!large || !grown || !sum) return false;
  oar_ports_remove(&small->inputs, oar_op_find_input(small->op, "Bias"));
  block->nodes[position] = sum;
  return oar_node_add_input(pass->graph, sum, 0, oar_result(large)) &&
         oar_node_add_input(pass->graph, sum, 1, oar_result(grown)) &&
         oar_node_add_output(pass->graph, sum, 0, oar_result(conv)) &&
         oar_insert_node(pass, block, position, large) &&
         oar_insert_node(pass, block, position, grown) &&
         oar_insert_node(pass, block, position, small);
}

oar_status oar_pointwise_before_upsampling(const oar_pass *pass, oar_block *block) {
  for (size_t position = 0; position < block->node_count; position++) {
    const int side = upsampled_side(block, block->nodes[position]);
    if (side >= 0 && !rewrite(pass, block, position, side)) return oar_fail_memory(pass->err);
  }
  return OAR_OK;
}
