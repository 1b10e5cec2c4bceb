/* Cloning and pruning: copying the chosen parts of a program. */
#include <string.h>

#include "base/memory.h"
#include "graph/program_edit.h"

/* Paddle marks each operator's part in training. These are the backward pass, the optimiser and the
 * learning-rate schedule. */
enum { TRAINING_ROLES = 0x01 | 0x02 | 0x10 };

/* What pruning keeps. Blocks keep their numbers, so one that is not reached is left empty. */
typedef struct {
  const oar_program *program;
  oar_map fed, needed, mentioned; /* sets of names */
  bool *keeps_op;                 /* by position in block 0 */
  bool *keeps_block;
  size_t *last_walk, walk; /* so that a walk enters each block once */
} selection;

static bool add(oar_map *set, const char *name) { return oar_map_put(set, name, set); }
static bool has(const oar_map *set, const char *name) { return oar_map_get(set, name) != NULL; }

static bool mentions(const oar_slot_descs *slots, const char *name) {
  for (size_t s = 0; s < slots->count; s++) {
    for (size_t i = 0; i < slots->items[s].vars.count; i++) {
      if (strcmp(slots->items[s].vars.items[i], name) == 0) return true;
    }
  }
  return false;
}

typedef bool op_test(selection *chosen, const oar_block_desc *block, const oar_op_desc *op);

/* Whether `test` holds for the operator, or for any inside its blocks. */
static bool any_within(selection *chosen, const oar_block_desc *block, const oar_op_desc *op,
                       op_test *test) {
  if (test(chosen, block, op)) return true;
  for (size_t a = 0; a < op->attr_count; a++) {
    const oar_attr_desc *attr = &op->attrs[a];
    if (attr->kind != OAR_DESC_BLOCK && attr->kind != OAR_DESC_BLOCKS) continue;
    for (size_t b = 0; b < attr->count; b++) {
      const uint64_t index = attr->ints[b];
      if (index >= chosen->program->block_count) continue;
      const oar_block_desc *inner = chosen->program->blocks[index];
      if (inner->parent != block || chosen->last_walk[index] == chosen->walk) continue;
      chosen->last_walk[index] = chosen->walk;
      for (size_t i = 0; i < inner->op_count; i++) {
        if (any_within(chosen, inner, inner->ops[i], test)) return true;
      }
    }
  }
  return false;
}

/* A feed stands in for whatever made its variable, but not for what changes it in place. */
static bool writes_needed(selection *chosen, const oar_block_desc *block, const oar_op_desc *op) {
  (void)block;
  for (size_t s = 0; s < op->outputs.count; s++) {
    const oar_strings vars = op->outputs.items[s].vars;
    for (size_t i = 0; i < vars.count; i++) {
      const char *name = vars.items[i];
      if (!has(&chosen->needed, name)) continue;
      if (!has(&chosen->fed, name) || mentions(&op->inputs, name)) return true;
    }
  }
  return false;
}

static bool add_all(oar_map *set, oar_strings names) {
  for (size_t i = 0; i < names.count; i++) {
    if (!add(set, names.items[i])) return false;
  }
  return true;
}

static bool need(selection *chosen, oar_strings names) {
  return add_all(&chosen->needed, names) && add_all(&chosen->mentioned, names);
}

static bool fails_to_keep(selection *chosen, const oar_block_desc *block, const oar_op_desc *op) {
  bool kept = chosen->keeps_block[block->index] = true;
  for (size_t s = 0; s < op->inputs.count; s++) kept &= need(chosen, op->inputs.items[s].vars);
  for (size_t s = 0; s < op->outputs.count; s++) {
    kept &= add_all(&chosen->mentioned, op->outputs.items[s].vars);
  }
  for (size_t a = 0; a < op->attr_count; a++) {
    const oar_attr_desc *attr = &op->attrs[a];
    if (attr->kind != OAR_DESC_VAR && attr->kind != OAR_DESC_VARS) continue;
    kept &= need(chosen, (oar_strings){attr->count, attr->strings});
  }
  return !kept;
}

static bool choose(selection *chosen, oar_strings feeds, oar_strings fetches) {
  const oar_block_desc *top = chosen->program->blocks[0];
  chosen->keeps_op = oar_calloc(top->op_count, sizeof(bool));
  chosen->keeps_block = oar_calloc(chosen->program->block_count, sizeof(bool));
  chosen->last_walk = oar_calloc(chosen->program->block_count, sizeof(size_t));
  if (!chosen->keeps_op || !chosen->keeps_block || !chosen->last_walk) return false;
  if (!add_all(&chosen->fed, feeds) || !need(chosen, feeds) || !need(chosen, fetches)) return false;
  chosen->keeps_block[0] = true;
  for (size_t i = top->op_count; i-- > 0;) {
    const oar_op_desc *op = top->ops[i];
    chosen->walk++;
    if (strcmp(op->type, "feed") == 0 || !any_within(chosen, top, op, writes_needed)) continue;
    chosen->keeps_op[i] = true;
    chosen->walk++;
    if (any_within(chosen, top, op, fails_to_keep)) return false;
  }
  return true;
}

/* A NULL selection keeps everything. */
static bool copy_block(oar_program *clone, const oar_block_desc *source, const selection *chosen,
                       bool for_test) {
  oar_block_desc *block = source->parent
                              ? oar_program_new_block(clone, clone->blocks[source->parent->index])
                              : clone->blocks[0];
  if (!block) return false;
  if (chosen && !chosen->keeps_block[source->index]) return true;
  for (size_t i = 0; i < source->var_count; i++) {
    if (chosen && !has(&chosen->mentioned, source->vars[i]->name)) continue;
    if (!oar_block_desc_copy_var(clone, block, source->vars[i])) return false;
  }
  for (size_t i = 0; i < source->op_count; i++) {
    if (chosen && !source->parent && !chosen->keeps_op[i]) continue;
    if (for_test && (oar_op_desc_int(source->ops[i], "op_role", 0) & TRAINING_ROLES)) continue;
    oar_op_desc *op = oar_block_desc_copy_op(clone, block, source->ops[i]);
    if (!op) return false;
    if (for_test && oar_op_desc_find_attr(op, "is_test") &&
        !oar_op_desc_set_int(clone, op, "is_test", OAR_DESC_BOOLEAN, true)) {
      return false;
    }
  }
  return true;
}

static oar_status copy_program(const oar_program *source, const selection *chosen, bool for_test,
                               oar_program **clone, oar_error *err) {
  OAR_TRY(oar_program_create(clone, err));
  (*clone)->origin = source->origin;
  for (size_t i = 0; i < source->block_count; i++) {
    if (copy_block(*clone, source->blocks[i], chosen, for_test)) continue;
    oar_program_free(*clone);
    *clone = NULL;
    return oar_fail_memory(err);
  }
  return OAR_OK;
}

oar_status oar_program_clone(const oar_program *source, bool for_test, oar_program **clone,
                             oar_error *err) {
  return copy_program(source, NULL, for_test, clone, err);
}

static oar_status check_declared(const oar_program *program, oar_strings names, oar_error *err) {
  for (size_t i = 0; i < names.count; i++) {
    if (oar_block_desc_find(program->blocks[0], names.items[i])) continue;
    return oar_fail(err, OAR_INVALID_ARGUMENT, "the program has no variable '%s'", names.items[i]);
  }
  return OAR_OK;
}

oar_status oar_program_prune(const oar_program *source, oar_strings feeds, oar_strings fetches,
                             oar_program **pruned, oar_error *err) {
  *pruned = NULL;
  OAR_TRY(check_declared(source, feeds, err));
  OAR_TRY(check_declared(source, fetches, err));
  selection chosen = {source};
  const oar_status status = choose(&chosen, feeds, fetches)
                                ? copy_program(source, &chosen, false, pruned, err)
                                : oar_fail_memory(err);
  oar_map_clear(&chosen.fed);
  oar_map_clear(&chosen.needed);
  oar_map_clear(&chosen.mentioned);
  oar_free(chosen.keeps_op);
  oar_free(chosen.keeps_block);
  oar_free(chosen.last_walk);
  return status;
}
