/* What the executor asks of a device, and how it takes failures. The CUDA driver is replaced by one
 * that has memory, counts its calls and computes nothing. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/memory.h"
#include "devices/driver.h"
#include "oar/oar.h"
#include "support/check.h"

#define THREADS 4

static struct {
  atomic_long compiles, allocations, live, uploads, downloads, waits;
  long launches; /* launches never overlap */
} seen;
static atomic_long calls_left = -1; /* the call that finds this 0 fails */
static char cache[] = "/tmp/oar-device-test-XXXXXX";

static oar_status attempt(oar_error *err) {
  return atomic_fetch_sub(&calls_left, 1) ? OAR_OK : oar_fail(err, OAR_EXTERNAL, "injected");
}

static oar_status count_devices(int *count, oar_error *err) {
  (void)err;
  *count = 1;
  return OAR_OK;
}

static oar_status describe(int index, oar_device_info *info, oar_error *err) {
  (void)index;
  *info = (oar_device_info){"stand-in", "1", 64 << 20, 4};
  return attempt(err);
}

static oar_status open_device(int index, void **state, oar_error *err) {
  (void)index;
  *state = oar_malloc(1);
  return *state ? attempt(err) : oar_fail_memory(err);
}

static oar_status compile(void *state, oar_binary *binary, oar_error *err) {
  (void)state;
  seen.compiles++;
  *binary = (oar_binary){oar_strdup("code"), 4};
  return binary->data ? attempt(err) : oar_fail_memory(err);
}

static oar_status load(void *state, const oar_binary *binary, oar_error *err) {
  (void)state;
  assert_memory_equal(binary->data, "code", 4);
  return attempt(err);
}

static oar_status allocate(void *state, size_t bytes, void **memory, oar_error *err) {
  (void)state;
  OAR_TRY(attempt(err));
  *memory = calloc(bytes, 1);
  seen.allocations++;
  seen.live++;
  return OAR_OK;
}

static void free_memory(void *state, void *memory) {
  (void)state;
  seen.live--;
  free(memory);
}

static oar_status upload(void *state, const void *source, const oar_device_address *target,
                         size_t bytes, oar_error *err) {
  (void)state;
  seen.uploads++;
  memcpy((char *)target->memory + target->offset, source, bytes);
  return attempt(err);
}

static oar_status download(void *state, const oar_device_address *source, void *target,
                           size_t bytes, oar_error *err) {
  (void)state;
  seen.downloads++;
  memcpy(target, (char *)source->memory + source->offset, bytes);
  return attempt(err);
}

static oar_status launch(void *state, oar_kernel kernel, size_t groups, oar_kernel_args *args,
                         oar_error *err) {
  (void)state;
  assert_true(kernel < OAR_KERNEL_COUNT && groups > 0 && args->buffers[0]);
  seen.launches++;
  return attempt(err);
}

static oar_status finish(void *state, oar_error *err) {
  (void)state;
  seen.waits++;
  return attempt(err);
}

const oar_driver oar_cuda_driver = {"stand-in", count_devices, describe, open_device, oar_free,
                                    compile,    load,          allocate, free_memory, upload,
                                    download,   launch,        finish};

static const oar_place device = {OAR_PLACE_CUDA};

static oar_status load_model(size_t memory_limit, oar_model **model) {
  const oar_model_options options = {.threads = 1, .place = device, .memory_limit = memory_limit};
  return oar_model_load(EXAMPLES "/digits", &options, model, &test_error);
}

static oar_status run_batch(const oar_model *model, int64_t images) {
  oar_tensor *input, *outputs[2];
  assert_int_equal(oar_model_output_count(model), OAR_COUNT_OF(outputs));
  OAR_TRY(oar_tensor_create(OAR_F32, 4, (int64_t[]){images, 1, 7, 24}, &input, &test_error));
  const oar_status status = oar_model_run(model, &input, outputs, NULL, &test_error);
  oar_tensor_release(input);
  for (size_t i = 0; i < OAR_COUNT_OF(outputs); i++) oar_tensor_release(outputs[i]);
  return status;
}

static oar_status load_and_run(void) {
  oar_model *model;
  OAR_TRY(load_model(0, &model));
  const oar_status status = run_batch(model, 3);
  oar_model_destroy(model);
  assert_int_equal(seen.live, 0);
  return status;
}

static void each_driver_call_can_fail(void **state) {
  (void)state;
  long failures = 0;
  for (bool reached = true; reached;) {
    calls_left = failures;
    const oar_status status = load_and_run();
    reached = calls_left < 0;
    if (reached) assert_fails(status, OAR_EXTERNAL, "injected");
    if (!reached) assert_ok(status);
    failures += reached;
  }
  calls_left = -1;
  assert_true(failures > 10);
}

static long allocations_left;
static bool allow(size_t bytes) {
  (void)bytes;
  return allocations_left-- != 0;
}

static void each_allocation_can_fail(void **state) {
  (void)state;
  oar_memory_set_gate(allow);
  for (long index = 0; allocations_left <= 0; index++) {
    allocations_left = index;
    const oar_status status = load_and_run();
    assert_true(status == OAR_OK || status == OAR_OUT_OF_MEMORY);
  }
  oar_memory_set_gate(NULL);
}

static void a_run_uploads_its_input_and_waits_once(void **state) {
  (void)state;
  oar_model *model;
  assert_ok(load_model(0, &model));
  assert_ok(run_batch(model, 9));
  seen.compiles = seen.allocations = seen.uploads = seen.downloads = seen.waits = seen.launches = 0;
  assert_ok(run_batch(model, 5));
  assert_true(seen.launches > 1);
  assert_int_equal(seen.uploads, 1);
  assert_int_equal(seen.downloads, 1);
  assert_int_equal(seen.waits, 1);
  assert_int_equal(seen.allocations + seen.compiles, 0);
  oar_model_destroy(model);
}

static void memory_runs_out_and_the_model_goes_on(void **state) {
  (void)state;
  oar_model *model, *limited;
  assert_ok(load_model(0, &model));
  assert_ok(load_model(1 << 20, &limited));
  assert_fails(run_batch(model, 100000), OAR_OUT_OF_MEMORY, "out of device memory");
  assert_ok(run_batch(model, 2000));
  assert_fails(run_batch(limited, 2000), OAR_OUT_OF_MEMORY, "the limit is 1048576");
  assert_ok(run_batch(limited, 2));
  oar_model_destroy(model);
  oar_model_destroy(limited);
}

static void a_variable_moves_there_and_back(void **state) {
  (void)state;
  oar_scope *scope;
  oar_tensor *given, *got;
  assert_ok(oar_scope_create(NULL, &scope, &test_error));
  assert_ok(oar_tensor_create(OAR_F32, 1, (int64_t[]){5}, &given, &test_error));
  assert_ok(oar_tensor_set_lod(given, &(oar_lod_level){3, (int64_t[]){0, 2, 5}}, 1, &test_error));
  random_fill(oar_tensor_data(given), 5);
  assert_ok(oar_scope_set_tensor(scope, "x", given, &test_error));
  assert_ok(oar_scope_move(scope, "x", device, &test_error));
  assert_int_equal(oar_scope_place(scope, "x").kind, OAR_PLACE_CUDA);
  assert_int_equal(seen.live, 1);
  assert_ok(oar_scope_get_tensor(scope, "x", &got, &test_error));
  assert_memory_equal(oar_tensor_data(got), oar_tensor_data(given), 5 * sizeof(float));
  assert_int_equal(oar_tensor_lod(got, 0).offsets[1], 2);
  assert_fails(oar_scope_move(scope, "x", (oar_place){OAR_PLACE_CUDA, 1}, &test_error),
               OAR_UNAVAILABLE, "no stand-in device 1");
  assert_fails(oar_scope_move(scope, "y", device, &test_error), OAR_NOT_FOUND, "'y'");
  assert_ok(oar_scope_move(scope, "x", (oar_place){0}, &test_error));
  assert_int_equal(seen.live, 0);
  oar_tensor_release(got);
  oar_tensor_release(given);
  oar_scope_release(scope);
}

static void *run_often(void *model) {
  for (int i = 1; i <= 30; i++) {
    if (run_batch(model, i) != OAR_OK) return NULL;
  }
  return model;
}

static void threads_share_a_model(void **state) {
  (void)state;
  oar_model *model;
  pthread_t threads[THREADS];
  assert_ok(load_model(0, &model));
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, run_often, model);
  for (int i = 0; i < THREADS; i++) {
    void *result;
    pthread_join(threads[i], &result);
    assert_non_null(result);
  }
  oar_model_destroy(model);
  assert_int_equal(seen.live, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_driver_call_can_fail), /* while the device is being opened */
      cmocka_unit_test(each_driver_call_can_fail), /* and once it is open */
      cmocka_unit_test(each_allocation_can_fail),
      cmocka_unit_test(a_run_uploads_its_input_and_waits_once),
      cmocka_unit_test(memory_runs_out_and_the_model_goes_on),
      cmocka_unit_test(a_variable_moves_there_and_back),
      cmocka_unit_test(threads_share_a_model),
  };
  if (!mkdtemp(cache) || setenv("XDG_CACHE_HOME", cache, 1) != 0) return 1;
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  oar_path_remove(cache, NULL);
  return failures;
}
