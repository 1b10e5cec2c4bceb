#include "runtime/block.h"

#include "base/memory.h"
#include "runtime/plan.h"
#include "tensor/cast.h"

static oar_held share(const oar_context *context, const oar_value *value) {
  const oar_held held = oar_context_get(context, value);
  oar_tensor_retain(held.tensor);
  return held;
}

static void drop_values(oar_context *context, const oar_block *block, const oar_values *values) {
  for (size_t i = 0; i < values->count; i++) {
    if (values->items[i]->home == block) oar_context_set(context, values->items[i], (oar_held){0});
  }
}

void oar_block_leave(oar_context *context, const oar_block *block) {
  drop_values(context, block, &block->args);
  drop_values(context, block, &block->results);
}

static oar_status read_condition(oar_context *context, const oar_value *value, bool *condition) {
  OAR_TRY(oar_context_densify(context, value));
  const oar_tensor *tensor = oar_context_get(context, value).tensor;
  if (!tensor || tensor->dtype == OAR_TENSOR_ARRAY || oar_tensor_count(tensor) != 1) {
    return oar_fail(context->err, OAR_INVALID_ARGUMENT, "the condition '%s' is not a single value",
                    value->name);
  }
  *condition = oar_load_real(tensor->data, tensor->dtype, 0) != 0;
  return OAR_OK;
}

static oar_status run_if(oar_context *context, const oar_node *node) {
  bool condition;
  OAR_TRY(read_condition(context, node->inputs.items[0].value, &condition));
  const oar_block *branch = node->regions[condition ? 0 : 1];
  OAR_TRY(oar_block_run(context, branch));
  for (size_t i = 0; i < node->outputs.count; i++) {
    oar_context_set(context, node->outputs.items[i].value,
                    share(context, branch->results.items[i]));
  }
  oar_block_leave(context, branch);
  return OAR_OK;
}

/* The node's outputs hold the carried values between one turn and the next. */
static oar_status run_while(oar_context *context, const oar_node *node) {
  const oar_block *body = node->regions[0];
  const oar_port *carried = node->outputs.items;
  bool condition;
  OAR_TRY(read_condition(context, node->inputs.items[0].value, &condition));
  for (size_t i = 0; i < node->outputs.count; i++) {
    oar_context_set(context, carried[i].value, share(context, node->inputs.items[1 + i].value));
  }
  while (condition) {
    OAR_TRY(oar_context_poll(context));
    for (size_t i = 0; i < node->outputs.count; i++) {
      oar_context_set(context, body->args.items[i], share(context, carried[i].value));
      oar_context_set(context, carried[i].value, (oar_held){0});
    }
    OAR_TRY(oar_block_run(context, body));
    OAR_TRY(read_condition(context, body->results.items[0], &condition));
    for (size_t i = 0; i < node->outputs.count; i++) {
      oar_context_set(context, carried[i].value, share(context, body->results.items[1 + i]));
    }
    oar_block_leave(context, body);
  }
  return OAR_OK;
}

/* Whether a later node, or a later turn of a loop, may read the value. */
static bool outlives(const oar_value *value, const oar_block *block, size_t position) {
  return value->home != block || value->last_use > position;
}

/* Runs an operator that makes its own outputs. It may change an input that is its alone, so the
 * inputs that others still need get a second reference meanwhile. */
static oar_status run_eager(oar_context *context, const oar_block *block, size_t position) {
  const oar_node *node = block->nodes[position];
  const oar_ports *inputs = &node->inputs;
  for (size_t i = 0; i < inputs->count; i++)
    OAR_TRY(oar_context_densify(context, inputs->items[i].value));
  oar_call call;
  OAR_TRY(oar_node_error(node, oar_call_bind(context, node, &call), context->err));
  for (size_t i = 0; i < inputs->count; i++) {
    if (outlives(inputs->items[i].value, block, position)) oar_tensor_retain(call.inputs[i].tensor);
  }
  if (context->memory_limit)
    context->zone.limit = context->zone.bytes + context->memory_limit - context->held_bytes;
  oar_status status = oar_step_run(context, &(oar_step){&call, .count = 1});
  for (size_t i = 0; i < node->outputs.count; i++) {
    oar_operand *output = &call.outputs[i];
    const oar_value *value = node->outputs.items[i].value;
    if (output->dtype != OAR_TENSOR_ARRAY && output->shape.rank == 0 && value->declared.rank == 1)
      output->shape = OAR_SHAPE(1);
    if (status == OAR_OK && output->tensor)
      status = oar_context_hold(context, value, output, output->tensor);
    oar_tensor_release(output->tensor);
  }
  for (size_t i = 0; i < inputs->count; i++) {
    if (outlives(inputs->items[i].value, block, position))
      oar_tensor_release(oar_context_get(context, inputs->items[i].value).tensor);
  }
  return status;
}

/* Ends what the nodes before `end` planned, and drops the values that nothing reads any more. */
static void retire_ports(oar_context *context, const oar_block *block, const oar_ports *ports,
                         size_t end) {
  for (size_t i = 0; i < ports->count; i++) {
    const oar_value *value = ports->items[i].value;
    oar_binding_of(context, value)->converted = NULL;
    if (!outlives(value, block, end - 1)) oar_context_set(context, value, (oar_held){0});
  }
}

static oar_status run_from(oar_context *context, const oar_block *block, size_t begin, size_t limit,
                           size_t *end) {
  const oar_node *node = block->nodes[begin];
  *end = begin + 1;
  if (node->op->flags & OAR_OP_IF) return run_if(context, node);
  if (node->op->flags & OAR_OP_WHILE) return run_while(context, node);
  if (oar_node_is_eager(node)) return run_eager(context, block, begin);
  oar_segment segment;
  OAR_TRY(oar_plan_segment(context, block, begin, limit, &segment));
  *end = segment.end;
  if (context->placement) OAR_TRY(oar_plan_results(context, block, begin, &segment));
  return oar_segment_run(context, block, begin, &segment);
}

oar_status oar_block_run_nodes(oar_context *context, const oar_block *block, size_t begin,
                               size_t end) {
  for (size_t position = begin, next; position < end;) {
    oar_zone_reset(&context->zone);
    context->zone.limit = 0;
    OAR_TRY(run_from(context, block, position, end, &next));
    for (; position < next; position++) {
      retire_ports(context, block, &block->nodes[position]->inputs, next);
      retire_ports(context, block, &block->nodes[position]->outputs, next);
    }
  }
  return OAR_OK;
}
