#include "ops/matrix.h"

#include "base/memory.h"
#include "kernels/copy.h"

int64_t oar_matrix_bytes(const oar_matrix_view *view, oar_product_kind kind) {
  if (view->dtype == OAR_F32) return oar_packed_bytes(view->depth, view->columns, kind);
  return oar_round_up(view->depth * view->columns * (int64_t)oar_dtype_size(view->dtype),
                      OAR_ALIGNMENT);
}

oar_matrix oar_matrix_pack(const oar_team *team, const oar_matrix_view *view, oar_product_kind kind,
                           void *memory) {
  if (view->dtype == OAR_F32) {
    return (oar_matrix){OAR_F32, oar_pack(team, memory, view->data, view->depth, view->columns,
                                          view->depth_stride, view->column_stride, kind)};
  }
  oar_copy_strided(team, 2, (int64_t[]){view->depth, view->columns}, oar_dtype_size(view->dtype),
                   view->data, (int64_t[]){view->depth_stride, view->column_stride}, memory,
                   (int64_t[]){view->columns, 1});
  return (oar_matrix){view->dtype, {.depth = view->depth, .columns = view->columns}, memory};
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

typedef struct {
  const oar_matrix *b;
  const void *a;
  void *c;
  int64_t a_stride, c_stride;
} plain_product;

#define DEFINE_PLAIN_ROWS(name, type)                                              \
  static void name(void *arg, int64_t begin, int64_t end, int thread) {            \
    (void)thread;                                                                  \
    typedef type number;                                                           \
    const plain_product *p = arg;                                                  \
    const int64_t depth = p->b->packed.depth, columns = p->b->packed.columns;      \
    const number *a = p->a, *b = p->b->dense, *bias = p->b->bias;                  \
    for (int64_t row = begin; row < end; row++) {                                  \
      number *c = (number *)p->c + row * p->c_stride;                              \
      for (int64_t n = 0; n < columns; n++) c[n] = bias ? bias[n] : 0;             \
      for (int64_t k = 0; k < depth; k++) {                                        \
        const number factor = a[row * p->a_stride + k];                            \
        for (int64_t n = 0; n < columns; n++) c[n] += factor * b[k * columns + n]; \
      }                                                                            \
    }                                                                              \
  }

/* Integers are unsigned here, so that sums wrap. */
DEFINE_PLAIN_ROWS(rows_i32, uint32_t)
DEFINE_PLAIN_ROWS(rows_i64, uint64_t)
DEFINE_PLAIN_ROWS(rows_f64, double)
DEFINE_PLAIN_ROWS(rows_c64, float _Complex)
DEFINE_PLAIN_ROWS(rows_c128, double _Complex)

void oar_matrix_multiply(const oar_team *team, const oar_matrix *b, int64_t rows, const void *a,
                         int64_t a_stride, void *c, int64_t c_stride,
                         const oar_activation *activation) {
  static oar_range_task *const plain_rows[OAR_DTYPE_COUNT] = {
      [OAR_I32] = rows_i32, [OAR_I64] = rows_i64,   [OAR_F64] = rows_f64,
      [OAR_C64] = rows_c64, [OAR_C128] = rows_c128,
  };
  if (b->dtype == OAR_F32) {
    oar_matmul(team, &(oar_product){rows, a, a_stride, &b->packed, c, c_stride, .bias = b->bias,
                                    .activation = activation});
    return;
  }
  plain_product product = {b, a, c, a_stride, c_stride};
  oar_parallel_ranges(team, rows, oar_grain(b->packed.depth * b->packed.columns),
                      plain_rows[b->dtype], &product);
}
