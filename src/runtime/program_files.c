/* Saving and loading a scope's variables, and whole inference models. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/save.h"
#include "graph/program_edit.h"
#include "graph/scope.h"
#include "runtime/model_files.h"
#include "runtime/parameters.h"

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The order of a combined file, with each name once. */
static oar_status sort_names(oar_zone *zone, oar_strings *names, oar_error *err) {
  const char **items = oar_zone_copy(zone, (const void *)names->items, names->count, sizeof *items);
  if (!items) return oar_fail_memory(err);
  qsort((void *)items, names->count, sizeof *items, compare_names);
  size_t count = 0;
  for (size_t i = 0; i < names->count; i++) {
    if (count == 0 || strcmp(items[i], items[count - 1]) != 0) items[count++] = items[i];
  }
  *names = (oar_strings){count, items};
  return OAR_OK;
}

static oar_status check_files(oar_var_files files, oar_error *err) {
  if (files.folder || files.combined) return OAR_OK;
  return oar_fail(err, OAR_INVALID_ARGUMENT, "neither a folder nor a combined file is named");
}

static oar_status append_save(oar_program *program, const char *type, oar_strings names,
                              const char *path, oar_error *err) {
  const oar_op_desc save = {type, OAR_SLOTS((oar_slot_desc){"X", names}),
                            OAR_WITH(OAR_STRING_ATTR("file_path", path))};
  if (path && oar_block_desc_copy_op(program, program->blocks[0], &save)) return OAR_OK;
  return oar_fail_memory(err);
}

/* Everything is checked before the first file is written. */
static oar_status build_saver(oar_program *saver, oar_scope *scope, oar_strings names,
                              oar_var_files files, oar_error *err) {
  OAR_TRY(sort_names(&saver->zone, &names, err));
  for (size_t i = 0; i < names.count; i++) {
    const char *name = names.items[i];
    if (oar_scope_holds(scope, name) != OAR_HOLDS_TENSOR) {
      return oar_fail(err, OAR_NOT_FOUND,
                      "the scope has no tensor '%s' to save; has the startup program run?", name);
    }
    if (files.combined) continue;
    if (!oar_path_stays_inside(name)) {
      return oar_fail(err, OAR_INVALID_ARGUMENT, "variable '%s' names no file inside '%s'", name,
                      files.folder);
    }
    char *path = oar_path_join(files.folder, name);
    const oar_status status = append_save(saver, "save", (oar_strings){1, &name}, path, err);
    oar_free(path);
    OAR_TRY(status);
  }
  if (!files.combined || names.count == 0) return OAR_OK;
  return append_save(saver, "save_combine", names, files.combined, err);
}

oar_status oar_scope_save(oar_scope *scope, oar_strings names, oar_var_files files,
                          oar_error *err) {
  oar_program *saver;
  OAR_TRY(check_files(files, err));
  OAR_TRY(oar_program_create(&saver, err));
  oar_status status = build_saver(saver, scope, names, files, err);
  if (status == OAR_OK) status = oar_program_run(saver, scope, NULL, NULL, err);
  oar_program_destroy(saver);
  return status;
}

static oar_status load_parameters(oar_scope *scope, oar_var_descs parameters, const char *path,
                                  oar_error *err) {
  if (parameters.count == 0) return OAR_OK;
  oar_map tensors = {0};
  oar_status status = oar_parameters_read_path(path, parameters, &tensors, err);
  for (size_t i = 0; status == OAR_OK && i < parameters.count; i++) {
    const char *name = parameters.items[i]->name;
    status = oar_scope_set_tensor(scope, name, oar_map_get(&tensors, name), err);
  }
  oar_parameters_clear(&tensors);
  return status;
}

static const oar_var_desc *find_in_any_block(const oar_program *program, const char *name) {
  for (size_t i = 0; program && i < program->block_count; i++) {
    const oar_var_desc *var = oar_map_get(&program->blocks[i]->vars_by_name, name);
    if (var) return var;
  }
  return NULL;
}

static oar_status declarations_of(oar_zone *zone, oar_strings names, const oar_program *program,
                                  oar_var_descs *vars, oar_error *err) {
  OAR_TRY(sort_names(zone, &names, err));
  oar_var_desc *undeclared = OAR_ZONE_NEW(zone, oar_var_desc, names.count);
  *vars = (oar_var_descs){names.count, OAR_ZONE_NEW(zone, const oar_var_desc *, names.count)};
  if (!undeclared || !vars->items) return oar_fail_memory(err);
  for (size_t i = 0; i < names.count; i++) {
    const oar_var_desc *declared = find_in_any_block(program, names.items[i]);
    undeclared[i] = (oar_var_desc){names.items[i], OAR_DESC_TENSOR, .shape.rank = -1};
    vars->items[i] = declared ? declared : &undeclared[i];
  }
  return OAR_OK;
}

oar_status oar_scope_load(oar_scope *scope, oar_strings names, oar_var_files files,
                          const oar_program *program, oar_place place, oar_error *err) {
  OAR_TRY(check_files(files, err));
  if (place.kind != OAR_PLACE_CPU) {
    return oar_fail(err, OAR_UNAVAILABLE, "variables can be loaded only onto the CPU");
  }
  oar_zone zone = {0};
  oar_var_descs vars;
  oar_status status = declarations_of(&zone, names, program, &vars, err);
  if (status == OAR_OK) {
    status = load_parameters(scope, vars, files.combined ? files.combined : files.folder, err);
  }
  oar_zone_clear(&zone);
  return status;
}

oar_status oar_program_save(const oar_program *program, const char *path, oar_error *err) {
  oar_tensor *bytes;
  OAR_TRY(oar_program_serialize(program, &bytes, err));
  const oar_status status = oar_save_bytes(path, bytes->data, oar_tensor_bytes(bytes), err);
  oar_tensor_release(bytes);
  return status;
}

/* Feed operators go first and fetch operators last. Each kind has a variable named after it. */
static oar_status add_ends(oar_program *program, bool feeds, oar_strings names, oar_error *err) {
  const char *type = feeds ? "feed" : "fetch";
  if (oar_block_desc_find(program->blocks[0], type)) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "a model cannot have a variable named '%s'", type);
  }
  const oar_var holder = {type, feeds ? OAR_DESC_FEED_MINIBATCH : OAR_DESC_FETCH_LIST, .rank = -1,
                          .persistable = true};
  OAR_TRY(oar_program_declare(program, 0, &holder, err));
  for (size_t i = 0; i < names.count; i++) {
    const oar_op_desc op = {type, OAR_SLOTS(OAR_SLOT("X", feeds ? type : names.items[i])),
                            OAR_SLOTS(OAR_SLOT("Out", feeds ? names.items[i] : type)),
                            OAR_WITH(OAR_INT_ATTR("col", (int64_t)i))};
    OAR_TRY(oar_program_insert_op(program, 0, feeds ? i : OAR_AT_END, &op, err));
  }
  return OAR_OK;
}

static oar_status save_parameters(oar_program *model, oar_scope *scope, oar_var_files files,
                                  oar_error *err) {
  oar_var_descs parameters;
  if (!oar_program_parameters(model, &model->zone, &parameters)) return oar_fail_memory(err);
  const char **names = OAR_ZONE_NEW(&model->zone, const char *, parameters.count);
  if (!names) return oar_fail_memory(err);
  for (size_t i = 0; i < parameters.count; i++) names[i] = parameters.items[i]->name;
  return oar_scope_save(scope, (oar_strings){parameters.count, names}, files, err);
}

oar_status oar_program_save_model(const oar_program *program, oar_scope *scope, oar_strings feeds,
                                  oar_strings fetches, const char *program_path,
                                  oar_var_files files, oar_error *err) {
  if (fetches.count == 0) return oar_fail(err, OAR_INVALID_ARGUMENT, "a model needs an output");
  oar_program *for_test = NULL, *model = NULL;
  oar_tensor *bytes = NULL;
  oar_status status = oar_program_clone(program, true, &for_test, err);
  if (status == OAR_OK) status = oar_program_prune(for_test, feeds, fetches, &model, err);
  if (status == OAR_OK) status = add_ends(model, true, feeds, err);
  if (status == OAR_OK) status = add_ends(model, false, fetches, err);
  if (status == OAR_OK) status = oar_program_serialize(model, &bytes, err);
  /* The program goes last, so that a new model is never found without its parameters. */
  if (status == OAR_OK && scope) status = save_parameters(model, scope, files, err);
  if (status == OAR_OK) {
    status = oar_save_bytes(program_path, bytes->data, oar_tensor_bytes(bytes), err);
  }
  oar_tensor_release(bytes);
  oar_program_destroy(model);
  oar_program_destroy(for_test);
  return status;
}

oar_status oar_program_load_model(const char *path, const char *params_path, oar_scope *scope,
                                  oar_program **program, oar_error *err) {
  char *program_path, *found = NULL;
  oar_zone zone = {0};
  oar_var_descs parameters;
  OAR_TRY(oar_read_program_file(path, &program_path, program, err));
  oar_status status =
      oar_program_parameters(*program, &zone, &parameters) ? OAR_OK : oar_fail_memory(err);
  if (status == OAR_OK && parameters.count && !params_path) {
    status = oar_find_parameter_files(program_path, parameters, &found, err);
  }
  if (status == OAR_OK) {
    status = load_parameters(scope, parameters, found ? found : params_path, err);
  }
  if (status != OAR_OK) {
    oar_program_destroy(*program);
    *program = NULL;
  }
  oar_zone_clear(&zone);
  oar_free(found);
  oar_free(program_path);
  return status;
}
