/* Keeps coarse products away from values whose errors the model magnifies. An error in a position
 * is multiplied by the size of the image that it samples, and a loop feeds its errors back to
 * itself. */
#include "base/memory.h"
#include "passes/passes.h"

static bool has_loop(const oar_node *node) {
  for (size_t r = 0; r < OAR_COUNT_OF(node->regions) && node->regions[r]; r++) {
    for (size_t i = 0; i < node->regions[r]->node_count; i++) {
      if (has_loop(node->regions[r]->nodes[i])) return true;
    }
  }
  return node->op->flags & OAR_OP_WHILE;
}

static void mark(const oar_block *block, bool *magnified, bool everything) {
  for (size_t position = block->node_count; position-- > 0;) {
    oar_node *node = block->nodes[position];
    node->exact = everything || has_loop(node);
    for (size_t i = 0; i < node->outputs.count; i++) {
      node->exact |= magnified[node->outputs.items[i].value->id];
    }
    for (size_t r = 0; r < OAR_COUNT_OF(node->regions) && node->regions[r]; r++) {
      mark(node->regions[r], magnified, node->exact);
    }
    for (size_t i = 0; i < node->inputs.count; i++) {
      const oar_port *port = &node->inputs.items[i];
      const unsigned flags = oar_node_input_flags(node, port);
      if (flags & OAR_SLOT_SHAPE_ONLY) continue;
      magnified[port->value->id] |= node->exact || (flags & OAR_SLOT_POSITIONS);
    }
  }
}

oar_status oar_keep_exact(const oar_pass *pass) {
  if (pass->precision == OAR_PRECISION_EXACT) return OAR_OK;
  bool *magnified = oar_calloc(pass->graph->values.count, sizeof *magnified);
  if (!magnified) return oar_fail_memory(pass->err);
  mark(&pass->graph->body, magnified, false);
  oar_free(magnified);
  return OAR_OK;
}
