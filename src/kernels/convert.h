/* The common conversions between element types, on vectors. They give what oar_cast gives. */
#ifndef OAR_KERNELS_CONVERT_H
#define OAR_KERNELS_CONVERT_H

#include "kernels/dispatch.h"

/* Converts the elements that fill whole vectors, and gives their number. */
typedef int64_t oar_conversion(const void *source, void *target, int64_t count);

typedef struct {
  oar_conversion *bool_to_f32, *u8_to_f32, *i8_to_f32, *i32_to_f32, *i64_to_f32, *f16_to_f32,
      *bf16_to_f32, *f64_to_f32;
  oar_conversion *f32_to_bool, *f32_to_i32, *f32_to_i64, *f32_to_f16, *f32_to_bf16, *f32_to_f64;
  oar_conversion *bool_to_i32, *bool_to_i64, *i32_to_bool, *i64_to_bool, *i32_to_i64, *i64_to_i32;
} oar_convert_kernels;
OAR_DECLARE_KERNELS(convert);

#endif
