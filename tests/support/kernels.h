/* What the tests of products and convolutions share. */
#ifndef OAR_TESTS_SUPPORT_KERNELS_H
#define OAR_TESTS_SUPPORT_KERNELS_H

#include "base/activation.h"
#include "base/common.h"

/* Aligned floats, all NaN, between guards. They last until guarded_free_all, which fails the test
 * if a guard has changed. A guard that is read spoils the result, or trips the sanitizer. */
float *guarded_floats(int64_t count);
float *guarded_random(int64_t count);
void guarded_free_all(void);

/* NULL, or any activation. It lasts as guarded memory does. */
const oar_activation *random_activation(void);

/* `activation` may be NULL. */
double reference_activate(const oar_activation *activation, double x);

/* A sum, and the scale of its rounding errors. */
typedef struct {
  double value, scale;
} reference_sum;

/* Whether `actual` is the activated sum, within `tolerance` of its scale. */
bool reference_matches(float actual, reference_sum sum, const oar_activation *activation,
                       double tolerance);

#endif
