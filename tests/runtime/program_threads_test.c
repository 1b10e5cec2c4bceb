/* Programs through the public API: built, run, pruned, saved and shared between threads. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/memory.h"
#include "oar/oar.h"
#include "support/check.h"

static const oar_place cpu;
static const float expected[] = {7, 10}; /* [1, 2] times the weights */

#define X_TO(out) OAR_SLOTS(OAR_SLOT("X", "x"), OAR_SLOT("Y", "w")), OAR_SLOTS(OAR_SLOT("Out", out))

static oar_status build(oar_program *program, oar_scope *scope, oar_error *err) {
  const oar_var x = {"x", .dtype = OAR_F32, 2, (int64_t[]){-1, 2}, .need_check_feed = true};
  const oar_var w = {"w", .dtype = OAR_F32, 2, (int64_t[]){2, 2}, .persistable = true};
  const oar_op_desc start = {
      "assign_value", .outputs = OAR_SLOTS(OAR_SLOT("Out", "w")),
      OAR_WITH(OAR_INTS_ATTR("shape", 2, 2), OAR_INT_ATTR("dtype", oar_dtype_to_paddle(OAR_F32)),
               OAR_FLOATS_ATTR("fp32_values", 1, 2, 3, 4))};
  OAR_TRY(oar_program_declare(program, 0, &x, err));
  OAR_TRY(oar_program_declare(program, 0, &w, err));
  OAR_TRY(oar_program_append_op(program, &(oar_op_desc){"mul", X_TO("y")}, err));
  OAR_TRY(oar_program_append_op(program, &(oar_op_desc){"mul", X_TO("unused")}, err));
  return oar_op_run(&start, scope, cpu, err);
}

static oar_status run(const oar_program *program, oar_scope *scope, float *result, oar_error *err) {
  oar_tensor *x, *y = NULL;
  const oar_borrowed_memory row = {(float[]){1, 2}};
  OAR_TRY(oar_tensor_wrap(OAR_F32, 2, (int64_t[]){1, 2}, &row, &x, err));
  const oar_run_request request = {OAR_NAMES("x"), &x, OAR_NAMES("y")};
  const oar_status status = oar_program_run(program, scope, &request, &y, err);
  if (y) oar_tensor_read(y, 0, 2, result);
  oar_tensor_release(x);
  oar_tensor_release(y);
  return status;
}

typedef struct {
  oar_program *program;
  oar_scope *scope;
  char folder[32];
} fixture;

static int set_up(void **state) {
  static fixture f;
  f = (fixture){.folder = "/tmp/oar-program-XXXXXX"};
  *state = &f;
  return !mkdtemp(f.folder) || chdir(f.folder) || oar_program_create(&f.program, NULL) ||
         oar_scope_create(NULL, &f.scope, NULL) || build(f.program, f.scope, NULL);
}

static int tear_down(void **state) {
  fixture *f = *state;
  oar_program_destroy(f->program);
  oar_scope_release(f->scope);
  return oar_path_remove(f->folder, NULL);
}

static void assert_gives(const oar_program *program, oar_scope *scope, const float *wanted) {
  float result[2];
  assert_ok(run(program, scope, result, &test_error));
  assert_floats_near(result, wanted, 2, 0);
}

static void outputs_are_declared_by_the_shape_rule(void **state) {
  const fixture *f = *state;
  oar_var y;
  assert_true(oar_program_find_var(f->program, 0, "y", &y));
  assert_int_equal(y.dtype, OAR_F32);
  assert_int_equal(y.rank, 2);
  assert_memory_equal(y.dims, ((int64_t[]){-1, 2}), 2 * sizeof(int64_t));
  assert_gives(f->program, f->scope, expected);
  assert_int_equal(oar_scope_holds(f->scope, "y"), OAR_HOLDS_NO_VARIABLE);
}

static void operators_are_checked_against_their_schemas(void **state) {
  const fixture *f = *state;
  const struct {
    oar_op_desc op;
    oar_status status;
    const char *text;
  } cases[] = {
      {{"no_such_op"}, OAR_UNIMPLEMENTED, "no_such_op"},
      {{NULL}, OAR_INVALID_ARGUMENT, "no type"},
      {{"mul", OAR_SLOTS(OAR_SLOT("X", "x"))}, OAR_NOT_FOUND, "'Y'"},
      {{"mul", X_TO("z"), OAR_WITH(OAR_STRING_ATTR("x_num_col_dims", "1"))},
       OAR_INVALID_ARGUMENT,
       "x_num_col_dims"},
      {{"mul", X_TO("z"), OAR_WITH((oar_attr_desc){"alpha", OAR_DESC_FLOAT, 1})},
       OAR_INVALID_ARGUMENT,
       "not of its kind"},
  };
  for (size_t i = 0; i < OAR_COUNT_OF(cases); i++) {
    const oar_op_desc *op = &cases[i].op;
    assert_fails(oar_op_run(op, f->scope, cpu, &test_error), cases[i].status, cases[i].text);
    assert_fails(oar_program_append_op(f->program, op, &test_error), cases[i].status,
                 cases[i].text);
  }
  assert_int_equal(oar_program_op_count(f->program, 0), 2);
  assert_int_equal(oar_scope_holds(f->scope, "z"), OAR_HOLDS_NO_VARIABLE);
}

static void a_run_sees_writes_to_a_packed_weight(void **state) {
  const fixture *f = *state;
  oar_tensor *w;
  assert_gives(f->program, f->scope, expected);
  assert_ok(oar_scope_get_tensor(f->scope, "w", &w, &test_error));
  for (int extra = 1; extra <= 2; extra++) {
    ++*(float *)oar_tensor_data(w);
    assert_gives(f->program, f->scope, (float[]){7 + (float)extra, 10});
  }
  ++*(float *)oar_tensor_data(w);
  oar_tensor_release(w);
  assert_gives(f->program, f->scope, (float[]){10, 10});
}

static void a_tensor_passes_through_a_file(void **state) {
  const fixture *f = *state;
  const oar_op_desc save = {"save", OAR_SLOTS(OAR_SLOT("X", "w")),
                            OAR_WITH(OAR_STRING_ATTR("file_path", "model/w"))};
  const oar_op_desc load = {"load", .outputs = OAR_SLOTS(OAR_SLOT("Out", "copy")),
                            OAR_WITH(OAR_STRING_ATTR("file_path", "model/w"))};
  oar_tensor *copy;
  assert_ok(oar_op_run(&save, f->scope, cpu, &test_error));
  assert_ok(oar_op_run(&load, f->scope, cpu, &test_error));
  assert_ok(oar_scope_get_tensor(f->scope, "copy", &copy, &test_error));
  assert_memory_equal(oar_tensor_dims(copy), ((int64_t[]){2, 2}), 2 * sizeof(int64_t));
  assert_floats_near(oar_tensor_data(copy), ((float[]){1, 2, 3, 4}), 4, 0);
  oar_tensor_release(copy);
}

/* Builds a program, saves it as a model, loads that into another scope and runs it. */
static oar_status round_trip(float *result, size_t *op_count, oar_error *err) {
  oar_program *program = NULL, *loaded = NULL;
  oar_scope *scope = NULL, *other = NULL;
  const oar_var_files files = {.combined = "m.pdiparams"};
  const oar_op_desc load = {"load_combine", .outputs = OAR_SLOTS(OAR_SLOT("Out", "w")),
                            OAR_WITH(OAR_STRING_ATTR("file_path", files.combined))};
  oar_status status = oar_program_create(&program, err);
  if (!status) status = oar_scope_create(NULL, &scope, err);
  if (!status) status = oar_scope_create(NULL, &other, err);
  if (!status) status = build(program, scope, err);
  if (!status) {
    status = oar_program_save_model(program, scope, OAR_NAMES("x"), OAR_NAMES("y"), "m.pdmodel",
                                    files, err);
  }
  if (!status) status = oar_program_load_model("m", NULL, other, &loaded, err);
  if (!status) status = oar_scope_load(scope, OAR_NAMES("w"), files, program, cpu, err);
  if (!status) status = oar_op_run(&load, scope, cpu, err);
  if (!status) status = run(loaded, other, result, err);
  if (!status) *op_count = oar_program_op_count(loaded, 0);
  oar_program_destroy(program);
  oar_program_destroy(loaded);
  oar_scope_release(scope);
  oar_scope_release(other);
  return status;
}

static atomic_long allocations_left;
static bool fail_one(size_t bytes) {
  (void)bytes;
  return allocations_left-- != 0;
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  for (long failing = 0;; failing++) {
    float result[2];
    size_t op_count = 0;
    allocations_left = failing;
    oar_memory_set_gate(fail_one);
    const oar_status status = round_trip(result, &op_count, &test_error);
    oar_memory_set_gate(NULL);
    if (status == OAR_OUT_OF_MEMORY) continue;
    assert_ok(status);
    assert_floats_near(result, expected, 2, 0);
    assert_int_equal(op_count, 3); /* the feed, the product that is fetched, and the fetch */
    if (allocations_left >= 0) break;
  }
}

static void *run_often(void *arg) {
  const fixture *f = arg;
  for (int i = 0; i < 200; i++) {
    float result[2];
    if (run(f->program, f->scope, result, NULL)) return arg;
    if (result[0] != expected[0] || result[1] != expected[1]) return arg;
  }
  return NULL;
}

static void threads_share_a_program_and_a_scope(void **state) {
  pthread_t threads[4];
  for (size_t i = 0; i < OAR_COUNT_OF(threads); i++) {
    assert_int_equal(pthread_create(&threads[i], NULL, run_often, *state), 0);
  }
  for (size_t i = 0; i < OAR_COUNT_OF(threads); i++) {
    void *failure;
    pthread_join(threads[i], &failure);
    assert_null(failure);
  }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(outputs_are_declared_by_the_shape_rule),
      TEST(operators_are_checked_against_their_schemas),
      TEST(a_run_sees_writes_to_a_packed_weight),
      TEST(a_tensor_passes_through_a_file),
      TEST(any_allocation_may_fail),
      TEST(threads_share_a_program_and_a_scope),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
