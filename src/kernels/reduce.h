/* Kernels that combine the elements along one axis. Each sees a block of `size` rows, `stride`
 * elements apart, and works down `width` neighbouring columns; a stride of 1 makes that one dense
 * run. It does so for `count` blocks that follow one another. The order of sums is fixed. */
#ifndef OAR_KERNELS_REDUCE_H
#define OAR_KERNELS_REDUCE_H

#include "kernels/dispatch.h"
#include "kernels/number.h"

#define OAR_REDUCE_MAX_WIDTH 512

/* The largest and smallest are NaN if any element is. */
typedef enum { OAR_SUM, OAR_PRODUCT, OAR_LARGEST, OAR_SMALLEST } oar_reduction;

/* Every member is at least 1. */
typedef struct {
  int64_t count, size, stride, width;
} oar_columns;

typedef struct {
  double mean, variance;
} oar_moments;

typedef struct {
  int64_t size;
  double epsilon;
  const void *scale, *bias; /* `size` elements each, or NULL */
} oar_row_norm;

/* Unless noted, `out` has one row for each block, and its rows too are `stride` apart. */
typedef struct {
  void (*reduce)(oar_reduction how, oar_columns columns, const void *in, void *out);
  /* The position of the first NaN, or else of the first largest or smallest element. */
  void (*locate)(oar_reduction how, oar_columns columns, const void *in, int64_t *out);
  /* Running sums or products, laid out as the input. An exclusive one leaves out its own row. */
  void (*scan)(oar_reduction how, bool exclusive, bool reverse, oar_columns columns, const void *in,
               void *out);

  /* The rest are only for floats. */
  void (*moments)(oar_columns columns, const void *in, oar_moments *out);
  /* Brings a dense row to mean 0 and variance 1, then scales and shifts it. `out` may be `in`. */
  oar_moments (*normalize_row)(const oar_row_norm *norm, const void *in, void *out);
} oar_typed_reductions;

typedef struct {
  const oar_typed_reductions *of[OAR_NUMBER_COUNT];
} oar_reduce_kernels;

OAR_DECLARE_KERNELS(reduce);

#endif
