#include "kernels/matvec.h"

#include "kernels/simd/vec.h"

/* The rows that are streamed side by side. */
enum { ROWS = 4 };

OAR_INLINE void dot_rows(const float *matrix, int64_t stride, const float *vector, int64_t depth,
                         float *out, int rows) {
  vec sums[ROWS] = {0};
  for (int64_t k = 0; k < depth; k += VEC_LANES) {
    const vec factors = vec_load_upto(vector + k, depth - k);
    VEC_UNROLL for (int r = 0; r < rows; r++) {
      sums[r] = vec_fma(vec_load_upto(matrix + r * stride + k, depth - k), factors, sums[r]);
    }
  }
  VEC_UNROLL for (int r = 0; r < rows; r++) out[r] = vec_sum(sums[r]);
}

static void by_rows(const float *matrix, int64_t stride, const float *vector, int64_t depth,
                    float *out, int64_t count) {
  int64_t i = 0;
  for (; i + ROWS <= count; i += ROWS)
    dot_rows(matrix + i * stride, stride, vector, depth, out + i, ROWS);
  for (; i < count; i++) dot_rows(matrix + i * stride, stride, vector, depth, out + i, 1);
}

OAR_INLINE void add_rows(const float *matrix, int64_t stride, const float *vector, float *out,
                         int64_t count, int rows) {
  vec factors[ROWS];
  VEC_UNROLL for (int r = 0; r < rows; r++) factors[r] = vec_splat(vector[r]);
  for (int64_t i = 0; i < count; i += VEC_LANES) {
    vec sum = vec_load_upto(out + i, count - i);
    VEC_UNROLL for (int r = 0; r < rows; r++) {
      sum = vec_fma(vec_load_upto(matrix + r * stride + i, count - i), factors[r], sum);
    }
    vec_store_upto(out + i, sum, count - i);
  }
}

static void by_columns(const float *matrix, int64_t stride, const float *vector, int64_t depth,
                       float *out, int64_t count) {
  memset(out, 0, count * sizeof *out);
  int64_t k = 0;
  for (; k + ROWS <= depth; k += ROWS)
    add_rows(matrix + k * stride, stride, vector + k, out, count, ROWS);
  for (; k < depth; k++) add_rows(matrix + k * stride, stride, vector + k, out, count, 1);
}

OAR_DEFINE_KERNELS(matvec) = {.by_rows = by_rows, .by_columns = by_columns};
