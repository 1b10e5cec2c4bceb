#include "kernels/resize.h"

#include "kernels/sample.h"
#include "support/check.h"

enum { MOST = 1 << 14, PIXELS = 32, ROUNDS = 600 };

static float in[MOST], actual[MOST], expected[MOST];

/* Random taps that move along the input, and their result. A guard follows it. */
static void make_taps(oar_taps *sources, int taps, int64_t count, int64_t channels) {
  const int64_t quarters = random_between(1, 12);
  for (int64_t x = 0; x < count; x++) {
    random_fill(sources[x].weights, OAR_MAX_TAPS);
    if (taps == 1) sources[x].weights[0] = 1;
    for (int tap = 0; tap < taps; tap++)
      sources[x].at[tap] = x * quarters / 4 + random_between(0, 2);
    for (int64_t c = 0; c < channels; c++) {
      double sum = 0;
      for (int tap = 0; tap < taps; tap++)
        sum += (double)sources[x].weights[tap] * in[sources[x].at[tap] * channels + c];
      expected[x * channels + c] = (float)sum;
    }
  }
  actual[count * channels] = expected[count * channels] = 1;
}

static void wide_pixels(void **state) {
  (void)state;
  for (int round = 0; round < ROUNDS; round++) {
    const int taps = 2 << round % 2;
    const int64_t channels = random_between(1, 70), count = random_between(1, PIXELS);
    oar_taps sources[PIXELS];
    make_taps(sources, taps, count, channels);
    oar_resize()->blend(in, channels, sources, taps, count, channels, actual);
    assert_floats_near(actual, expected, count * channels + 1, 1e-6);
  }
}

static void narrow_pixels(void **state) {
  (void)state;
  int near = 0;
  for (int round = 0; round < ROUNDS; round++) {
    const int taps = 1 << round % 3;
    const int64_t channels = random_between(1, 4), count = random_between(1, PIXELS);
    oar_taps sources[PIXELS];
    make_taps(sources, taps, count, channels);
    int32_t memory[(OAR_MAX_TAPS + 1) * 4 * PIXELS];
    float weights[OAR_MAX_TAPS * 4 * PIXELS] = {0};
    oar_lane_table table = oar_lane_table_begin(memory, count * channels, taps);
    for (int tap = 0; tap < taps; tap++) {
      for (int64_t i = 0; i < table.count; i++) {
        table.offsets[tap * table.stride + i] =
            (int32_t)(sources[i / channels].at[tap] * channels + i % channels);
        weights[tap * table.stride + i] = sources[i / channels].weights[tap];
      }
    }
    oar_lane_table_finish(&table, oar_resize()->lanes);
    near += table.near;
    oar_resize()->blend_lanes(in, &table, weights, actual);
    assert_floats_near(actual, expected, table.count + 1, 1e-6);
  }
  assert_in_range(near, 1, ROUNDS - 1);
}

static void single_samples(void **state) {
  (void)state;
  for (int round = 0; round < ROUNDS; round++) {
    const int count = round % (OAR_MAX_TAPS + 1);
    const int64_t channels = random_between(1, 150);
    oar_taps source;
    make_taps(&source, count, 1, channels);
    oar_sample_tap taps[OAR_MAX_TAPS] = {{0}};
    for (int tap = 0; tap < count; tap++)
      taps[tap] = (oar_sample_tap){source.at[tap] * channels, source.weights[tap]};
    oar_sample()->floats(in, taps, count, channels, actual);
    assert_floats_near(actual, expected, channels + 1, 1e-6);
  }
}

int main(void) {
  random_fill(in, MOST);
  const struct CMUnitTest tests[] = {cmocka_unit_test(wide_pixels), cmocka_unit_test(narrow_pixels),
                                     cmocka_unit_test(single_samples)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
