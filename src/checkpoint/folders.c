#include "checkpoint/folders.h"

#include <string.h>

#include "base/memory.h"
#include "checkpoint/serial.h"
#include "checkpoint/step.h"

/* From 0.14, Paddle's save_checkpoint put the variables here, beside a folder for each trainer. */
#define MODEL_FOLDER "__model__"
#define LOOKUP_FOLDER "__lookup_table__"
#define PADDLE_PREFIX "checkpoint_"
#define MOST_ARGUMENT_BYTES 4096

/* ---- One checkpoint ---- */

static oar_status has_model_folder(const char *path, bool *has, oar_error *err) {
  return oar_folder_has(path, MODEL_FOLDER "/" OAR_SUCCESS_MARKER, has, err);
}

static oar_status is_finished(const char *path, bool *is, oar_error *err) {
  OAR_TRY(oar_folder_has(path, OAR_SUCCESS_MARKER, is, err));
  return *is ? OAR_OK : has_model_folder(path, is, err);
}

static oar_status read_argument(oar_state *state, const char *folder, const char *name,
                                oar_error *err) {
  char *path = oar_path_join(folder, name), *text = NULL;
  char *key = oar_format("%s/%s", oar_path_base(folder), name);
  size_t size = 0;
  oar_status status = path && key ? oar_read_file(path, MOST_ARGUMENT_BYTES, &text, &size, err)
                                  : oar_fail_memory(err);
  if (status == OAR_OK) {
    status = oar_tree_add(state, state->metadata, oar_tree_new_text(state, key),
                          oar_tree_new_text(state, text), err);
  }
  oar_free(text);
  oar_free(key);
  oar_free(path);
  return status;
}

/* Each trainer's arguments, such as "trainer_0/epoch_id", are text, and so become metadata. */
static oar_status read_trainers(oar_state *state, const char *path, oar_error *err) {
  oar_numbers trainers;
  oar_status status = oar_numbered_list(path, "trainer_", NULL, &trainers, err);
  for (size_t t = 0; status == OAR_OK && t < trainers.count; t++) {
    oar_listing listing = {0};
    char *folder = oar_numbered_path(path, "trainer_", trainers.items[t]);
    status = folder ? oar_folder_list(folder, &listing, err) : oar_fail_memory(err);
    for (size_t i = 0; status == OAR_OK && i < listing.count; i++) {
      const char *name = listing.names[i];
      if (name[0] == '.' || strcmp(name, OAR_SUCCESS_MARKER) == 0) continue;
      status = read_argument(state, folder, name, err);
    }
    oar_listing_clear(&listing);
    oar_free(folder);
  }
  oar_numbers_clear(&trainers);
  return status;
}

static oar_status add_variables(oar_state *state, const char *path, const char *name,
                                oar_error *err) {
  char *folder = oar_path_join(path, name);
  oar_reader reader = {state};
  oar_status status = folder ? oar_read_persistables(&reader, folder, err) : oar_fail_memory(err);
  for (size_t i = 0; status == OAR_OK && i < reader.root->count; i++) {
    if (!oar_tree_push(state, state->root, reader.root->items[i])) status = oar_fail_memory(err);
  }
  oar_free(folder);
  return status;
}

static oar_status read_trainer_layout(oar_reader *reader, const char *path, oar_error *err) {
  bool has_tables;
  reader->root = reader->state->root;
  OAR_TRY(add_variables(reader->state, path, MODEL_FOLDER, err));
  OAR_TRY(oar_folder_has(path, LOOKUP_FOLDER, &has_tables, err));
  if (has_tables) OAR_TRY(add_variables(reader->state, path, LOOKUP_FOLDER, err));
  return read_trainers(reader->state, path, err);
}

static oar_status read_one(oar_reader *reader, const char *path, bool *is, oar_error *err) {
  OAR_TRY(oar_is_step(path, is, err));
  if (*is) return oar_step_open(reader->state, path, &reader->root, err);
  OAR_TRY(has_model_folder(path, is, err));
  if (*is) return read_trainer_layout(reader, path, err);
  OAR_TRY(oar_read_distributed(reader, path, is, err));
  if (*is) return OAR_OK;
  OAR_TRY(oar_folder_has(path, OAR_SUCCESS_MARKER, is, err));
  return *is ? oar_read_persistables(reader, path, err) : OAR_OK;
}

/* ---- A folder of them ---- */

typedef struct {
  const char *prefix;
  oar_folder_test *is_finished;
  oar_numbers numbers; /* unfinished ones of Paddle's included */
} series;

static oar_status find_series(const char *folder, series *found, oar_error *err) {
  *found = (series){"", oar_is_step};
  OAR_TRY(oar_steps_list(folder, &found->numbers, err));
  if (found->numbers.count) return OAR_OK;
  /* A bare number may as well be part of a variable's name, so one of them must have the marker. */
  found->is_finished = is_finished;
  OAR_TRY(oar_numbered_list(folder, "", is_finished, &found->numbers, err));
  if (found->numbers.count == 0) found->prefix = PADDLE_PREFIX;
  oar_numbers_clear(&found->numbers);
  return oar_numbered_list(folder, found->prefix, NULL, &found->numbers, err);
}

static oar_status read_newest(oar_reader *reader, const char *folder, const series *all,
                              oar_error *err) {
  for (size_t i = all->numbers.count; i-- > 0;) {
    bool finished = false;
    char *path = oar_numbered_path(folder, all->prefix, all->numbers.items[i]);
    oar_status status = path ? all->is_finished(path, &finished, err) : oar_fail_memory(err);
    if (status == OAR_OK && finished) status = read_one(reader, path, &finished, err);
    oar_free(path);
    if (status != OAR_OK || finished) return status;
  }
  return oar_fail(err, OAR_NOT_FOUND, "no checkpoint in '%s' has its " OAR_SUCCESS_MARKER " file",
                  folder);
}

oar_status oar_read_checkpoint(oar_reader *reader, const char *folder, bool *is_checkpoint,
                               oar_error *err) {
  OAR_TRY(read_one(reader, folder, is_checkpoint, err));
  if (*is_checkpoint) return OAR_OK;
  series all;
  OAR_TRY(find_series(folder, &all, err));
  *is_checkpoint = all.numbers.count;
  const oar_status status = *is_checkpoint ? read_newest(reader, folder, &all, err) : OAR_OK;
  oar_numbers_clear(&all.numbers);
  return status;
}

static oar_status describe(oar_state *state, const series *all, const oar_survey_options *options,
                           oar_step_report *report, oar_error *err) {
  oar_reader reader = {state};
  bool finished;
  OAR_TRY(read_one(&reader, report->path, &finished, err));
  if (!finished) {
    return oar_fail(err, OAR_DAMAGED, "it is unfinished: it has no " OAR_SUCCESS_MARKER " file");
  }
  OAR_TRY(oar_state_finish_opening(state, reader.root, err));
  if (options->verify) OAR_TRY(oar_state_verify(state, &options->progress, err));
  if (all->is_finished == oar_is_step) {
    oar_manifest manifest;
    const oar_status status = oar_manifest_read(&manifest, report->path, err);
    report->has_metric = manifest.has_metric;
    report->metric = manifest.metric;
    oar_manifest_clear(&manifest);
    OAR_TRY(status);
  }
  report->tensor_count = state->index.count;
  for (size_t i = 0; i < state->index.count; i++) {
    report->bytes = oar_size_add(report->bytes, (int64_t)state->index.entries[i].bytes);
  }
  return OAR_OK;
}

static oar_status visit_step(const char *folder, const series *all, int64_t step,
                             const oar_survey_options *options, oar_error *err) {
  oar_state *state;
  OAR_TRY(oar_state_create(&state, err));
  char *path = oar_numbered_path(folder, all->prefix, step);
  oar_step_report report = {step, path};
  report.status = path ? describe(state, all, options, &report, err) : oar_fail_memory(err);
  oar_state_destroy(state);
  if (report.status != OAR_OK) report.problem = err->message;
  const bool ends = report.status == OAR_INTERRUPTED || report.status == OAR_OUT_OF_MEMORY;
  if (!ends) options->visit(options->arg, &report);
  oar_free(path);
  return ends ? report.status : OAR_OK;
}

oar_status oar_checkpoints_survey(const char *folder, const oar_survey_options *options,
                                  size_t *count, oar_error *err) {
  oar_error own;
  if (!err) err = &own;
  oar_path_kind kind;
  *count = 0;
  OAR_TRY(oar_path_find(folder, &kind, err));
  if (kind != OAR_PATH_FOLDER) return OAR_OK;
  series all;
  oar_status status = find_series(folder, &all, err);
  for (size_t i = 0; options && options->visit && status == OAR_OK && i < all.numbers.count; i++) {
    status = visit_step(folder, &all, all.numbers.items[i], options, err);
  }
  *count = all.numbers.count;
  oar_numbers_clear(&all.numbers);
  return status;
}
