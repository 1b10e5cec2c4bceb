/* Loading each lane of a vector from a place of its own. */
#ifndef OAR_KERNELS_SIMD_VEC_LOOKUP_H
#define OAR_KERNELS_SIMD_VEC_LOOKUP_H

#include "kernels/simd/vec.h"

OAR_INLINE ivec ivec_load(const int32_t *from) {
  ivec x;
  memcpy(&x, from, sizeof x);
  return x;
}

/* Lane i is from[offsets[i]]. With `near`, all offsets are in [0, 2 VEC_LANES), and all of those
 * floats may be read. */
OAR_INLINE vec vec_lookup(const float *from, const int32_t *offsets, bool near) {
#if defined(__AVX512F__)
  if (near) {
    return _mm512_permutex2var_ps(vec_load(from), (__m512i)ivec_load(offsets),
                                  vec_load(from + VEC_LANES));
  }
#elif defined(__AVX2__)
  if (near) {
    const ivec at = ivec_load(offsets);
    return vec_select(at < VEC_LANES, _mm256_permutevar8x32_ps(vec_load(from), (__m256i)at),
                      _mm256_permutevar8x32_ps(vec_load(from + VEC_LANES), (__m256i)at));
  }
#else
  (void)near;
#endif
  /* The gather instructions are no faster than this on AMD, nor on Intel with its mitigations. */
#define VEC_LOOKUP_FOUR(i) \
  from[offsets[i]], from[offsets[(i) + 1]], from[offsets[(i) + 2]], from[offsets[(i) + 3]]
#if VEC_LANES == 4
  return (vec){VEC_LOOKUP_FOUR(0)};
#elif VEC_LANES == 8
  return (vec){VEC_LOOKUP_FOUR(0), VEC_LOOKUP_FOUR(4)};
#else
  return (vec){VEC_LOOKUP_FOUR(0), VEC_LOOKUP_FOUR(4), VEC_LOOKUP_FOUR(8), VEC_LOOKUP_FOUR(12)};
#endif
}

#endif
