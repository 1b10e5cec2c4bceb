/* Functions of one element, with their parameters. function.c defines each in double, and
 * kernels/unary.h computes them on float32 vectors. */
#ifndef OAR_KERNELS_FUNCTION_H
#define OAR_KERNELS_FUNCTION_H

#include "base/activation.h"
#include "kernels/number.h"

typedef enum {
  /* These also take integers to integers. */
  OAR_FN_ABS,
  OAR_FN_SIGN,
  OAR_FN_SQUARE,
  OAR_FN_POWER,            /* x^a */
  OAR_FN_CLAMP,            /* min(max(x, a), b) */
  OAR_FN_SCALE_THEN_SHIFT, /* a x + b */
  OAR_FN_SHIFT_THEN_SCALE, /* a (x + b) */
  OAR_FN_FLOOR,
  OAR_FN_CEIL,
  OAR_FN_TRUNC,
  OAR_FN_ROUND,      /* to `a` decimals, with halves away from 0 */
  OAR_FN_ROUND_EVEN, /* the same with halves to even */
  OAR_FN_LAST_FOR_INTEGERS = OAR_FN_ROUND_EVEN,

  OAR_FN_RECIPROCAL,
  OAR_FN_SQRT,
  OAR_FN_RSQRT,
  OAR_FN_EXP,
  OAR_FN_EXPM1,
  OAR_FN_LOG,
  OAR_FN_LOG2,
  OAR_FN_LOG10,
  OAR_FN_LOG1P,
  OAR_FN_SIN,
  OAR_FN_COS,
  OAR_FN_TAN,
  OAR_FN_ASIN,
  OAR_FN_ACOS,
  OAR_FN_ATAN,
  OAR_FN_SINH,
  OAR_FN_COSH,
  OAR_FN_TANH,
  OAR_FN_ASINH,
  OAR_FN_ACOSH,
  OAR_FN_ATANH,
  OAR_FN_ERF,
  OAR_FN_ERFINV,
  OAR_FN_LGAMMA,
  OAR_FN_DIGAMMA,
  OAR_FN_LOGIT, /* of x kept within [a, 1 - a], unless a is 0 */

  OAR_FN_LEAKY_RELU,   /* slope a */
  OAR_FN_HARD_SIGMOID, /* clamp(a x + b, 0, 1) */
  OAR_FN_HARD_SWISH,   /* x clamp(x + c, 0, a) / b */
  OAR_FN_SIGMOID,
  OAR_FN_LOG_SIGMOID,
  OAR_FN_SWISH, /* x sigmoid(a x) */
  OAR_FN_GELU,
  OAR_FN_GELU_TANH,
  OAR_FN_ELU,       /* x > 0 ? x : a (e^x - 1) */
  OAR_FN_SELU,      /* b times that */
  OAR_FN_CELU,      /* x > 0 ? x : a (e^(x / a) - 1) */
  OAR_FN_SOFTPLUS,  /* a x > b ? x : log(1 + e^(a x)) / a */
  OAR_FN_SOFT_RELU, /* log(1 + e^clamp(x, -a, a)) */
  OAR_FN_MISH,      /* x tanh(x > a ? x : log(1 + e^x)) */
  OAR_FN_SOFTSIGN,
  OAR_FN_SCALED_TANH,      /* b tanh(a x) */
  OAR_FN_TANH_SHRINK,      /* x - tanh(x) */
  OAR_FN_SOFT_SHRINK,      /* x moved towards 0 by up to a */
  OAR_FN_HARD_SHRINK,      /* |x| > a ? x : 0 */
  OAR_FN_THRESHOLDED_RELU, /* x > a ? x : b */
} oar_function_kind;

typedef struct {
  oar_function_kind kind;
  double a, b, c;
  int64_t whole_a, whole_b; /* a and b, for integers */
} oar_function;

/* True if, on float32, the function is `*activation` up to rounding. */
bool oar_function_as_activation(const oar_function *function, oar_activation *activation);

/* For the ways to round: 10^|a|. */
double oar_decimal_unit(const oar_function *function);

/* Its parameter is an oar_function. */
oar_map_kernel oar_function_f64;

#endif
