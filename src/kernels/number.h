/* The types that element-wise kernels and reductions compute in. Other types pass through these. */
#ifndef OAR_KERNELS_NUMBER_H
#define OAR_KERNELS_NUMBER_H

#include "base/common.h"

typedef enum {
  OAR_NUMBER_F32,
  OAR_NUMBER_F64,
  OAR_NUMBER_I32,
  OAR_NUMBER_I64,
  OAR_NUMBER_U8, /* also booleans */
  OAR_NUMBER_COUNT,
} oar_number;

#define OAR_MAP_INPUTS 4

/* Computes `count` elements from dense inputs. `in` has OAR_MAP_INPUTS entries, used or not, and
 * `out` may be exactly one of them. */
typedef void oar_map_kernel(const void *params, const void *const *in, void *out, int64_t count);

/* Wraps on overflow. A negative power is a fraction, and so 0, unless the base is 1 or -1. */
static inline int64_t oar_integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1, square = (uint64_t)base;
  for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return (int64_t)result;
}

#endif
