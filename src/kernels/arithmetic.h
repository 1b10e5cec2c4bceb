/* Element-wise arithmetic on dense inputs a, b, c and d of one type. Integers wrap. */
#ifndef OAR_KERNELS_ARITHMETIC_H
#define OAR_KERNELS_ARITHMETIC_H

#include "kernels/dispatch.h"
#include "kernels/number.h"

typedef enum {
  OAR_ADD,
  OAR_SUBTRACT,
  OAR_MULTIPLY,
  OAR_DIVIDE, /* here and below, an integer divided by 0 gives 0 */
  OAR_FLOOR_DIVIDE,
  OAR_TRUNC_DIVIDE,
  OAR_FLOOR_MODULO, /* has the sign of b */
  OAR_TRUNC_MODULO, /* has the sign of a */
  OAR_POWER,
  OAR_MAXIMUM,
  OAR_MINIMUM,
  OAR_FMAX, /* these two pass over NaN */
  OAR_FMIN,
  OAR_HEAVISIDE,
  OAR_SELECT, /* c ? a : b, where c is boolean */

  /* These give booleans. */
  OAR_EQUAL,
  OAR_NOT_EQUAL,
  OAR_LESS,
  OAR_LESS_EQUAL,
  OAR_GREATER,
  OAR_GREATER_EQUAL,
  OAR_IS_ZERO,
  OAR_IS_NAN,
  OAR_IS_INFINITE,
  OAR_IS_FINITE,

  /* Only for integers. */
  OAR_AND,
  OAR_OR,
  OAR_XOR,
  OAR_COMPLEMENT,
  OAR_INTEGER_FUNCTION, /* its parameter is an oar_function; the others have none */

  /* Only for floats. */
  OAR_ATAN2,
  OAR_PRELU,        /* a > 0 ? a : a b */
  OAR_MULTIPLY_ADD, /* a b + c */
  OAR_NORMALIZE,    /* (a - b) c + d */
  OAR_LERP,         /* a + c (b - a) */
  OAR_OPERATION_COUNT,
} oar_operation;

typedef oar_map_kernel *const oar_operation_table[OAR_OPERATION_COUNT];

typedef struct {
  oar_operation_table *of[OAR_NUMBER_COUNT];
} oar_arithmetic_kernels;

OAR_DECLARE_KERNELS(arithmetic);

/* NULL where the type lacks the operation. */
static inline oar_map_kernel *oar_operation_kernel(oar_operation operation, oar_number number) {
  return (*oar_arithmetic()->of[number])[operation];
}

#endif
