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
  oar_stage_kernel *convolve;
} oar_depthwise_kernels;
OAR_DECLARE_KERNELS(depthwise);

#endif
