#include "graph/call.h"

oar_shape oar_stored_shape(const oar_operand *operand) {
  oar_shape stored = {.rank = operand->shape.rank};
  for (int axis = 0; axis < stored.rank; axis++) {
    stored.dims[oar_stored_axis(operand, axis)] = operand->shape.dims[axis];
  }
  return stored;
}

void oar_operand_strides(const oar_operand *operand, int64_t *strides) {
  const oar_shape stored = oar_stored_shape(operand);
  int64_t stored_strides[OAR_MAX_RANK];
  oar_shape_strides(&stored, stored_strides);
  for (int axis = 0; axis < stored.rank; axis++) {
    strides[axis] = stored_strides[oar_stored_axis(operand, axis)];
  }
}

bool oar_layouts_coincide(const oar_shape *shape) {
  return shape->rank < 3 || shape->dims[1] <= 1 || oar_shape_product(shape, 2, shape->rank) <= 1;
}

oar_status oar_call_allocate(oar_call *call, oar_operand *out, oar_dtype dtype,
                             const oar_shape *shape) {
  OAR_TRY(oar_shape_check(shape, dtype, call->err));
  OAR_TRY(call->reserve(call, oar_shape_count(shape) * (int64_t)oar_dtype_size(dtype)));
  oar_tensor *tensor;
  OAR_TRY(oar_tensor_allocate(dtype, shape, &tensor, call->err));
  oar_call_give(out, tensor);
  return OAR_OK;
}

void oar_call_give(oar_operand *out, oar_tensor *tensor) {
  oar_tensor_release(out->tensor);
  *out = (oar_operand){tensor->dtype, OAR_DENSE,    tensor->shape,
                       tensor->lod,   tensor->data, .tensor = tensor};
}
