#include "kernels/overlap.h"

#include <math.h>

#include "kernels/simd/vec.h"

/* One bit for each lane of a mask. */
OAR_INLINE unsigned lane_bits(ivec mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask((__m512i)mask);
#elif defined(VEC_X86)
  return (unsigned)VEC_X86(movemask_ps)((vec)mask);
#else
  mask &= (ivec){1, 2, 4, 8};
  return (unsigned)(mask[0] | mask[1] | mask[2] | mask[3]);
#endif
}

static int64_t scores_above(const float *scores, int64_t count, float threshold, oar_ranked *out) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; i += VEC_LANES) {
    unsigned bits = lane_bits(vec_load_upto(scores + i, count - i) > threshold);
    if (count - i < VEC_LANES) bits &= (1U << (count - i)) - 1;
    for (; bits != 0; bits &= bits - 1) {
      const int64_t item = i + __builtin_ctz(bits);
      out[found++] = (oar_ranked){oar_score_key(scores[item]), (uint32_t)item};
    }
  }
  return found;
}

OAR_INLINE vec field(const oar_box_set *set, int which, int64_t i) {
  return vec_load_upto(set->fields + which * set->capacity + i, set->count - i);
}

/* With the boxes of the set from `i` on. Lanes past its end hold no meaning. */
OAR_INLINE vec overlaps(const oar_box_set *set, int64_t i, const float *box, float area) {
  const vec left = field(set, 0, i), top = field(set, 1, i), right = field(set, 2, i),
            bottom = field(set, 3, i);
  const ivec apart = (left > box[2]) | (right < box[0]) | (top > box[3]) | (bottom < box[1]);
  const vec width =
      vec_min(right, vec_splat(box[2])) - vec_max(left, vec_splat(box[0])) + set->margin;
  const vec height =
      vec_min(bottom, vec_splat(box[3])) - vec_max(top, vec_splat(box[1])) + set->margin;
  const vec common = width * height;
  return vec_select(apart, (vec){0}, common / (area + field(set, OAR_BOX_AREA, i) - common));
}

static bool exceeds(const oar_box_set *set, const float *box, float limit) {
  const float area = oar_box_area(box, set->margin);
  for (int64_t i = 0; i < set->count; i += VEC_LANES) {
    if (lane_bits(~(overlaps(set, i, box, area) <= limit) & vec_first_lanes(set->count - i)))
      return true;
  }
  return false;
}

/* The Gaussian factor is the exponential of the least exponent. NaN counts for nothing. */
static float decay(oar_box_set *set, const float *box, bool gaussian, float sigma) {
  const float area = oar_box_area(box, set->margin);
  vec worst = {0}, least = vec_splat(gaussian ? 0 : 1);
  for (int64_t i = 0; i < set->count; i += VEC_LANES) {
    const ivec used = vec_first_lanes(set->count - i);
    const vec overlap = overlaps(set, i, box, area), theirs = field(set, OAR_BOX_WORST_OVERLAP, i);
    const vec factor =
        gaussian ? (theirs * theirs - overlap * overlap) * sigma : (1 - overlap) / (1 - theirs);
    worst = vec_select(used & (overlap > worst), overlap, worst);
    least = vec_select(used & (factor < least), factor, least);
  }
  oar_box_set_add(set, box, vec_largest(worst));
  const float result = -vec_largest(-least);
  return gaussian ? expf(result) : result;
}

OAR_DEFINE_KERNELS(overlap) = {scores_above, exceeds, decay};
