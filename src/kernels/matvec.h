/* A dense matrix times a vector. The matrix is read once, so packing it would not pay. */
#ifndef OAR_KERNELS_MATVEC_H
#define OAR_KERNELS_MATVEC_H

#include "kernels/dispatch.h"

/* Fills `count` results, each a sum of `depth` terms. `stride` is between the matrix's rows. */
typedef void oar_matvec_kernel(const float *matrix, int64_t stride, const float *vector,
                               int64_t depth, float *out, int64_t count);

typedef struct {
  oar_matvec_kernel *by_rows;    /* out[i] is row i times the vector */
  oar_matvec_kernel *by_columns; /* out[i] is column i times the vector */
} oar_matvec_kernels;

OAR_DECLARE_KERNELS(matvec);

#endif
