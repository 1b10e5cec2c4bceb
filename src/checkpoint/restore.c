/* Finding the newest whole step. Readers take no lock, so a writer may prune or replace a step
 * while it is read: only one that is still the same folder afterwards is called damaged. */
#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"
#include "checkpoint/checkpoints.h"
#include "checkpoint/select.h"
#include "checkpoint/step.h"

/* What a rank tells the others of a step that did not read. */
enum { STILL_THERE, MOVED };

typedef struct {
  int64_t step;
  struct stat folder;
  char *reason;
} damaged_step;

typedef struct {
  oar_checkpoints *c;
  const oar_restore_options *options;
  oar_state *state;
  oar_transfer transfer;
  damaged_step *damaged; /* newest first */
  size_t damaged_count, damaged_capacity;
  oar_error *err;
} search;

static void forget_damage(search *s) {
  while (s->damaged_count) oar_free(s->damaged[--s->damaged_count].reason);
}

static oar_status read_once(search *s, const char *path) {
  const oar_restore_options *options = s->options;
  oar_transfer_clear(&s->transfer);
  oar_state_destroy(s->state);
  oar_tree *root;
  OAR_TRY(oar_state_create(&s->state, s->err));
  OAR_TRY(oar_step_open(s->state, path, &root, s->err));
  OAR_TRY(oar_state_finish_opening(s->state, root, s->err));
  OAR_TRY(oar_state_rename(s->state, options, s->err));
  if (options->into) return oar_state_read_for(s->state, options, &s->transfer, s->err);
  OAR_TRY(oar_state_select(s->state, options, s->err));
  return oar_state_read_all(s->state, &options->progress, s->err);
}

/* A read that the system fails twice is a bad block. One failure must not cost a whole step. */
static oar_status read_step(search *s, const char *path) {
  oar_status status = read_once(s, path);
  if (status == OAR_EXTERNAL) status = read_once(s, path);
  return status == OAR_EXTERNAL ? oar_as_damage(status, s->err) : status;
}

/* The time tells a new folder that has an old one's number. */
static bool has_moved(const char *path, const struct stat *before) {
  struct stat now;
  if (oar_fs()->lstat(path, &now) != 0) return errno == ENOENT;
  return now.st_ino != before->st_ino || now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != before->st_mtim.tv_nsec;
}

static oar_status note_damage(search *s, int64_t step, const struct stat *folder) {
  if (!oar_reserve(&s->damaged, &s->damaged_capacity, s->damaged_count + 1, sizeof *s->damaged)) {
    return oar_fail_memory(s->err);
  }
  s->damaged[s->damaged_count] = (damaged_step){step, *folder, oar_strdup(s->err->message)};
  return s->damaged[s->damaged_count++].reason ? OAR_OK : oar_fail_memory(s->err);
}

static oar_status try_step(search *s, int64_t step, struct stat *folder, bool *moved) {
  oar_group *group = &s->c->group;
  char *path = oar_numbered_path(s->c->folder, "", step);
  oar_status status = path ? OAR_OK : oar_fail_memory(s->err);
  if (path && oar_fs()->lstat(path, folder) != 0) {
    status = oar_fail_errno(s->err, errno, "cannot reach it");
    *moved = status == OAR_NOT_FOUND;
  } else if (path) {
    status = read_step(s, path);
    *moved = status != OAR_OK && status != OAR_INTERRUPTED && has_moved(path, folder);
  }
  oar_free(path);
  status = oar_group_agree(group, status, *moved ? MOVED : STILL_THERE, "", s->err);
  *moved = false;
  for (int rank = 0; rank < group->ranks.size; rank++) *moved |= group->notes[rank].number == MOVED;
  *moved &= status != OAR_UNAVAILABLE;
  return oar_error_context(s->err, status, "restoring step %" PRId64, step);
}

/* Rank 0 picks for all: the step asked for, or else the newest that is not known to be damaged. */
static oar_status pick(search *s, oar_status status, int64_t *step) {
  oar_numbers steps = {0};
  if (status == OAR_OK && s->c->group.ranks.rank == 0) {
    status = oar_steps_list(s->c->folder, &steps, s->err);
  }
  *step = OAR_NO_STEP;
  for (size_t i = 0; i < steps.count; i++) {
    const int64_t each = steps.items[i];
    if (s->damaged_count && each >= s->damaged[s->damaged_count - 1].step) break;
    if (!s->options->has_step || each == s->options->step) *step = each;
  }
  oar_numbers_clear(&steps);
  OAR_TRY(oar_group_agree(&s->c->group, status, *step, "", s->err));
  *step = s->c->group.notes[0].number;
  return OAR_OK;
}

static oar_status find_whole(search *s, int64_t *step) {
  for (oar_status status = OAR_OK;;) {
    OAR_TRY(pick(s, status, step));
    if (*step == OAR_NO_STEP) break;
    struct stat folder = {0};
    bool moved = false;
    status = try_step(s, *step, &folder, &moved);
    if (moved) {
      forget_damage(s);
      status = OAR_OK;
    } else if (status == OAR_DAMAGED && !s->options->has_step) {
      status = note_damage(s, *step, &folder);
    } else {
      return status;
    }
  }
  if (s->options->has_step) {
    return oar_fail(s->err, OAR_NOT_FOUND, "there is no step %" PRId64 " in '%s'", s->options->step,
                    s->c->folder);
  }
  if (s->damaged_count == 0) return OAR_OK;
  oar_error_set(s->err, OAR_DAMAGED, "no step in '%s' is whole", s->c->folder);
  for (size_t i = 0; i < s->damaged_count; i++) {
    oar_error_append(s->err, "%s %s", i ? ";" : ":", s->damaged[i].reason);
  }
  return OAR_DAMAGED;
}

static oar_status set_aside(const search *s, const damaged_step *damaged, oar_error *err) {
  char *path = oar_numbered_path(s->c->folder, "", damaged->step);
  if (!path) return oar_fail_memory(err);
  oar_status status = oar_folder_lock_take(&s->c->lock, s->options->progress, err);
  if (status == OAR_OK && !has_moved(path, &damaged->folder)) {
    status = oar_set_aside(s->c->folder, damaged->step, "damaged", err);
  }
  oar_folder_lock_release(&s->c->lock);
  oar_free(path);
  return status;
}

/* A folder that cannot be written still restores. */
static oar_status pass_over(const search *s) {
  oar_status status = OAR_OK;
  for (size_t i = 0; status == OAR_OK && i < s->damaged_count; i++) {
    const damaged_step *damaged = &s->damaged[i];
    const oar_status moved = s->c->group.ranks.rank == 0 ? set_aside(s, damaged, s->err) : OAR_OK;
    if (moved == OAR_INTERRUPTED) status = moved;
    oar_error warning;
    oar_error_set(&warning, OAR_DAMAGED, "passed over step %" PRId64 ", which is damaged: %s",
                  damaged->step, damaged->reason);
    if (moved != OAR_OK) oar_error_append(&warning, "; it is not set aside: %s", s->err->message);
    oar_checkpoints_warn(s->c, damaged->step, warning.message);
  }
  return oar_group_agree(&s->c->group, status, 0, "", s->err);
}

oar_status oar_restore(oar_checkpoints *c, const oar_restore_options *options, int64_t *step,
                       oar_state **state, oar_error *err) {
  search s = {c, options, .err = err};
  int64_t found = OAR_NO_STEP;
  oar_status status = find_whole(&s, &found);
  if (status == OAR_OK && s.damaged_count) status = pass_over(&s);
  if (status == OAR_OK && found != OAR_NO_STEP) {
    oar_transfer_run(&s.transfer);
    *step = found;
    *state = s.state;
  } else {
    oar_state_destroy(s.state);
  }
  oar_transfer_clear(&s.transfer);
  forget_damage(&s);
  oar_free(s.damaged);
  return status;
}
