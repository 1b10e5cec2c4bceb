/* Operators that keep a few numbers for each channel. */
#ifndef OAR_OPS_CHANNELS_H
#define OAR_OPS_CHANNELS_H

#include "ops/reduction.h"

/* Paddle's names for where the channels are. Those at odd positions put them last. */
#define OAR_CHANNEL_FORMATS "NCHW|NHWC|NCL|NLC|NCDHW|NDHWC|AnyLayout|NWC|NC"

/* The logical axis of the channels. Below rank 2 there is none, and the input is refused. */
oar_status oar_channel_axis(oar_call *call, const oar_operand *x, int format, int *axis);

/* Refuses an input that is present and has other than `count` elements. */
oar_status oar_check_count(oar_call *call, int slot, int64_t count);

/* A view of `data` that broadcasts with `x`: an element for each channel, and, if `per_sample`, for
 * each position on axis 0. */
oar_operand oar_per_channel(const oar_operand *x, int axis, bool per_sample, oar_dtype dtype,
                            void *data);

/* Gives an output that is present the type of `x`, and `shape`. */
void oar_infer_statistic(oar_call *call, int slot, const oar_operand *x, oar_shape shape);

/* Element `index` of an input, or `absent`. */
double oar_read_real(const oar_operand *operand, int64_t index, double absent);

/* Stores into a float32 or float64 operand, unless it is absent. */
static inline void oar_write_real(const oar_operand *operand, int64_t index, double value) {
  if (!operand) return;
  if (operand->dtype == OAR_F32) {
    ((float *)operand->data)[index] = (float)value;
  } else {
    ((double *)operand->data)[index] = value;
  }
}

#endif
