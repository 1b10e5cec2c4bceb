#include <math.h>

#include "kernels/cells.h"

typedef double real;
typedef double lanes;
enum { LANES = 1 };

OAR_INLINE lanes load(const real *from, int64_t count) {
  (void)count;
  return *from;
}
OAR_INLINE void store(real *to, lanes x, int64_t count) {
  (void)count;
  *to = x;
}

OAR_INLINE lanes activate(lanes x, oar_activation_kind kind) {
  if (kind == OAR_ACT_SIGMOID) return 1 / (1 + exp(-x));
  if (kind == OAR_ACT_TANH) return tanh(x);
  return kind == OAR_ACT_CLAMP && x < 0 ? 0 : x;
}

#include "kernels/cell_equations.h"

const oar_cells_kernels oar_cells_f64 = {.open_gates = open_gates, .finish = finish};
