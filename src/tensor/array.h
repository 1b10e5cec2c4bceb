/* Tensor arrays: tensors of type OAR_TENSOR_ARRAY, which own their items. An item is NULL until it
 * is written. */
#ifndef OAR_TENSOR_ARRAY_H
#define OAR_TENSOR_ARRAY_H

#include "tensor/tensor.h"

/* An array with room for oar_array_capacity(length) items, so that its length may grow in place. */
oar_status oar_array_create(int64_t length, oar_tensor **array, oar_error *err);
int64_t oar_array_capacity(int64_t length);

static inline int64_t oar_array_length(const oar_tensor *array) { return array->shape.dims[0]; }
static inline oar_tensor **oar_array_items(const oar_tensor *array) { return array->data; }

#endif
