#include "support/kernels.h"

#include <math.h>
#include <string.h>

#include "base/fence.h"
#include "base/memory.h"
#include "support/check.h"

#define GUARD_BYTES 256
#define GUARD_FILL 0xFF /* a NaN that no arithmetic makes */

typedef struct block {
  struct block *older;
  size_t bytes;
  _Alignas(OAR_ALIGNMENT) unsigned char guard[GUARD_BYTES];
  unsigned char data[];
} block;

static block *newest;

float *guarded_floats(int64_t count) {
  const size_t bytes = count * sizeof(float);
  block *fresh = oar_bulk_alloc(sizeof(block) + bytes + GUARD_BYTES);
  assert_non_null(fresh);
  memset(fresh, GUARD_FILL, sizeof(block) + bytes + GUARD_BYTES);
  fresh->older = newest;
  fresh->bytes = bytes;
  oar_fence_off(fresh->guard, GUARD_BYTES);
  oar_fence_off(fresh->data + bytes, GUARD_BYTES);
  newest = fresh;
  return (float *)fresh->data;
}

float *guarded_random(int64_t count) {
  float *values = guarded_floats(count);
  random_fill(values, count);
  return values;
}

void guarded_free_all(void) {
  while (newest) {
    block *last = newest;
    const size_t bytes = sizeof(block) + last->bytes + GUARD_BYTES;
    newest = last->older;
    oar_fence_open(last, bytes);
    for (size_t i = 0; i < GUARD_BYTES; i++)
      assert_int_equal(last->guard[i] & last->data[last->bytes + i], GUARD_FILL);
    oar_bulk_free(last, bytes);
  }
}

const oar_activation *random_activation(void) {
  static const oar_activation kinds[] = {
      {OAR_ACT_NONE},
      {OAR_ACT_CLAMP, 0, INFINITY},
      {OAR_ACT_CLAMP, -0.5f, 1.5f},
      {OAR_ACT_LEAKY_RELU, 0.1f},
      {OAR_ACT_HARD_SIGMOID, 0.2f, 0.5f},
      {OAR_ACT_HARD_SWISH, 1.0f / 6, 0.5f},
      {OAR_ACT_HARD_SWISH, -0.4f, 0.3f},
      {OAR_ACT_SIGMOID},
      {OAR_ACT_SWISH, 1.5f},
      {OAR_ACT_TANH},
      {OAR_ACT_GELU},
  };
  if (random_between(0, 2) == 0) return NULL;
  oar_activation *activation = (oar_activation *)guarded_floats(sizeof *activation);
  *activation = kinds[random_between(0, OAR_COUNT_OF(kinds) - 1)];
  activation->affine = random_between(0, 1);
  random_fill(&activation->scale, 1);
  random_fill(&activation->shift, 1);
  return activation;
}

static double clamp(double x, double low, double high) {
  return x < low ? low : x > high ? high : x;
}

static double apply_function(oar_activation_kind kind, double a, double b, double x) {
  switch (kind) {
    case OAR_ACT_CLAMP: return clamp(x, a, b);
    case OAR_ACT_LEAKY_RELU: return x < 0 ? a * x : x;
    case OAR_ACT_HARD_SIGMOID: return clamp(a * x + b, 0, 1);
    case OAR_ACT_HARD_SWISH: return x * clamp(a * x + b, 0, 1);
    case OAR_ACT_SIGMOID: return 1 / (1 + exp(-x));
    case OAR_ACT_SWISH: return x / (1 + exp(-a * x));
    case OAR_ACT_TANH: return tanh(x);
    case OAR_ACT_GELU: return x * erfc(-x * M_SQRT1_2) / 2;
    default: return x;
  }
}

double reference_activate(const oar_activation *activation, double x) {
  if (!activation) return x;
  const double y = apply_function(activation->kind, activation->a, activation->b, x);
  return activation->affine ? y * activation->scale + activation->shift : y;
}

bool reference_matches(float actual, reference_sum sum, const oar_activation *activation,
                       double tolerance) {
  const double expected = reference_activate(activation, sum.value);
  if (!isfinite(expected)) return isnan(expected) ? isnan(actual) : actual == expected;
  const double of_sum = isfinite(sum.value) ? tolerance * sum.scale : 0;
  /* No activation here has a slope above 2. */
  return fabs(actual - expected) <= (activation ? 2 * of_sum + 2e-6 : of_sum);
}
