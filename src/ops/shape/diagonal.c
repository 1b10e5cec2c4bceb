/* Matrices that are zero off a diagonal, or on one side of it. */
#include <string.h>

#include "kernels/copy.h"
#include "ops/literal.h"
#include "ops/view.h"

typedef struct {
  int64_t diagonal, num_rows, num_columns;
  bool lower;
  oar_dtype dtype;
} diagonal_attrs;

static oar_status triangle_infer(oar_call *call) {
  const oar_shape *shape = &call->inputs->shape;
  if (shape->rank < 2)
    return oar_reject(call, "shape %s holds no matrix", oar_shape_text(shape).text);
  oar_operand_like(call->outputs, call->inputs);
  return OAR_OK;
}

static void triangle_rows(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const oar_call *call = arg;
  const diagonal_attrs *attrs = call->attrs;
  const oar_operand *in = call->inputs;
  const int64_t height = in->shape.dims[in->shape.rank - 2],
                width = in->shape.dims[in->shape.rank - 1];
  const int64_t size = (int64_t)oar_dtype_size(in->dtype), bytes = width * size;
  const int64_t shift = oar_clamp(attrs->diagonal, -height, width) + attrs->lower;
  for (int64_t row = begin; row < end; row++) {
    const char *from = (const char *)in->data + row * bytes;
    char *to = (char *)call->outputs->data + row * bytes;
    const int64_t left = oar_clamp(row % height + shift, 0, width) * size;
    if (attrs->lower) {
      memcpy(to, from, left);
      memset(to + left, 0, bytes - left);
    } else {
      memset(to, 0, left);
      memcpy(to + left, from + left, bytes - left);
    }
  }
}

static oar_status triangle_run(oar_call *call) {
  const oar_operand *in = call->inputs;
  const int64_t rows = oar_shape_product(&in->shape, 0, in->shape.rank - 1);
  oar_parallel_ranges(call->team, rows, oar_grain(oar_bytes(in) / rows), triangle_rows, call);
  return OAR_OK;
}

static oar_status eye_infer(oar_call *call) {
  const diagonal_attrs *attrs = call->attrs;
  if (attrs->dtype == OAR_NO_DTYPE) return oar_reject(call, "dtype names no element type");
  call->outputs->dtype = attrs->dtype;
  call->outputs->shape =
      OAR_SHAPE(attrs->num_rows, attrs->num_columns == -1 ? attrs->num_rows : attrs->num_columns);
  return OAR_OK;
}

static oar_status eye_run(oar_call *call) {
  const oar_operand *out = call->outputs;
  const size_t size = oar_dtype_size(out->dtype);
  const oar_element zero = {0}, one = oar_element_of((oar_scalar){.real = 1}, out->dtype);
  const int64_t length = oar_min(out->shape.dims[0], out->shape.dims[1]),
                stride = out->shape.dims[1] + 1;
  oar_fill(call->team, &zero, size, out->data, oar_count(out));
  oar_copy_strided(NULL, 1, &length, size, &one, &(int64_t){0}, out->data, &stride);
  return OAR_OK;
}

static const oar_attr_spec triangle_specs[] = {OAR_ATTR(INT, diagonal_attrs, diagonal),
                                               OAR_ATTR(BOOL, diagonal_attrs, lower)};
static const oar_attr_spec eye_specs[] = {
    OAR_ATTR(INT, diagonal_attrs, num_rows),
    OAR_ATTR(INT, diagonal_attrs, num_columns, .number = -1),
    OAR_ATTR(DTYPE, diagonal_attrs, dtype, .number = 5),
};

OAR_OP_FAMILY(diagonal,
              {.name = "tril_triu",
               .inputs = {{"X"}},
               .outputs = {{"Out"}},
               OAR_ATTRS(diagonal_attrs, triangle_specs),
               .infer = triangle_infer,
               .run = triangle_run},
              {.name = "eye",
               .outputs = {{"Out"}},
               OAR_ATTRS(diagonal_attrs, eye_specs),
               .infer = eye_infer,
               .run = eye_run});
