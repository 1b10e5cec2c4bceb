/* Elementary functions on vectors. They are within a few units in the last place, and treat NaN and
 * the infinities as libm does. The polynomials are minimax fits over the ranges named. */
#ifndef OAR_KERNELS_SIMD_VEC_MATH_H
#define OAR_KERNELS_SIMD_VEC_MATH_H

#include <float.h>
#include <math.h>

#include "base/activation.h"
#include "kernels/simd/vec.h"

/* ln 2 in two parts. The first has so few bits that its product with an exponent is exact. */
#define VEC_LN2_HIGH 0.693359375f
#define VEC_LN2_LOW (-2.12194440e-4f)

/* VEC_POLYNOMIAL(x, highest coefficient, ..., constant) */
#define VEC_POLYNOMIAL(x, ...) \
  vec_horner(x, (const float[]){__VA_ARGS__}, OAR_COUNT_OF(((const float[]){__VA_ARGS__})))

OAR_INLINE vec vec_horner(vec x, const float *coefficients, int count) {
  vec sum = vec_splat(coefficients[0]);
  VEC_UNROLL for (int i = 1; i < count; i++) sum = vec_fma(sum, x, vec_splat(coefficients[i]));
  return sum;
}

/* `size`, which is not negative, with the sign of `x`. */
OAR_INLINE vec vec_with_sign(vec size, vec x) { return (vec)((ivec)size | ((ivec)x & INT32_MIN)); }
OAR_INLINE vec vec_zero_where(ivec mask, vec x) { return (vec)(~mask & (ivec)x); }
/* For n in [-126, 127]. */
OAR_INLINE vec vec_power_of_two(uvec n) { return (vec)((n + 127) << 23); }

/* Gives e^x / 2^n, for the n that brings it nearest to 1. */
OAR_INLINE vec vec_exp_reduced(vec x, uvec *n) {
  const vec rounder = vec_splat(0x1.8p23f); /* adding it leaves an integer in the low bits */
  const vec shifted = vec_fma(x, vec_splat((float)M_LOG2E), rounder), whole = shifted - rounder;
  *n = (uvec)shifted - (uvec)rounder;
  const vec r = /* within ln 2 / 2 of 0 */
      vec_fma(whole, vec_splat(-VEC_LN2_LOW), vec_fma(whole, vec_splat(-VEC_LN2_HIGH), x));
  return VEC_POLYNOMIAL(r, 0.0013814558f, 0.00836873613f, 0.041668389f, 0.166665211f, 0.49999994f,
                        1, 1);
}

/* For NaN, and x in [-87, 88], where the result is a normal number. */
OAR_INLINE vec vec_exp_bounded(vec x) {
  uvec n;
  const vec reduced = vec_exp_reduced(x, &n);
  return reduced * vec_power_of_two(n);
}

/* For x <= 0. Gives 0 in place of subnormal numbers, which are very slow on some CPUs. */
OAR_INLINE vec vec_exp_negative(vec x) {
  return vec_zero_where(x < -87, vec_exp_bounded(vec_max(vec_splat(-87), x)));
}

OAR_INLINE vec vec_exp(vec x) {
  uvec n;
  const vec reduced = vec_exp_reduced(vec_clamp(x, -105, 89), &n);
  const uvec half = (uvec)((ivec)n >> 1); /* two steps reach both subnormals and infinity */
  return reduced * vec_power_of_two(half) * vec_power_of_two(n - half);
}

OAR_INLINE vec vec_log(vec x) {
  /* x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2. */
  const ivec subnormal = x < FLT_MIN;
  const uvec bits = (uvec)vec_select(subnormal, x * 0x1p23f, x);
  const ivec exponent = (ivec)(bits - (uvec)vec_splat((float)M_SQRT1_2)) >> 23;
  const vec f = (vec)(bits - ((uvec)exponent << 23)) - 1;
  const vec n = __builtin_convertvector(exponent - (subnormal & 23), vec);
  const vec tail =
      VEC_POLYNOMIAL(f, -0.0762478858f, 0.129076883f, -0.132433936f, 0.141813442f, -0.166089758f,
                     0.200019956f, -0.250015885f, 0.333333254f, -0.499999881f);
  const vec y = vec_fma(n, vec_splat(VEC_LN2_HIGH), vec_fma(f * f, tail, n * VEC_LN2_LOW) + f);
  const vec special = vec_select(x == 0, vec_splat(-INFINITY), (vec)((ivec)x | (x < 0)));
  return vec_select((x > 0) & (x < INFINITY), y, special);
}

OAR_INLINE vec vec_sigmoid(vec x) {
  const vec e = vec_exp_negative(-vec_abs(x));
  return vec_select(x < 0, e, vec_splat(1)) / (1 + e);
}

OAR_INLINE vec vec_tanh(vec x) {
  const vec size = vec_abs(x), square = x * x;
  const vec e = vec_exp_bounded(vec_max(vec_splat(-20), -2 * size));
  const vec near_zero =
      VEC_POLYNOMIAL(square, 0.0172569789f, -0.0530529432f, 0.133259878f, -0.333331496f, 1);
  return vec_with_sign(vec_select(size < 0.5f, size * near_zero, (1 - e) / (1 + e)), x);
}

/* 1 - erf(x) for x >= 0, with a small absolute error. It is 0 beyond 4. */
OAR_INLINE vec vec_erfc_positive(vec x) {
  const vec t = vec_min(vec_splat(4), x);
  const vec log_per_t =
      VEC_POLYNOMIAL(t, -3.14401332e-5f, 0.000308801798f, -0.00103240006f, -0.000536936452f,
                     0.0195839629f, -0.102919616f, -0.636597753f, -1.1283803f);
  return vec_zero_where(x > 4, vec_exp_bounded(t * log_per_t));
}

OAR_INLINE vec vec_erf(vec x) {
  const vec size = vec_abs(x);
  const vec near_zero = VEC_POLYNOMIAL(x * x, 0.00471992791f, -0.0267581549f, 0.112828381f,
                                       -0.376126081f, 1.12837911f);
  return vec_with_sign(vec_select(size < 0.5f, size * near_zero, 1 - vec_erfc_positive(size)), x);
}

OAR_INLINE vec vec_gelu(vec x) {
  const vec tail = 0.5f * vec_erfc_positive(vec_abs(x) * (float)M_SQRT1_2);
  return x * vec_select(x < 0, tail, 1 - tail);
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
OAR_INLINE vec vec_gelu_tanh(vec x) {
  const float twice_slope = (float)(M_2_SQRTPI * M_SQRT2);
  return x * vec_sigmoid(x * VEC_POLYNOMIAL(x * x, twice_slope * 0.044715f, twice_slope));
}

/* The function without the affine part. Given a constant kind, it compiles to that case alone. */
OAR_INLINE vec vec_activate_kind(vec x, oar_activation_kind kind, float a, float b) {
  switch (kind) {
    case OAR_ACT_NONE: break;
    case OAR_ACT_CLAMP: return vec_clamp(x, a, b);
    case OAR_ACT_LEAKY_RELU: return vec_select(x < 0, x * a, x);
    case OAR_ACT_HARD_SIGMOID: return vec_clamp(VEC_POLYNOMIAL(x, a, b), 0, 1);
    case OAR_ACT_HARD_SWISH: return x * vec_clamp(VEC_POLYNOMIAL(x, a, b), 0, 1);
    case OAR_ACT_SIGMOID: return vec_sigmoid(x);
    case OAR_ACT_SWISH: return x * vec_sigmoid(x * a);
    case OAR_ACT_TANH: return vec_tanh(x);
    case OAR_ACT_GELU: return vec_gelu(x);
    case OAR_ACT_GELU_TANH: return vec_gelu_tanh(x);
  }
  return x;
}

OAR_INLINE vec vec_activate_affine(vec y, const oar_activation *activation) {
  return activation->affine ? VEC_POLYNOMIAL(y, activation->scale, activation->shift) : y;
}

/* This expands to every kind, so keep it out of unrolled loops. */
OAR_INLINE vec vec_activate(vec x, const oar_activation *activation) {
  const vec y = vec_activate_kind(x, activation->kind, activation->a, activation->b);
  return vec_activate_affine(y, activation);
}

#endif
