/* One step of Oar's checkpoints, as it lies on the disk. docs/checkpoints.md has the layout. */
#ifndef OAR_CHECKPOINT_STEP_H
#define OAR_CHECKPOINT_STEP_H

#include "checkpoint/numbered.h"
#include "formats/format.h"
#include "oar/checkpoint.h"

#define OAR_LAYOUT_VERSION 1

#define OAR_STEP_FILE(stem) "oar-" stem ".safetensors"
#define OAR_MANIFEST_FILE OAR_STEP_FILE("manifest")

/* Below, `err` must not be NULL unless the call says otherwise. */

/* ---- The folder (step.c) ---- */

bool oar_is_step_file(const char *name);
/* Whether Oar wrote the folder, though it may have been damaged since. */
oar_status oar_is_step(const char *path, bool *is, oar_error *err);
oar_status oar_steps_list(const char *folder, oar_numbers *steps, oar_error *err);

/* Takes a subfolder out of the list in one durable move, and then deletes Oar's files from it. It
 * returns to its name if others remain. The caller holds the lock, and `err` may be NULL. */
oar_status oar_step_remove(const char *folder, const char *name, oar_error *err);
/* Clears what killed writers left. The caller holds the lock. */
void oar_steps_sweep(const char *folder);

/* ---- The manifest (manifest.c) ---- */

typedef struct {
  int ranks;
  bool has_metric;
  double metric;
  oar_map files;    /* from a name to its size and header checksum */
  oar_state *state; /* owns those */
} oar_manifest;

/* Both leave a manifest that is to be cleared whatever the result. The first lists the files that
 * are in a staged step. */
oar_status oar_manifest_create(oar_manifest *manifest, const char *staging, int64_t step, int ranks,
                               const oar_step_options *options, oar_error *err);
oar_status oar_manifest_read(oar_manifest *manifest, const char *path, oar_error *err);
void oar_manifest_clear(oar_manifest *manifest);

/* Opens a file of Oar's own into `state`. With a manifest, it must be the very file listed. */
oar_status oar_step_file_open(oar_state *state, const char *path, const char *name,
                              const oar_manifest *manifest, oar_tree **root, oar_error *err);
oar_status oar_step_file_write(const char *staging, const char *name, const oar_state *state,
                               oar_progress progress, oar_error *err);

/* ---- The content (step_read.c, step_write.c) ---- */

/* Gives the tree of all the ranks, with shards joined. Its tensors stay in their files. */
oar_status oar_step_assemble(oar_state *state, const char *path, const oar_manifest *manifest,
                             oar_tree **root, oar_error *err);
oar_status oar_step_open(oar_state *state, const char *path, oar_tree **root, oar_error *err);

/* The steps whose files an incremental save may link to, and those that it must stay apart from. */
typedef struct {
  const char *folder;
  oar_numbers bases, apart;
} oar_reuse;

/* Writes one rank's files. `reuse` is NULL unless the save is incremental. */
oar_status oar_step_write(const char *staging, int64_t step, int rank, const oar_state *state,
                          const oar_reuse *reuse, oar_progress progress, oar_error *err);

#endif
