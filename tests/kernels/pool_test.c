#include "kernels/pool.h"

#include <float.h>
#include <math.h>

#include "support/check.h"

enum { MOST = 1 << 16, ROUNDS = 400 };

static float in[MOST], actual[MOST], expected[MOST];

static float reference(oar_pool_kind kind, oar_pool_rows rows, int64_t channels, oar_pool_span span,
                       int64_t channel) {
  double total = kind == OAR_POOL_MAX ? -FLT_MAX : 0;
  for (int64_t row = 0; row < rows.count; row++) {
    for (int64_t x = span.begin; x < span.begin + span.count; x++) {
      const double value = rows.first[row * rows.step + x * channels + channel];
      total = kind == OAR_POOL_MAX ? fmax(total, value) : total + value;
    }
  }
  return (float)(kind == OAR_POOL_MAX ? total : total / span.divisor);
}

/* The float after the result must be left alone. */
static void expect_end(int64_t count) { actual[count] = expected[count] = 1; }

static void make_spans(oar_pool_kind kind, oar_pool_rows rows, int64_t channels,
                       oar_pool_span *spans, int64_t count) {
  const int64_t stride = random_between(1, 4);
  for (int64_t x = 0; x < count; x++) {
    spans[x] = (oar_pool_span){x * stride, random_between(1, 5), (float)random_between(1, 5)};
    for (int64_t c = 0; c < channels; c++)
      expected[x * channels + c] = reference(kind, rows, channels, spans[x], c);
  }
  expect_end(count * channels);
}

static void columns_resume(void **state) {
  (void)state;
  for (int round = 0; round < ROUNDS; round++) {
    const oar_pool_kind kind = round % 2;
    const int64_t length = random_between(1, 70), count = random_between(1, 11),
                  split = random_between(0, count);
    const oar_pool_rows rows = {in, count, length + 3};
    for (int64_t i = 0; i < length; i++)
      expected[i] = reference(kind, rows, 1, (oar_pool_span){i, 1, 1}, 0);
    expect_end(length);
    oar_pool()->columns(kind, (oar_pool_rows){in, split, rows.step}, length, false, actual);
    oar_pool()->columns(kind, (oar_pool_rows){in + split * rows.step, count - split, rows.step},
                        length, true, actual);
    assert_floats_near(actual, expected, length + 1, 1e-6);
  }
}

static void wide_pixels(void **state) {
  (void)state;
  for (int round = 0; round < ROUNDS; round++) {
    const int64_t channels = random_between(1, 100), count = random_between(1, 9);
    const oar_pool_rows rows = {in, random_between(1, 3), 50 * channels};
    oar_pool_span spans[9];
    make_spans(round % 2, rows, channels, spans, count);
    oar_pool()->pixels(round % 2, rows, channels, spans, count, 1, actual);
    assert_floats_near(actual, expected, count * channels + 1, 1e-6);
  }
}

static void narrow_pixels(void **state) {
  (void)state;
  for (int round = 0; round < ROUNDS; round++) {
    const int64_t channels = random_between(1, 4), count = random_between(1, 32);
    oar_pool_span spans[32];
    make_spans(round % 2, (oar_pool_rows){in, 1}, channels, spans, count);
    int32_t memory[2 * 128], counts[128] = {0};
    float divisors[128] = {0};
    oar_pool_lanes lanes = {oar_lane_table_begin(memory, count * channels, 1), counts, divisors, 5};
    for (int64_t i = 0; i < count * channels; i++) {
      lanes.begins.offsets[i] = (int32_t)(spans[i / channels].begin * channels + i % channels);
      counts[i] = (int32_t)spans[i / channels].count;
      divisors[i] = spans[i / channels].divisor;
    }
    oar_lane_table_finish(&lanes.begins, oar_pool()->lanes);
    oar_pool()->narrow_pixels(round % 2, in, channels, &lanes, 1, actual);
    assert_floats_near(actual, expected, count * channels + 1, 1e-6);
  }
}

static void whole_images(void **state) {
  (void)state;
  for (int round = 0; round < ROUNDS; round++) {
    const int64_t channels = round % 3 ? random_between(2, 100) : 1, count = random_between(1, 300);
    for (int64_t i = 0; i < 2 * channels; i++) {
      const oar_pool_span span = {i / channels * count, count, 3};
      expected[i] = reference(round % 2, (oar_pool_rows){in, 1}, channels, span, i % channels);
    }
    expect_end(2 * channels);
    oar_pool()->whole(round % 2, in, 2, count, channels, 3, actual);
    assert_floats_near(actual, expected, 2 * channels + 1, 1e-5);
  }
}

int main(void) {
  random_fill(in, MOST);
  const struct CMUnitTest tests[] = {cmocka_unit_test(columns_resume),
                                     cmocka_unit_test(wide_pixels), cmocka_unit_test(narrow_pixels),
                                     cmocka_unit_test(whole_images)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
