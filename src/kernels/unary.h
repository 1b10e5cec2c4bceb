/* Functions of one float32 element. In each, `out` may be `in`. */
#ifndef OAR_KERNELS_UNARY_H
#define OAR_KERNELS_UNARY_H

#include "kernels/dispatch.h"
#include "kernels/function.h"

typedef struct {
  void (*activate)(const oar_activation *activation, const float *in, float *out, int64_t count);
  oar_map_kernel *apply; /* its parameter is an oar_function */
} oar_unary_kernels;

OAR_DECLARE_KERNELS(unary);

#endif
