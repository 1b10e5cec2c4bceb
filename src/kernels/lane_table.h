/* Where each float of an output row reads an input row. Pixels of a few channels do not fill a
 * vector, so kernels work along the row instead, and look up each lane in this table. */
#ifndef OAR_KERNELS_LANE_TABLE_H
#define OAR_KERNELS_LANE_TABLE_H

#include "base/common.h"

/* The widest vector, in floats. */
#define OAR_MAX_LANES 16
/* The floats after an input row that a lookup may read, and then discards. */
#define OAR_LANE_SLACK (2 * OAR_MAX_LANES)

typedef struct {
  int64_t count, stride; /* floats of output, and the same rounded up to whole vectors */
  int taps;
  int32_t *offsets; /* [taps][stride] */
  int32_t *bases;   /* one for each vector; its offsets count from here */
  bool near;        /* all offsets are within two vectors, so a shuffle does the lookup */
} oar_lane_table;

/* Whether rows of these widths are better done by table than a pixel at a time. */
static inline bool oar_lane_table_suits(int64_t channels, int64_t in_width, int64_t out_width,
                                        int lanes) {
  return 2 * channels < lanes && oar_max(in_width, out_width) < INT32_MAX / (4 * OAR_MAX_LANES);
}

/* How many rows to make before looking any of them up. A load that straddles two recent stores
 * waits until all earlier stores reach the cache, and those of the output are slow to. */
static inline int64_t oar_lane_batch(int64_t row_floats) { return oar_max(1, 2048 / row_floats); }

static inline int64_t oar_lane_stride(int64_t count) { return oar_round_up(count, OAR_MAX_LANES); }

/* The size of a table's memory, in int32. */
static inline int64_t oar_lane_table_size(int64_t count, int taps) {
  return (taps + 1) * oar_lane_stride(count);
}

/* After this, the caller sets the first `count` offsets of each tap, from the row's start. */
oar_lane_table oar_lane_table_begin(int32_t *memory, int64_t count, int taps);
void oar_lane_table_finish(oar_lane_table *table, int lanes);

#endif
