/* The planner's choices on a device: which side runs a call, and what joins it there. */
#include <string.h>

#include "runtime/placement.h"
#include "runtime/plan.h"

static bool is_on_device(const oar_context *context, const oar_port *port) {
  return oar_stored_form(context, port->value).on_device;
}

/* Arithmetic on sizes and counters starts on the host, and is wanted there. */
static bool is_bookkeeping(const oar_context *context, const oar_call *call) {
  const oar_node *node = call->node;
  bool reads = false, reads_floats = false;
  for (size_t i = 0; i < node->inputs.count; i++) {
    if (!oar_reads_on_device(node, &node->inputs.items[i])) continue;
    if (is_on_device(context, &node->inputs.items[i])) return false;
    reads = true;
    reads_floats |= oar_dtype_is_float(call->inputs[i].dtype);
  }
  return oar_bytes(call->outputs) <= OAR_SIZE_ARITHMETIC_BYTES &&
         (node->outputs.items->value->sets_sizes || (reads && !reads_floats));
}

static bool kernel_takes(const oar_device_kernel *kernel, const oar_operand *operand) {
  return (kernel->types & OAR_TYPE(operand->dtype)) && oar_fits_device(operand);
}

static bool kernel_takes_operands(const oar_call *call) {
  const oar_node *node = call->node;
  for (size_t i = 0; i < node->inputs.count; i++) {
    if (oar_reads_on_device(node, &node->inputs.items[i]) &&
        !kernel_takes(node->op->device, &call->inputs[i]))
      return false;
  }
  for (size_t i = 0; i < node->outputs.count; i++) {
    const oar_operand *output = &call->outputs[i];
    if (node->outputs.items[i].slot > 0 ? oar_count(output) > 0
                                        : !kernel_takes(node->op->device, output))
      return false;
  }
  return true;
}

/* Weights that were packed for the CPU are no longer there to upload. */
static void choose_side(const oar_context *context, oar_call *call) {
  const oar_node *node = call->node;
  const oar_device_kernel *kernel = node->op->device;
  if (!kernel || node->prepared || (kernel->covers && !kernel->covers(node->op, call->attrs)) ||
      !kernel_takes_operands(call) || is_bookkeeping(context, call))
    return;
  const oar_placement *placement = context->placement;
  int64_t scratch_bytes = 0;
  call->prepared = placement->values[node->outputs.items->value->id].arranged;
  if (kernel->plan && !kernel->plan(call, placement->device, &scratch_bytes)) {
    call->prepared = NULL;
    return;
  }
  call->device = placement->device;
  call->scratch_bytes = scratch_bytes;
  call->thread_scratch_bytes = 0;
}

oar_status oar_plan_sides(oar_context *context, oar_segment *segment, oar_call *call, bool has_work,
                          oar_buffer **buffers) {
  const oar_node *node = call->node;
  if (has_work) choose_side(context, call);
  for (size_t i = 0; i < node->inputs.count; i++) {
    const oar_port *port = &node->inputs.items[i];
    oar_operand *input = &call->inputs[i];
    if (!oar_reads_elements(node, port)) continue;
    if (call->device && call->prepared && i == oar_first_weight(node)) {
      input->data = ((const oar_tensor *)call->prepared)->data;
      continue;
    }
    oar_form stored = oar_stored_form(context, port->value);
    /* An alias stays where its bytes are. */
    const bool on_device =
        has_work ? call->device && oar_reads_on_device(node, port) : stored.on_device;
    oar_tensor *uploaded = context->placement->values[port->value->id].uploaded;
    if (on_device && uploaded) {
      input->tensor = uploaded;
      input->data = uploaded->data;
      stored.on_device = true;
    }
    OAR_TRY(oar_plan_form(context, segment, port->value, input, stored,
                          (oar_form){input->layout, on_device}, &buffers[i]));
    if (buffers[i]) input->tensor = NULL;
  }
  return OAR_OK;
}

/* The plan is the position of the addition's other input. */
static oar_status run_with_addend(oar_call *calls, size_t count, void *plan) {
  (void)count;
  const oar_call *add = &calls[1];
  oar_node node = *calls[0].node;
  node.epilogue = add->node->epilogue;
  oar_call product = calls[0];
  product.node = &node;
  product.outputs = add->outputs;
  product.addend = &add->inputs[*(size_t *)plan];
  product.scratch = add->scratch;
  return node.op->device->run(&product);
}

static const oar_fusion residual = {"product_add", .run = run_with_addend};

static bool lies_like(const oar_operand *a, const oar_operand *b) {
  return oar_shape_equal(&a->shape, &b->shape) &&
         (a->layout == b->layout || oar_layouts_coincide(&a->shape));
}

oar_status oar_plan_residual(oar_context *context, oar_segment *segment) {
  if (segment->step_count < 2) return OAR_OK;
  oar_step *last = &segment->steps[segment->step_count - 1], *before = last - 1;
  const oar_call *add = last->calls, *product = before->calls;
  if (!add->device || !product->device || before->fusion ||
      !(product->node->op->flags & OAR_OP_EPILOGUE) ||
      !oar_activation_is_identity(&product->node->epilogue) ||
      strcmp(add->node->op->name, "elementwise_add") != 0)
    return OAR_OK;
  const oar_value *value = product->node->outputs.items->value;
  const size_t other = add->node->inputs.items[0].value == value;
  if (add->node->inputs.items[!other].value != value || value->use_count != 1 ||
      !lies_like(product->outputs, add->outputs) || !lies_like(&add->inputs[other], add->outputs))
    return OAR_OK;
  struct {
    oar_call calls[2];
    oar_call_buffers buffers[2];
    size_t other;
  } pair = {{*product, *add}, {*before->buffers, *last->buffers}, other},
    *kept = oar_zone_copy(&context->zone, &pair, 1, sizeof pair);
  if (!kept) return oar_fail_memory(context->err);
  kept->calls[1].scratch_bytes = product->scratch_bytes;
  *before = (oar_step){kept->calls, kept->buffers, 2, &residual, &kept->other};
  segment->step_count--;
  return OAR_OK;
}

static oar_status plan_result(oar_context *context, oar_segment *segment, oar_value *value) {
  oar_binding *binding = oar_binding_of(context, value);
  if (!binding->planned || !binding->buffer->form.on_device ||
      !context->placement->values[value->id].is_result)
    return OAR_OK;
  oar_operand *dense = oar_zone_copy(&context->zone, binding->planned, 1, sizeof *dense);
  if (!dense) return oar_fail_memory(context->err);
  dense->layout = OAR_DENSE;
  oar_buffer *buffer;
  OAR_TRY(oar_plan_form(context, segment, value, dense, oar_stored_form(context, value),
                        (oar_form){OAR_DENSE, context->scope != NULL}, &buffer));
  binding->planned = dense;
  binding->buffer = buffer;
  return OAR_OK;
}

oar_status oar_plan_results(oar_context *context, const oar_block *block, size_t begin,
                            oar_segment *segment) {
  for (size_t position = begin; position < segment->end; position++) {
    const oar_ports *outputs = &block->nodes[position]->outputs;
    for (size_t i = 0; i < outputs->count; i++)
      OAR_TRY(plan_result(context, segment, outputs->items[i].value));
  }
  return OAR_OK;
}
