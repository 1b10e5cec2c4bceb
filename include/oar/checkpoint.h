/* Numbered checkpoints of a state, in one folder. Whatever fails, and whenever the power goes, the
 * folder keeps a whole step no older than the last one acknowledged. docs/checkpoints.md has the
 * rules and the layout. */
#ifndef OAR_CHECKPOINT_H
#define OAR_CHECKPOINT_H

#include "oar/file.h"

OAR_BEGIN_DECLS

#define OAR_NO_STEP (-1)

/* Threads may share one: their calls take turns. */
typedef struct oar_checkpoints oar_checkpoints;

/* Processes that save and restore together, on one file system. Each makes the same calls. */
typedef struct {
  int rank, size;
  /* Returns once every rank has called it, with each rank's `size` bytes in `all`, in the order of
   * the ranks. This is MPI_Allgather. A background save calls it from its own thread. */
  bool (*barrier)(void *arg, const void *mine, void *all, size_t size);
  void *arg;
} oar_ranks;

/* Zeroed options, or a NULL pointer to them, are one process that deletes nothing. Once any `keep`
 * is set, a save deletes each step that none of them keeps, other than the newest. */
typedef struct {
  int64_t keep;       /* the last N steps */
  int64_t keep_every; /* the steps that are multiples of N */
  int64_t keep_best;  /* the N steps with the best metric */
  bool higher_is_better;
  oar_ranks ranks;
  /* Hears, on any thread, of what is no failure of the call: a step that a restore passed over, or
   * with OAR_NO_STEP, an old one that could not be deleted. It must not use the handle. */
  void (*warn)(void *arg, int64_t passed_over, const char *message);
  void *arg;
} oar_checkpoints_options;

/* Touches nothing: the first save makes the folder. */
OAR_API oar_status oar_checkpoints_open(const char *folder, const oar_checkpoints_options *options,
                                        oar_checkpoints **checkpoints, oar_error *err);
/* Waits for a background save, as the end of the process also does. Accepts NULL. */
OAR_API void oar_checkpoints_close(oar_checkpoints *checkpoints);

/* ---- Saving ----
 *
 * Each call on a handle first waits for its background save. If that failed, the call gives its
 * error and does nothing else. */

typedef struct {
  bool background;  /* returns once the state is copied, and may then be changed or destroyed */
  bool incremental; /* large tensors that have not changed are not written again */
  bool rollback; /* allows a step that is not above the newest, and sets aside those from it on */
  bool has_metric;
  double metric;
  oar_progress progress; /* is not called once a background save has returned */
} oar_step_options;

/* A step that exists is OAR_ALREADY_EXISTS, and one below the newest OAR_PRECONDITION_UNMET. A step
 * whose save failed is not listed, and can be saved again. */
OAR_API oar_status oar_checkpoints_save(oar_checkpoints *checkpoints, int64_t step,
                                        const oar_state *state, const oar_step_options *options,
                                        oar_error *err);
OAR_API oar_status oar_checkpoints_wait(oar_checkpoints *checkpoints, oar_error *err);

/* Stands in a state for the box at `offset` of a tensor of `whole_dims`. Both have the rank of
 * `part`, which may be empty. Gives NULL when out of memory. */
OAR_API oar_tree *oar_tree_new_shard(oar_state *state, oar_tensor *part, const int64_t *whole_dims,
                                     const int64_t *offset);

/* ---- Restoring ---- */

/* Gives the steps, lowest first, as a 1-D int64 tensor that the caller owns. */
OAR_API oar_status oar_checkpoints_steps(oar_checkpoints *checkpoints, oar_tensor **steps,
                                         oar_error *err);

typedef struct {
  const char *from, *to;
} oar_rename;

/* A name is a value's keys and positions joined with "/", and stands for all that is under it. */
typedef struct {
  bool has_step; /* without it, the newest whole step */
  int64_t step;
  const oar_rename *renames;
  size_t rename_count;
  const char *const *keys; /* the names to restore, after renaming; NULL is all */
  size_t key_count;
  /* A state whose tensors and shards are to be filled: all of them, or on any failure none. The
   * result then has its nesting, with the step's plain values, a copy of each tensor that was
   * filled, with its LoD, and none for each that was not. */
  const oar_state *into;
  /* Gets the list of all that does not fit `into`, which may be longer than an error can hold. */
  void (*misfit)(void *arg, const char *message);
  void *arg;
  oar_progress progress;
} oar_restore_options;

/* The caller owns the state. A folder with no step gives OAR_NO_STEP and NULL. Damaged steps that
 * are passed over are set aside, so that they can be saved again. */
OAR_API oar_status oar_checkpoints_restore(oar_checkpoints *checkpoints,
                                           const oar_restore_options *options, int64_t *step,
                                           oar_state **state, oar_error *err);

/* ---- Looking at a folder of steps, Oar's or Paddle's ---- */

typedef struct {
  int64_t step;
  const char *path;
  oar_status status; /* of reading it; unless OAR_OK, the rest is zero but `problem` */
  const char *problem;
  size_t tensor_count;
  int64_t bytes; /* of its tensors */
  bool has_metric;
  double metric;
} oar_step_report;

typedef struct {
  bool verify; /* reads every byte, and not just the structure */
  void (*visit)(void *arg, const oar_step_report *report); /* may be NULL */
  void *arg;
  oar_progress progress;
} oar_survey_options;

/* Visits each step, lowest first, and counts them. A path that is no such folder has none. */
OAR_API oar_status oar_checkpoints_survey(const char *folder, const oar_survey_options *options,
                                          size_t *count, oar_error *err);

OAR_END_DECLS

#endif
