/* cmocka, and the assertions that most tests share. */
#ifndef OAR_TESTS_SUPPORT_CHECK_H
#define OAR_TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "oar/error.h"

/* For any call under test to report into. */
extern _Thread_local oar_error test_error;

#define assert_ok(call) check_status(call, OAR_OK, "", __FILE__, __LINE__)
/* The call gives `status`, and test_error's message holds `text`. */
#define assert_fails(call, status, text) check_status(call, status, text, __FILE__, __LINE__)
/* Each float is within `tolerance` times the largest expected magnitude. NaN matches only NaN. */
#define assert_floats_near(actual, expected, count, tolerance) \
  check_floats(actual, expected, count, tolerance, __FILE__, __LINE__)

void check_status(oar_status actual, oar_status expected, const char *text, const char *file,
                  int line);
void check_floats(const float *actual, const float *expected, int64_t count, double tolerance,
                  const char *file, int line);

/* A seeded generator. Bounds are inclusive, and floats lie in [-1, 1). */
int64_t random_between(int64_t low, int64_t high);
void random_fill(float *values, int64_t count);

#endif
