#include "kernels/quantize.h"

#include "kernels/simd/vec_math.h"

/* For magnitudes below 2^23, at which floats have no fraction left. */
OAR_INLINE vec round_to_whole(vec x, bool halves_to_even) {
  const vec size = vec_abs(x), even = (size + 0x1p23f) - 0x1p23f;
  return vec_with_sign(halves_to_even ? even : vec_select(size - even == 0.5f, even + 1, even), x);
}

OAR_INLINE vec factor_for(vec scale, float levels) {
  const ivec tiny = scale <= (float)OAR_TINY_SCALE;
  return levels * (1 / vec_select(tiny, scale + (float)OAR_SCALE_NUDGE, scale));
}

OAR_INLINE vec convert_lanes(oar_quantizer q, float levels, vec x, vec scale, vec factor) {
  if (q.quantize && q.halves_to_even) {
    x = round_to_whole(vec_clamp(factor * x, -levels - 1, levels), true);
  } else if (q.quantize) {
    x = round_to_whole(factor * vec_min(scale, vec_max(-scale, x)), false);
  }
  return q.dequantize ? x * scale / levels : x;
}

static void convert(const oar_quantizer *quantizer, const void *x, void *out, int64_t count,
                    const void *scales, bool per_element) {
  const oar_quantizer q = *quantizer;
  const float levels = (float)q.levels;
  vec scale = vec_splat(*(const float *)scales), factor = factor_for(scale, levels);
  for (int64_t i = 0; i < count; i += VEC_LANES) {
    if (per_element) {
      scale = vec_load_upto((const float *)scales + i, count - i);
      if (q.quantize) factor = factor_for(scale, levels);
    }
    const vec value = vec_load_upto((const float *)x + i, count - i);
    vec_store_upto((float *)out + i, convert_lanes(q, levels, value, scale, factor), count - i);
  }
}

static void observe(const void *x, int64_t count, void *scales, bool per_element) {
  float *largest = scales;
  vec overall = vec_splat(*largest);
  for (int64_t i = 0; i < count; i += VEC_LANES) {
    const vec size = vec_abs(vec_load_upto((const float *)x + i, count - i));
    if (per_element) {
      vec_store_upto(largest + i, vec_max(size, vec_load_upto(largest + i, count - i)), count - i);
    } else {
      overall = vec_max(size, overall);
    }
  }
  if (!per_element) *largest = vec_largest(overall);
}

OAR_DEFINE_KERNELS(quantize) = {.convert = convert, .observe = observe};
