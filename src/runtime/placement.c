#include "runtime/placement.h"

#include "base/memory.h"
#include "runtime/context.h"

bool oar_reads_on_device(const oar_node *node, const oar_port *port) {
  return !(oar_node_input_flags(node, port) & (OAR_SLOT_SHAPE_ONLY | OAR_SLOT_SIZES)) &&
         !(node->op->device->host_slots >> port->slot & 1);
}

static bool has_type_of(const oar_device_kernel *kernel, const oar_value *value) {
  const oar_dtype dtype = value->constant ? value->constant->dtype : value->dtype;
  return dtype == OAR_NO_DTYPE || (kernel->types & OAR_TYPE(dtype));
}

bool oar_node_suits_device(const oar_node *node) {
  const oar_device_kernel *kernel = node->op->device;
  if (!kernel || node->outputs.count == 0 || !has_type_of(kernel, node->outputs.items->value))
    return false;
  for (size_t i = 0; i < node->inputs.count; i++) {
    const oar_port *port = &node->inputs.items[i];
    if (oar_reads_on_device(node, port) && !has_type_of(kernel, port->value)) return false;
  }
  return !kernel->covers || kernel->covers(node->op, node->attrs);
}

size_t oar_first_weight(const oar_node *node) {
  size_t index = 0;
  while (!(oar_node_input_flags(node, &node->inputs.items[index]) & OAR_SLOT_WEIGHT)) index++;
  return index;
}

/* A weight that the operator refuses is left for the run to report. */
static oar_status upload_arranged(oar_place place, const oar_node *node, size_t index,
                                  oar_tensor **arranged, oar_error *err) {
  oar_tensor *weight = node->inputs.items[index].value->constant;
  oar_call call = {node, node->attrs,
                   .inputs = oar_calloc(node->inputs.count, sizeof(oar_operand))};
  if (!call.inputs) return oar_fail_memory(err);
  call.inputs[index] = oar_operand_of((oar_held){weight});
  oar_view order, dense;
  const bool valid = node->op->device->arrange(&call, &order) == OAR_OK;
  oar_free(call.inputs);
  if (!valid) return OAR_OK;
  OAR_TRY(oar_tensor_allocate(weight->dtype, &order.shape, arranged, err));
  oar_view_of(&(oar_operand){.shape = order.shape}, &dense);
  oar_view_copy(NULL, weight->dtype, weight->data, &order, (*arranged)->data, &dense);
  return oar_tensor_move(arranged, place, err);
}

static oar_status upload_constants(oar_placement *placement, const oar_node *node, oar_error *err) {
  const oar_place place = oar_device_place(placement->device);
  for (size_t i = 0; i < node->inputs.count; i++) {
    const oar_value *value = node->inputs.items[i].value;
    if (!value->constant || !oar_reads_on_device(node, &node->inputs.items[i])) continue;
    oar_tensor **uploaded = &placement->values[value->id].uploaded;
    if (node->op->device->arrange && i == oar_first_weight(node)) {
      oar_placed_value *owner = &placement->values[node->outputs.items->value->id];
      OAR_TRY(upload_arranged(place, node, i, &owner->arranged, err));
    } else if (!*uploaded) {
      *uploaded = oar_tensor_retain(value->constant);
      OAR_TRY(oar_tensor_move(uploaded, place, err));
    }
  }
  return OAR_OK;
}

static oar_status upload_block(oar_placement *placement, const oar_block *block, oar_error *err) {
  for (size_t position = 0; block && position < block->node_count; position++) {
    const oar_node *node = block->nodes[position];
    for (size_t i = 0; i < OAR_COUNT_OF(node->regions); i++)
      OAR_TRY(upload_block(placement, node->regions[i], err));
    if (oar_node_suits_device(node)) OAR_TRY(upload_constants(placement, node, err));
  }
  return OAR_OK;
}

oar_status oar_placement_create(const oar_graph *graph, oar_device *device,
                                oar_placement **placement, oar_error *err) {
  const size_t count = graph->values.count;
  oar_placement *created = oar_calloc(1, sizeof *created + count * sizeof(oar_placed_value));
  *placement = NULL;
  if (!created) return oar_fail_memory(err);
  created->device = device;
  created->count = count;
  for (size_t i = 0; i < graph->body.results.count; i++)
    created->values[graph->body.results.items[i]->id].is_result = true;
  const oar_status status = upload_block(created, &graph->body, err);
  if (status == OAR_OK) {
    *placement = created;
  } else {
    oar_placement_destroy(created);
  }
  return status;
}

void oar_placement_destroy(oar_placement *placement) {
  for (size_t id = 0; placement && id < placement->count; id++) {
    oar_tensor_release(placement->values[id].uploaded);
    oar_tensor_release(placement->values[id].arranged);
  }
  oar_free(placement);
}
