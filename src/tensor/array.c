#include "tensor/array.h"

int64_t oar_array_capacity(int64_t length) {
  int64_t capacity = 8;
  while (capacity < length) capacity = oar_size_mul(capacity, 2);
  return capacity;
}

static void release_items(void *arg) {
  const oar_tensor *array = arg;
  for (int64_t i = 0; i < oar_array_length(array); i++) {
    oar_tensor_release(oar_array_items(array)[i]);
  }
}

oar_status oar_array_create(int64_t length, oar_tensor **array, oar_error *err) {
  const int64_t capacity = oar_array_capacity(length);
  OAR_TRY(oar_tensor_create(OAR_TENSOR_ARRAY, 1, &capacity, array, err));
  (*array)->shape.dims[0] = length;
  (*array)->release = release_items;
  (*array)->release_arg = *array;
  return OAR_OK;
}
