/* Planning the copies that bring a value into the layout, and to the side, where it is wanted. */
#include "runtime/placement.h"
#include "runtime/plan.h"

static oar_status convert_layout(oar_call *call) {
  oar_view from, to;
  oar_view_of(call->inputs, &from);
  oar_view_of(call->outputs, &to);
  return oar_call_copy(call, call->inputs->dtype, call->inputs->data, &from, call->outputs->data,
                       &to);
}

static oar_status upload(oar_call *call) {
  return oar_device_upload(call->device, call->inputs->data, call->outputs->data,
                           oar_bytes(call->inputs), call->err);
}

static oar_status download(oar_call *call) {
  return oar_device_download(call->device, call->inputs->data, call->outputs->data,
                             oar_bytes(call->inputs), call->err);
}

#define COPY_OP(op_name, function)                                                 \
  {                                                                                \
    .name = (op_name), .inputs = {{"X"}}, .outputs = {{"Out"}}, .run = (function), \
    .device = &(const oar_device_kernel) {                                         \
      .run = (function)                                                            \
    }                                                                              \
  }

const oar_op oar_conversion_op = COPY_OP("convert_layout", convert_layout);
const oar_op oar_download_op = COPY_OP("download", download);
static const oar_op upload_op = COPY_OP("upload", upload);

oar_status oar_segment_add(oar_context *context, oar_segment *segment, oar_step step) {
  if (!oar_zone_grow(&context->zone, &segment->steps, segment->step_count, sizeof step)) {
    return oar_fail_memory(context->err);
  }
  segment->steps[segment->step_count++] = step;
  return OAR_OK;
}

static bool same_form(oar_form a, oar_form b) {
  return a.layout == b.layout && a.on_device == b.on_device;
}

/* Plans one copy, which changes either the layout or the side. `*buffer` is its source, and then
 * its target. */
static oar_status add_copy(oar_context *context, oar_segment *segment, oar_value *value,
                           const oar_operand *operand, oar_form from, oar_form to,
                           oar_buffer **buffer) {
  struct {
    oar_node node;
    oar_port port;
    oar_call call;
    oar_operand operands[2];
    oar_buffer target, *both[2];
    oar_call_buffers buffers;
  } *copy = oar_zone_alloc(&context->zone, 1, sizeof *copy);
  if (!copy) return oar_fail_memory(context->err);
  const oar_op *op = from.on_device == to.on_device ? &oar_conversion_op
                     : to.on_device                 ? &upload_op
                                                    : &oar_download_op;
  copy->port.value = value;
  copy->node = (oar_node){.op = op, .inputs = {1, &copy->port}, .outputs = {1, &copy->port}};
  copy->operands[0] = copy->operands[1] = *operand;
  copy->operands[0].layout = from.layout;
  copy->operands[1].layout = to.layout;
  copy->call = (oar_call){&copy->node, .inputs = copy->operands, .outputs = copy->operands + 1,
                          .team = context->team, .err = context->err};
  if (from.on_device || to.on_device) copy->call.device = context->placement->device;
  oar_binding *binding = oar_binding_of(context, value);
  copy->target = (oar_buffer){oar_bytes(operand), .form = to, .next_copy = binding->converted};
  copy->both[0] = *buffer;
  copy->both[1] = *buffer = binding->converted = &copy->target;
  copy->buffers = (oar_call_buffers){copy->both, copy->both + 1};
  return oar_segment_add(context, segment, (oar_step){&copy->call, &copy->buffers, 1});
}

bool oar_fits_device(const oar_operand *operand) {
  const int64_t count = oar_count(operand);
  return count > 0 && count <= OAR_DEVICE_MAX_ELEMENTS &&
         operand->shape.rank <= OAR_DEVICE_MAX_RANK && (OAR_DEVICE_BITS & OAR_TYPE(operand->dtype));
}

oar_status oar_plan_form(oar_context *context, oar_segment *segment, oar_value *value,
                         const oar_operand *operand, oar_form stored, oar_form wanted,
                         oar_buffer **buffer) {
  const oar_binding *binding = oar_binding_of(context, value);
  if (wanted.layout != stored.layout && oar_layouts_coincide(&operand->shape))
    wanted.layout = stored.layout;
  *buffer = binding->buffer;
  if (same_form(stored, wanted)) return OAR_OK;
  for (*buffer = binding->converted; *buffer; *buffer = (*buffer)->next_copy) {
    if (same_form((*buffer)->form, wanted)) return OAR_OK;
  }
  /* Where both must change, the device converts if it can. */
  oar_form before = stored;
  if (wanted.layout != stored.layout && wanted.on_device != stored.on_device) {
    before.on_device = oar_fits_device(operand);
    if (before.on_device == stored.on_device) before.layout = wanted.layout;
  }
  OAR_TRY(oar_plan_form(context, segment, value, operand, stored, before, buffer));
  return add_copy(context, segment, value, operand, before, wanted, buffer);
}
