/* Maxima and means over windows of pixels whose channels are adjacent. */
#ifndef OAR_KERNELS_POOL_H
#define OAR_KERNELS_POOL_H

#include "kernels/dispatch.h"
#include "kernels/lane_table.h"

/* As in Paddle, a maximum starts at -FLT_MAX, and which NaN it passes on depends on the order. */
typedef enum { OAR_POOL_MAX, OAR_POOL_MEAN } oar_pool_kind;

/* The inputs of one output along one axis. A mean is divided by the product of the divisors. */
typedef struct {
  int64_t begin, count;
  float divisor;
} oar_pool_span;

/* Rows of floats, `step` apart. */
typedef struct {
  const float *first;
  int64_t count, step;
} oar_pool_rows;

/* The spans of a row, float by float. The arrays have the table's stride. */
typedef struct {
  oar_lane_table begins;
  const int32_t *counts;
  const float *divisors;
  int64_t longest;
} oar_pool_lanes;

typedef struct {
  int lanes;
  /* The maximum or sum of each of `length` columns, with what is in `out` if `resume`. */
  void (*columns)(oar_pool_kind kind, oar_pool_rows rows, int64_t length, bool resume, float *out);
  /* One pixel for each span, over all the rows. `divisor` is that of the other axes. */
  void (*pixels)(oar_pool_kind kind, oar_pool_rows rows, int64_t channels,
                 const oar_pool_span *spans, int64_t count, float divisor, float *out);
  /* The same over one row of few channels. Twice its length and OAR_LANE_SLACK may be read. */
  void (*narrow_pixels)(oar_pool_kind kind, const float *row, int64_t channels,
                        const oar_pool_lanes *spans, float divisor, float *out);
  /* Maxima over rows of one channel, and where each first occurs, counting the first float as
   * `position`. NaN is passed over. The last row is read as that of narrow_pixels is. */
  void (*locate_maxima)(oar_pool_rows rows, int32_t position, const oar_pool_lanes *spans,
                        float *out, int32_t *positions);
  /* Each of `images` runs of `count` adjacent pixels gives one pixel. */
  void (*whole)(oar_pool_kind kind, const float *in, int64_t images, int64_t count,
                int64_t channels, float divisor, float *out);
} oar_pool_kernels;
OAR_DECLARE_KERNELS(pool);

#endif
