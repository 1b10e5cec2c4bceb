#include "kernels/unary.h"

#include "kernels/simd/vec_math.h"

/* out = expression of x. The last piece shares the loop, so the expression is compiled once. */
#define MAP(expression)                             \
  for (int64_t i = 0; i < count; i += VEC_LANES) {  \
    const vec x = vec_load_upto(in + i, count - i); \
    vec_store_upto(out + i, expression, count - i); \
  }                                                 \
  break

#define ACTIVATE(kind) \
  case kind: MAP(vec_activate_affine(vec_activate_kind(x, kind, own.a, own.b), &own))

static void activate(const oar_activation *activation, const float *in, float *out, int64_t count) {
  const oar_activation own = *activation; /* stores cannot change a copy */
  if (in == out && oar_activation_is_identity(&own)) return;
  switch (own.kind) {
    ACTIVATE(OAR_ACT_NONE);
    ACTIVATE(OAR_ACT_CLAMP);
    ACTIVATE(OAR_ACT_LEAKY_RELU);
    ACTIVATE(OAR_ACT_HARD_SIGMOID);
    ACTIVATE(OAR_ACT_HARD_SWISH);
    ACTIVATE(OAR_ACT_SIGMOID);
    ACTIVATE(OAR_ACT_SWISH);
    ACTIVATE(OAR_ACT_TANH);
    ACTIVATE(OAR_ACT_GELU);
    ACTIVATE(OAR_ACT_GELU_TANH);
  }
}

/* Halves go to even. From 2^23 on, every float is whole. */
OAR_INLINE vec nearest(vec x) {
  const vec size = vec_abs(x);
  return vec_with_sign(vec_select(size < 0x1p23f, size + 0x1p23f - 0x1p23f, size), x);
}
OAR_INLINE vec one_where(ivec mask) { return vec_zero_where(~mask, vec_splat(1)); }
OAR_INLINE vec rounded_down(vec x) { return nearest(x) - one_where(nearest(x) > x); }
OAR_INLINE vec rounded_away(vec x) {
  const vec size = vec_abs(x), whole = rounded_down(size);
  return vec_with_sign(whole + one_where(size - whole >= 0.5f), x);
}

/* The last factor undoes the rounding of 1 + x. */
OAR_INLINE vec log_one_plus(vec x) {
  const vec sum = 1 + x, kept = sum - 1;
  return vec_select(kept == 0, x, vec_log(sum) * vec_select(kept == x, vec_splat(1), x / kept));
}

OAR_INLINE vec exp_minus_one(vec x) {
  const vec series =
      VEC_POLYNOMIAL(x, 1 / 5040.f, 1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 0.5f, 1);
  return vec_select(vec_abs(x) < 0.35f, x * series, vec_exp(vec_max(vec_splat(-20), x)) - 1);
}

OAR_INLINE vec softplus(vec x) {
  return vec_max((vec){0}, x) + log_one_plus(vec_exp_negative(-vec_abs(x)));
}

OAR_INLINE vec logit(vec p) { return vec_log(p / (1 - p)); }

/* tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). */
OAR_INLINE vec tanh_of_softplus(vec x) {
  const vec e = vec_exp_bounded(vec_clamp(x, -87, 20)), n = e * (e + 2);
  return vec_zero_where(x < -87, n / (n + 2));
}

/* sin(x + phase pi), for a phase of 0 or 1/2. Pi is in parts whose multiples are exact. */
#define SINE_LIMIT 4096
OAR_INLINE vec sine(vec x, float phase) {
  const vec rounder = vec_splat(0x1.8p23f), shifted = x * (float)M_1_PI + phase + rounder;
  const vec turns = shifted - rounder - phase;
  const vec r = x - turns * 3.140625f - turns * 9.67502593994140625e-4f -
                turns * 1.509906724095344543e-7f - turns * 5.126688136514179e-12f;
  const vec y = r * VEC_POLYNOMIAL(r * r, 1 / 6227020800.f, -1 / 39916800.f, 1 / 362880.f,
                                   -1 / 5040.f, 1 / 120.f, -1 / 6.f, 1);
  vec result = (vec)((uvec)vec_clamp(y, -1, 1) ^ (uvec)shifted << 31);
  if (vec_largest(one_where(vec_abs(x) > SINE_LIMIT)) > 0) {
    for (int lane = 0; lane < VEC_LANES; lane++) {
      if (fabsf(x[lane]) > SINE_LIMIT) result[lane] = phase > 0 ? cosf(x[lane]) : sinf(x[lane]);
    }
  }
  return result;
}

#define LIBM(expression)                \
  for (int64_t i = 0; i < count; i++) { \
    const float x = in[i];              \
    out[i] = expression;                \
  }                                     \
  break

/* As pow takes it, which drops the sign of -0 and of minus infinity. */
OAR_INLINE vec root(vec x) { return vec_sqrt(vec_select(x == -INFINITY, -x, x + 0)); }

static void power(float exponent, const float *in, float *out, int64_t count) {
  const float quarters = 4 * exponent;
  switch (fabsf(quarters) <= 16 && quarters == rintf(quarters) ? (int)quarters : 0) {
    case -8: MAP(1 / x / x);
    case -4: MAP(1 / x);
    case -3: MAP(1 / (root(x) * vec_sqrt(root(x))));
    case -2: MAP(1 / root(x));
    case 2: MAP(root(x));
    case 4: MAP(x);
    case 8: MAP(x * x);
    case 12: MAP(x * x * x);
    case 16: MAP(x * x * (x * x));
    default: LIBM(powf(x, exponent));
  }
}

static void through_double(const oar_function *function, const float *in, float *out,
                           int64_t count) {
  double wide[256];
  for (int64_t first = 0; first < count; first += OAR_COUNT_OF(wide)) {
    const int64_t size = oar_min(OAR_COUNT_OF(wide), count - first);
    for (int64_t i = 0; i < size; i++) wide[i] = in[first + i];
    oar_function_f64(function, (const void *[OAR_MAP_INPUTS]){wide}, wide, size);
    for (int64_t i = 0; i < size; i++) out[first + i] = (float)wide[i];
  }
}

static void apply(const void *params, const void *const *inputs, void *output, int64_t count) {
  const oar_function *function = params;
  const float *in = inputs[0], a = (float)function->a, b = (float)function->b;
  float *out = output;
  const float unit = (float)oar_decimal_unit(function);
#define TO_DECIMALS(round) \
  (a == 0 ? round(x) : a < 0 ? round(x / unit) * unit : round(x * unit) / unit)
  oar_activation activation;
  switch (function->kind) {
    case OAR_FN_ABS: MAP(vec_abs(x));
    case OAR_FN_SIGN: MAP(vec_select(x > 0, vec_splat(1), vec_select(x < 0, vec_splat(-1), x + 0)));
    case OAR_FN_SQUARE: MAP(x * x);
    case OAR_FN_POWER: power(a, in, out, count); break;
    /* These round twice, as in Paddle, since sizes are computed with them. */
    case OAR_FN_SCALE_THEN_SHIFT: MAP(a * x + b);
    case OAR_FN_SHIFT_THEN_SCALE: MAP(a * (x + b));
    case OAR_FN_FLOOR: MAP(rounded_down(x));
    case OAR_FN_CEIL: MAP(vec_with_sign(vec_abs(rounded_down(-x)), x));
    case OAR_FN_TRUNC: MAP(vec_with_sign(rounded_down(vec_abs(x)), x));
    case OAR_FN_ROUND: MAP(TO_DECIMALS(rounded_away));
    case OAR_FN_ROUND_EVEN: MAP(TO_DECIMALS(nearest));
    case OAR_FN_RECIPROCAL: MAP(1 / x);
    case OAR_FN_SQRT: MAP(vec_sqrt(x));
    case OAR_FN_RSQRT: MAP(1 / vec_sqrt(x));
    case OAR_FN_EXP: MAP(vec_exp(x));
    case OAR_FN_EXPM1: MAP(exp_minus_one(x));
    case OAR_FN_LOG: MAP(vec_log(x));
    case OAR_FN_LOG2: LIBM(log2f(x)); /* exact at powers of two, where it picks a pyramid's level */
    case OAR_FN_LOG10: LIBM(log10f(x));
    case OAR_FN_LOG1P: MAP(log_one_plus(x));
    case OAR_FN_SIN: MAP(sine(x, 0));
    case OAR_FN_COS: MAP(sine(x, 0.5f));
    case OAR_FN_TAN: LIBM(tanf(x));
    case OAR_FN_ASIN: LIBM(asinf(x));
    case OAR_FN_ACOS: LIBM(acosf(x));
    case OAR_FN_ATAN: LIBM(atanf(x));
    case OAR_FN_ERF: MAP(vec_erf(x));
    case OAR_FN_LOGIT: MAP(logit(a == 0 ? x : vec_clamp(x, a, 1 - a)));
    case OAR_FN_LOG_SIGMOID: MAP(-softplus(-x));
    case OAR_FN_ELU: MAP(vec_select(x > 0, x, a * exp_minus_one(x)));
    case OAR_FN_SELU: MAP(b * vec_select(x > 0, x, a * exp_minus_one(x)));
    case OAR_FN_CELU: MAP(vec_select(x > 0, x, a * exp_minus_one(x / a)));
    case OAR_FN_SOFTPLUS: MAP(vec_select(a * x > b, x, softplus(a * x) / a));
    case OAR_FN_SOFT_RELU: MAP(softplus(vec_clamp(x, -a, a)));
    case OAR_FN_MISH:
      if (a >= 10) { /* past that, both branches are x */
        MAP(x * tanh_of_softplus(x));
      }
      MAP(x * vec_select(x > a, vec_tanh(x), tanh_of_softplus(x)));
    case OAR_FN_SOFTSIGN: MAP(x / (1 + vec_abs(x)));
    case OAR_FN_SCALED_TANH: MAP(b * vec_tanh(a * x));
    case OAR_FN_TANH_SHRINK: MAP(x - vec_tanh(x));
    case OAR_FN_SOFT_SHRINK: MAP(x - vec_clamp(x, -a, a));
    case OAR_FN_HARD_SHRINK: MAP(vec_zero_where(vec_abs(x) <= a, x));
    case OAR_FN_THRESHOLDED_RELU: MAP(vec_select(x <= a, vec_splat(b), x));
    default:
      if (oar_function_as_activation(function, &activation)) {
        activate(&activation, in, out, count);
      } else {
        through_double(function, in, out, count);
      }
  }
}

OAR_DEFINE_KERNELS(unary) = {.activate = activate, .apply = apply};
