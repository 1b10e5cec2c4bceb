#include "passes/group.h"

#include "base/memory.h"

/* A group's first node has its size, and the others a size of 1 with no fusion. */
static bool is_grouped(const oar_node *node) { return node->fused_count > 0; }

oar_node *oar_free_producer(const oar_block *block, const oar_value *value) {
  oar_node *producer = oar_sole_producer(block, value);
  return producer && !is_grouped(producer) ? producer : NULL;
}

oar_status oar_make_groups(const oar_pass *pass, oar_block *block, const char *fusion,
                           oar_group_finder *find) {
  oar_node **ordered = OAR_ZONE_NEW(&pass->graph->zone, oar_node *, block->node_count);
  bool *placed = oar_calloc(pass->graph->values.count, sizeof(bool)); /* by a member's result */
  size_t unfilled = block->node_count;
  for (size_t position = block->node_count; ordered && placed && position-- > 0;) {
    oar_node *node = block->nodes[position], *members[OAR_MAX_GROUP];
    if (is_grouped(node) && placed[oar_result(node)->id]) continue;
    const size_t count =
        !is_grouped(node) && oar_node_is_plain(node) ? find(block, node, members) : 0;
    if (count < 2) {
      ordered[--unfilled] = node;
      continue;
    }
    for (size_t i = count; i-- > 0;) {
      ordered[--unfilled] = members[i];
      placed[oar_result(members[i])->id] = true;
      members[i]->fused_count = 1;
    }
    members[0]->fusion = pass->find_fusion(fusion);
    members[0]->fused_count = count;
  }
  const bool done = ordered && placed;
  oar_free(placed);
  if (!done) return oar_fail_memory(pass->err);
  for (size_t position = 0; position < block->node_count; position++)
    block->nodes[position] = ordered[position];
  return OAR_OK;
}
