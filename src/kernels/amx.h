/* Whether Intel's tile unit, AMX, is in use, and the product that runs on it. */
#ifndef OAR_KERNELS_AMX_H
#define OAR_KERNELS_AMX_H

#include "kernels/gemm.h"

/* A tile is 16 rows of 16 words. A word is a float32 sum, or a pair of bfloat16 operands. */
#define OAR_AMX_SIDE 16
#define OAR_AMX_WORDS (OAR_AMX_SIDE * OAR_AMX_SIDE)
/* The depth that one tile of operands covers. */
#define OAR_SPLIT_STEP (2 * OAR_AMX_SIDE)
/* The rows, and the columns, that are summed together in 2 x 2 tiles. */
#define OAR_SPLIT_SIDE (2 * OAR_AMX_SIDE)

/* The first call asks Linux for the tiles and tests them. If either fails, they stay off. */
oar_amx_mode oar_amx(void);

typedef struct {
  /* From the float32 panel. False if its values are huge or not finite. */
  bool (*pack_panel)(const oar_packed *packed, int64_t panel);
  void (*multiply_emulated)(const oar_gemm_block *block);
  void (*multiply_real)(const oar_gemm_block *block); /* NULL, except with AVX-512 */
} oar_gemm_split_kernels;
OAR_DECLARE_KERNELS(gemm_split);

/* Whether `multiply` gets a small split product right. */
bool oar_amx_self_test(void (*multiply)(const oar_gemm_block *block));

/* Whether tiles are in use, and B is large enough to repay the splitting of A. */
bool oar_split_pays(int64_t depth, int64_t columns);

/* The split form of B is in strips of 16 columns. Each has their scales, and then a tile of high
 * halves and a tile of low halves for each step of the depth. */
static inline int64_t oar_split_strip_words(int64_t depth) {
  return OAR_AMX_SIDE + oar_ceil_div(depth, OAR_SPLIT_STEP) * 2 * OAR_AMX_WORDS;
}

static inline int64_t oar_split_words(int64_t depth, int64_t columns) {
  return oar_size_mul(oar_split_strip_words(depth), oar_ceil_div(columns, OAR_AMX_SIDE));
}

#endif
