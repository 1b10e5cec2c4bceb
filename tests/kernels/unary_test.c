#include "kernels/unary.h"

#include <float.h>
#include <math.h>

#include "support/check.h"

#define COUNT 6001

static float inputs[COUNT];

/* Awkward values, then every magnitude, then a fine sweep of the range where the functions bend. */
static int fill_inputs(void **state) {
  (void)state;
  const float awkward[] = {0,  0.49999997f, 0.5f, 1,       2.5f,         8388607.5f, 87.5f, 88.7f,
                           89, 103,         4096, FLT_MAX, FLT_TRUE_MIN, INFINITY,   NAN};
  random_fill(inputs, COUNT);
  for (int i = 0; i < COUNT; i++) {
    inputs[i] = i < 2000 ? ldexpf(inputs[i], (int)random_between(-140, 127))
                         : inputs[i] * (i % 4 ? 6 : 100);
  }
  for (size_t i = 0; i < OAR_COUNT_OF(awkward); i++)
    inputs[2 * i] = awkward[i], inputs[2 * i + 1] = -awkward[i];
  return 0;
}

/* The error may be 4e-7 of the result, and `slack` besides. */
static void check_function(oar_function function, double slack) {
  static float actual[COUNT];
  oar_unary()->apply(&function, (const void *[OAR_MAP_INPUTS]){inputs}, actual, COUNT);
  for (int i = 0; i < COUNT; i++) {
    double exact = inputs[i];
    oar_function_f64(&function, (const void *[OAR_MAP_INPUTS]){&exact}, &exact, 1);
    const float expected = (float)exact;
    const bool right = isfinite(expected) ? fabs(actual[i] - exact) <=
                                                4e-7 * fabs(exact) + slack + 2 * FLT_TRUE_MIN
                       : isnan(expected) ? isnan(actual[i])
                                         : actual[i] == expected;
    if (!right)
      fail_msg("function %d of %.9g is %.9g, not %.9g", function.kind, inputs[i], actual[i], exact);
  }
}

static double slack_of(oar_function_kind kind) {
  switch (kind) {
    case OAR_FN_SIGMOID: /* these give 0 in place of the very smallest numbers */
    case OAR_FN_LOG_SIGMOID:
    case OAR_FN_SOFTPLUS:
    case OAR_FN_SWISH:
    case OAR_FN_MISH: return 1e-35;
    case OAR_FN_SIN: /* and these subtract nearly equal ones */
    case OAR_FN_COS:
    case OAR_FN_GELU:
    case OAR_FN_GELU_TANH:
    case OAR_FN_TANH_SHRINK: return 2e-7;
    default: return 0;
  }
}

static void every_function_matches_its_definition(void **state) {
  (void)state;
  for (oar_function_kind kind = 0; kind <= OAR_FN_THRESHOLDED_RELU; kind++) {
    const bool rounds = kind == OAR_FN_ROUND || kind == OAR_FN_ROUND_EVEN;
    check_function((oar_function){kind, rounds ? 0 : 0.5, 2, 0.25}, slack_of(kind));
  }
  check_function((oar_function){OAR_FN_LOGIT}, 2e-7);
  check_function((oar_function){OAR_FN_MISH, 20}, slack_of(OAR_FN_MISH));
}

static void every_power_matches_libm(void **state) {
  (void)state;
  for (int quarters = -17; quarters <= 17; quarters++)
    check_function((oar_function){OAR_FN_POWER, quarters / 4.0}, 0);
}

static void an_activation_works_in_place_and_stays_in_bounds(void **state) {
  (void)state;
  const oar_activation relu = {OAR_ACT_CLAMP, 0, INFINITY, .affine = true, .scale = 2, .shift = 1};
  for (int count = 0; count < 40; count++) {
    float values[40], expected[40];
    random_fill(values, 40);
    for (int i = 0; i < 40; i++) expected[i] = i < count ? 2 * fmaxf(values[i], 0) + 1 : values[i];
    oar_unary()->activate(&relu, values, values, count);
    assert_memory_equal(values, expected, sizeof values);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_function_matches_its_definition),
      cmocka_unit_test(every_power_matches_libm),
      cmocka_unit_test(an_activation_works_in_place_and_stays_in_bounds),
  };
  return cmocka_run_group_tests(tests, fill_inputs, NULL);
}
