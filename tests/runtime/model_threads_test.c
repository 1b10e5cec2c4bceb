/* Many threads on one model, in a form that the thread sanitizer can watch. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "oar/oar.h"
#include "support/check.h"

enum { THREADS = 8, SHAPES = 4, ROUNDS = 2 };

static oar_model *model;
static oar_tensor *inputs[SHAPES], *expected[SHAPES];
static atomic_int tickets, matches;

static void append(oar_program *program, const oar_op_desc *op) {
  assert_ok(oar_program_append_op(program, op, &test_error));
}

static void append_conv(oar_program *program, const char *in, const char *out, const int64_t *dims,
                        int64_t groups) {
  double values[32 * 16 * 3 * 3];
  const size_t count = dims[0] * dims[1] * dims[2] * dims[3];
  for (size_t i = 0; i < count; i++) values[i] = (double)random_between(-100, 100) / 400;
  append(program,
         &(oar_op_desc){"assign_value",
                        {0},
                        OAR_SLOTS(OAR_SLOT("Out", "w")),
                        OAR_WITH(OAR_INT_ATTR("dtype", 5), {"shape", OAR_DESC_INTS, 4, dims},
                                 {"fp32_values", OAR_DESC_FLOATS, count, .reals = values})});
  append(program,
         &(oar_op_desc){"conv2d", OAR_SLOTS(OAR_SLOT("Input", in), OAR_SLOT("Filter", "w")),
                        OAR_SLOTS(OAR_SLOT("Output", "sums")),
                        OAR_WITH(OAR_INT_ATTR("groups", groups))});
  append(program,
         &(oar_op_desc){"relu", OAR_SLOTS(OAR_SLOT("X", "sums")), OAR_SLOTS(OAR_SLOT("Out", out))});
}

static void append_column(oar_program *program, const char *type, const char *in, const char *out) {
  append(program,
         &(oar_op_desc){type, OAR_SLOTS(OAR_SLOT("X", in)), OAR_SLOTS(OAR_SLOT("Out", out)),
                        OAR_WITH(OAR_INT_ATTR("col", 0))});
}

static void load_model(void) {
  oar_program *program;
  oar_tensor *bytes;
  assert_ok(oar_program_create(&program, &test_error));
  const oar_var vars[] = {{"feed", OAR_DESC_FEED_MINIBATCH},
                          {"fetch", OAR_DESC_FETCH_LIST},
                          {"x", .dtype = OAR_F32, .rank = 4, .dims = (int64_t[]){-1, 3, -1, -1}}};
  for (int i = 0; i < 3; i++) assert_ok(oar_program_declare(program, 0, &vars[i], &test_error));
  append_column(program, "feed", "feed", "x");
  append_conv(program, "x", "a", (int64_t[]){16, 3, 3, 3}, 1);
  append_conv(program, "a", "b", (int64_t[]){16, 1, 3, 3}, 16);
  append_conv(program, "b", "c", (int64_t[]){16, 16, 1, 1}, 1);
  append_conv(program, "c", "d", (int64_t[]){32, 16, 3, 3}, 1);
  append(program,
         &(oar_op_desc){"softmax", OAR_SLOTS(OAR_SLOT("X", "d")), OAR_SLOTS(OAR_SLOT("Out", "y"))});
  append_column(program, "fetch", "y", "fetch");
  assert_ok(oar_program_serialize(program, &bytes, &test_error));
  assert_ok(oar_model_load_memory(oar_tensor_data(bytes), oar_tensor_bytes(bytes), NULL, 0, NULL,
                                  &model, &test_error));
  oar_tensor_release(bytes);
  oar_program_destroy(program);
}

static void *run_each_shape(void *arg) {
  const int first = atomic_fetch_add(&tickets, 1);
  for (int i = first; i < first + SHAPES; i++) {
    oar_tensor *output, *wanted = expected[i % SHAPES];
    if (oar_model_run(model, &inputs[i % SHAPES], &output, NULL, NULL) != OAR_OK) continue;
    matches += oar_tensor_bytes(output) == oar_tensor_bytes(wanted) &&
               !memcmp(oar_tensor_data(output), oar_tensor_data(wanted), oar_tensor_bytes(wanted));
    oar_tensor_release(output);
  }
  return arg;
}

static void short_lived_threads_get_the_bits_of_a_serial_run(void **state) {
  (void)state;
  load_model();
  for (int i = 0; i < SHAPES; i++) {
    const int64_t dims[] = {1 + i % 2, 3, 16 + 12 * i, 64 - 5 * i};
    assert_ok(oar_tensor_create(OAR_F32, 4, dims, &inputs[i], &test_error));
    random_fill(oar_tensor_data(inputs[i]), oar_tensor_count(inputs[i]));
    assert_ok(oar_model_run(model, &inputs[i], &expected[i], NULL, &test_error));
  }
  for (int round = 0; round < ROUNDS; round++) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
      assert_int_equal(pthread_create(&threads[i], NULL, run_each_shape, NULL), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  }
  assert_int_equal(matches, ROUNDS * THREADS * SHAPES);
  for (int i = 0; i < SHAPES; i++) {
    oar_tensor_release(inputs[i]);
    oar_tensor_release(expected[i]);
  }
  oar_model_destroy(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(short_lived_threads_get_the_bits_of_a_serial_run)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
