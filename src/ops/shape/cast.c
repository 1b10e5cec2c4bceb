/* Changing the element type. */
#include "tensor/cast.h"

#include "graph/call.h"

typedef struct {
  oar_dtype out_dtype;
} cast_attrs;

static oar_status cast_infer(oar_call *call) {
  const oar_dtype dtype = ((const cast_attrs *)call->attrs)->out_dtype;
  if (dtype == OAR_NO_DTYPE) return oar_reject(call, "out_dtype names no element type");
  oar_operand_like(call->outputs, call->inputs);
  call->outputs->dtype = dtype;
  if (dtype == call->inputs->dtype) call->outputs->alias = call->inputs;
  return OAR_OK;
}

static void cast_range(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const oar_call *call = arg;
  const oar_operand *in = call->inputs, *out = call->outputs;
  oar_cast((const char *)in->data + begin * oar_dtype_size(in->dtype), in->dtype,
           (char *)out->data + begin * oar_dtype_size(out->dtype), out->dtype, end - begin);
}

static oar_status cast_run(oar_call *call) {
  oar_parallel_ranges(call->team, oar_count(call->outputs), oar_grain(4), cast_range, call);
  return OAR_OK;
}

static const oar_attr_spec cast_specs[] = {
    OAR_ATTR(DTYPE, cast_attrs, out_dtype, .required = true)};

OAR_OP_FAMILY(cast, {.name = "cast",
                     .inputs = {{"X"}},
                     .outputs = {{"Out"}},
                     OAR_ATTRS(cast_attrs, cast_specs),
                     .flags = OAR_OP_ANY_LAYOUT,
                     .infer = cast_infer,
                     .run = cast_run});
