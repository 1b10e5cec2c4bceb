/* Restoring part of a step, under other names, or into the caller's tensors. Each works on a state
 * that is opened and not yet read. `err` must not be NULL. */
#ifndef OAR_CHECKPOINT_SELECT_H
#define OAR_CHECKPOINT_SELECT_H

#include "checkpoint/outline.h"
#include "checkpoint/transfer.h"
#include "oar/checkpoint.h"

oar_status oar_state_rename(oar_state *state, const oar_restore_options *options, oar_error *err);

/* Gives a note to each part that is under one of the keys, or to every part if they are NULL. */
void oar_outline_choose(oar_outline *outline, const oar_restore_options *options);
/* Drops all that is not under one of the keys. In a list it leaves none, so that positions hold. */
oar_status oar_state_select(oar_state *state, const oar_restore_options *options, oar_error *err);

/* Matches the state with `options->into`, gives it that nesting, and reads it. Running `transfer`
 * then fills the caller's tensors. (fill.c) */
oar_status oar_state_read_for(oar_state *state, const oar_restore_options *options,
                              oar_transfer *transfer, oar_error *err);

#endif
