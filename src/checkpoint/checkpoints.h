/* The handle behind oar_checkpoints. Below, `err` must not be NULL. */
#ifndef OAR_CHECKPOINT_CHECKPOINTS_H
#define OAR_CHECKPOINT_CHECKPOINTS_H

#include <pthread.h>

#include "checkpoint/lock.h"
#include "checkpoint/ranks.h"
#include "checkpoint/snapshot.h"

typedef struct {
  int64_t step;
  const oar_state *state;
  oar_step_options options;
} oar_save_request;

struct oar_checkpoints {
  char *folder; /* absolute, since the process may change its directory during a save */
  oar_checkpoints_options options;
  oar_group group;
  oar_folder_lock lock; /* only rank 0 takes it */
  pthread_mutex_t turn; /* held through each call */

  struct {
    bool started;
    pthread_t thread;
    oar_save_request request;
    oar_snapshot snapshot;
    oar_error error;
  } background;

  oar_checkpoints *next; /* of those that are open */
};

/* The two halves of a save (commit.c). The first takes the lock and checks the step, unless
 * `status` is a failure, which it passes to the other ranks. The second follows only its success,
 * and releases the lock. */
oar_status oar_save_begin(oar_checkpoints *c, const oar_save_request *request, oar_status status,
                          oar_error *err);
oar_status oar_save_commit(oar_checkpoints *c, const oar_save_request *request, oar_error *err);

/* (restore.c) */
oar_status oar_restore(oar_checkpoints *c, const oar_restore_options *options, int64_t *step,
                       oar_state **state, oar_error *err);

static inline void oar_checkpoints_warn(const oar_checkpoints *c, int64_t passed_over,
                                        const char *message) {
  if (c->options.warn) c->options.warn(c->options.arg, passed_over, message);
}

#endif
