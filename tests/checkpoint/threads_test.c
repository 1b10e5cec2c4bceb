/* Threads stand in for ranks, and for writers and readers of one folder. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "oar/checkpoint.h"
#include "support/check.h"
#include "support/disk.h"
#include "support/files.h"

#define RANKS 3

static pthread_barrier_t meeting;
static const void *brought[RANKS];

typedef struct {
  int rank;
  int64_t step;
  oar_status status;
} worker;

static bool barrier(void *arg, const void *mine, void *all, size_t size) {
  brought[((worker *)arg)->rank] = mine;
  pthread_barrier_wait(&meeting);
  for (int rank = 0; rank < RANKS; rank++) memcpy((char *)all + rank * size, brought[rank], size);
  pthread_barrier_wait(&meeting);
  return true;
}

/* Element `rank` of `ranks`, which holds the step. NULL on failure: only main may assert. */
static oar_state *new_state(int64_t step, int64_t rank, int64_t ranks) {
  oar_state *state;
  oar_tensor *part;
  if (oar_state_create(&state, NULL) ||
      oar_tensor_create(OAR_I64, 1, (int64_t[]){1}, &part, NULL)) {
    return NULL;
  }
  *(int64_t *)oar_tensor_data(part) = step;
  oar_state_set_root(state, oar_tree_new_shard(state, part, &ranks, &rank), NULL);
  oar_tensor_release(part);
  return state;
}

/* Gives the newest step, or INT64_MIN unless it restores and holds its own number. */
static int64_t restored_step(oar_checkpoints *c) {
  int64_t step;
  oar_state *state;
  oar_tensor *whole = NULL;
  if (oar_checkpoints_restore(c, NULL, &step, &state, NULL) != OAR_OK) return INT64_MIN;
  if (state && oar_tree_read(oar_state_root(state), &whole, NULL) != OAR_OK) step = INT64_MIN;
  for (int64_t i = 0; whole && i < oar_tensor_count(whole); i++) {
    if (((int64_t *)oar_tensor_data(whole))[i] != step) step = INT64_MIN;
  }
  oar_tensor_release(whole);
  oar_state_destroy(state);
  return step;
}

static void *save_shard(void *arg) {
  worker *self = arg;
  oar_checkpoints *c;
  const oar_checkpoints_options options = {1, .ranks = {self->rank, RANKS, barrier, self}};
  oar_state *state = new_state(self->step, self->rank, RANKS);
  self->status = oar_checkpoints_open(files_folder, &options, &c, NULL);
  if (!self->status) {
    self->status = oar_checkpoints_save(c, self->step, state, &(oar_step_options){true}, NULL);
  }
  if (!self->status) self->status = oar_checkpoints_wait(c, NULL);
  oar_checkpoints_close(c);
  oar_state_destroy(state);
  return NULL;
}

static void run_workers(void *(*work)(void *), worker *workers) {
  pthread_t threads[RANKS];
  for (int i = 0; i < RANKS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
  for (int i = 0; i < RANKS; i++) pthread_join(threads[i], NULL);
}

static void a_failure_on_any_rank_is_the_same_failure_on_all(void **unused) {
  (void)unused;
  oar_checkpoints *reader;
  assert_ok(oar_checkpoints_open(files_folder, NULL, &reader, &test_error));
  pthread_barrier_init(&meeting, NULL, RANKS);
  int64_t newest = OAR_NO_STEP, failures = 0;
  for (bool reached = true; reached;) {
    static int64_t step;
    worker workers[RANKS];
    for (int rank = 0; rank < RANKS; rank++) workers[rank] = (worker){rank, step};
    disk_fail_call(step, DISK_IO_ERROR);
    run_workers(save_shard, workers);
    reached = disk_failed_call();
    disk_reset();
    for (int rank = 1; rank < RANKS; rank++)
      assert_int_equal(workers[rank].status, workers[0].status);
    if (workers[0].status == OAR_OK) newest = step;
    failures += workers[0].status != OAR_OK;
    assert_int_equal(restored_step(reader), newest);
    step++;
  }
  assert_true(failures > 20 && newest > failures);
  pthread_barrier_destroy(&meeting);
  oar_checkpoints_close(reader);
}

static _Atomic int64_t next_step, acknowledged = OAR_NO_STEP;

/* Rank 0 reads while the others write, and prune what it is reading. */
static void *write_or_read(void *arg) {
  worker *self = arg;
  oar_checkpoints *c;
  self->status = oar_checkpoints_open(files_folder, &(oar_checkpoints_options){1}, &c, NULL);
  while (self->status == OAR_OK && next_step < 150) {
    const int64_t least = acknowledged;
    if (self->rank == 0) {
      if (restored_step(c) < least) self->status = OAR_DAMAGED;
      continue;
    }
    const int64_t step = next_step++;
    oar_state *state = new_state(step, 0, 1);
    const oar_status status = oar_checkpoints_save(c, step, state, NULL, NULL);
    oar_state_destroy(state);
    if (status == OAR_OK) acknowledged = step;
    if (status != OAR_PRECONDITION_UNMET) self->status = status; /* else overtaken */
  }
  oar_checkpoints_close(c);
  return NULL;
}

static void a_reader_never_mistakes_pruning_for_damage(void **unused) {
  (void)unused;
  worker workers[RANKS] = {{0}, {1}, {2}};
  run_workers(write_or_read, workers);
  for (int i = 0; i < RANKS; i++) assert_int_equal(workers[i].status, OAR_OK);
  assert_int_equal(files_count_entries(files_folder), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      files_test(a_failure_on_any_rank_is_the_same_failure_on_all),
      files_test(a_reader_never_mistakes_pruning_for_damage),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
