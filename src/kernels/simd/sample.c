#include "kernels/sample.h"

#include "kernels/simd/vec.h"

#define BLOCK 4

OAR_INLINE void sum_block(const float *image, const oar_sample_tap *taps, int64_t count,
                          int vectors, int64_t lanes, float *out) {
  vec sums[BLOCK] = {{0}};
  for (int64_t tap = 0; tap < count; tap++) {
    const vec weight = vec_splat((float)taps[tap].weight);
    VEC_UNROLL for (int v = 0; v < vectors; v++) {
      sums[v] =
          vec_fma(weight, vec_load_upto(image + taps[tap].at + v * VEC_LANES, lanes), sums[v]);
    }
  }
  VEC_UNROLL for (int v = 0; v < vectors; v++) vec_store_upto(out + v * VEC_LANES, sums[v], lanes);
}

static void sum_floats(const void *image, const oar_sample_tap *taps, int64_t count,
                       int64_t channels, void *pixel) {
  const float *in = image;
  float *out = pixel;
  int64_t c = 0;
  for (; c + BLOCK * VEC_LANES <= channels; c += BLOCK * VEC_LANES)
    sum_block(in + c, taps, count, BLOCK, VEC_LANES, out + c);
  for (; c + VEC_LANES <= channels; c += VEC_LANES)
    sum_block(in + c, taps, count, 1, VEC_LANES, out + c);
  if (c < channels) sum_block(in + c, taps, count, 1, channels - c, out + c);
}

static void sum_doubles(const void *image, const oar_sample_tap *taps, int64_t count,
                        int64_t channels, void *pixel) {
  const double *in = image;
  double *out = pixel;
  for (int64_t c = 0; c < channels; c++) {
    double sum = 0;
    for (int64_t tap = 0; tap < count; tap++) sum += taps[tap].weight * in[taps[tap].at + c];
    out[c] = sum;
  }
}

OAR_DEFINE_KERNELS(sample) = {sum_floats, sum_doubles};
