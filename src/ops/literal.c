#include "ops/literal.h"

#include "tensor/cast.h"

typedef struct {
  const void *items;
  size_t count;
  oar_dtype dtype;
} typed_list;

static typed_list filled_list(const oar_literal *literal) {
  for (size_t i = 0; i < OAR_COUNT_OF(literal->integers); i++) {
    const oar_ints list = literal->integers[i];
    if (list.count > 0) return (typed_list){list.items, list.count, OAR_I64};
  }
  for (size_t i = 0; i < OAR_COUNT_OF(literal->reals); i++) {
    const oar_floats list = literal->reals[i];
    if (list.count > 0) return (typed_list){list.items, list.count, OAR_F64};
  }
  return (typed_list){0};
}

oar_status oar_literal_shape(const oar_literal *literal, oar_ints dims, oar_shape *shape,
                             oar_error *err) {
  OAR_TRY(oar_shape_init(shape, (int64_t)dims.count, dims.items, err));
  OAR_TRY(oar_shape_check(shape, OAR_F64, err));
  const size_t count = filled_list(literal).count;
  if ((int64_t)count != oar_shape_count(shape)) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "%zu values do not fill shape %s", count,
                    oar_shape_text(shape).text);
  }
  return OAR_OK;
}

void oar_literal_store(const oar_literal *literal, oar_dtype dtype, void *target) {
  const typed_list list = filled_list(literal);
  if (list.count > 0) oar_cast(list.items, list.dtype, target, dtype, (int64_t)list.count);
}

oar_element oar_element_of(oar_scalar value, oar_dtype dtype) {
  oar_element element = {0};
  if (value.is_integer) {
    oar_cast(&value.integer, OAR_I64, &element, dtype, 1);
  } else {
    oar_cast(&value.real, OAR_F64, &element, dtype, 1);
  }
  return element;
}
