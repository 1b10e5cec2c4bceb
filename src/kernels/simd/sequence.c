#include "kernels/sequence.h"

#include <math.h>

#include "kernels/simd/vec.h"

/* Independent vectors, enough to hide the latency of an addition. */
enum { CHAINS = 4, BLOCK = CHAINS * VEC_LANES };
_Static_assert(OAR_VITERBI_BLOCK % BLOCK == 0, "rows of scores hold whole blocks");

OAR_INLINE void pool_columns(const float *x, int64_t rows, int64_t width, int chains, int64_t lanes,
                             bool largest, float divisor, float *out) {
  vec pooled[CHAINS];
  VEC_UNROLL for (int c = 0; c < chains; c++) pooled[c] = vec_load_upto(x + c * VEC_LANES, lanes);
  for (int64_t row = 1; row < rows; row++) {
    VEC_UNROLL for (int c = 0; c < chains; c++) {
      const vec value = vec_load_upto(x + row * width + c * VEC_LANES, lanes);
      pooled[c] = largest ? vec_max(value, pooled[c]) : pooled[c] + value;
    }
  }
  VEC_UNROLL for (int c = 0; c < chains; c++) {
    vec_store_upto(out + c * VEC_LANES, pooled[c] / divisor, lanes);
  }
}

static void pool(const float *x, int64_t rows, int64_t width, bool largest, float divisor,
                 float *out) {
  int64_t i = 0;
  for (; i + BLOCK <= width; i += BLOCK) {
    pool_columns(x + i, rows, width, CHAINS, VEC_LANES, largest, divisor, out + i);
  }
  for (; i < width; i += VEC_LANES) {
    pool_columns(x + i, rows, width, 1, width - i, largest, divisor, out + i);
  }
}

static void viterbi(const float *moves, const float *emissions, int64_t steps, int64_t tags,
                    int64_t stride, float *scores) {
  for (int64_t step = 0; step < steps; step++, scores += stride, emissions += tags) {
    for (int64_t to = 0; to < tags; to += BLOCK) {
      vec best[CHAINS];
      VEC_UNROLL for (int c = 0; c < CHAINS; c++) best[c] = vec_splat(-INFINITY);
      for (int64_t from = 0; from < tags; from++) {
        const float *row = moves + from * stride + to;
        VEC_UNROLL for (int c = 0; c < CHAINS; c++) {
          best[c] = vec_max(vec_load(row + c * VEC_LANES) + scores[from], best[c]);
        }
      }
      VEC_UNROLL for (int c = 0; c < CHAINS; c++) {
        const int64_t tag = to + c * VEC_LANES;
        if (tag >= tags) break;
        vec_store(scores + stride + tag, best[c] + vec_load_upto(emissions + tag, tags - tag));
      }
    }
  }
}

OAR_DEFINE_KERNELS(sequence) = {.pool = pool, .viterbi = viterbi};
