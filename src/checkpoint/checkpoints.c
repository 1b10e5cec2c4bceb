/* The handle: its calls take turns, and its background save is seen through fork and exit. */
#include "checkpoint/checkpoints.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "checkpoint/step.h"

/* ---- Fork and exit ---- */

static struct {
  pthread_mutex_t lock;
  pthread_cond_t save_ended;
  oar_checkpoints *handles;
  int saves; /* in the background */
} process = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void lock_process(void) { pthread_mutex_lock(&process.lock); }
static void unlock_process(void) { pthread_mutex_unlock(&process.lock); }

static void count_saves(int change) {
  lock_process();
  process.saves += change;
  pthread_cond_broadcast(&process.save_ended);
  unlock_process();
}

static void wait_for_saves(void) {
  lock_process();
  while (process.saves) pthread_cond_wait(&process.save_ended, &process.lock);
  unlock_process();
}

/* A child that kept the lock's descriptor would hold the folder after its parent was killed. */
static void disown_saves(void) {
  for (oar_checkpoints *c = process.handles; c; c = c->next) {
    oar_fs_close(&c->lock.fd);
    oar_snapshot_drop_pages(&c->background.snapshot);
    c->background.started = false;
    c->background.snapshot = (oar_snapshot){0};
    pthread_mutex_init(&c->turn, NULL);
  }
  process.saves = 0;
  pthread_cond_init(&process.save_ended, NULL);
  unlock_process();
}

static void watch_process(void) {
  pthread_atfork(lock_process, unlock_process, disown_saves);
  (void)atexit(wait_for_saves);
}

/* ---- Opening and closing ---- */

static oar_status initialise(oar_checkpoints *c, const char *folder, oar_error *err) {
  if (!folder || !*folder) return oar_fail(err, OAR_INVALID_ARGUMENT, "the folder's path is empty");
  if (c->options.keep < 0 || c->options.keep_every < 0 || c->options.keep_best < 0) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "a number of steps to keep is negative");
  }
  char directory[PATH_MAX] = "";
  if (folder[0] != '/' && !getcwd(directory, sizeof directory)) {
    return oar_fail_errno(err, errno, "cannot find '%s'", folder);
  }
  c->folder = oar_path_join(directory, folder);
  if (!c->folder) return oar_fail_memory(err);
  for (size_t end = strlen(c->folder); end > 1 && c->folder[end - 1] == '/';) c->folder[--end] = 0;
  OAR_TRY(oar_folder_lock_init(&c->lock, c->folder, err));
  return oar_group_init(&c->group, c->options.ranks, err);
}

static void destroy(oar_checkpoints *c) {
  oar_group_clear(&c->group);
  oar_folder_lock_clear(&c->lock);
  oar_free(c->folder);
  oar_free(c);
}

oar_status oar_checkpoints_open(const char *folder, const oar_checkpoints_options *options,
                                oar_checkpoints **checkpoints, oar_error *err) {
  *checkpoints = NULL;
  oar_checkpoints *c = oar_calloc(1, sizeof *c);
  if (!c) return oar_fail_memory(err);
  if (options) c->options = *options;
  const oar_status status = initialise(c, folder, err);
  if (status != OAR_OK) {
    destroy(c);
    return status;
  }
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_process);
  pthread_mutex_init(&c->turn, NULL);
  lock_process();
  c->next = process.handles;
  *checkpoints = process.handles = c;
  unlock_process();
  return OAR_OK;
}

void oar_checkpoints_close(oar_checkpoints *c) {
  if (!c) return;
  oar_error err;
  if (oar_checkpoints_wait(c, &err) != OAR_OK) oar_checkpoints_warn(c, OAR_NO_STEP, err.message);
  lock_process();
  oar_checkpoints **link = &process.handles;
  while (*link != c) link = &(*link)->next;
  *link = c->next;
  unlock_process();
  pthread_mutex_destroy(&c->turn);
  oar_snapshot_clear(&c->background.snapshot);
  destroy(c);
}

/* ---- Calls ---- */

static oar_status begin_turn(oar_checkpoints *c, oar_error *err) {
  pthread_mutex_lock(&c->turn);
  if (!c->background.started) return OAR_OK;
  pthread_join(c->background.thread, NULL);
  c->background.started = false;
  if (c->background.error.status != OAR_OK) *err = c->background.error;
  return c->background.error.status;
}

static oar_status end_turn(oar_checkpoints *c, oar_status status) {
  pthread_mutex_unlock(&c->turn);
  return status;
}

static void *save_in_background(void *arg) {
  oar_checkpoints *c = arg;
  oar_error *err = &c->background.error;
  const oar_status status = oar_save_commit(c, &c->background.request, err);
  err->status = oar_error_context(err, status, "step %" PRId64 " was not saved in the background",
                                  c->background.request.step);
  oar_snapshot_set_down(&c->background.snapshot);
  count_saves(-1);
  return NULL;
}

/* The thread inherits a mask that leaves signals to the host. */
static bool start_thread(oar_checkpoints *c) {
  sigset_t all, callers;
  sigfillset(&all);
  count_saves(1);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  c->background.started = pthread_create(&c->background.thread, NULL, save_in_background, c) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  if (!c->background.started) count_saves(-1);
  return c->background.started;
}

static oar_status save(oar_checkpoints *c, oar_save_request request, oar_error *err) {
  oar_snapshot *snapshot = &c->background.snapshot;
  oar_status status = OAR_OK;
  if (request.step < 0 || !request.state) {
    status = oar_fail(err, OAR_INVALID_ARGUMENT, "a save needs a state, and a step of 0 or more");
  } else if (request.options.background) {
    status = oar_snapshot_take(snapshot, request.state, err);
  }
  status = oar_save_begin(c, &request, status, err);
  if (status == OAR_OK && request.options.background) {
    c->background.request = (oar_save_request){request.step, snapshot->state, request.options};
    c->background.request.options.progress = (oar_progress){0};
    if (start_thread(c)) return OAR_OK;
  }
  oar_snapshot_clear(snapshot);
  return status == OAR_OK ? oar_save_commit(c, &request, err) : status;
}

oar_status oar_checkpoints_save(oar_checkpoints *c, int64_t step, const oar_state *state,
                                const oar_step_options *options, oar_error *err) {
  oar_error own;
  if (!err) err = &own;
  const oar_save_request request = {step, state, options ? *options : (oar_step_options){0}};
  const oar_status status = begin_turn(c, err);
  return end_turn(c, status == OAR_OK ? save(c, request, err) : status);
}

oar_status oar_checkpoints_wait(oar_checkpoints *c, oar_error *err) {
  oar_error own;
  return end_turn(c, begin_turn(c, err ? err : &own));
}

oar_status oar_checkpoints_steps(oar_checkpoints *c, oar_tensor **steps, oar_error *err) {
  oar_error own;
  if (!err) err = &own;
  *steps = NULL;
  oar_numbers found = {0};
  oar_status status = begin_turn(c, err);
  if (status == OAR_OK) status = oar_steps_list(c->folder, &found, err);
  if (status == OAR_OK) {
    status = oar_tensor_allocate(OAR_I64, &OAR_SHAPE((int64_t)found.count), steps, err);
  }
  if (status == OAR_OK && found.count)
    memcpy((*steps)->data, found.items, oar_tensor_bytes(*steps));
  oar_numbers_clear(&found);
  return end_turn(c, status);
}

oar_status oar_checkpoints_restore(oar_checkpoints *c, const oar_restore_options *options,
                                   int64_t *step, oar_state **state, oar_error *err) {
  static const oar_restore_options defaults;
  oar_error own;
  if (!err) err = &own;
  *step = OAR_NO_STEP;
  *state = NULL;
  oar_status status = begin_turn(c, err);
  if (status == OAR_OK) status = oar_restore(c, options ? options : &defaults, step, state, err);
  return end_turn(c, status);
}
