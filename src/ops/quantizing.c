#include "ops/quantizing.h"

#include <inttypes.h>
#include <string.h>

#include "tensor/cast.h"

#define MAX_BITS 16

oar_status oar_quantizing_levels(oar_call *call, int64_t bits, double *levels) {
  if (bits < 1 || bits > MAX_BITS) {
    return oar_reject(call, "the bit length is %" PRId64 ", not from 1 to %d", bits, MAX_BITS);
  }
  *levels = (1 << (bits - 1)) - 1;
  return OAR_OK;
}

oar_status oar_quantizing_infer(oar_call *call, oar_dtype dtype, int64_t axis) {
  oar_quantizing_plan *plan = call->plan;
  const oar_operand *x = oar_in(call, 0);
  if (axis >= x->shape.rank) {
    return oar_reject(call, "X, of shape %s, has no axis %" PRId64, oar_shape_text(&x->shape).text,
                      axis);
  }
  const oar_shape stored = oar_stored_shape(x);
  plan->dtype = dtype;
  plan->channels = axis < 0 ? (oar_axis_split){1, 1, oar_count(x)}
                            : oar_split_at_axis(&stored, oar_stored_axis(x, (int)axis));
  oar_operand *out = oar_out(call, 0);
  if (out) {
    oar_operand_like(out, x);
    out->dtype = dtype;
  }
  call->scratch_bytes = oar_size_mul(plan->channels.size, (int64_t)oar_dtype_size(dtype));
  return OAR_OK;
}

static const oar_quantize_kernels *kernels_for(const oar_quantizing_plan *plan) {
  return plan->dtype == OAR_F32 ? oar_quantize() : &oar_quantize_f64;
}

/* Elements that one kernel call can take: they share a scale, or have neighbouring ones. */
typedef struct {
  int64_t count, channel;
  bool per_element;
} stretch;

static stretch stretch_at(oar_axis_split channels, int64_t begin, int64_t end) {
  if (channels.size == 1) return (stretch){end - begin, 0, false};
  const int64_t channel = begin / channels.inner % channels.size;
  if (channels.inner == 1)
    return (stretch){oar_min(end - begin, channels.size - channel), channel, true};
  return (stretch){oar_min(end - begin, channels.inner - begin % channels.inner), channel, false};
}

static void observe_range(void *arg, int64_t begin, int64_t end, int thread) {
  const oar_call *call = arg;
  const oar_quantizing_plan *plan = call->plan;
  const int64_t size = (int64_t)oar_dtype_size(plan->dtype);
  const char *x = oar_in(call, 0)->data;
  char *scales = oar_thread_scratch(call, thread);
  for (stretch s; begin < end; begin += s.count) {
    s = stretch_at(plan->channels, begin, end);
    kernels_for(plan)->observe(x + begin * size, s.count, scales + s.channel * size, s.per_element);
  }
}

void oar_quantizing_observe(const oar_call *call) {
  const oar_quantizing_plan *plan = call->plan;
  const int64_t size = (int64_t)oar_dtype_size(plan->dtype), channels = plan->channels.size;
  if (channels == 0) return;
  const int threads = call->team ? call->team->size : 1;
  for (int t = 0; t < threads; t++) memset(oar_thread_scratch(call, t), 0, channels * size);
  oar_parallel_ranges(call->team, oar_count(oar_in(call, 0)), oar_grain(size), observe_range,
                      (void *)call);
  memset(call->scratch, 0, channels * size);
  for (int t = 0; t < threads; t++) {
    kernels_for(plan)->observe(oar_thread_scratch(call, t), channels, call->scratch, true);
  }
}

static void convert_range(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const oar_call *call = arg;
  const oar_quantizing_plan *plan = call->plan;
  const oar_quantize_kernels *kernels = kernels_for(plan);
  const int64_t size = (int64_t)oar_dtype_size(plan->dtype);
  const oar_operand *in = oar_in(call, 0);
  const char *x = in->data;
  char *out = oar_out(call, 0)->data;
  if (in->dtype != plan->dtype) {
    oar_cast(x + begin * oar_dtype_size(in->dtype), in->dtype, out + begin * size, plan->dtype,
             end - begin);
    x = out;
  }
  for (stretch s; begin < end; begin += s.count) {
    s = stretch_at(plan->channels, begin, end);
    kernels->convert(&plan->quantizer, x + begin * size, out + begin * size, s.count,
                     (const char *)call->scratch + s.channel * size, s.per_element);
  }
}

void oar_quantizing_convert(const oar_call *call) {
  const oar_operand *out = oar_out(call, 0);
  if (!out || out->alias) return;
  oar_parallel_ranges(call->team, oar_count(out), oar_grain((int64_t)oar_dtype_size(out->dtype)),
                      convert_range, (void *)call);
}
