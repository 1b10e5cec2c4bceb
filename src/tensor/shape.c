#include "tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_TENSOR_BYTES ((int64_t)1 << 56)

oar_status oar_shape_init(oar_shape *shape, int64_t rank, const int64_t *dims, oar_error *err) {
  if (rank < 0 || rank > OAR_MAX_RANK) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "rank %" PRId64 " is outside the limit of %d", rank,
                    OAR_MAX_RANK);
  }
  shape->rank = (int)rank;
  for (int axis = 0; axis < rank; axis++) shape->dims[axis] = dims[axis];
  return OAR_OK;
}

oar_status oar_shape_check(const oar_shape *shape, oar_dtype dtype, oar_error *err) {
  int64_t bytes = oar_max(oar_dtype_size(dtype), 1);
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] < 0) {
      return oar_fail(err, OAR_INVALID_ARGUMENT, "shape %s has a negative size",
                      oar_shape_text(shape).text);
    }
    bytes = oar_size_mul(bytes, oar_max(shape->dims[axis], 1));
  }
  if (bytes > MAX_TENSOR_BYTES) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "shape %s is too large", oar_shape_text(shape).text);
  }
  return OAR_OK;
}

bool oar_shape_equal(const oar_shape *a, const oar_shape *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof(int64_t)) == 0;
}

oar_status oar_shape_broadcast(const oar_shape *a, const oar_shape *b, oar_shape *out,
                               oar_error *err) {
  oar_shape result = {.rank = (int)oar_max(a->rank, b->rank)};
  for (int back = 1; back <= result.rank; back++) {
    const int64_t from_a = back <= a->rank ? a->dims[a->rank - back] : 1;
    const int64_t from_b = back <= b->rank ? b->dims[b->rank - back] : 1;
    if (from_a != from_b && from_a != 1 && from_b != 1) {
      return oar_fail(err, OAR_INVALID_ARGUMENT, "shapes %s and %s do not broadcast",
                      oar_shape_text(a).text, oar_shape_text(b).text);
    }
    result.dims[result.rank - back] = from_a == 1 ? from_b : from_a;
  }
  *out = result;
  return OAR_OK;
}

void oar_shape_strides(const oar_shape *shape, int64_t *strides) {
  int64_t stride = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    stride *= shape->dims[axis];
  }
}

oar_status oar_axis_resolve(int64_t axis, int rank, int *resolved, oar_error *err) {
  const int64_t extent = oar_max(rank, 1);
  if (axis < -extent || axis >= extent) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "axis %" PRId64 " is outside rank %d", axis, rank);
  }
  *resolved = (int)(axis < 0 ? axis + extent : axis);
  return OAR_OK;
}

oar_axis_split oar_split_at_axis(const oar_shape *shape, int axis) {
  return (oar_axis_split){oar_shape_product(shape, 0, axis), shape->rank ? shape->dims[axis] : 1,
                          oar_shape_product(shape, axis + 1, shape->rank)};
}

oar_shape_string oar_shape_text(const oar_shape *shape) {
  oar_shape_string string = {"["};
  size_t used = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    used += snprintf(string.text + used, sizeof string.text - used, "%s%" PRId64, axis ? "," : "",
                     shape->dims[axis]);
  }
  string.text[used] = ']';
  return string;
}
