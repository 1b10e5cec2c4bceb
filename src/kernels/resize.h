/* Weighted sums of rows and of pixels, from which every interpolation is made. */
#ifndef OAR_KERNELS_RESIZE_H
#define OAR_KERNELS_RESIZE_H

#include "kernels/dispatch.h"
#include "kernels/lane_table.h"

#define OAR_MAX_TAPS 4

/* The inputs of one output, and their weights. */
typedef struct {
  int64_t at[OAR_MAX_TAPS];
  float weights[OAR_MAX_TAPS];
} oar_taps;

/* `taps` is how many of each oar_taps are used: 2 or 4. */
typedef struct {
  int lanes;
  /* Makes `count` items of `length` floats. Input item i starts at in + i * step. */
  void (*blend)(const float *in, int64_t step, const oar_taps *sources, int taps, int64_t count,
                int64_t length, float *out);
  /* The same along a row, for pixels of few channels. `weights` is laid out as the offsets are. A
   * table of one tap has no weights, and copies bits. */
  void (*blend_lanes)(const float *row, const oar_lane_table *table, const float *weights,
                      float *out);
} oar_resize_kernels;
OAR_DECLARE_KERNELS(resize);

#endif
