#include "ops/matrix.h"

#include <string.h>

#include "kernels/copy.h"
#include "kernels/gemm_f64.h"

/* Rows that share one reading of a panel. */
#define BLOCK_ROWS 24

int64_t oar_matrix_bytes(const oar_matrix_view *view, oar_product_kind kind) {
  if (view->dtype == OAR_F32) return oar_packed_bytes(view->depth, view->columns, kind);
  return oar_size_mul(oar_size_mul(view->depth, oar_round_up(view->columns, OAR_F64_PANEL)),
                      (int64_t)oar_dtype_size(view->dtype));
}

oar_matrix oar_matrix_pack(const oar_team *team, const oar_matrix_view *view, oar_product_kind kind,
                           void *memory) {
  const int64_t depth = view->depth, size = (int64_t)oar_dtype_size(view->dtype);
  if (view->dtype == OAR_F32) {
    return (oar_matrix){OAR_F32, oar_pack(team, memory, view->data, depth, view->columns,
                                          view->depth_stride, view->column_stride, kind)};
  }
  for (int64_t first = 0; depth > 0 && first < view->columns; first += OAR_F64_PANEL) {
    const int64_t columns = oar_min(OAR_F64_PANEL, view->columns - first);
    char *panel = (char *)memory + first * depth * size;
    if (columns < OAR_F64_PANEL) memset(panel, 0, depth * OAR_F64_PANEL * size);
    oar_copy_strided(team, 2, (int64_t[]){depth, columns}, size,
                     (const char *)view->data + first * view->column_stride * size,
                     (int64_t[]){view->depth_stride, view->column_stride}, panel,
                     (int64_t[]){OAR_F64_PANEL, 1});
  }
  return (oar_matrix){view->dtype, {.depth = depth, .columns = view->columns}, memory};
}

oar_status oar_matrix_prepare(const oar_call *call, oar_zone *zone, const oar_matrix_view *view,
                              oar_product_kind kind, const void *bias, oar_matrix *matrix) {
  void *memory = oar_zone_alloc_bulk(zone, oar_matrix_bytes(view, kind), 1);
  if (!memory) return oar_fail_memory(call->err);
  *matrix = oar_matrix_pack(call->team, view, kind, memory);
  if (!bias) return OAR_OK;
  matrix->bias = oar_zone_copy(zone, bias, view->columns, oar_dtype_size(view->dtype));
  return matrix->bias ? OAR_OK : oar_fail_memory(call->err);
}

/* Adds A times one panel to C, as in kernels/gemm_f64.h. */
typedef void panel_product(int64_t rows, int64_t depth, int64_t columns, const void *a,
                           int64_t a_stride, const void *panel, void *c, int64_t c_stride);

static void add_f64(int64_t rows, int64_t depth, int64_t columns, const void *a, int64_t a_stride,
                    const void *panel, void *c, int64_t c_stride) {
  oar_gemm_f64()->add_product(rows, depth, columns, a, a_stride, panel, c, c_stride);
}

#define DEFINE_PANEL_PRODUCT(name, type)                                                          \
  static void name(int64_t rows, int64_t depth, int64_t columns, const void *a, int64_t a_stride, \
                   const void *panel, void *c, int64_t c_stride) {                                \
    typedef type number;                                                                          \
    const number *b = panel;                                                                      \
    for (int64_t row = 0; row < rows; row++) {                                                    \
      number sums[OAR_F64_PANEL] = {0};                                                           \
      for (int64_t k = 0; k < depth; k++) {                                                       \
        const number factor = ((const number *)a)[row * a_stride + k];                            \
        for (int n = 0; n < OAR_F64_PANEL; n++) sums[n] += factor * b[k * OAR_F64_PANEL + n];     \
      }                                                                                           \
      for (int64_t n = 0; n < columns; n++) ((number *)c)[row * c_stride + n] += sums[n];         \
    }                                                                                             \
  }

/* Integers are unsigned here, so that sums wrap. */
DEFINE_PANEL_PRODUCT(add_i32, uint32_t)
DEFINE_PANEL_PRODUCT(add_i64, uint64_t)
DEFINE_PANEL_PRODUCT(add_c64, float _Complex)
DEFINE_PANEL_PRODUCT(add_c128, double _Complex)

typedef struct {
  const oar_matrix *b;
  const char *a;
  char *c;
  int64_t a_stride, c_stride;
} plain_product;

static void multiply_rows(void *arg, int64_t begin, int64_t end, int thread) {
  static panel_product *const products[OAR_DTYPE_COUNT] = {
      [OAR_I32] = add_i32, [OAR_I64] = add_i64,   [OAR_F64] = add_f64,
      [OAR_C64] = add_c64, [OAR_C128] = add_c128,
  };
  (void)thread;
  const plain_product *p = arg;
  const oar_matrix *b = p->b;
  const int64_t depth = b->packed.depth, columns = b->packed.columns;
  const int64_t size = (int64_t)oar_dtype_size(b->dtype);
  for (int64_t row = begin; row < end; row++) {
    if (b->bias) {
      memcpy(p->c + row * p->c_stride * size, b->bias, columns * size);
    } else {
      memset(p->c + row * p->c_stride * size, 0, columns * size);
    }
  }
  for (int64_t first = 0; depth > 0 && first < columns; first += OAR_F64_PANEL) {
    products[b->dtype](end - begin, depth, oar_min(OAR_F64_PANEL, columns - first),
                       p->a + begin * p->a_stride * size, p->a_stride,
                       (const char *)b->panels + first * depth * size,
                       p->c + (begin * p->c_stride + first) * size, p->c_stride);
  }
}

void oar_matrix_multiply(const oar_team *team, const oar_matrix *b, int64_t rows, const void *a,
                         int64_t a_stride, void *c, int64_t c_stride,
                         const oar_activation *activation) {
  if (b->dtype == OAR_F32) {
    oar_matmul(team, &(oar_product){rows, a, a_stride, &b->packed, c, c_stride, .bias = b->bias,
                                    .activation = activation});
  } else if (b->packed.columns > 0) {
    const int64_t grain = oar_round_up(oar_grain(b->packed.depth * b->packed.columns), BLOCK_ROWS);
    oar_parallel_ranges(team, rows, grain, multiply_rows,
                        &(plain_product){b, a, c, a_stride, c_stride});
  }
}
