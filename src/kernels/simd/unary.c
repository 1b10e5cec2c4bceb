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

OAR_DEFINE_KERNELS(unary) = {.activate = activate};
