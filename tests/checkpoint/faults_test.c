/* Every file call and every allocation fails in turn, and the power is cut after every change. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/memory.h"
#include "oar/checkpoint.h"
#include "support/check.h"
#include "support/disk.h"
#include "support/files.h"

#define FROZEN_COUNT (32 << 10) /* large enough for a file of its own */

static int32_t frozen[FROZEN_COUNT];

/* Its weights, which are a shard, and its counter both tell its version. */
static oar_state *new_state(int64_t version) {
  oar_state *state;
  oar_tensor *large, *weights;
  assert_ok(oar_state_create(&state, &test_error));
  assert_ok(oar_tensor_wrap(OAR_I32, 1, (int64_t[]){FROZEN_COUNT}, &(oar_borrowed_memory){frozen},
                            &large, &test_error));
  assert_ok(oar_tensor_create(OAR_I64, 1, (int64_t[]){3}, &weights, &test_error));
  for (int i = 0; i < 3; i++) ((int64_t *)oar_tensor_data(weights))[i] = version;
  oar_tree *root = oar_state_root(state);
  assert_ok(oar_state_add_tensor(state, "frozen", large, &test_error));
  assert_ok(oar_tree_add(state, root, oar_tree_new_text(state, "weights"),
                         oar_tree_new_shard(state, weights, (int64_t[]){3}, (int64_t[]){0}),
                         &test_error));
  assert_ok(oar_tree_add(state, root, oar_tree_new_text(state, "counter"),
                         oar_tree_new_int(state, version), &test_error));
  oar_tensor_release(large);
  oar_tensor_release(weights);
  return state;
}

static int64_t version_of(oar_state *state) {
  oar_tensor *large, *weights;
  const int64_t version = oar_tree_int(oar_tree_get(oar_state_root(state), "counter"));
  assert_ok(oar_state_get_tensor(state, "frozen", &large, &test_error));
  assert_ok(oar_state_get_tensor(state, "weights", &weights, &test_error));
  assert_int_equal(memcmp(oar_tensor_data(large), frozen, sizeof frozen), 0);
  for (int i = 0; i < 3; i++) assert_int_equal(((int64_t *)oar_tensor_data(weights))[i], version);
  oar_tensor_release(large);
  oar_tensor_release(weights);
  return version;
}

static oar_status save(oar_checkpoints *c, int64_t step, int64_t version,
                       oar_step_options options) {
  oar_state *state = new_state(version);
  const oar_status status = oar_checkpoints_save(c, step, state, &options, &test_error);
  oar_state_destroy(state);
  return status == OAR_OK ? oar_checkpoints_wait(c, &test_error) : status;
}

static int64_t newest_version(const char *folder) {
  oar_checkpoints *c;
  oar_state *state;
  int64_t step;
  assert_ok(oar_checkpoints_open(folder, NULL, &c, &test_error));
  assert_ok(oar_checkpoints_restore(c, NULL, &step, &state, &test_error));
  const int64_t version = state ? version_of(state) : 0;
  oar_state_destroy(state);
  oar_checkpoints_close(c);
  return version;
}

typedef struct {
  int64_t keep, saved; /* steps 1 to `saved` are there, and each has its number as its version */
  int64_t step;        /* to save, as version 100; or 0 to restore */
  oar_step_options options;
  bool damaged; /* the newest step is */
} scenario;

typedef struct {
  const scenario *plot;
  int64_t acknowledged;
} expectation;

static void assert_whole(void *arg, const oar_step_report *report) {
  const scenario *plot = arg;
  if (!plot->damaged || report->step != plot->saved) assert_ok(report->status);
}

static void check_image(void *arg, const char *image) {
  const expectation *expected = arg;
  const files_path folder = files_join(image, "run");
  const oar_survey_options options = {true, assert_whole, (void *)expected->plot};
  assert_ok(oar_checkpoints_survey(folder.text, &options, &(size_t){0}, &test_error));
  assert_true(newest_version(folder.text) >= expected->acknowledged);
}

static oar_checkpoints *prepare(const scenario *plot) {
  oar_checkpoints *c;
  disk_calm();
  assert_ok(oar_path_remove(files_at("run"), &test_error));
  assert_ok(oar_checkpoints_open(files_at("run"), &(oar_checkpoints_options){plot->keep}, &c,
                                 &test_error));
  for (int64_t step = 1; step <= plot->saved; step++) {
    assert_ok(save(c, step, step, (oar_step_options){.incremental = plot->options.incremental}));
  }
  if (plot->damaged) assert_int_equal(truncate(files_at("run/2/oar-state-0.safetensors"), 99), 0);
  return c;
}

/* Gives whether the call that was to fail was reached. */
static bool play(const scenario *plot, long failing, disk_fault fault) {
  oar_checkpoints *c = prepare(plot);
  expectation expected = {plot, plot->saved - plot->damaged};
  /* A failed call is followed by each crash when it is over, and the clean run all along. */
  disk_watch(files_folder, failing < 0 ? check_image : NULL, &expected);
  disk_fail_call(failing, fault);
  oar_state *state = NULL;
  int64_t step;
  const oar_status status = plot->step
                                ? save(c, plot->step, 100, plot->options)
                                : oar_checkpoints_restore(c, NULL, &step, &state, &test_error);
  const bool reached = disk_failed_call();
  disk_fail_call(-1, fault);
  if (!reached || fault == DISK_SHORT_TRANSFER || fault == DISK_SIGNAL) assert_ok(status);
  if (state) assert_int_equal(version_of(state), expected.acknowledged);
  oar_state_destroy(state);

  if (plot->step && status != OAR_OK) {
    disk_crash_now(check_image, &expected);
    if (!plot->options.rollback) assert_int_equal(newest_version(files_at("run")), plot->saved);
    assert_ok(save(c, plot->step, 100, plot->options));
  }
  if (plot->step) expected.acknowledged = 100;
  disk_crash_now(check_image, &expected);
  if (plot->step && plot->keep) { /* the next save clears whatever this one left */
    assert_ok(save(c, plot->step + 1, 101, plot->options));
    assert_int_equal(files_count_entries(files_at("run")), plot->keep);
  }
  oar_checkpoints_close(c);
  disk_reset();
  return reached;
}

static void play_all(const scenario plot, bool every_fault) {
  play(&plot, -1, DISK_IO_ERROR);
  for (disk_fault fault = 0; fault < DISK_FAULT_COUNT; fault++) {
    if (fault != DISK_IO_ERROR && !every_fault) continue;
    long calls = 0;
    while (play(&plot, calls, fault)) calls++;
    assert_true(calls > 20);
  }
}

static void first_save(void **unused) {
  (void)unused;
  play_all((scenario){.step = 1}, false);
}

static void save_that_prunes_the_only_step(void **unused) {
  (void)unused;
  play_all((scenario){.keep = 1, .saved = 1, .step = 2}, true);
}

static void incremental_save_in_the_background(void **unused) {
  (void)unused;
  play_all((scenario){2, 2, 3, {.background = true, .incremental = true}}, false);
}

static void rollback(void **unused) {
  (void)unused;
  play_all((scenario){.saved = 3, .step = 1, .options.rollback = true}, false);
}

static void restore(void **unused) {
  (void)unused;
  play_all((scenario){.saved = 2, .options.incremental = true}, false);
  play_all((scenario){.saved = 2, .damaged = true}, false);
}

static _Atomic long allocations_left;

static bool allow(size_t bytes) {
  (void)bytes;
  return allocations_left-- != 0;
}

static void every_allocation_may_fail(void **unused) {
  (void)unused;
  const scenario plot = {2, 2, 3, {.background = true, .incremental = true}};
  const oar_restore_options renaming = {.renames = &(oar_rename){"counter", "a/b"},
                                        .rename_count = 1,
                                        .keys = (const char *[]){"a", "weights"},
                                        .key_count = 2};
  for (long allowed = 0; allowed == 0 || allocations_left < 0; allowed++) {
    oar_checkpoints *c = prepare(&plot);
    oar_state *state = new_state(100), *target = new_state(-1), *filled = NULL, *part = NULL;
    int64_t step;
    allocations_left = allowed;
    oar_memory_set_gate(allow);
    oar_status status = oar_checkpoints_save(c, 3, state, &plot.options, &test_error);
    if (status == OAR_OK) status = oar_checkpoints_wait(c, &test_error);
    const bool saved = status == OAR_OK;
    if (status == OAR_OK) status = oar_checkpoints_restore(c, &renaming, &step, &part, &test_error);
    if (status == OAR_OK) {
      status = oar_checkpoints_restore(c, &(oar_restore_options){.into = target}, &step, &filled,
                                       &test_error);
    }
    oar_memory_set_gate(NULL);
    if (status != OAR_OK) assert_fails(status, OAR_OUT_OF_MEMORY, "");
    oar_tensor *weights;
    assert_ok(oar_state_get_tensor(target, "weights", &weights, &test_error));
    assert_int_equal(*(int64_t *)oar_tensor_data(weights), status == OAR_OK ? 100 : -1);
    assert_int_equal(newest_version(files_at("run")), saved ? 100 : 2);
    oar_tensor_release(weights);
    oar_state *const states[] = {state, target, filled, part};
    for (int i = 0; i < 4; i++) oar_state_destroy(states[i]);
    oar_checkpoints_close(c);
  }
  disk_reset();
}

int main(void) {
  /* Durability is simulated, so a real disk would only make the many crash images slow. */
  setenv("TMPDIR", "/dev/shm", false);
  for (int i = 0; i < FROZEN_COUNT; i++) frozen[i] = i;
  const struct CMUnitTest tests[] = {
      files_test(first_save),
      files_test(save_that_prunes_the_only_step),
      files_test(incremental_save_in_the_background),
      files_test(rollback),
      files_test(restore),
      files_test(every_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
