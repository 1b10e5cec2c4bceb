/* Facts about element types. */
#ifndef OAR_TENSOR_DTYPE_H
#define OAR_TENSOR_DTYPE_H

#include "oar/tensor.h"

/* The type of a tensor array: a 1-D tensor whose elements are `oar_tensor *`. It never leaves the
 * library, and only operators without a shape rule take it. */
#define OAR_TENSOR_ARRAY OAR_DTYPE_COUNT

static inline bool oar_dtype_is_integer(oar_dtype dtype) {
  return dtype >= OAR_I8 && dtype <= OAR_U64;
}
static inline bool oar_dtype_is_float(oar_dtype dtype) {
  return dtype >= OAR_F8_E4M3 && dtype <= OAR_F64;
}
static inline bool oar_dtype_is_complex(oar_dtype dtype) {
  return dtype == OAR_C64 || dtype == OAR_C128;
}

#endif
