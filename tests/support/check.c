#include "support/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Thread_local oar_error test_error;
static _Thread_local unsigned short random_state[3] = {1, 2, 3};

void check_status(oar_status actual, oar_status expected, const char *text, const char *file,
                  int line) {
  if (actual == expected && (actual == OAR_OK || strstr(test_error.message, text))) return;
  print_error("expected %s '%s', got %s '%s'\n", oar_status_name(expected), text,
              oar_status_name(actual), actual == OAR_OK ? "" : test_error.message);
  _fail(file, line);
}

void check_floats(const float *actual, const float *expected, int64_t count, double tolerance,
                  const char *file, int line) {
  float largest = 0;
  for (int64_t i = 0; i < count; i++) {
    if (isfinite(expected[i])) largest = fmaxf(largest, fabsf(expected[i]));
  }
  for (int64_t i = 0; i < count; i++) {
    if (actual[i] == expected[i] || (isnan(actual[i]) && isnan(expected[i]))) continue;
    if (fabsf(actual[i] - expected[i]) <= tolerance * largest) continue;
    print_error("element %lld is %.9g, expected %.9g\n", (long long)i, actual[i], expected[i]);
    _fail(file, line);
  }
}

int64_t random_between(int64_t low, int64_t high) {
  return low + nrand48(random_state) % (high - low + 1);
}

void random_fill(float *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) values[i] = (float)(2 * erand48(random_state) - 1);
}
