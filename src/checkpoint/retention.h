/* Which steps stay. `err` must not be NULL. */
#ifndef OAR_CHECKPOINT_RETENTION_H
#define OAR_CHECKPOINT_RETENTION_H

#include "checkpoint/step.h"

/* Deletes the steps that no rule keeps. The caller holds the lock, and the newest is durable. */
oar_status oar_prune(const char *folder, const oar_checkpoints_options *rules, oar_error *err);

/* Chooses what an incremental save of `step` may build on. It stays apart from each step that is
 * its neighbour, or will be after pruning. The result is to be cleared whatever the status. */
oar_status oar_reuse_plan(oar_reuse *reuse, const char *folder, int64_t step,
                          const oar_checkpoints_options *rules, oar_error *err);
void oar_reuse_clear(oar_reuse *reuse);

#endif
