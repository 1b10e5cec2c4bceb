/* The scaled int16 product. Within a block of the depth, a row of A is scaled to one Euclidean norm
 * and a column of B to another. By Cauchy-Schwarz their 32-bit sum cannot overflow. Blocks are then
 * scaled back and added in float32. */
#include <math.h>

#include "kernels/simd/tile.h"

#if defined(VEC_X86)

/* A's norm also bounds its elements. Rounding adds up to sqrt(OAR_GEMM_CHUNK) / 2 to each norm. */
#define A_NORM 32750.0f
#define B_NORM 65480.0f
#define B_LARGEST 32766.0f

/* Sums of squares that float32 holds with room to spare. Other rows are multiplied in float32. */
#define LEAST_SQUARES 1e-24f
#define MOST_SQUARES 1e30f
/* Stands in for squares that underflow, and keeps a block of zeros from dividing by 0. */
#define SQUARES_FLOOR 1e-35f

#define MAX_BLOCKS (OAR_GEMM_CHUNK / OAR_GEMM_BLOCK)

typedef __typeof__(VEC_X86(cvtps_epi32)((vec){0})) native_ivec;

OAR_INLINE ivec round_to_int(vec x) { return (ivec)VEC_X86(cvtps_epi32)(x); }

/* Adds the dot products of the int16 pairs in each lane. The assembler keeps the compiler from
 * regrouping a tile's additions, which spills registers. */
OAR_INLINE void add_pair_products(ivec *sums, ivec a, const ivec *b, int count, bool vnni) {
#if defined(__AVX512F__)
  if (vnni) {
    FOR_UNROLLED(i, count)
    __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sums[i]) : "v"(a), "v"(b[i]));
    return;
  }
#endif
  (void)vnni;
  ivec products[TILE_MAX_VECTORS];
  FOR_UNROLLED(i, count) {
    products[i] = (ivec)VEC_X86(madd_epi16)((native_ivec)a, (native_ivec)b[i]);
    __asm__ volatile("" : "+v"(products[i]));
  }
  FOR_UNROLLED(i, count) {
    sums[i] += products[i];
    __asm__ volatile("" : "+v"(sums[i]));
  }
}

/* Stores the lanes of both as int16, in order. */
OAR_INLINE void store_narrowed(int32_t *pairs, ivec low, ivec high) {
  native_ivec packed = VEC_X86(packs_epi32)((native_ivec)low, (native_ivec)high);
  /* Packing works within each 128 bits. */
#if VEC_LANES == 8
  packed = __builtin_shufflevector(packed, packed, 0, 2, 1, 3);
#elif VEC_LANES == 16
  packed = __builtin_shufflevector(packed, packed, 0, 2, 4, 6, 1, 3, 5, 7);
#endif
  memcpy(pairs, &packed, sizeof packed);
}

static bool pack_panel(const oar_packed *packed, int64_t panel) {
  const int64_t depth = packed->depth, width = oar_panel_width(packed, panel, VEC_LANES);
  const float *b = packed->panels + panel * packed->panel_width * depth;
  float *out = (float *)packed->words +
               panel * packed->panel_width * oar_int16_column_words(depth, packed->block);
  vec total = {0};
  for (int64_t first = 0; first < depth; first += packed->block) {
    const int64_t end = oar_min(first + packed->block, depth);
    for (int64_t n = 0; n < width; n += VEC_LANES) {
      vec squares = vec_splat(SQUARES_FLOOR), largest = {0};
      for (int64_t k = first; k < end; k++) {
        const vec x = vec_load(b + k * width + n);
        squares = vec_fma(x, x, squares);
        largest = vec_max(largest, vec_abs(x));
      }
      total += squares;
      const vec scale = vec_max(vec_sqrt(squares) / B_NORM, largest / B_LARGEST),
                inverse = 1 / scale;
      vec_store(out + n, scale);
      for (int64_t k = first; k < oar_round_up(end, OAR_GEMM_STEP); k += 2) {
        const uvec even =
            k < end ? (uvec)round_to_int(vec_load(b + k * width + n) * inverse) : (uvec){0};
        const uvec odd = k + 1 < end
                             ? (uvec)round_to_int(vec_load(b + (k + 1) * width + n) * inverse)
                             : (uvec){0};
        vec_store(out + (1 + (k - first) / 2) * width + n, (vec)((even & 0xFFFF) | odd << 16));
      }
    }
    out += oar_int16_column_words(end - first, packed->block) * width;
  }
  return vec_sum(total) >= LEAST_SQUARES && vec_sum(total) <= MOST_SQUARES;
}

/* One chunk of a row of A. Its size is no power of two, so that rows do not share cache sets. */
typedef struct {
  _Alignas(vec) int32_t pairs[OAR_GEMM_CHUNK / 2];
  float scales[MAX_BLOCKS];
} int16_row;

/* The sum of each of four vectors, in the first four lanes. */
OAR_INLINE vec sums_of_four(const vec *x) {
#define PAIR_SUMS(a, b) (VEC_X86(shuffle_ps)(a, b, 0x88) + VEC_X86(shuffle_ps)(a, b, 0xDD))
  const vec low = PAIR_SUMS(x[0], x[1]), high = PAIR_SUMS(x[2], x[3]);
  vec sums = PAIR_SUMS(low, high);
  if (VEC_LANES > 8) sums += VEC_ROTATE(sums, 8);
  if (VEC_LANES > 4) sums += VEC_ROTATE(sums, 4);
  return sums;
}

/* Two vectors of a row from `k`, with zeros past its end. */
OAR_INLINE void load_two(const float *a, int64_t k, int64_t depth, vec *two) {
  if (k + 2 * VEC_LANES <= depth) {
    two[0] = vec_load(a + k);
    two[1] = vec_load(a + k + VEC_LANES);
  } else {
    two[0] = k < depth ? vec_load_upto(a + k, depth - k) : (vec){0};
    two[1] =
        k + VEC_LANES < depth ? vec_load_part(a + k + VEC_LANES, depth - k - VEC_LANES) : (vec){0};
  }
}

/* Scales `blocks` blocks, at most four, and gives their sum of squares. */
OAR_INLINE float scale_blocks(const float *a, int64_t depth, int64_t block, int blocks,
                              int32_t *pairs, float *scales) {
  const int64_t length = blocks == 1 ? depth : block;
  vec squares[4] = {0}, two[2];
  FOR_UNROLLED(index, blocks) {
    vec other = {0};
    _Pragma("GCC unroll 4") for (int64_t k = 0; k < length; k += 2 * VEC_LANES) {
      load_two(a, index * block + k, depth, two);
      squares[index] = vec_fma(two[0], two[0], squares[index]);
      other = vec_fma(two[1], two[1], other);
    }
    squares[index] += other;
  }
  const vec sums = sums_of_four(squares), scale = vec_sqrt(sums + SQUARES_FLOOR) * (1 / A_NORM),
            inverse = 1 / scale;
  memcpy(scales, &scale, 4 * sizeof(float));
  FOR_UNROLLED(index, blocks) {
    _Pragma("GCC unroll 4") for (int64_t k = 0; k < length; k += 2 * VEC_LANES) {
      load_two(a, index * block + k, depth, two);
      store_narrowed(pairs + (index * block + k) / 2, round_to_int(two[0] * inverse[index]),
                     round_to_int(two[1] * inverse[index]));
    }
  }
  return sums[0] + sums[1] + sums[2] + sums[3];
}

OAR_INLINE float scale_short_blocks(const float *a, int64_t depth, int64_t block, int16_row *row) {
  float total = 0;
  int64_t k = 0;
  for (; k + 4 * block <= depth; k += 4 * block)
    total += scale_blocks(a + k, 4 * block, block, 4, row->pairs + k / 2, row->scales + k / block);
  if (k < depth)
    total += scale_blocks(a + k, depth - k, block, 4, row->pairs + k / 2, row->scales + k / block);
  return total;
}

/* False if the row must be multiplied in float32. */
static bool scale_row(const float *a, int64_t depth, int64_t block, int16_row *row) {
  const float total = block == OAR_GEMM_BLOCK ? scale_short_blocks(a, depth, OAR_GEMM_BLOCK, row)
                      : block == 2 * OAR_GEMM_BLOCK
                          ? scale_short_blocks(a, depth, 2 * OAR_GEMM_BLOCK, row)
                          : scale_blocks(a, depth, depth, 1, row->pairs, row->scales);
  return total <= MOST_SQUARES && (total >= LEAST_SQUARES || all_zero(a, depth));
}

typedef struct {
  const int16_row *rows;
  const float *b;
  int64_t pairs, block_pairs;
  prefetcher ahead;
} chunk_operands;

OAR_INLINE void multiply_tile(const tile_place *at, chunk_operands *chunk, bool vnni, int rows,
                              int vectors) {
  /* The integer sums take the registers, so these live in memory until the end. */
  vec sums[TILE_MAX_SUMS], totals[TILE_MAX_SUMS];
  tile_start(at, sums, rows, vectors);
  FOR_UNROLLED(i, rows * vectors) totals[i] = sums[i];
  const int16_row *a = chunk->rows + at->row;
  const float *b = chunk->b;
  uintptr_t next = chunk->ahead.next;
  const int32_t *pairs = (const int32_t *)a;
  const int64_t step = chunk->ahead.step, block_pairs = chunk->block_pairs;
  for (int64_t left = chunk->pairs, index = 0; left > 0; left -= block_pairs, index++) {
    __asm__("" : : "r"(totals) : "memory");
    const float *scales = b;
    b += vectors * VEC_LANES;
    ivec dots[TILE_MAX_SUMS];
    FOR_UNROLLED(i, rows * vectors) dots[i] = (ivec){0};
    const int32_t *end = pairs + oar_min(left, block_pairs);
    do {
      prefetch(next);
      next += step;
      FOR_UNROLLED(pair, OAR_GEMM_STEP / 2) {
        ivec weights[TILE_MAX_VECTORS];
        FOR_UNROLLED(v, vectors)
        weights[v] = (ivec)vec_keep(vec_load(b + (pair * vectors + v) * VEC_LANES));
        FOR_UNROLLED(r, rows) {
          const ivec x = pairs[r * (sizeof *a / sizeof *pairs) + pair] + (ivec){0};
          add_pair_products(dots + r * vectors, x, weights, vectors, vnni);
        }
      }
      b += OAR_GEMM_STEP / 2 * vectors * VEC_LANES;
      pairs += OAR_GEMM_STEP / 2;
      __asm__(""
              : "+r"(b), "+r"(pairs), "+r"(next)); /* or the compiler works out their last values */
    } while (pairs != end);
    FOR_UNROLLED(r, rows) {
      const vec a_scale = vec_splat(a[r].scales[index]);
      FOR_UNROLLED(v, vectors) {
        const vec dot =
            __builtin_convertvector(dots[r * vectors + v], vec) * vec_load(scales + v * VEC_LANES);
        totals[r * vectors + v] = vec_fma(dot, a_scale, totals[r * vectors + v]);
      }
    }
  }
  chunk->ahead.next = next;
  FOR_UNROLLED(i, rows * vectors) sums[i] = totals[i];
  tile_finish(at, sums, rows, vectors);
}

OAR_INLINE void multiply_panels(const oar_gemm_block *block, const int16_row *rows,
                                int64_t first_depth, int64_t depth, bool vnni) {
  const oar_packed *packed = block->b;
  const int64_t words = oar_int16_column_words(packed->depth, packed->block);
  const int64_t skipped_words = oar_int16_column_words(first_depth, packed->block);
  for (int64_t column = block->first_column; column < block->end_column;
       column += packed->panel_width) {
    const int64_t width =
        oar_min(packed->panel_width, oar_round_up(packed->columns - column, VEC_LANES));
    const float *b = (const float *)packed->words + column * words + skipped_words * width;
    chunk_operands chunk = {
        rows,
        b,
        oar_round_up(depth, OAR_GEMM_STEP) / 2,
        packed->block / 2,
        {(uintptr_t)b + width * words * sizeof(float),
         oar_min(OAR_GEMM_STEP / 2 * prefetch_step(block->rows, width), CACHE_LINE)}};
    tile_place at = tile_place_of(block, column, width);
    if (width == VEC_LANES) {
      FOR_EACH_TILE(at, 1, multiply_tile, &chunk, vnni)
    } else if (width == 2 * VEC_LANES || VEC_REGISTERS < 32) {
      FOR_EACH_TILE(at, 2, multiply_tile, &chunk, vnni)
    } else {
      FOR_EACH_TILE(at, 3, multiply_tile, &chunk, vnni)
    }
  }
  activate_block(block);
}

static void multiply_chunk(const oar_gemm_block *block, int64_t first, int64_t depth) {
  int16_row rows[OAR_GEMM_ROWS];
  float gathered[OAR_GEMM_CHUNK];
  /* Chunks after the first add to C, and only the last one activates. */
  oar_gemm_block part;
  part.runs = (oar_gemm_runs){.outer = 1, .inner = 1, .length = depth};
  part.b = block->b;
  part.first_column = block->first_column;
  part.end_column = block->end_column;
  part.bias = first ? NULL : block->bias;
  part.has_addend = first || block->has_addend;
  part.activation = first + depth == block->b->depth ? block->activation : NULL;

  uint8_t scaled[OAR_GEMM_ROWS];
  int64_t count = 0;
  for (int64_t row = 0; row < block->rows; row++) {
    const float *a = read_stretch(block->a[row], &block->runs, first, depth, gathered);
    if (scale_row(a, depth, block->b->block, &rows[count])) {
      scaled[count++] = (uint8_t)row;
      continue;
    }
    part.rows = 1;
    part.a[0] = a;
    part.c[0] = block->c[row];
    if (part.has_addend) part.addend[0] = first ? block->c[row] : block->addend[row];
    oar_gemm()->multiply(&part, first);
  }
  if (count == 0) return;
  part.rows = count;
  for (int64_t row = 0; row < count; row++) {
    part.c[row] = block->c[scaled[row]];
    if (part.has_addend) part.addend[row] = first ? part.c[row] : block->addend[scaled[row]];
  }
  /* A last tile's spare rows store over the last row, so they must hold the same. */
  for (int64_t row = count; row < oar_min(count + TILE_MAX_ROWS / 2, OAR_GEMM_ROWS); row++)
    rows[row] = rows[count - 1];
  if (VEC_LANES == 16 && oar_cpu_get()->vnni) {
    multiply_panels(&part, rows, first, depth, true);
  } else {
    multiply_panels(&part, rows, first, depth, false);
  }
}

static void multiply(const oar_gemm_block *block) {
  for (int64_t first = 0; first < block->b->depth; first += OAR_GEMM_CHUNK) {
    multiply_chunk(block, first, oar_min(OAR_GEMM_CHUNK, block->b->depth - first));
  }
}

OAR_DEFINE_KERNELS(gemm_int16) = {pack_panel, multiply};

#else

OAR_DEFINE_KERNELS(gemm_int16) = {0};

#endif
