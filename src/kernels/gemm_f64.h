/* The float64 product. B is stored as panels of [depth][OAR_F64_PANEL], the last padded with zeros.
 */
#ifndef OAR_KERNELS_GEMM_F64_H
#define OAR_KERNELS_GEMM_F64_H

#include "kernels/dispatch.h"

#define OAR_F64_PANEL 16

typedef struct {
  /* Adds A times one panel to the first `columns` of C. */
  void (*add_product)(int64_t rows, int64_t depth, int64_t columns, const double *a,
                      int64_t a_stride, const double *panel, double *c, int64_t c_stride);
} oar_gemm_f64_kernels;

OAR_DECLARE_KERNELS(gemm_f64);

#endif
