#include "kernels/arithmetic.h"

#include "kernels/function.h"

/* Defines a kernel that stores `expression`, of type Out, for each i. */
#define KERNEL(name, Out, expression)                                                            \
  static void TYPED(name)(const void *params, const void *const *in, void *out, int64_t count) { \
    (void)params;                                                                                \
    const void *const inputs[] = {in[0], in[1], in[2], in[3]};                                   \
    SIMD for (int64_t i = 0; i < count; i++)((Out *)out)[i] = (Out)(expression);                 \
  }
#define MAP(expression)                      \
  SIMD for (int64_t i = 0; i < count; i++) { \
    const T x = from[i];                     \
    ((T *)out)[i] = (T)(expression);         \
  }                                          \
  break
#define INPUT(type, index) ((const type *)inputs[index])[i]
#define A INPUT(T, 0)
#define B INPUT(T, 1)
#define C INPUT(T, 2)
#define D INPUT(T, 3)

#define TYPED_SOURCE "kernels/simd/arithmetic_typed.h"
#include "kernels/simd/each_number.h"

OAR_DEFINE_KERNELS(arithmetic) = {FOR_EACH_NUMBER(operations)};
