#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "oar/oar.h"
#include "support/check.h"

/* Out = factor * (the sum of X), as `mode` allows. */
static oar_status weighted_sum(oar_custom_call *call, void *arg, oar_error *err) {
  const oar_attr_desc factor = oar_custom_call_attr(call, 0), mode = oar_custom_call_attr(call, 1);
  ++*(int *)arg;
  if (mode.count && strcmp(mode.strings[0], "fail") == 0) {
    (void)snprintf(err->message, sizeof err->message, "100%%s wrong");
    return OAR_OUT_OF_RANGE;
  }
  if (mode.count) return OAR_OK;
  assert_null(oar_custom_call_input(call, 1, 0));
  assert_null(oar_custom_call_input(call, 99, 0));
  oar_tensor *out;
  const oar_status status = oar_custom_call_allocate(call, 0, 0, OAR_F32, 1, &(int64_t){1}, &out);
  if (status != OAR_OK) return status;
  float sum = 0;
  for (size_t i = 0; i < oar_custom_call_input_count(call, 0); i++) {
    sum += *(float *)oar_tensor_data(oar_custom_call_input(call, 0, i));
  }
  *(float *)oar_tensor_data(out) = sum * (float)factor.reals[0];
  return oar_tensor_set_lod(out, &(oar_lod_level){2, (int64_t[]){0, 1}}, 1, err);
}

static int runs;

static oar_status register_as(const char *name) {
  const oar_custom_attr attrs[] = {{"factor", OAR_DESC_FLOATS}, {"mode", OAR_DESC_STRINGS}};
  const oar_custom_op op = {
      name, OAR_NAMES("X@VECTOR", "Y@OPTIONAL"), OAR_NAMES("Out"), 2, attrs, weighted_sum, &runs};
  return oar_custom_op_register(&op, &test_error);
}

/* y = weighted_sum([x, x]), with one attribute. */
static const char PROGRAM[] =
    "{'base_code':{'magic':'pir','version':3},'program':{'regions':[{'blocks':[{'ops':["
    "{'#':'1.data','A':[{'N':'name','AT':{'#':'0.a_str','D':'x'}}],'O':[{'%%':1,"
    "'TT':{'#':'0.t_dtensor','D':[{'#':'0.t_f32'},[-1]]}}]},"
    "{'#':'0.combine','I':[{'%%':1},{'%%':1}],'O':[{'%%':2}]},"
    "{'#':'3.weighted_sum','A':[%s],'I':[{'%%':2},{'%%':0}],'O':[{'%%':3}]},"
    "{'#':'1.fetch','A':[{'N':'name','AT':{'#':'0.a_str','D':'y'}}],'I':[{'%%':3}]}]}]}]}}";
static char path[] = "/tmp/oar-custom-XXXXXX";

static void save(const char *attr) {
  char text[1024];
  (void)snprintf(text, sizeof text, PROGRAM, attr);
  for (char *quote; (quote = strchr(text, '\''));) *quote = '"';
  FILE *file = fopen(path, "w");
  assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static oar_status run(oar_tensor **y) {
  oar_model *model;
  oar_tensor *x;
  assert_ok(oar_model_load(path, NULL, &model, &test_error));
  assert_ok(oar_tensor_create(OAR_F32, 1, &(int64_t){1}, &x, &test_error));
  *(float *)oar_tensor_data(x) = 5;
  const oar_status status = oar_model_run(model, &x, y, NULL, &test_error);
  oar_tensor_release(x);
  oar_model_destroy(model);
  return status;
}

static void check_description(bool registered) {
  oar_model_info *info;
  assert_ok(oar_model_inspect(path, &info, &test_error));
  assert_string_equal(info->format, "PIR");
  assert_int_equal(info->version, 3);
  assert_string_equal(info->inputs[0].name, "x");
  assert_int_equal(info->inputs[0].dims[0], -1);
  assert_string_equal(info->outputs[0].name, "y");
  const oar_op_usage *last = &info->ops[info->op_type_count - 1];
  assert_string_equal(last->type, "weighted_sum");
  assert_int_equal(last->missing, !registered);
  assert_int_equal(info->problem_count, !registered);
  if (!registered) assert_non_null(strstr(info->problems[0], "operators: weighted_sum"));
  oar_model_info_destroy(info);
}

static void test_a_model_runs_once_its_operator_is_registered(void **state) {
  (void)state;
  oar_tensor *y;
  save("{'N':'factor','AT':{'#':'0.a_i32','D':3}}");
  check_description(false);
  assert_ok(register_as("weighted_sum"));
  check_description(true);
  assert_ok(run(&y));
  assert_floats_near(oar_tensor_data(y), (float[]){30}, 1, 0);
  assert_int_equal(oar_tensor_lod_levels(y), 1);
  assert_int_equal(runs, 1);
  oar_tensor_release(y);

  save("{'N':'mode','AT':{'#':'0.a_str','D':'fail'}}");
  assert_fails(run(&y), OAR_OUT_OF_RANGE, "100%s wrong");
  save("{'N':'mode','AT':{'#':'0.a_str','D':'forget'}}");
  assert_fails(run(&y), OAR_PRECONDITION_UNMET, "no output for 'Out'");
}

static void test_bad_definitions_are_refused(void **state) {
  (void)state;
  assert_fails(register_as("concat"), OAR_ALREADY_EXISTS, "concat");
  assert_fails(register_as(""), OAR_INVALID_ARGUMENT, "a name is empty");
  assert_fails(oar_custom_op_register(&(oar_custom_op){"idle"}, &test_error), OAR_INVALID_ARGUMENT,
               "no function");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_model_runs_once_its_operator_is_registered),
      cmocka_unit_test(test_bad_definitions_are_refused),
  };
  close(mkstemp(path));
  const int failed = cmocka_run_group_tests(tests, NULL, NULL);
  unlink(path);
  return failed;
}
