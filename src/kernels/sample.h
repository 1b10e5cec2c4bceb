/* Reading an image between its pixels, as a weighted sum of pixels whose channels are adjacent. */
#ifndef OAR_KERNELS_SAMPLE_H
#define OAR_KERNELS_SAMPLE_H

#include "kernels/dispatch.h"

typedef struct {
  int64_t at; /* in elements */
  double weight;
} oar_sample_tap;

/* With no taps, the pixel is zeros. */
typedef void oar_sample_sum(const void *image, const oar_sample_tap *taps, int64_t count,
                            int64_t channels, void *out);

typedef struct {
  oar_sample_sum *floats, *doubles;
} oar_sample_kernels;
OAR_DECLARE_KERNELS(sample);

/* The taps of linear interpolation at `position` in an image that has zeros all round it, with
 * weights that sum to `scale` inside. Gives how many there are, at most 2 to the power `rank`. */
OAR_INLINE int oar_linear_taps(int rank, const double *position, const int64_t *sizes,
                               int64_t channels, double scale, oar_sample_tap *taps) {
  int count = 1;
  taps[0] = (oar_sample_tap){0, scale};
  int64_t stride = channels;
  for (int axis = rank - 1; axis >= 0; stride *= sizes[axis--]) {
    if (!(position[axis] > -1 && position[axis] < (double)sizes[axis])) return 0;
    const int64_t before = position[axis] < 0 ? -1 : (int64_t)position[axis];
    const double past = position[axis] - (double)before;
    const bool both = before >= 0 && before + 1 < sizes[axis];
    for (int i = 0; i < count; i++) {
      if (both)
        taps[count + i] =
            (oar_sample_tap){taps[i].at + (before + 1) * stride, taps[i].weight * past};
      taps[i].at += oar_max(before, 0) * stride;
      taps[i].weight *= before < 0 ? past : 1 - past;
    }
    if (both) count *= 2;
  }
  return count;
}

#endif
