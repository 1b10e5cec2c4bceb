#include "graph/program.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

oar_program *oar_program_new(void) {
  oar_program *program = oar_calloc(1, sizeof *program);
  if (program && !oar_program_new_block(program, NULL)) {
    oar_program_free(program);
    return NULL;
  }
  return program;
}

void oar_program_free(oar_program *program) {
  if (!program) return;
  for (size_t i = 0; i < program->block_count; i++) {
    oar_map_clear(&program->blocks[i]->vars_by_name);
  }
  oar_zone_clear(&program->zone);
  oar_free(program);
}

/* A zeroed item at the end of a zone array of pointers. */
static void *append_new(oar_zone *zone, void *array, size_t *count, size_t size) {
  void *item = oar_zone_alloc(zone, 1, size), **items;
  if (!item || !oar_zone_grow(zone, array, *count, sizeof item)) return NULL;
  memcpy(&items, array, sizeof items);
  memcpy(&items[(*count)++], &item, sizeof item);
  return item;
}

oar_block_desc *oar_program_new_block(oar_program *program, oar_block_desc *parent) {
  oar_block_desc *block =
      append_new(&program->zone, &program->blocks, &program->block_count, sizeof *block);
  if (block) *block = (oar_block_desc){program->block_count - 1, parent};
  return block;
}

oar_status oar_block_desc_check_depth(const oar_block_desc *parent, oar_error *err) {
  int depth = 0;
  for (; parent; parent = parent->parent) depth++;
  if (depth <= OAR_MAX_BLOCK_DEPTH) return OAR_OK;
  return oar_fail(err, OAR_DAMAGED, "control flow is nested more than %d deep",
                  OAR_MAX_BLOCK_DEPTH);
}

oar_var_desc *oar_block_desc_declare(oar_program *program, oar_block_desc *block,
                                     const char *name) {
  oar_var_desc *var = oar_map_get(&block->vars_by_name, name);
  if (var) return var;
  name = oar_zone_strdup(&program->zone, name);
  var = name ? append_new(&program->zone, &block->vars, &block->var_count, sizeof *var) : NULL;
  if (!var) return NULL;
  var->name = name;
  var->kind = OAR_DESC_TENSOR;
  var->shape.rank = -1;
  if (oar_map_put(&block->vars_by_name, name, var)) return var;
  block->var_count--;
  return NULL;
}

oar_op_desc *oar_block_desc_append(oar_program *program, oar_block_desc *block, const char *type) {
  type = oar_zone_strdup(&program->zone, type);
  if (!type) return NULL;
  oar_op_desc *op = append_new(&program->zone, &block->ops, &block->op_count, sizeof *op);
  if (op) op->type = type;
  return op;
}

static const char **copy_strings(oar_zone *zone, const char *const *strings, size_t count) {
  const char **copy = OAR_ZONE_NEW(zone, const char *, count);
  for (size_t i = 0; copy && i < count; i++) {
    copy[i] = oar_zone_strdup(zone, strings[i]);
    if (!copy[i]) return NULL;
  }
  return copy;
}

static oar_slot_desc *find_slot(const oar_slot_descs *slots, const char *name) {
  for (size_t i = 0; i < slots->count; i++) {
    if (strcmp(slots->items[i].name, name) == 0) return &slots->items[i];
  }
  return NULL;
}

bool oar_slot_descs_set(oar_program *program, oar_slot_descs *slots, const char *name,
                        oar_strings vars) {
  oar_zone *zone = &program->zone;
  const oar_slot_desc copy = {oar_zone_strdup(zone, name),
                              {vars.count, copy_strings(zone, vars.items, vars.count)}};
  if (!copy.name || !copy.vars.items) return false;
  oar_slot_desc *slot = find_slot(slots, name);
  if (!slot) {
    if (!oar_zone_grow(zone, &slots->items, slots->count, sizeof copy)) return false;
    slot = &slots->items[slots->count++];
  }
  *slot = copy;
  return true;
}

bool oar_op_desc_set_attr(oar_program *program, oar_op_desc *op, const oar_attr_desc *attr) {
  oar_zone *zone = &program->zone;
  oar_attr_desc copy = {oar_zone_strdup(zone, attr->name), attr->kind, attr->count};
  if (attr->byte_count) {
    const char *bytes = oar_zone_alloc(zone, attr->byte_count + 1, 1);
    if (!bytes) return false;
    memcpy((char *)bytes, attr->strings[0], attr->byte_count);
    copy.strings = oar_zone_copy(zone, &bytes, 1, sizeof bytes);
    copy.byte_count = attr->byte_count;
  } else if (oar_attr_desc_is_text(attr->kind)) {
    copy.strings = copy_strings(zone, attr->strings, attr->count);
  } else if (oar_attr_desc_is_real(attr->kind)) {
    copy.reals = oar_zone_copy(zone, attr->reals, attr->count, sizeof(double));
  } else {
    copy.ints = oar_zone_copy(zone, attr->ints, attr->count, sizeof(int64_t));
  }
  if (!copy.name || !(copy.strings || copy.reals || copy.ints)) return false;
  oar_attr_desc *target = oar_op_desc_find_attr(op, attr->name);
  if (!target) {
    if (!oar_zone_grow(zone, &op->attrs, op->attr_count, sizeof copy)) return false;
    target = &op->attrs[op->attr_count++];
  }
  *target = copy;
  return true;
}

bool oar_op_desc_set_int(oar_program *program, oar_op_desc *op, const char *name,
                         oar_attr_desc_kind kind, int64_t value) {
  return oar_op_desc_set_attr(program, op, &(oar_attr_desc){name, kind, 1, .ints = &value});
}

oar_var_desc *oar_block_desc_find(const oar_block_desc *block, const char *name) {
  for (; block; block = block->parent) {
    oar_var_desc *var = oar_map_get(&block->vars_by_name, name);
    if (var) return var;
  }
  return NULL;
}

oar_strings oar_slot_descs_find(const oar_slot_descs *slots, const char *name) {
  const oar_slot_desc *slot = find_slot(slots, name);
  return slot ? slot->vars : (oar_strings){0};
}

oar_attr_desc *oar_op_desc_find_attr(const oar_op_desc *op, const char *name) {
  for (size_t i = 0; i < op->attr_count; i++) {
    if (op->attrs[i].name[0] == name[0] && strcmp(op->attrs[i].name, name) == 0) {
      return &op->attrs[i];
    }
  }
  return NULL;
}

int64_t oar_op_desc_int(const oar_op_desc *op, const char *name, int64_t fallback) {
  const oar_attr_desc *attr = oar_op_desc_find_attr(op, name);
  return attr && attr->ints && attr->count ? attr->ints[0] : fallback;
}

static oar_status list_columns(const oar_program *program, bool feeds, oar_zone *zone,
                               oar_strings *names, oar_error *err) {
  const oar_block_desc *block = program->blocks[0];
  const char *type = feeds ? "feed" : "fetch";
  size_t count = 0;
  for (size_t i = 0; i < block->op_count; i++) count += strcmp(block->ops[i]->type, type) == 0;
  const char **items = OAR_ZONE_NEW(zone, const char *, count);
  if (!items) return oar_fail_memory(err);

  for (size_t i = 0; i < block->op_count; i++) {
    const oar_op_desc *op = block->ops[i];
    if (strcmp(op->type, type) != 0) continue;
    const oar_strings vars =
        feeds ? oar_slot_descs_find(&op->outputs, "Out") : oar_slot_descs_find(&op->inputs, "X");
    const int64_t column = oar_op_desc_int(op, "col", -1);
    if (vars.count != 1) {
      return oar_fail(err, OAR_DAMAGED, "a %s operator names %zu variables", type, vars.count);
    }
    if (column < 0 || column >= (int64_t)count || items[column]) {
      return oar_fail(err, OAR_DAMAGED, "the %zu %s operators do not have the columns 0 to %zu",
                      count, type, count - 1);
    }
    items[column] = vars.items[0];
  }
  *names = (oar_strings){count, items};
  return OAR_OK;
}

oar_status oar_program_feeds(const oar_program *program, oar_zone *zone, oar_strings *names,
                             oar_error *err) {
  return list_columns(program, true, zone, names, err);
}

oar_status oar_program_fetches(const oar_program *program, oar_zone *zone, oar_strings *names,
                               oar_error *err) {
  return list_columns(program, false, zone, names, err);
}

static bool is_saved(const oar_var_desc *var) {
  return var->persistable && var->kind != OAR_DESC_FEED_MINIBATCH &&
         var->kind != OAR_DESC_FETCH_LIST && var->kind != OAR_DESC_READER &&
         var->kind != OAR_DESC_RAW;
}

static int compare_names(const void *a, const void *b) {
  return strcmp((*(const oar_var_desc *const *)a)->name, (*(const oar_var_desc *const *)b)->name);
}

bool oar_program_parameters(const oar_program *program, oar_zone *zone, oar_var_descs *parameters) {
  size_t capacity = 0, count = 0;
  for (size_t b = 0; b < program->block_count; b++) capacity += program->blocks[b]->var_count;
  const oar_var_desc **items = OAR_ZONE_NEW(zone, const oar_var_desc *, capacity);
  if (!items) return false;
  for (size_t b = 0; b < program->block_count; b++) {
    const oar_block_desc *block = program->blocks[b];
    for (size_t i = 0; i < block->var_count; i++) {
      if (is_saved(block->vars[i])) items[count++] = block->vars[i];
    }
  }
  qsort(items, count, sizeof(const oar_var_desc *), compare_names);

  /* Several blocks may declare one parameter. */
  *parameters = (oar_var_descs){0, items};
  for (size_t i = 0; i < count; i++) {
    if (i == 0 || strcmp(items[i]->name, items[parameters->count - 1]->name) != 0) {
      items[parameters->count++] = items[i];
    }
  }
  return true;
}
