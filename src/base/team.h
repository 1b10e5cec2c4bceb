/* Threads. The process has one pool, which a caller borrows as a team. The pool survives fork, and
 * its workers sleep when idle. */
#ifndef OAR_BASE_TEAM_H
#define OAR_BASE_TEAM_H

#include <fenv.h>

#include "base/common.h"

#define OAR_MAX_THREADS 256

typedef struct {
  int size; /* the caller included */
  fenv_t callers_mode;
} oar_team;

/* Borrows up to `threads` threads. A caller that finds the pool busy gets a team of one. Until the
 * release the caller runs in the default floating-point mode, as the workers do. */
void oar_team_acquire(oar_team *team, int threads);
void oar_team_release(oar_team *team);

/* Runs `task` for each index below `count`, in any order, and returns when all are done. `thread`
 * is below the team's size, and picks scratch memory; results must not depend on it. Each thread
 * starts on its own run of neighbouring indices. A NULL team runs inline. Calls must not nest. */
typedef void oar_task(void *arg, int64_t index, int thread);
void oar_parallel_for(const oar_team *team, int64_t count, oar_task *task, void *arg);

/* The same over [0, count) in pieces of `grain`, whose bounds never depend on the team. */
typedef void oar_range_task(void *arg, int64_t begin, int64_t end, int thread);
void oar_parallel_ranges(const oar_team *team, int64_t count, int64_t grain, oar_range_task *task,
                         void *arg);

/* The grain that makes a piece worth a thread's while, for items that each touch `item_bytes`. */
static inline int64_t oar_grain(int64_t item_bytes) {
  return oar_max(1, (32 << 10) / oar_max(item_bytes, 1));
}

#endif
