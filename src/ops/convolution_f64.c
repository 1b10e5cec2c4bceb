/* Convolution in float64, straight from its definition. Inference models rarely have it. */
#include "ops/convolution.h"

/* The axes of a map, in this order whatever its format and rank. */
enum { IMAGE, CHANNEL, SPATIAL, MAP_AXES = SPATIAL + OAR_WINDOW_AXES };

typedef struct {
  const oar_conv_plan *plan;
  bool transposed;
  int64_t groups;
  const double *in, *filter;
  double *out;
  int64_t in_strides[MAP_AXES], out_strides[MAP_AXES];
} job;

static void find_strides(const oar_operand *operand, bool channels_named_last, int64_t *strides) {
  const int rank = operand->shape.rank;
  int64_t logical[OAR_MAX_RANK];
  oar_operand_strides(operand, logical);
  strides[IMAGE] = logical[0];
  strides[CHANNEL] = logical[channels_named_last ? rank - 1 : 1];
  for (int back = 1; back <= rank - 2; back++)
    strides[MAP_AXES - back] = logical[rank - back - channels_named_last];
}

/* Where in an input channel a tap reads for an output pixel, or -1 in the padding. */
static int64_t tap_offset(const job *conv, int64_t pixel, int64_t tap) {
  int64_t offset = 0;
  for (int index = OAR_WINDOW_AXES - 1; index >= 0; index--) {
    const oar_window_axis *axis = &conv->plan->window.axes[index];
    const int64_t out = pixel % axis->out,
                  reach = tap % axis->kernel * axis->dilation - axis->pad_before;
    if (conv->transposed && (out - reach) % axis->stride) return -1;
    const int64_t in = conv->transposed ? (out - reach) / axis->stride : out * axis->stride + reach;
    if (in < 0 || in >= axis->in) return -1;
    offset += in * conv->in_strides[SPATIAL + index];
    pixel /= axis->out;
    tap /= axis->kernel;
  }
  return offset;
}

static int64_t output_pixels(const oar_conv_plan *plan) {
  return plan->window.axes[0].out * plan->window.axes[1].out * plan->window.axes[2].out;
}

static void convolve_pixels(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *conv = arg;
  const oar_conv_plan *plan = conv->plan;
  const oar_window_axis *axes = plan->window.axes;
  const int64_t taps = axes[0].kernel * axes[1].kernel * axes[2].kernel;
  const int64_t group_in = plan->in_channels / conv->groups,
                group_out = plan->out_channels / conv->groups;
  for (int64_t index = begin; index < end; index++) {
    const int64_t image = index / output_pixels(plan), pixel = index % output_pixels(plan);
    double *out =
        conv->out + image * conv->out_strides[IMAGE] + pixel * conv->out_strides[MAP_AXES - 1];
    for (int64_t o = 0; o < plan->out_channels; o++) out[o] = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
      const int64_t offset = tap_offset(conv, pixel, tap);
      for (int64_t c = 0; offset >= 0 && c < plan->in_channels; c++) {
        const double x =
            conv->in[image * conv->in_strides[IMAGE] + c * conv->in_strides[CHANNEL] + offset];
        const int64_t first = c / group_in * group_out,
                      step = (conv->transposed ? 1 : group_in) * taps;
        const double *weights =
            conv->filter +
            (conv->transposed ? c * group_out : first * group_in + c % group_in) * taps + tap;
        for (int64_t o = 0; o < group_out; o++) out[first + o] += x * weights[o * step];
      }
    }
  }
}

oar_status oar_conv_run_f64(oar_call *call, bool transposed) {
  const oar_operand *in = oar_in(call, OAR_CONV_INPUT), *filter = oar_in(call, OAR_CONV_FILTER),
                    *out = oar_out(call, 0);
  job conv = {call->plan, transposed,   ((const oar_conv_attrs *)call->attrs)->groups,
              in->data,   filter->data, out->data};
  find_strides(in, oar_conv_channels_named_last(call), conv.in_strides);
  find_strides(out, oar_conv_channels_named_last(call), conv.out_strides);
  oar_parallel_ranges(call->team, conv.plan->images * output_pixels(conv.plan),
                      oar_grain(oar_bytes(filter)), convolve_pixels, &conv);
  return OAR_OK;
}
