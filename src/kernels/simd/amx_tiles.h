/* The six AMX instructions that the split product uses, each with a twin in C that follows its
 * definition in Intel's manual. `twin` holds the emulated registers, or is NULL for the real ones.
 *
 * The real ones are in assembler since GCC's intrinsics do not say which memory they read, and so
 * let the compiler drop or delay the stores that fill it. */
#ifndef OAR_KERNELS_SIMD_AMX_TILES_H
#define OAR_KERNELS_SIMD_AMX_TILES_H

#include <float.h>

#include "kernels/amx.h"
#include "kernels/simd/vec.h"

#define AMX_TILES 8
#define AMX_ROW_BYTES 64
#define AMX_ROW_VECTORS (OAR_AMX_SIDE / VEC_LANES)
#define BF16_BITS 0xFFFF0000u

#if defined(__AVX512F__)
#define AMX_IS_COMPILED 1
#define AMX_ASM(...) __asm__ volatile(__VA_ARGS__)
#else
#define AMX_IS_COMPILED 0
#define AMX_ASM(...) __builtin_unreachable()
#endif

/* LDTILECFG's operand. Palette 1 has eight tiles; all that is unused must be 0. */
typedef struct {
  _Alignas(64) uint8_t palette;
  uint8_t start_row, reserved[14];
  uint16_t row_bytes[16];
  uint8_t rows[16];
} amx_config;
_Static_assert(sizeof(amx_config) == 64 && offsetof(amx_config, row_bytes) == 16 &&
                   offsetof(amx_config, rows) == 48,
               "the layout is the instruction's");

typedef struct {
  amx_config config;
  vec tiles[AMX_TILES][OAR_AMX_SIDE][AMX_ROW_VECTORS];
} amx_twin;

/* It also zeroes the tiles. The configuration is the calling thread's, until it is released. */
OAR_INLINE void amx_configure(amx_twin *twin, const amx_config *config) {
  if (twin) {
    *twin = (amx_twin){*config};
  } else {
    AMX_ASM("ldtilecfg %0" : : "m"(*config));
  }
}

/* Spares each context switch and signal the saving of 8 KiB. */
OAR_INLINE void amx_release(amx_twin *twin) {
  if (twin) {
    twin->config = (amx_config){0};
  } else {
    AMX_ASM("tilerelease" : : : "memory");
  }
}

static inline void twin_load(amx_twin *twin, int tile, const void *from, int64_t stride) {
  for (int row = 0; row < twin->config.rows[tile]; row++)
    memcpy(twin->tiles[tile][row], (const char *)from + row * stride, twin->config.row_bytes[tile]);
}

static inline void twin_store(const amx_twin *twin, int tile, void *to, int64_t stride) {
  for (int row = 0; row < twin->config.rows[tile]; row++)
    memcpy((char *)to + row * stride, twin->tiles[tile][row], twin->config.row_bytes[tile]);
}

OAR_INLINE vec flush_denormals(vec x) {
  return (vec)((ivec)x & ~((vec_abs(x) < FLT_MIN) & INT32_MAX));
}

/* TDPBF16PS. Word k of a's row m meets word n of b's row k. Products of their even halves, which
 * are the lower 16 bits, and of their odd halves are summed apart, and then added to the tile.
 * Each sum is rounded to nearest even, and denormals count as 0, going in and coming out. */
static inline void twin_multiply(amx_twin *twin, int sums, int a, int b) {
  const int pairs = twin->config.row_bytes[a] / 4;
  vec even[2][OAR_AMX_SIDE][AMX_ROW_VECTORS], odd[2][OAR_AMX_SIDE][AMX_ROW_VECTORS];
  for (int operand = 0; operand < 2; operand++) {
    for (int row = 0; row < OAR_AMX_SIDE; row++) {
      for (int v = 0; v < AMX_ROW_VECTORS; v++) {
        const uvec words = (uvec)twin->tiles[operand ? b : a][row][v];
        even[operand][row][v] = flush_denormals((vec)(words << 16));
        odd[operand][row][v] = flush_denormals((vec)(words & BF16_BITS));
      }
    }
  }
  for (int m = 0; m < twin->config.rows[sums]; m++) {
    vec evens[AMX_ROW_VECTORS] = {0}, odds[AMX_ROW_VECTORS] = {0};
    for (int k = 0; k < pairs; k++) {
      const vec a_even = vec_splat(even[0][m][k / VEC_LANES][k % VEC_LANES]),
                a_odd = vec_splat(odd[0][m][k / VEC_LANES][k % VEC_LANES]);
      VEC_UNROLL for (int v = 0; v < AMX_ROW_VECTORS; v++) {
        evens[v] = flush_denormals(vec_fma(a_even, even[1][k][v], evens[v]));
        odds[v] = flush_denormals(vec_fma(a_odd, odd[1][k][v], odds[v]));
      }
    }
    for (int v = 0; v < AMX_ROW_VECTORS; v++) {
      vec *total = &twin->tiles[sums][m][v];
      *total = flush_denormals(*total + flush_denormals(evens[v] + odds[v]));
    }
  }
}

/* These are macros since a tile's number is part of the instruction. Strides are in bytes. */
#define AMX_ZERO(twin, tile)                                       \
  do {                                                             \
    if (twin) {                                                    \
      memset((twin)->tiles[tile], 0, sizeof((twin)->tiles[tile])); \
    } else {                                                       \
      AMX_ASM("tilezero %%tmm%c0" : : "i"(tile));                  \
    }                                                              \
  } while (0)

/* `streamed` hints that the data will not be read again soon, and need not stay in L1. */
#define AMX_LOAD(twin, tile, from, stride, streamed)         \
  do {                                                       \
    if (twin) {                                              \
      twin_load(twin, tile, from, stride);                   \
    } else if (streamed) {                                   \
      AMX_ASM("tileloaddt1 (%1,%2,1), %%tmm%c0"              \
              :                                              \
              : "i"(tile), "r"(from), "r"((int64_t)(stride)) \
              : "memory");                                   \
    } else {                                                 \
      AMX_ASM("tileloadd (%1,%2,1), %%tmm%c0"                \
              :                                              \
              : "i"(tile), "r"(from), "r"((int64_t)(stride)) \
              : "memory");                                   \
    }                                                        \
  } while (0)

#define AMX_STORE(twin, tile, to, stride)                  \
  do {                                                     \
    if (twin) {                                            \
      twin_store(twin, tile, to, stride);                  \
    } else {                                               \
      AMX_ASM("tilestored %%tmm%c0, (%1,%2,1)"             \
              :                                            \
              : "i"(tile), "r"(to), "r"((int64_t)(stride)) \
              : "memory");                                 \
    }                                                      \
  } while (0)

/* sums += a b. This assembler syntax names the operands in reverse. */
#define AMX_MULTIPLY(twin, sums, a, b)                                                 \
  do {                                                                                 \
    if (twin) {                                                                        \
      twin_multiply(twin, sums, a, b);                                                 \
    } else {                                                                           \
      AMX_ASM("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b)); \
    }                                                                                  \
  } while (0)

#endif
