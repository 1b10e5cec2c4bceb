/* The innermost products, under matmul and convolution. */
#ifndef OAR_KERNELS_GEMM_H
#define OAR_KERNELS_GEMM_H

#include "kernels/dispatch.h"
#include "kernels/matmul.h"

/* The most rows in one call. Every tile height divides it. */
#define OAR_GEMM_ROWS 96
/* The int16 product takes this much of the depth at a time. */
#define OAR_GEMM_CHUNK 512
/* The depth that shares a scale in OAR_PRODUCT_I16_BLOCKS; twice that from a depth of one chunk. */
#define OAR_GEMM_BLOCK 32

/* The int16 product's depth is padded with zeros to a multiple of this. */
#define OAR_GEMM_STEP 8

/* A row of A is outer x inner runs of `length` floats, so a convolution reads its input in place.
 */
typedef struct {
  int64_t outer, outer_step, inner, inner_step, length;
} oar_gemm_runs;

/* Rows of a product, given by pointers to their first columns. */
typedef struct {
  int64_t rows;
  const float *a[OAR_GEMM_ROWS];
  const float *addend[OAR_GEMM_ROWS];
  float *c[OAR_GEMM_ROWS];
  oar_gemm_runs runs;
  const oar_packed *b;
  int64_t first_column, end_column; /* the first starts a panel */
  const float *bias;                /* or NULL */
  bool has_addend;
  const oar_activation *activation; /* or NULL */
} oar_gemm_block;

typedef struct {
  int lanes, registers;
  /* Fill in one panel of `packed`. `b` is at that panel's first column. */
  void (*pack_panel)(const oar_packed *packed, int64_t panel, const float *b, int64_t depth_stride,
                     int64_t column_stride);
  /* Multiplies by depth [first_depth, first_depth + the runs' total) of the float32 panels. */
  void (*multiply)(const oar_gemm_block *block, int64_t first_depth);
} oar_gemm_kernels;
OAR_DECLARE_KERNELS(gemm);

/* Both are NULL where the instruction set has no fast int16 product. */
typedef struct {
  /* From the float32 panel. False if its values are not finite, or too extreme to scale. */
  bool (*pack_panel)(const oar_packed *packed, int64_t panel);
  void (*multiply)(const oar_gemm_block *block);
} oar_gemm_int16_kernels;
OAR_DECLARE_KERNELS(gemm_int16);

/* The last panel may be narrower than the others. */
static inline int64_t oar_panel_width(const oar_packed *packed, int64_t panel, int lanes) {
  return oar_min(packed->panel_width,
                 oar_round_up(packed->columns - panel * packed->panel_width, lanes));
}

/* The 32-bit words in one column of the int16 form: a scale for each block, and the pairs. */
static inline int64_t oar_int16_column_words(int64_t depth, int64_t block) {
  return oar_ceil_div(depth, block) + oar_round_up(depth, OAR_GEMM_STEP) / 2;
}

/* Multiplies in the arithmetic that B was packed for. */
void oar_gemm_multiply(const oar_gemm_block *block);

/* An estimate, for choosing between algorithms, of one core's cycles for a row. */
double oar_gemm_row_cycles(const oar_packed *b);
/* And of those that a block wastes on its last, partial tile of rows. */
double oar_gemm_wasted_cycles(const oar_packed *b);
/* The bytes of B that a product reads. */
int64_t oar_gemm_weight_bytes(const oar_packed *b);

/* The columns in part `part` of `parts`, as whole panels. */
void oar_gemm_choose_columns(oar_gemm_block *block, int64_t part, int64_t parts);

#endif
