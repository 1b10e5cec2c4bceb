#include "tensor/dtype.h"

#include <string.h>

static const struct {
  const char *name, *short_name;
  size_t size;
  int paddle;
} facts[OAR_DTYPE_COUNT + 1] = {
    [OAR_NO_DTYPE] = {"none", "none", 0, -1},
    [OAR_BOOL] = {"bool", "bool", 1, 0},
    [OAR_I8] = {"int8", "i8", 1, 21},
    [OAR_I16] = {"int16", "i16", 2, 1},
    [OAR_I32] = {"int32", "i32", 4, 2},
    [OAR_I64] = {"int64", "i64", 8, 3},
    [OAR_U8] = {"uint8", "u8", 1, 20},
    [OAR_U16] = {"uint16", "u16", 2, -1},
    [OAR_U32] = {"uint32", "u32", 4, -1},
    [OAR_U64] = {"uint64", "u64", 8, 19}, /* Paddle's SIZE_T */
    [OAR_F8_E4M3] = {"float8_e4m3fn", "f8_e4m3", 1, 32},
    [OAR_F8_E5M2] = {"float8_e5m2", "f8_e5m2", 1, 33},
    [OAR_F16] = {"float16", "f16", 2, 4},
    [OAR_BF16] = {"bfloat16", "bf16", 2, 22},
    [OAR_F32] = {"float32", "f32", 4, 5},
    [OAR_F64] = {"float64", "f64", 8, 6},
    [OAR_C64] = {"complex64", "c64", 8, 23},
    [OAR_C128] = {"complex128", "c128", 16, 24},
    [OAR_TENSOR_ARRAY] = {"tensor array", "tensor array", sizeof(oar_tensor *), -1},
};

static oar_dtype known(oar_dtype dtype) {
  return (unsigned)dtype <= OAR_TENSOR_ARRAY ? dtype : OAR_NO_DTYPE;
}

size_t oar_dtype_size(oar_dtype dtype) { return facts[known(dtype)].size; }
const char *oar_dtype_name(oar_dtype dtype) { return facts[known(dtype)].name; }
int oar_dtype_to_paddle(oar_dtype dtype) { return facts[known(dtype)].paddle; }

oar_dtype oar_dtype_from_name(const char *name) {
  for (oar_dtype dtype = OAR_BOOL; dtype < OAR_DTYPE_COUNT; dtype++) {
    if (strcmp(name, facts[dtype].name) == 0 || strcmp(name, facts[dtype].short_name) == 0) {
      return dtype;
    }
  }
  return OAR_NO_DTYPE;
}

oar_dtype oar_dtype_from_paddle(int64_t number) {
  for (oar_dtype dtype = OAR_BOOL; number >= 0 && dtype < OAR_DTYPE_COUNT; dtype++) {
    if (facts[dtype].paddle == number) return dtype;
  }
  return OAR_NO_DTYPE;
}
