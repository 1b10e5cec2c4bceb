#include "tensor/tensor.h"

#include "support/check.h"

static void sizes_are_checked_even_beside_a_zero(void **state) {
  (void)state;
  const int64_t big = (int64_t)1 << 40, ones[OAR_MAX_RANK + 1] = {1};
  oar_tensor *tensor;
  assert_fails(oar_tensor_create(OAR_F32, 2, (int64_t[]){3, -1}, &tensor, &test_error),
               OAR_INVALID_ARGUMENT, "[3,-1] has a negative size");
  assert_fails(oar_tensor_create(OAR_F32, 3, (int64_t[]){0, big, big}, &tensor, &test_error),
               OAR_INVALID_ARGUMENT, "too large");
  assert_fails(oar_tensor_create(OAR_F32, OAR_MAX_RANK + 1, ones, &tensor, &test_error),
               OAR_INVALID_ARGUMENT, "limit of 16");
  assert_fails(oar_tensor_create((oar_dtype)99, 1, ones, &tensor, &test_error),
               OAR_INVALID_ARGUMENT, "not an element type");
  assert_fails(oar_tensor_create(OAR_F64, 2, (int64_t[]){big, 1024}, &tensor, &test_error),
               OAR_OUT_OF_MEMORY, "bytes");
  assert_null(tensor);
}

static void every_type_has_a_name_and_makes_zeros(void **state) {
  (void)state;
  for (oar_dtype dtype = OAR_BOOL; dtype < OAR_DTYPE_COUNT; dtype++) {
    assert_int_equal(oar_dtype_from_name(oar_dtype_name(dtype)), dtype);
    const int number = oar_dtype_to_paddle(dtype);
    assert_int_equal(oar_dtype_from_paddle(number), number < 0 ? OAR_NO_DTYPE : dtype);
    oar_tensor *scalar;
    assert_ok(oar_tensor_create(dtype, 0, NULL, &scalar, &test_error));
    assert_int_equal(oar_tensor_count(scalar), 1);
    assert_memory_equal(oar_tensor_data(scalar), (char[16]){0}, oar_tensor_bytes(scalar));
    oar_tensor_release(scalar);
  }
}

static void count_release(void *count) { ++*(int *)count; }

static void borrowed_memory_is_read_by_its_strides_and_released_once(void **state) {
  (void)state;
  int16_t numbers[] = {0x100, 0x200, 0x300, 0x400, 0x500, 0x600};
  int released = 0;
  const oar_borrowed_memory memory = {numbers + 2, (int64_t[]){-2, 0, 6}, true, count_release,
                                      &released};
  oar_tensor *tensor, *copy;
  assert_ok(oar_tensor_wrap(OAR_I16, 3, (int64_t[]){3, 2, 2}, &memory, &tensor, &test_error));
  int16_t part[4];
  oar_tensor_read(tensor, 3, 4, part);
  assert_memory_equal(part, ((int16_t[]){6, 2, 5, 2}), sizeof part);
  assert_ok(oar_tensor_copy(tensor, OAR_F32, &copy, &test_error));
  assert_floats_near(oar_tensor_data(copy), ((float[]){3, 6, 3, 6, 2, 5, 2, 5, 1, 4, 1, 4}), 12, 0);
  oar_tensor_release(oar_tensor_retain(tensor));
  assert_int_equal(released, 0);
  assert_false(oar_tensor_is_exclusive(tensor));
  oar_tensor_release(tensor);
  assert_int_equal(released, 1);
  oar_tensor_release(copy);
}

static void a_view_is_exclusive_only_once_its_base_is_let_go(void **state) {
  (void)state;
  oar_tensor *base, *view;
  assert_ok(oar_tensor_create(OAR_F32, 1, (int64_t[]){600}, &base, &test_error));
  assert_ok(oar_tensor_view(base, OAR_F32, &OAR_SHAPE(20, 30), base->data, &view, &test_error));
  assert_false(oar_tensor_is_exclusive(base) || oar_tensor_is_exclusive(view));
  oar_tensor_release(base);
  assert_true(oar_tensor_is_exclusive(view));
  oar_tensor_release(view);
}

#define LEVEL(...)                                                        \
  {                                                                       \
    OAR_COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]) { __VA_ARGS__ } \
  }

static void a_refused_lod_leaves_the_old_one(void **state) {
  (void)state;
  oar_tensor *tensor;
  assert_ok(oar_tensor_create(OAR_F32, 1, (int64_t[]){5}, &tensor, &test_error));
  const oar_lod_level good[] = {LEVEL(0, 1, 3), LEVEL(0, 2, 2, 5)};
  assert_ok(oar_tensor_set_lod(tensor, good, 2, &test_error));
  const struct {
    oar_lod_level levels[2];
    const char *text;
  } bad[] = {
      {{good[0], LEVEL(2, 3)}, "not lengths"},
      {{good[0], LEVEL(0, 4, 2, 5)}, "decreases at entry 2"},
      {{good[0], LEVEL(0, 2, 2, 6)}, "5 rows"},
      {{LEVEL(0, 5), good[1]}, "3 sequences"},
  };
  for (size_t i = 0; i < OAR_COUNT_OF(bad); i++) {
    assert_fails(oar_tensor_set_lod(tensor, bad[i].levels, 2, &test_error), OAR_INVALID_ARGUMENT,
                 bad[i].text);
  }
  assert_int_equal(oar_tensor_lod_levels(tensor), 2);
  assert_memory_equal(oar_tensor_lod(tensor, 1).offsets, good[1].offsets, 4 * sizeof(int64_t));
  oar_tensor_release(tensor);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sizes_are_checked_even_beside_a_zero),
      cmocka_unit_test(every_type_has_a_name_and_makes_zeros),
      cmocka_unit_test(borrowed_memory_is_read_by_its_strides_and_released_once),
      cmocka_unit_test(a_view_is_exclusive_only_once_its_base_is_let_go),
      cmocka_unit_test(a_refused_lod_leaves_the_old_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
