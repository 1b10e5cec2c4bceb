#include "kernels/reduce.h"

#include <math.h>
#include <string.h>

#include "kernels/softmax.h"
#include "support/check.h"

#define ROOM 30000

static float in[ROOM], actual[ROOM], expected[ROOM];

/* One dense run or a strip of columns, and now and then a NaN or an infinity among them. */
static oar_columns random_columns(void) {
  const int64_t width = random_between(0, 1) ? 1 : random_between(2, 140);
  const int64_t longest = random_between(0, 2) ? 3000 / (width + 2) : 9;
  const oar_columns at = {random_between(1, 3), random_between(1, longest),
                          width + (width > 1 ? 2 : 0), width};
  const int64_t total = at.count * at.size * at.stride;
  random_fill(in, total);
  const float specials[] = {NAN, INFINITY, -INFINITY};
  if (random_between(0, 2) == 0) in[random_between(0, total - 1)] = specials[random_between(0, 2)];
  memset(actual, 0, sizeof actual);
  memset(expected, 0, sizeof expected);
  return at;
}

/* `result` is where a column's result goes, and `first` is where the column starts. */
#define EACH_COLUMN(at)                                                                      \
  for (int64_t n = 0, result, first; result = n / (at).width * (at).stride + n % (at).width, \
               first = n / (at).width * (at).size * (at).stride + n % (at).width,            \
               n < (at).count * (at).width;                                                  \
       n++)

static const oar_typed_reductions *kernels(void) { return oar_reduce()->of[OAR_NUMBER_F32]; }

static void sums_and_running_sums(void **state) {
  (void)state;
  for (int trial = 0; trial < 200; trial++) {
    const oar_columns at = random_columns();
    static float running[ROOM];
    kernels()->reduce(OAR_SUM, at, in, actual);
    kernels()->scan(OAR_SUM, false, false, at, in, running);
    EACH_COLUMN(at) {
      double sum = 0;
      float rounded = 0;
      for (int64_t row = 0, i = first; row < at.size; row++, i += at.stride) {
        sum += in[i];
        rounded += in[i];
        assert_true(running[i] == rounded || (isnan(rounded) && isnan(running[i])));
      }
      expected[result] = (float)sum;
    }
    expected[ROOM - 1] = actual[ROOM - 1] = sqrtf((float)at.size); /* the scale of such sums */
    assert_floats_near(actual, expected, ROOM, 2e-6);
  }
}

static void extremes_and_their_positions(void **state) {
  (void)state;
  for (int trial = 0; trial < 400; trial++) {
    const oar_columns at = random_columns();
    const oar_reduction how = trial % 2 ? OAR_LARGEST : OAR_SMALLEST;
    int64_t positions[3 * 142];
    for (int64_t i = 0; i < at.count * at.size * at.stride; i++)
      in[i] = rintf(in[i] * 200); /* ties */
    kernels()->reduce(how, at, in, actual);
    kernels()->locate(how, at, in, positions);
    EACH_COLUMN(at) {
      int64_t best = 0;
      for (int64_t row = 1; row < at.size && !isnan(in[first + best * at.stride]); row++) {
        const float x = in[first + row * at.stride], held = in[first + best * at.stride];
        if (isnan(x) || (how == OAR_LARGEST ? x > held : x < held)) best = row;
      }
      assert_int_equal(positions[result], best);
      expected[result] = in[first + best * at.stride];
    }
    assert_floats_near(actual, expected, at.count * at.stride + 1, 0);
  }
}

static void means_and_variances(void **state) {
  (void)state;
  for (int trial = 0; trial < 200; trial++) {
    const oar_columns at = random_columns();
    oar_moments moments[3 * 142];
    kernels()->moments(at, in, moments);
    EACH_COLUMN(at) {
      double mean = 0, square = 0;
      for (int64_t row = 0; row < at.size; row++) {
        const double x = in[first + row * at.stride];
        mean += x / (double)at.size;
        square += x * x / (double)at.size;
      }
      if (isfinite(mean)) {
        assert_true(fabs(moments[result].mean - mean) < 1e-6);
        assert_true(fabs(moments[result].variance - (square - mean * mean)) < 1e-6);
      } else {
        assert_true(isnan(moments[result].variance));
      }
    }
  }
}

static void softmax_and_its_logarithm(void **state) {
  (void)state;
  for (int trial = 0; trial < 300; trial++) {
    const oar_columns at = random_columns();
    const int64_t block = at.size * at.stride;
    const bool logarithm = trial % 2;
    for (int64_t i = 0; i < at.count * block; i++) in[i] = 1000 + 10 * in[i];
    if (at.stride == 1) oar_softmax()->rows(in, actual, at.count, at.size, logarithm);
    for (int64_t b = 0; at.stride > 1 && b < at.count; b++) {
      oar_softmax()->columns(in + b * block, actual + b * block, at.width, at.size, at.stride,
                             logarithm);
    }
    EACH_COLUMN(at) {
      (void)result;
      double largest = -INFINITY, sum = 0;
      for (int64_t i = first; i < first + block; i += at.stride) largest = fmax(largest, in[i]);
      for (int64_t i = first; i < first + block; i += at.stride) sum += exp(in[i] - largest);
      for (int64_t i = first; i < first + block; i += at.stride) {
        const double log_share = fmax(in[i] - largest, OAR_SOFTMAX_FLOOR) - log(sum);
        expected[i] = (float)(logarithm ? log_share : exp(log_share));
      }
    }
    expected[ROOM - 1] = actual[ROOM - 1] = logarithm; /* a logarithm's error is absolute */
    assert_floats_near(actual, expected, ROOM, 1e-6);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sums_and_running_sums),
      cmocka_unit_test(extremes_and_their_positions),
      cmocka_unit_test(means_and_variances),
      cmocka_unit_test(softmax_and_its_logarithm),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
