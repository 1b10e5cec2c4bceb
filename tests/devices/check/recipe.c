#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#define WORDS 24

/* One operator in the making. Recipes are this program's own, and stay within the limits. */
typedef struct {
  oar_op_desc desc;
  oar_slot_desc inputs[WORDS], outputs[WORDS];
  oar_attr_desc attrs[WORDS];
  const char *texts[WORDS];
  int64_t ints[WORDS][OAR_MAX_RANK];
  double reals[WORDS][OAR_MAX_RANK];
} draft;

static const char *new_name(recipe *made) {
  snprintf(made->names[made->var_count], sizeof(recipe_name), "v%03u", (unsigned)made->var_count);
  return made->names[made->var_count++];
}

static size_t read_numbers(const char *text, int64_t *ints, double *reals) {
  size_t count = 0;
  for (char *end;; text = end + (*end == ',')) {
    const double number = strtod(text, &end);
    if (end == text) return count;
    if (reals) reals[count] = number;
    ints[count++] = (int64_t)number;
  }
}

static void fill(oar_tensor *tensor, char kind) {
  static unsigned short seed[3] = {1, 2, 3};
  const int64_t count = oar_tensor_count(tensor), rows = oar_tensor_dims(tensor)[0];
  /* Weights shrink with their number, so that deep networks keep their values near 1. */
  const double scale = kind == 'w' && rows ? sqrt(3.0 * (double)rows / (double)count) : 1;
  for (int64_t i = 0; i < count; i++) {
    const double x = erand48(seed);
    if (kind == 'i') {
      ((int64_t *)oar_tensor_data(tensor))[i] = (int64_t)(3 * x);
    } else {
      ((float *)oar_tensor_data(tensor))[i] = (float)(kind == 'p' ? 0.5 + x : scale * (2 * x - 1));
    }
  }
}

static oar_status add_tensor(recipe *made, const char *text, const char **name, oar_error *err) {
  const char kind = text[0];
  const bool is_weight = kind == 'w' || kind == 'p';
  int64_t dims[OAR_MAX_RANK];
  const int rank = (int)read_numbers(text + (is_weight || kind == 'i'), dims, NULL);
  const oar_var var = { *name = new_name(made), .dtype = kind == 'i' ? OAR_I64 : OAR_F32, rank,
                        dims, .persistable = is_weight};
  oar_tensor *tensor;
  oar_status status = oar_tensor_create(var.dtype, rank, dims, &tensor, err);
  if (status != OAR_OK) return status;
  fill(tensor, kind);
  if (is_weight) {
    status = oar_scope_set_tensor(made->weights, *name, tensor, err);
    oar_tensor_release(tensor);
  } else {
    made->feed_names[made->feed_count] = *name;
    made->feeds[made->feed_count++] = tensor;
  }
  return status == OAR_OK ? oar_program_declare(made->program, 0, &var, err) : status;
}

/* A slot that is named again gains a variable, which is the next of the draft's texts. */
static void add_to_slot(oar_slot_descs *slots, const char *slot, const char *const *name) {
  if (slots->count && strcmp(slots->items[slots->count - 1].name, slot) == 0) {
    slots->items[slots->count - 1].vars.count++;
  } else {
    slots->items[slots->count++] = (oar_slot_desc){slot, {1, name}};
  }
}

static void add_attr(draft *op, size_t word, const char *name) {
  const char *text = op->texts[word];
  const size_t count = read_numbers(text, op->ints[word], op->reals[word]);
  const oar_attr_desc_kind kind = count == 0          ? OAR_DESC_STRING
                                  : strchr(text, '.') ? OAR_DESC_FLOATS
                                                      : OAR_DESC_INTS;
  op->attrs[op->desc.attr_count++] = (oar_attr_desc){
      name, kind, count ? count : 1, op->ints[word], op->reals[word], &op->texts[word]};
}

static oar_status add_op(recipe *made, char *text, const char **results, size_t index,
                         oar_error *err) {
  draft op;
  op.desc = (oar_op_desc){strtok_r(text, " ", &text), {0, op.inputs}, {0, op.outputs}, 0, op.attrs};
  made->fetch_count = 0;
  for (size_t word = 0;; word++) {
    const char *given = strtok_r(NULL, " ", &text), **value = &op.texts[word];
    if (!given && made->fetch_count) break;
    if (!given || given[0] == '>') {
      made->fetch_names[made->fetch_count++] = *value = new_name(made);
      add_to_slot(&op.desc.outputs, given ? given + 1 : "Out", value);
      continue;
    }
    char *mark = strpbrk(given, "=:");
    const bool is_attr = *mark == ':';
    *mark = '\0';
    *value = mark + 1;
    if (is_attr) {
      add_attr(&op, word, given);
      continue;
    }
    if (mark[1] == '$') {
      *value = results[mark[2] ? strtoul(mark + 2, NULL, 10) : index - 1];
    } else if (add_tensor(made, mark + 1, value, err) != OAR_OK) {
      return err->status;
    }
    add_to_slot(&op.desc.inputs, given, value);
  }
  results[index] = made->fetch_names[0];
  return oar_program_append_op(made->program, &op.desc, err);
}

oar_status recipe_read(const char *text, recipe *made, oar_error *err) {
  char copy[4096], *rest = copy;
  const char *results[RECIPE_LIMIT];
  snprintf(copy, sizeof copy, "%s", text);
  *made = (recipe){0};
  oar_status status = oar_program_create(&made->program, err);
  if (status == OAR_OK) status = oar_scope_create(NULL, &made->weights, err);
  for (size_t index = 0; status == OAR_OK && rest; index++)
    status = add_op(made, strsep(&rest, ";"), results, index, err);
  return status;
}

void recipe_clear(recipe *made) {
  for (size_t i = 0; i < made->feed_count; i++) oar_tensor_release(made->feeds[i]);
  oar_scope_release(made->weights);
  oar_program_destroy(made->program);
}

oar_status recipe_load(const recipe *made, oar_place place, oar_model **model, oar_error *err) {
  char folder[1024], program[1100], params[1100];
  snprintf(folder, sizeof folder, "%s/oar-check-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
  if (!mkdtemp(folder)) {
    snprintf(err->message, sizeof err->message, "cannot make %s: %m", folder);
    return err->status = OAR_EXTERNAL;
  }
  snprintf(program, sizeof program, "%s/model.pdmodel", folder);
  snprintf(params, sizeof params, "%s/model.pdiparams", folder);
  oar_status status = oar_program_save_model(made->program, made->weights,
                                             (oar_strings){made->feed_count, made->feed_names},
                                             (oar_strings){made->fetch_count, made->fetch_names},
                                             program, (oar_var_files){.combined = params}, err);
  if (status == OAR_OK)
    status = oar_model_load(program, &(oar_model_options){.place = place}, model, err);
  unlink(program);
  unlink(params);
  rmdir(folder);
  return status;
}
