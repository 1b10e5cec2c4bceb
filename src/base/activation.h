/* The element-wise functions that a kernel can apply as it stores its result. Passes describe them,
 * and CPU and device kernels compute them. */
#ifndef OAR_BASE_ACTIVATION_H
#define OAR_BASE_ACTIVATION_H

#include <stdbool.h>

typedef enum {
  OAR_ACT_NONE = 0,
  OAR_ACT_CLAMP,        /* min(max(x, a), b): relu, relu6 and clip */
  OAR_ACT_LEAKY_RELU,   /* x < 0 ? a x : x */
  OAR_ACT_HARD_SIGMOID, /* clamp(a x + b, 0, 1) */
  OAR_ACT_HARD_SWISH,   /* x clamp(a x + b, 0, 1) */
  OAR_ACT_SIGMOID,
  OAR_ACT_SWISH, /* x sigmoid(a x) */
  OAR_ACT_TANH,
  OAR_ACT_GELU,
  OAR_ACT_GELU_TANH,
} oar_activation_kind;

/* The function, then scale y + shift if `affine`. A zeroed one is the identity. */
typedef struct {
  oar_activation_kind kind;
  float a, b;
  bool affine;
  float scale, shift;
} oar_activation;

static inline bool oar_activation_is_identity(const oar_activation *activation) {
  return activation->kind == OAR_ACT_NONE && !activation->affine;
}

#endif
