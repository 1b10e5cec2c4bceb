/* Running one step: packing weights that were not constant, calling the kernel, and timing it. */
#include <stdio.h>
#include <string.h>

#include "base/cpu.h"
#include "base/memory.h"
#include "runtime/placement.h"
#include "runtime/plan.h"

/* 0 for a weight that may differ on the next run. */
static uint64_t weight_version(const oar_call *call, size_t index) {
  const oar_port *port = &call->node->inputs.items[index];
  if (!(oar_node_input_flags(call->node, port) & OAR_SLOT_WEIGHT) || port->value->constant)
    return UINT64_MAX;
  return call->inputs[index].tensor ? call->inputs[index].tensor->version : 0;
}

static oar_status prepare_versioned(oar_context *context, oar_call *call) {
  const size_t count = call->node->inputs.count;
  oar_binding *owner = oar_binding_of(context, call->node->outputs.items[0].value);
  if (!owner->packed) owner->packed = oar_calloc(1, sizeof *owner->packed);
  oar_packed_weights *packed = owner->packed;
  if (!packed) return oar_fail_memory(call->err);
  bool current = packed->prepared;
  for (size_t i = 0; current && i < count; i++)
    current = packed->versions[i] == weight_version(call, i);
  if (!current) {
    packed->prepared = NULL;
    oar_zone_clear(&packed->zone);
    packed->versions = OAR_ZONE_NEW(&packed->zone, uint64_t, count);
    if (!packed->versions) return oar_fail_memory(call->err);
    for (size_t i = 0; i < count; i++) packed->versions[i] = weight_version(call, i);
    OAR_TRY(call->node->op->prepare(call, &packed->zone));
    packed->prepared = call->prepared;
  }
  call->prepared = packed->prepared;
  return OAR_OK;
}

static oar_status prepare(oar_context *context, oar_call *call) {
  const oar_op *op = call->node->op;
  bool versioned = call->attrs == call->node->attrs && call->node->outputs.count > 0;
  for (size_t i = 0; versioned && i < call->node->inputs.count; i++)
    versioned = weight_version(call, i);
  if (versioned) return prepare_versioned(context, call);
  return op->flags & OAR_OP_PREPARE_OPTIONAL ? OAR_OK : op->prepare(call, call->zone);
}

static oar_status run_kernel(oar_context *context, const oar_step *step) {
  if (step->fusion) return step->fusion->run(step->calls, step->count, step->fusion_plan);
  oar_call *call = step->calls;
  if (call->node->op->prepare && !call->prepared) OAR_TRY(prepare(context, call));
  return call->node->op->run(call);
}

/* It only queues the work, unless it is being timed. */
static oar_status run_on_device(oar_context *context, const oar_step *step) {
  oar_call *call = step->calls;
  context->device_busy = true;
  context->downloading |= call->node->op == &oar_download_op;
  const oar_status status = step->fusion ? step->fusion->run(call, step->count, step->fusion_plan)
                                         : call->node->op->device->run(call);
  return context->options.profile ? oar_context_wait(context, status) : status;
}

static void report(const oar_context *context, const oar_step *step, double seconds) {
  const oar_call *first = step->calls, *last = &step->calls[step->count - 1];
  const oar_shape none = {0};
  char shapes[2 * sizeof(oar_shape_string) + 8];
  snprintf(shapes, sizeof shapes, "%s -> %s",
           oar_shape_text(first->node->inputs.count ? &first->inputs->shape : &none).text,
           oar_shape_text(last->node->outputs.count ? &last->outputs->shape : &none).text);
  oar_step_profile profile = {
      .op = step->fusion ? step->fusion->name : first->node->op->name,
      .output = last->node->outputs.count ? last->node->outputs.items[0].value->name : "",
      .shapes = shapes,
      .place = first->device ? oar_device_place(first->device) : (oar_place){0},
      .seconds = seconds,
  };
  for (const oar_call *call = first; call <= last; call++) {
    profile.flops += call->flops;
    for (size_t i = 0; i < call->node->inputs.count; i++) {
      if (call->inputs[i].data || call->node->inputs.items[i].value->constant)
        profile.bytes += (double)oar_bytes(&call->inputs[i]);
    }
  }
  for (size_t i = 0; i < last->node->outputs.count; i++)
    profile.bytes += (double)oar_bytes(&last->outputs[i]);
  context->options.profile(context->options.arg, &profile);
}

oar_status oar_step_run(oar_context *context, const oar_step *step) {
  const oar_run_options *options = &context->options;
  OAR_TRY(oar_context_poll(context));
  const bool on_device = step->calls->device;
  if (context->downloading && !on_device) OAR_TRY(oar_context_wait(context, OAR_OK));
  const double start = options->profile ? oar_seconds() : 0;
  const oar_status status = on_device ? run_on_device(context, step) : run_kernel(context, step);
  if (status == OAR_OUT_OF_MEMORY && context->zone.excess) {
    const int64_t room = (int64_t)context->memory_limit - context->held_bytes;
    return oar_context_check_limit(context, oar_size_add(room, (int64_t)context->zone.excess),
                                   false);
  }
  OAR_TRY(oar_node_error(step->calls->node, status, context->err));
  if (options->profile) report(context, step, oar_seconds() - start);
  return OAR_OK;
}
