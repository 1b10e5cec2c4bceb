/* The geometry of a window that slides over one to three spatial axes. */
#ifndef OAR_OPS_WINDOW_H
#define OAR_OPS_WINDOW_H

#include "graph/op.h"

#define OAR_WINDOW_AXES 3
/* The bound on kernel sizes, strides, dilations and paddings, which keeps their sums in 64 bits. */
#define OAR_WINDOW_LIMIT ((int64_t)1 << 30)

enum { OAR_PADDING_EXPLICIT, OAR_PADDING_SAME, OAR_PADDING_VALID };

/* An empty list means strides of 1, no padding or no dilation; one value serves every axis. */
typedef struct {
  oar_ints strides, dilations;
  oar_ints paddings; /* one for each axis, or a (before, after) pair for each */
  int padding_algorithm;
  bool ceil_mode;
} oar_window_attrs;

/* The specs of all but `dilations` and `ceil_mode`, for an owner whose member is `window`. */
#define OAR_WINDOW_ATTRS(owner)                                                 \
  OAR_ATTR_AS("strides", INTS, owner, window.strides),                          \
      OAR_ATTR_AS("paddings", INTS, owner, window.paddings),                    \
      OAR_ATTR_AS("padding_algorithm", CHOICE, owner, window.padding_algorithm, \
                  .choices = "EXPLICIT|SAME|VALID")

/* Output `o` reads the inputs at o * stride - pad_before + k * dilation, for k below `kernel`. The
 * last window may overhang even the padding: with ceil_mode, and where the padded input is shorter
 * than the kernel by less than a stride, which Paddle rounds to one output. */
typedef struct {
  int64_t in, out, kernel, stride, dilation, pad_before, pad_after;
} oar_window_axis;

/* Depth, height and width. With fewer axes, the leading ones have size 1 and no padding. */
typedef struct {
  oar_window_axis axes[OAR_WINDOW_AXES];
} oar_window;

/* `in` and `kernel` have `rank` sizes. As in Paddle, SAME padding also turns dilation off. */
oar_status oar_window_init(oar_window *window, int rank, const int64_t *in, const int64_t *kernel,
                           const oar_window_attrs *attrs, oar_error *err);

/* The same with `out` left 0, for a transposed convolution, which has a rule of its own for it. */
oar_status oar_window_resolve(oar_window *window, int rank, const int64_t *in,
                              const int64_t *kernel, const oar_window_attrs *attrs, oar_error *err);

/* Writes the last `rank` output sizes. */
void oar_window_output_sizes(const oar_window *window, int rank, int64_t *sizes);

/* The distance from the first tap to just past the last. */
static inline int64_t oar_window_extent(const oar_window_axis *axis) {
  return (axis->kernel - 1) * axis->dilation + 1;
}

#endif
