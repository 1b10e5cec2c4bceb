#include "kernels/simd/vec_math.h"

typedef float real;
typedef vec lanes;
enum { LANES = VEC_LANES };

OAR_INLINE lanes load(const real *from, int64_t count) { return vec_load_upto(from, count); }
OAR_INLINE void store(real *to, lanes x, int64_t count) { vec_store_upto(to, x, count); }

OAR_INLINE lanes activate(lanes x, oar_activation_kind kind) {
  if (kind == OAR_ACT_SIGMOID) return vec_sigmoid(x);
  if (kind == OAR_ACT_TANH) return vec_tanh(x);
  return kind == OAR_ACT_CLAMP ? vec_max(vec_splat(0), x) : x;
}

#include "kernels/cell_equations.h"

OAR_DEFINE_KERNELS(cells) = {.open_gates = open_gates, .finish = finish};
