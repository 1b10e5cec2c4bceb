#include "graph/scope.h"

#include <string.h>

#include "support/check.h"

static oar_tensor *tensor_of(float value) {
  oar_tensor *tensor;
  assert_ok(oar_tensor_create(OAR_F32, 1, &(int64_t){1}, &tensor, &test_error));
  *(float *)oar_tensor_data(tensor) = value;
  return tensor;
}

static void set(oar_scope *scope, const char *name, float value) {
  oar_tensor *tensor = tensor_of(value);
  assert_ok(oar_scope_set_tensor(scope, name, tensor, &test_error));
  oar_tensor_release(tensor);
}

static int get(oar_scope *scope, const char *name) {
  oar_tensor *tensor;
  assert_ok(oar_scope_get_tensor(scope, name, &tensor, &test_error));
  const float value = *(float *)oar_tensor_data(tensor);
  oar_tensor_release(tensor);
  return (int)value;
}

static uint64_t version_of(oar_scope *scope, const char *name) {
  oar_tensor *tensor = oar_scope_read(scope, name);
  const uint64_t version = tensor->version;
  oar_tensor_release(tensor);
  return version;
}

static void join(void *text, const char *name) { *stpcpy(strchr(text, 0), name) = ' '; }

static void names_are_found_up_the_parents(void **state) {
  (void)state;
  oar_scope *parent, *child;
  assert_ok(oar_scope_create(NULL, &parent, &test_error));
  assert_ok(oar_scope_create(parent, &child, &test_error));
  set(parent, "x", 1);
  set(child, "x", 2);
  set(child, "b", 3);
  assert_int_equal(get(parent, "x"), 2);
  assert_ptr_equal(oar_scope_find(child, "x"), parent);
  assert_null(oar_scope_find(parent, "b"));

  assert_ok(oar_scope_declare(child, "x", &test_error));
  assert_int_equal(oar_scope_holds(child, "x"), OAR_HOLDS_NOTHING);
  set(child, "x", 4);
  assert_int_equal(get(parent, "x"), 2);
  char names[16] = "";
  assert_ok(oar_scope_list(child, join, names, &test_error));
  assert_string_equal(names, "b x ");

  oar_scope_release(parent);
  oar_scope_erase(child, "x");
  assert_int_equal(get(child, "x"), 2);
  oar_scope_release(child);
}

static void a_variable_holds_one_kind_of_thing(void **state) {
  (void)state;
  oar_scope *scope;
  oar_tensor *got, *items[] = {tensor_of(7), NULL};
  size_t length;
  assert_ok(oar_scope_create(NULL, &scope, &test_error));
  assert_fails(oar_scope_get_tensor(scope, "v", &got, &test_error), OAR_NOT_FOUND, "'v'");
  assert_ok(oar_scope_declare(scope, "v", &test_error));
  assert_fails(oar_scope_get_tensor(scope, "v", &got, &test_error), OAR_PRECONDITION_UNMET,
               "holds nothing");

  assert_ok(oar_scope_set_string(scope, "v", "a\0b", 3, &test_error));
  assert_ok(oar_scope_get_string(scope, "v", &got, &test_error));
  assert_int_equal(oar_tensor_count(got), 3);
  assert_memory_equal(oar_tensor_data(got), "a\0b", 4);
  oar_tensor_release(got);
  assert_fails(oar_scope_get_tensor(scope, "v", &got, &test_error), OAR_INVALID_ARGUMENT,
               "holds a string");

  assert_ok(oar_scope_set_array(scope, "v", items, 2, &test_error));
  assert_ok(oar_scope_get_array_length(scope, "v", &length, &test_error));
  assert_int_equal(length, 2);
  assert_ok(oar_scope_get_array_item(scope, "v", 0, &got, &test_error));
  assert_ptr_equal(got, items[0]);
  oar_tensor_release(got);
  assert_ok(oar_scope_get_array_item(scope, "v", 1, &got, &test_error));
  assert_null(got);
  assert_fails(oar_scope_get_array_item(scope, "v", 2, &got, &test_error), OAR_OUT_OF_RANGE, "2");
  oar_tensor_release(items[0]);
  oar_scope_release(scope);
}

static void a_version_lasts_while_nobody_can_write(void **state) {
  (void)state;
  oar_scope *scope;
  oar_tensor *held;
  assert_ok(oar_scope_create(NULL, &scope, &test_error));
  set(scope, "w", 1);
  const uint64_t first = version_of(scope, "w");
  assert_int_not_equal(first, 0);
  assert_int_equal(version_of(scope, "w"), first);
  assert_ok(oar_scope_get_tensor(scope, "w", &held, &test_error));
  assert_int_equal(version_of(scope, "w"), 0);
  oar_tensor_release(held);
  assert_true(version_of(scope, "w") > first);
  oar_scope_release(scope);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(names_are_found_up_the_parents),
      cmocka_unit_test(a_variable_holds_one_kind_of_thing),
      cmocka_unit_test(a_version_lasts_while_nobody_can_write),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
