/* Threaded work along an axis, and reductions over any set of axes. */
#ifndef OAR_OPS_REDUCTION_H
#define OAR_OPS_REDUCTION_H

#include "kernels/reduce.h"
#include "ops/elementwise.h"

/* The operand as it lies in memory, seen around a logical axis. Rank 0 is one element. */
oar_axis_split oar_stored_split(const oar_operand *operand, int axis);

static inline const oar_typed_reductions *oar_reductions_for(oar_dtype dtype) {
  return oar_reduce()->of[oar_working_number(dtype)];
}

/* Shares out the columns of a split that is not empty. `first` is the position of a piece's first
 * element, and `result` its position once the axis is gone. */
typedef void oar_columns_task(void *arg, oar_columns columns, int64_t first, int64_t result);
void oar_parallel_columns(const oar_team *team, oar_axis_split split, oar_columns_task *task,
                          void *arg);

/* Axes are a bit for each logical axis. No axes listed is all of them, as in Paddle. */
oar_status oar_axes_resolve(oar_ints axes, int rank, unsigned *mask, oar_error *err);

/* Sets the shape and layout of `out`, asking for `in` dense if the result would have no layout. */
void oar_reduction_infer(oar_operand *in, unsigned axes, bool keep_axes, oar_operand *out);
int64_t oar_reduction_scratch_bytes(const oar_operand *in, unsigned axes);

/* Reduces `in`, which is not empty and has a type with kernels, into elements of that type. */
void oar_reduction_run(const oar_team *team, oar_reduction how, const oar_operand *in,
                       unsigned axes, void *scratch, void *out);

#endif
