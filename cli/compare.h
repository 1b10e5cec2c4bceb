/* How far apart the elements of two tensors are. */
#ifndef OAR_CLI_COMPARE_H
#define OAR_CLI_COMPARE_H

#include "oar/tensor.h"

typedef struct {
  double absolute, relative; /* elements are near within absolute + relative * |b| */
} cli_tolerance;

typedef struct {
  int64_t count;    /* of elements that are not near */
  double largest;   /* of those; infinite where only one is NaN */
  int64_t position; /* of the largest, in row-major order */
} cli_distance;

/* For dense tensors of one shape and any types. NaN is near only to NaN. */
oar_status cli_compare(const oar_tensor *a, const oar_tensor *b, cli_tolerance tolerance,
                       cli_distance *distance, oar_error *err);

#endif
