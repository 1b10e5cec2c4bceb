#include "kernels/gemm_f64.h"

#include "kernels/simd/vec.h"

typedef double dvec __attribute__((vector_size(sizeof(vec)), aligned(8), may_alias));

enum {
  LANES = VEC_LANES / 2,
  TILE_ROWS = 6,
  TILE_VECTORS = 2,
  TILE_COLUMNS = TILE_VECTORS * LANES
};

OAR_INLINE dvec dvec_fma(dvec a, dvec b, dvec c) {
#if defined(__AVX2__)
  return VEC_X86(fmadd_pd)(a, b, c);
#else
  return a * b + c;
#endif
}

OAR_INLINE void add_tile(int rows, int64_t depth, int64_t columns, const double *a,
                         int64_t a_stride, const double *b, double *c, int64_t c_stride) {
  dvec sums[TILE_ROWS * TILE_VECTORS] = {0};
  for (int64_t k = 0; k < depth; k++, b += OAR_F64_PANEL) {
    VEC_UNROLL for (int i = 0; i < rows * TILE_VECTORS; i++) {
      const dvec factor = a[i / TILE_VECTORS * a_stride + k] - (dvec){0};
      sums[i] = dvec_fma(factor, ((const dvec *)b)[i % TILE_VECTORS], sums[i]);
    }
  }
  double tile[TILE_ROWS * TILE_COLUMNS];
  VEC_UNROLL for (int i = 0; i < rows * TILE_VECTORS; i++)((dvec *)tile)[i] = sums[i];
  for (int r = 0; r < rows; r++) {
    for (int64_t n = 0; n < columns; n++) c[r * c_stride + n] += tile[r * TILE_COLUMNS + n];
  }
}

static void add_product(int64_t rows, int64_t depth, int64_t columns, const double *a,
                        int64_t a_stride, const double *panel, double *c, int64_t c_stride) {
  for (int64_t n = 0; n < columns; n += TILE_COLUMNS) {
    const int64_t width = oar_min(TILE_COLUMNS, columns - n);
    int64_t r = 0;
    for (; r + TILE_ROWS <= rows; r += TILE_ROWS) {
      add_tile(TILE_ROWS, depth, width, a + r * a_stride, a_stride, panel + n, c + r * c_stride + n,
               c_stride);
    }
    for (; r < rows; r++) {
      add_tile(1, depth, width, a + r * a_stride, a_stride, panel + n, c + r * c_stride + n,
               c_stride);
    }
  }
}

OAR_DEFINE_KERNELS(gemm_f64) = {.add_product = add_product};
