/* Checkpoint folders of every kind, as things to load. `err` must not be NULL. */
#ifndef OAR_CHECKPOINT_FOLDERS_H
#define OAR_CHECKPOINT_FOLDERS_H

#include "formats/format.h"

/* Reads the structure of one checkpoint, Oar's or Paddle's, or of the newest in a folder of them.
 * For any other folder it clears `*is_checkpoint`, and does nothing. */
oar_status oar_read_checkpoint(oar_reader *reader, const char *folder, bool *is_checkpoint,
                               oar_error *err);

/* The same for Paddle's distributed checkpoints alone, whose shards it joins. (distributed.c) */
oar_status oar_read_distributed(oar_reader *reader, const char *folder, bool *is_checkpoint,
                                oar_error *err);

#endif
