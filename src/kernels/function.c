#include "kernels/function.h"

#include <math.h>

bool oar_function_as_activation(const oar_function *function, oar_activation *activation) {
  const double a = function->a, b = function->b;
  oar_activation_kind kind;
  switch (function->kind) {
    case OAR_FN_SCALE_THEN_SHIFT:
    case OAR_FN_SHIFT_THEN_SCALE: {
      const double shift = function->kind == OAR_FN_SHIFT_THEN_SCALE ? a * b : b;
      *activation = (oar_activation){.affine = a != 1 || b != 0, (float)a, (float)shift};
      return isfinite(activation->scale) && isfinite(activation->shift);
    }
    case OAR_FN_HARD_SWISH:
      if (!(a > 0)) return false;
      *activation = (oar_activation){OAR_ACT_HARD_SWISH, (float)(1 / a), (float)(function->c / a),
                                     .affine = a != b, (float)(a / b)};
      return true;
    case OAR_FN_CLAMP: kind = OAR_ACT_CLAMP; break;
    case OAR_FN_LEAKY_RELU: kind = OAR_ACT_LEAKY_RELU; break;
    case OAR_FN_HARD_SIGMOID: kind = OAR_ACT_HARD_SIGMOID; break;
    case OAR_FN_SIGMOID: kind = OAR_ACT_SIGMOID; break;
    case OAR_FN_SWISH: kind = OAR_ACT_SWISH; break;
    case OAR_FN_TANH: kind = OAR_ACT_TANH; break;
    case OAR_FN_GELU: kind = OAR_ACT_GELU; break;
    case OAR_FN_GELU_TANH: kind = OAR_ACT_GELU_TANH; break;
    default: return false;
  }
  *activation = (oar_activation){kind, (float)a, (float)b};
  return kind != OAR_ACT_CLAMP || a <= b;
}

/* NaN passes through. */
static double clamp(double x, double low, double high) {
  const double raised = low > x ? low : x;
  return high < raised ? high : raised;
}
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double softplus(double x) { return clamp(x, 0, INFINITY) + log1p(exp(-fabs(x))); }
static double logit(double p) { return log(p / (1 - p)); }
static double log_gamma(double x) { return lgamma_r(x, &(int){0}); }

/* For y >= 0. Winitzki's estimate has three digits, and each of Halley's steps triples them. */
static double inverse_erf(double y) {
  if (!(y < 1)) return y == 1 ? INFINITY : NAN;
  const double k = 0.147, l = log1p(-y * y), t = M_2_PI / k + l / 2;
  double x = sqrt(-l / k / (sqrt(t * t - l / k) + t));
  for (int step = 0; step < 2; step++) {
    const double excess = y < 0.5 ? erf(x) - y : 1 - y - erfc(x);
    x -= excess / (M_2_SQRTPI * exp(-x * x) + x * excess);
  }
  return x;
}

/* Reflection and recurrence bring x up to where the asymptotic series is exact. */
static double digamma(double x) {
  if (x == 0) return -1 / x;
  if (x < 0 && x == floor(x)) return NAN;
  double sum = 0;
  if (x < 0) sum = -M_PI / tan(M_PI * (x - floor(x))), x = 1 - x;
  while (x < 16) sum -= 1 / x++;
  const double r = 1 / (x * x);
  return sum + log(x) - 0.5 / x -
         r * (1. / 12 - r * (1. / 120 - r * (1. / 252 - r * (1. / 240 - r / 132))));
}

double oar_decimal_unit(const oar_function *function) {
  const bool rounds = function->kind == OAR_FN_ROUND || function->kind == OAR_FN_ROUND_EVEN;
  return rounds && function->a != 0 ? pow(10, fabs(function->a)) : 1;
}

/* clang-format off */
#define REAL(name, expression)                      \
  case OAR_FN_##name:                               \
    for (int64_t i = 0; i < count; i++) {           \
      const double x = ((const double *)in[0])[i];  \
      ((double *)out)[i] = (expression);            \
    }                                               \
    break
/* clang-format on */

void oar_function_f64(const void *params, const void *const *in, void *out, int64_t count) {
  const oar_function *function = params;
  const double a = function->a, b = function->b, c = function->c;
  const double unit = oar_decimal_unit(function);
  switch (function->kind) {
    REAL(ABS, fabs(x));
    REAL(SIGN, x > 0 ? 1 : x < 0 ? -1 : x + 0);
    REAL(SQUARE, x * x);
    REAL(POWER, pow(x, a));
    REAL(CLAMP, clamp(x, a, b));
    REAL(SCALE_THEN_SHIFT, a * x + b);
    REAL(SHIFT_THEN_SCALE, a * (x + b));
    REAL(FLOOR, floor(x));
    REAL(CEIL, ceil(x));
    REAL(TRUNC, trunc(x));
    REAL(ROUND, a < 0 ? round(x / unit) * unit : round(x * unit) / unit);
    REAL(ROUND_EVEN, a < 0 ? rint(x / unit) * unit : rint(x * unit) / unit);
    REAL(RECIPROCAL, 1 / x);
    REAL(SQRT, sqrt(x));
    REAL(RSQRT, 1 / sqrt(x));
    REAL(EXP, exp(x));
    REAL(EXPM1, expm1(x));
    REAL(LOG, log(x));
    REAL(LOG2, log2(x));
    REAL(LOG10, log10(x));
    REAL(LOG1P, log1p(x));
    REAL(SIN, sin(x));
    REAL(COS, cos(x));
    REAL(TAN, tan(x));
    REAL(ASIN, asin(x));
    REAL(ACOS, acos(x));
    REAL(ATAN, atan(x));
    REAL(SINH, sinh(x));
    REAL(COSH, cosh(x));
    REAL(TANH, tanh(x));
    REAL(ASINH, asinh(x));
    REAL(ACOSH, acosh(x));
    REAL(ATANH, atanh(x));
    REAL(ERF, erf(x));
    REAL(ERFINV, copysign(inverse_erf(fabs(x)), x));
    REAL(LGAMMA, log_gamma(x));
    REAL(DIGAMMA, digamma(x));
    REAL(LOGIT, logit(a == 0 ? x : clamp(x, a, 1 - a)));
    REAL(LEAKY_RELU, x < 0 ? a * x : x);
    REAL(HARD_SIGMOID, clamp(a * x + b, 0, 1));
    REAL(HARD_SWISH, x * clamp(x + c, 0, a) / b);
    REAL(SIGMOID, sigmoid(x));
    REAL(LOG_SIGMOID, -softplus(-x));
    REAL(SWISH, x * sigmoid(a * x));
    REAL(GELU, x * erfc(-x * M_SQRT1_2) / 2);
    REAL(GELU_TANH, x * sigmoid(M_2_SQRTPI * M_SQRT2 * x * (1 + 0.044715 * x * x)));
    REAL(ELU, x > 0 ? x : a * expm1(x));
    REAL(SELU, b * (x > 0 ? x : a * expm1(x)));
    REAL(CELU, x > 0 ? x : a * expm1(x / a));
    REAL(SOFTPLUS, a * x > b ? x : softplus(a * x) / a);
    REAL(SOFT_RELU, softplus(clamp(x, -a, a)));
    REAL(MISH, x * tanh(x > a ? x : softplus(x)));
    REAL(SOFTSIGN, x / (1 + fabs(x)));
    REAL(SCALED_TANH, b * tanh(a * x));
    REAL(TANH_SHRINK, x - tanh(x));
    REAL(SOFT_SHRINK, x - clamp(x, -a, a));
    REAL(HARD_SHRINK, fabs(x) <= a ? 0 : x);
    REAL(THRESHOLDED_RELU, x <= a ? b : x);
  }
}
