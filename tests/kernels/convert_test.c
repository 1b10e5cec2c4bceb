#include "kernels/convert.h"

#include <math.h>
#include <string.h>

#include "support/check.h"
#include "tensor/cast.h"

enum { COUNT = 1 << 17 };

/* Every pattern of the top 16 bits, over random bits and over ties of each narrower float. */
static void fill_patterns(void *data, size_t size) {
  static const uint64_t ties[] = {0, 0x1000, 0x3000, 0x8000, 1};
  for (uint64_t i = 0; i < COUNT; i++) {
    const int low_bits = size > 2 ? 8 * (int)size - 16 : 0;
    const uint64_t low =
        i >> 16 ? ties[random_between(0, 4)] : (uint64_t)random_between(0, INT64_C(1) << 48);
    const uint64_t bits = i << low_bits | (low & ((UINT64_C(1) << low_bits) - 1));
    memcpy((char *)data + i * size, &bits, size);
  }
}

static void check_conversion(oar_conversion *convert, oar_dtype from, oar_dtype to) {
  static double source[COUNT], actual[COUNT], expected[COUNT];
  const size_t size = oar_dtype_size(to);
  fill_patterns(source, oar_dtype_size(from));
  assert_int_equal(convert(source, actual, 3), 0);
  assert_int_equal(convert(source, actual, COUNT), COUNT);
  oar_cast(source, from, expected, to, COUNT);
  for (int64_t i = 0; i < COUNT; i++) {
    if (memcmp((char *)actual + i * size, (char *)expected + i * size, size) == 0) continue;
    if (isnan(oar_load_real(actual, to, i)) && isnan(oar_load_real(expected, to, i))) continue;
    fail_msg("%s %a to %s", oar_dtype_name(from), oar_load_real(source, from, i),
             oar_dtype_name(to));
  }
}

static void vectors_match_the_plain_cast(void **state) {
  (void)state;
  const oar_convert_kernels *kernels = oar_convert();
  check_conversion(kernels->bool_to_f32, OAR_BOOL, OAR_F32);
  check_conversion(kernels->u8_to_f32, OAR_U8, OAR_F32);
  check_conversion(kernels->i8_to_f32, OAR_I8, OAR_F32);
  check_conversion(kernels->i32_to_f32, OAR_I32, OAR_F32);
  check_conversion(kernels->i64_to_f32, OAR_I64, OAR_F32);
  check_conversion(kernels->f16_to_f32, OAR_F16, OAR_F32);
  check_conversion(kernels->bf16_to_f32, OAR_BF16, OAR_F32);
  check_conversion(kernels->f64_to_f32, OAR_F64, OAR_F32);
  check_conversion(kernels->f32_to_bool, OAR_F32, OAR_BOOL);
  check_conversion(kernels->f32_to_i32, OAR_F32, OAR_I32);
  check_conversion(kernels->f32_to_i64, OAR_F32, OAR_I64);
  check_conversion(kernels->f32_to_f16, OAR_F32, OAR_F16);
  check_conversion(kernels->f32_to_bf16, OAR_F32, OAR_BF16);
  check_conversion(kernels->f32_to_f64, OAR_F32, OAR_F64);
  check_conversion(kernels->bool_to_i32, OAR_BOOL, OAR_I32);
  check_conversion(kernels->bool_to_i64, OAR_BOOL, OAR_I64);
  check_conversion(kernels->i32_to_bool, OAR_I32, OAR_BOOL);
  check_conversion(kernels->i64_to_bool, OAR_I64, OAR_BOOL);
  check_conversion(kernels->i32_to_i64, OAR_I32, OAR_I64);
  check_conversion(kernels->i64_to_i32, OAR_I64, OAR_I32);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(vectors_match_the_plain_cast)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
