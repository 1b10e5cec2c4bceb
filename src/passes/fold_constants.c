/* Runs at load what depends on no input, and turns constant tensors into the attributes they
 * supply. */
#include "passes/passes.h"
#include "tensor/cast.h"

static bool supplies_attr(const oar_port *port, size_t index) {
  return port->slot == OAR_SLOT_OF_ATTR((int)index);
}

/* A value that the attribute refuses is left for the run to report. */
static oar_status fold_attr(const oar_pass *pass, oar_node *node, size_t index) {
  const oar_port *ports = node->inputs.items, *end = ports + node->inputs.count;
  int64_t count = 0;
  oar_dtype dtype = OAR_NO_DTYPE;
  for (const oar_port *port = ports; port < end; port++) {
    if (!supplies_attr(port, index)) continue;
    const oar_tensor *part = port->value->constant;
    if (!part || part->dtype == OAR_TENSOR_ARRAY) return OAR_OK;
    count += oar_tensor_count(part);
    if (!dtype) dtype = oar_dtype_is_float(part->dtype) ? OAR_F64 : OAR_I64;
  }
  if (!dtype) return OAR_OK;
  int64_t *numbers = OAR_ZONE_NEW(&pass->graph->zone, int64_t, count), *next = numbers;
  if (!numbers) return oar_fail_memory(pass->err);
  for (const oar_port *port = ports; port < end; port++) {
    if (!supplies_attr(port, index)) continue;
    const oar_tensor *part = port->value->constant;
    oar_cast(part->data, part->dtype, next, dtype, oar_tensor_count(part));
    next += oar_tensor_count(part);
  }
  if (oar_attr_set_numbers(&node->op->attrs[index], node->attrs, numbers, dtype, count,
                           &pass->graph->zone, NULL) == OAR_OK) {
    oar_ports_remove(&node->inputs, OAR_SLOT_OF_ATTR((int)index));
  }
  return OAR_OK;
}

static bool is_constant(const oar_node *node) {
  for (size_t i = 0; i < node->inputs.count; i++) {
    if (!node->inputs.items[i].value->constant) return false;
  }
  return !(node->op->flags & OAR_OP_EFFECT) && !node->regions[0];
}

oar_status oar_fold_constants(const oar_pass *pass, oar_block *block) {
  for (size_t position = 0; position < block->node_count; position++) {
    oar_node *node = block->nodes[position];
    for (size_t index = 0; node->inputs.count && index < node->op->attr_count; index++)
      OAR_TRY(fold_attr(pass, node, index));
    if (!is_constant(node) || !pass->evaluate(pass->evaluate_arg, node)) continue;
    for (size_t i = 0; i < node->outputs.count; i++) node->outputs.items[i].value->producer = NULL;
    block->nodes[position] = NULL;
  }
  return OAR_OK;
}
