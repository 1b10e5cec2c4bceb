/* The inner loops of depthwise convolution, channels last. */
#ifndef OAR_KERNELS_DEPTHWISE_H
#define OAR_KERNELS_DEPTHWISE_H

#include "kernels/dispatch.h"
#include "kernels/stage.h"

/* Neighbouring outputs are computed this many at a time. */
#define OAR_DEPTHWISE_TILE 8

typedef struct {
  int lanes;
  /* Writes oar_round_up(channels, lanes) * taps floats, from a filter of [channels][taps]. */
  void (*pack)(const float *filter, int64_t channels, int64_t taps, float *packed);
  void (*convolve)(const oar_stage *stage, const oar_pixels *in, const oar_pixels *out,
                   int64_t image, oar_rect rect);
  void (*scale)(const oar_stage *stage, const oar_pixels *in, const oar_pixels *out, int64_t image,
                oar_rect rect);
} oar_depthwise_kernels;
OAR_DECLARE_KERNELS(depthwise);

#endif
