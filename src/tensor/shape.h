/* Shapes and axes. */
#ifndef OAR_TENSOR_SHAPE_H
#define OAR_TENSOR_SHAPE_H

#include "base/error.h"
#include "oar/tensor.h"

typedef struct {
  int rank;
  int64_t dims[OAR_MAX_RANK];
} oar_shape;

/* A shape from its sizes: OAR_SHAPE(n, c, h, w). */
#define OAR_SHAPE(...) ((oar_shape){OAR_COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* Refuses a rank above OAR_MAX_RANK. The sizes are not checked. */
oar_status oar_shape_init(oar_shape *shape, int64_t rank, const int64_t *dims, oar_error *err);

/* Refuses a negative size, and a shape so large that sums of its sizes or bytes could overflow. In
 * a shape that passes, every product of sizes fits, even if one of the sizes is 0. */
oar_status oar_shape_check(const oar_shape *shape, oar_dtype dtype, oar_error *err);

/* The product of the sizes of axes [begin, end), for a shape that was checked. */
static inline int64_t oar_shape_product(const oar_shape *shape, int begin, int end) {
  int64_t product = 1;
  for (int axis = begin; axis < end; axis++) product *= shape->dims[axis];
  return product;
}
static inline int64_t oar_shape_count(const oar_shape *shape) {
  return oar_shape_product(shape, 0, shape->rank);
}

bool oar_shape_equal(const oar_shape *a, const oar_shape *b);

/* NumPy's broadcast of two shapes. `out` may be either of them. */
oar_status oar_shape_broadcast(const oar_shape *a, const oar_shape *b, oar_shape *out,
                               oar_error *err);

/* Row-major strides, in elements. */
void oar_shape_strides(const oar_shape *shape, int64_t *strides);

/* Turns an axis that may count from the end into one in [0, rank). Rank 0 takes 0 and -1. */
oar_status oar_axis_resolve(int64_t axis, int rank, int *resolved, oar_error *err);

/* A shape seen as [outer, size, inner] around one axis. */
typedef struct {
  int64_t outer, size, inner;
} oar_axis_split;
oar_axis_split oar_split_at_axis(const oar_shape *shape, int axis);

/* For messages: oar_shape_text(&shape).text is "[2,3]" until the end of the statement. */
typedef struct {
  char text[OAR_MAX_RANK * 21 + 3];
} oar_shape_string;
oar_shape_string oar_shape_text(const oar_shape *shape);

#endif
