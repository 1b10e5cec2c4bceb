/* Symmetric quantisation: [-scale, scale] becomes the whole numbers [-levels, levels], and back.
 * The arithmetic keeps Paddle's order, since a last bit can decide which way a number rounds. */
#ifndef OAR_KERNELS_QUANTIZE_H
#define OAR_KERNELS_QUANTIZE_H

#include "kernels/dispatch.h"

/* A scale this small is not inverted as it is, but after adding the nudge. */
#define OAR_TINY_SCALE 1e-30
#define OAR_SCALE_NUDGE 1e-6

typedef struct {
  bool quantize, dequantize; /* either, or one after the other */
  bool halves_to_even;       /* which also admits -levels - 1; otherwise away from zero */
  double levels;
} oar_quantizer;

/* With `per_element` there is a scale for each element, and otherwise one for all. */
typedef struct {
  /* `out` may be `x`. */
  void (*convert)(const oar_quantizer *quantizer, const void *x, void *out, int64_t count,
                  const void *scales, bool per_element);
  /* Raises the scales to the magnitudes of the elements. */
  void (*observe)(const void *x, int64_t count, void *scales, bool per_element);
} oar_quantize_kernels;

/* For float32, and for float64. */
OAR_DECLARE_KERNELS(quantize);
extern const oar_quantize_kernels oar_quantize_f64;

#endif
