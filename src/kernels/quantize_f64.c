#include <math.h>

#include "kernels/quantize.h"

static double clamp(double x, double low, double high) {
  return x < low ? low : x > high ? high : x;
}

static void convert(const oar_quantizer *q, const void *x, void *out, int64_t count,
                    const void *scales, bool per_element) {
  for (int64_t i = 0; i < count; i++) {
    const double scale = ((const double *)scales)[per_element ? i : 0];
    double value = ((const double *)x)[i];
    if (q->quantize) {
      const double factor =
          q->levels * (1 / (scale <= OAR_TINY_SCALE ? scale + OAR_SCALE_NUDGE : scale));
      value = q->halves_to_even ? nearbyint(clamp(factor * value, -q->levels - 1, q->levels))
                                : round(factor * clamp(value, -scale, scale));
    }
    ((double *)out)[i] = q->dequantize ? value * scale / q->levels : value;
  }
}

static void observe(const void *x, int64_t count, void *scales, bool per_element) {
  for (int64_t i = 0; i < count; i++) {
    double *scale = (double *)scales + (per_element ? i : 0);
    const double size = fabs(((const double *)x)[i]);
    if (size > *scale) *scale = size;
  }
}

const oar_quantize_kernels oar_quantize_f64 = {.convert = convert, .observe = observe};
