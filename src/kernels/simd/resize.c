#include "kernels/resize.h"

#include "kernels/simd/vec_lookup.h"

OAR_INLINE void blend_vector(const float *const *in, const vec *weights, int taps, int64_t i,
                             int64_t lanes, float *out) {
  vec sum = weights[0] * vec_load_upto(in[0] + i, lanes);
  VEC_UNROLL for (int tap = 1; tap < taps; tap++) {
    sum = vec_fma(weights[tap], vec_load_upto(in[tap] + i, lanes), sum);
  }
  vec_store_upto(out + i, sum, lanes);
}

OAR_INLINE void blend_taps(const float *in, int64_t step, const oar_taps *sources, int taps,
                           int64_t count, int64_t length, float *out) {
  for (int64_t item = 0; item < count; item++, out += length) {
    const float *from[OAR_MAX_TAPS];
    vec weights[OAR_MAX_TAPS];
    VEC_UNROLL for (int tap = 0; tap < taps; tap++) {
      from[tap] = in + sources[item].at[tap] * step;
      weights[tap] = vec_splat(sources[item].weights[tap]);
    }
    int64_t i = 0;
    for (; i + VEC_LANES <= length; i += VEC_LANES)
      blend_vector(from, weights, taps, i, VEC_LANES, out);
    if (i < length) blend_vector(from, weights, taps, i, length - i, out);
  }
}

static void blend(const float *in, int64_t step, const oar_taps *sources, int taps, int64_t count,
                  int64_t length, float *out) {
  if (taps == 2) {
    blend_taps(in, step, sources, 2, count, length, out);
  } else {
    blend_taps(in, step, sources, 4, count, length, out);
  }
}

OAR_INLINE void blend_lane_taps(const float *row, oar_lane_table table, int taps, bool near,
                                const float *weights, float *out) {
  for (int64_t i = 0; i < table.count; i += VEC_LANES) {
    const float *in = row + *table.bases++;
    vec sum = vec_lookup(in, table.offsets + i, near);
    if (taps > 1) sum *= vec_load(weights + i);
    VEC_UNROLL for (int tap = 1; tap < taps; tap++) {
      const int64_t at = tap * table.stride + i;
      sum = vec_fma(vec_load(weights + at), vec_lookup(in, table.offsets + at, near), sum);
    }
    vec_store_upto(out + i, sum, table.count - i);
  }
}

OAR_INLINE void blend_lanes_of(const float *row, const oar_lane_table *table, bool near,
                               const float *weights, float *out) {
  switch (table->taps) {
    case 1: blend_lane_taps(row, *table, 1, near, weights, out); break;
    case 2: blend_lane_taps(row, *table, 2, near, weights, out); break;
    default: blend_lane_taps(row, *table, 4, near, weights, out);
  }
}

static void blend_lanes(const float *row, const oar_lane_table *table, const float *weights,
                        float *out) {
  if (table->near) {
    blend_lanes_of(row, table, true, weights, out);
  } else {
    blend_lanes_of(row, table, false, weights, out);
  }
}

OAR_DEFINE_KERNELS(resize) = {VEC_LANES, blend, blend_lanes};
