/* A copy of a state that shares nothing with it, for a save in the background. */
#ifndef OAR_CHECKPOINT_SNAPSHOT_H
#define OAR_CHECKPOINT_SNAPSHOT_H

#include "formats/state.h"

typedef struct {
  oar_state *state;
  oar_tensor *memory; /* of all its tensors */
} oar_snapshot;

/* The snapshot is zeroed or set down, and is to be set down or cleared whatever the result. */
oar_status oar_snapshot_take(oar_snapshot *snapshot, const oar_state *state, oar_error *err);
/* Keeps the memory for the next one, since fresh pages cost as much as the copy. The system may
 * take them back meanwhile. */
void oar_snapshot_set_down(oar_snapshot *snapshot);
void oar_snapshot_clear(oar_snapshot *snapshot);

/* For a forked child, which would otherwise hold the pages for as long as it lives. It is safe in a
 * fork handler. */
void oar_snapshot_drop_pages(const oar_snapshot *snapshot);

#endif
