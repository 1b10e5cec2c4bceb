/* Includes TYPED_SOURCE once for each oar_number, with these defined:
 *   T            the type
 *   WRAPPING     the type in which its sums and products wrap instead of overflowing
 *   IS_REAL      1 for floats, 0 for integers
 *   TYPED(name)  name_f32, and so on */
#include <math.h>

#include "kernels/number.h"

/* Vectorises the loop that follows. It must hold no sum across iterations, whose order would then
 * be the compiler's. */
#define SIMD _Pragma("omp simd")

#define TYPED(name) TYPED_EXPANDED(name, SUFFIX)
#define TYPED_EXPANDED(name, suffix) TYPED_JOINED(name, suffix)
#define TYPED_JOINED(name, suffix) name##_##suffix
#define FOR_EACH_NUMBER(name) \
  { &name##_f32, &name##_f64, &name##_i32, &name##_i64, &name##_u8 }

#define SUFFIX f32
#define T float
#define WRAPPING float
#define IS_REAL 1
#include "kernels/simd/one_number.h" /* NOLINT(readability-duplicate-include) */

#define SUFFIX f64
#define T double
#define WRAPPING double
#define IS_REAL 1
#include "kernels/simd/one_number.h" /* NOLINT(readability-duplicate-include) */

#define SUFFIX i32
#define T int32_t
#define WRAPPING uint32_t
#define IS_REAL 0
#include "kernels/simd/one_number.h" /* NOLINT(readability-duplicate-include) */

#define SUFFIX i64
#define T int64_t
#define WRAPPING uint64_t
#define IS_REAL 0
#include "kernels/simd/one_number.h" /* NOLINT(readability-duplicate-include) */

#define SUFFIX u8
#define T uint8_t
#define WRAPPING uint8_t
#define IS_REAL 0
#include "kernels/simd/one_number.h" /* NOLINT(readability-duplicate-include) */
