#include "base/memory.h"
#include "oar/oar.h"
#include "support/check.h"

#define MODEL EXAMPLES "/digits"

static long allocations_left;
static bool count_down(size_t bytes) {
  (void)bytes;
  return allocations_left-- != 0;
}

/* Each allocation fails in turn, until there are none left to fail. */
static void test_a_description_agrees_with_the_loaded_model(void **state) {
  (void)state;
  oar_model_info *info = NULL;
  for (long allowed = 0; !info; allowed++) {
    allocations_left = allowed;
    oar_memory_set_gate(count_down);
    const oar_status status = oar_model_inspect(MODEL, &info, &test_error);
    oar_memory_set_gate(NULL);
    assert_int_equal(status, allocations_left < 0 ? OAR_OUT_OF_MEMORY : OAR_OK);
  }
  oar_model *model;
  assert_ok(oar_model_load(MODEL, NULL, &model, &test_error));
  assert_int_equal(info->problem_count, 0);
  assert_int_equal(info->input_count, oar_model_input_count(model));
  assert_string_equal(info->inputs[0].name, oar_model_input(model, 0).name);
  assert_string_equal(info->outputs[0].name, oar_model_output(model, 0).name);
  assert_int_equal(info->parameter_bytes, info->parameter_elements * sizeof(float));
  assert_non_null(info->params_path);
  oar_model_destroy(model);
  oar_model_info_destroy(info);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_description_agrees_with_the_loaded_model)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
