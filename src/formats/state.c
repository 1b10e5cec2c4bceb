#include "formats/state.h"

#include "base/memory.h"

#define MOST_NAMES_LISTED 8

oar_status oar_state_create(oar_state **state, oar_error *err) {
  oar_state *made = oar_calloc(1, sizeof *made);
  if (made) {
    made->root = oar_tree_new(made, OAR_TREE_DICT);
    made->metadata = oar_tree_new(made, OAR_TREE_DICT);
  }
  *state = made && made->root && made->metadata ? made : NULL;
  if (*state) return OAR_OK;
  oar_state_destroy(made);
  return oar_fail_memory(err);
}

void oar_state_destroy(oar_state *state) {
  if (!state) return;
  for (oar_stored *stored = state->stored; stored; stored = stored->next) {
    oar_tensor_release(stored->tensor);
  }
  for (oar_origin *origin = state->origins; origin; origin = origin->next) {
    oar_source_close(&origin->source);
  }
  oar_index_clear(&state->index);
  oar_zone_clear(&state->zone);
  oar_free(state);
}

oar_tree *oar_state_root(const oar_state *state) { return state->root; }
oar_tree *oar_state_metadata(const oar_state *state) { return state->metadata; }
oar_file_format oar_state_format(const oar_state *state) { return state->format; }

oar_status oar_state_set_root(oar_state *state, oar_tree *root, oar_error *err) {
  if (!root) return oar_fail_memory(err);
  state->root = root;
  state->name_table = NULL;
  state->indexed = false;
  return OAR_OK;
}

static oar_status refresh_index(oar_state *state, oar_error *err) {
  if (state->indexed) return OAR_OK;
  oar_index_clear(&state->index);
  OAR_TRY(oar_index_build(&state->index, state->root, err));
  state->indexed = true;
  return OAR_OK;
}

oar_status oar_state_tensors(oar_state *state, const oar_tensor_entry **entries, size_t *count,
                             oar_error *err) {
  const oar_status status = refresh_index(state, err);
  *entries = state->index.entries;
  *count = state->index.count;
  return status;
}

oar_status oar_state_find(oar_state *state, const char *name, const oar_tensor_entry **entry,
                          oar_error *err) {
  *entry = NULL;
  OAR_TRY(refresh_index(state, err));
  const oar_index *index = &state->index;
  *entry = oar_index_find(index, name);
  if (*entry) return OAR_OK;
  oar_error_set(err, OAR_NOT_FOUND, "no tensor is named '%s'", name);
  for (size_t i = 0; i < index->count && i < MOST_NAMES_LISTED; i++) {
    oar_error_append(err, "%s'%s'", i ? ", " : "; the names are ", index->entries[i].name);
  }
  if (index->count > MOST_NAMES_LISTED) {
    oar_error_append(err, " and %zu more", index->count - MOST_NAMES_LISTED);
  }
  return OAR_NOT_FOUND;
}

oar_status oar_state_get_tensor(oar_state *state, const char *name, oar_tensor **tensor,
                                oar_error *err) {
  const oar_tensor_entry *entry;
  *tensor = NULL;
  OAR_TRY(oar_state_find(state, name, &entry, err));
  return oar_error_context(err, oar_tree_read(entry->value, tensor, err), "tensor '%s'", name);
}

oar_status oar_state_add_tensor(oar_state *state, const char *name, oar_tensor *tensor,
                                oar_error *err) {
  if (!tensor) return oar_fail(err, OAR_INVALID_ARGUMENT, "the tensor '%s' is NULL", name);
  return oar_tree_add(state, state->root, oar_tree_new_text(state, name),
                      oar_tree_new_tensor(state, tensor), err);
}

const oar_damage *oar_state_damage(const oar_state *state, size_t *count) {
  *count = state->damage_count;
  return state->damage;
}

static oar_status list_damage(oar_state *state, const char *name, const char *reason,
                              oar_error *err) {
  const oar_damage damage = {name ? oar_zone_strdup(&state->zone, name) : NULL,
                             oar_zone_strdup(&state->zone, reason)};
  if ((name && !damage.name) || !damage.reason ||
      !oar_zone_grow(&state->zone, &state->damage, state->damage_count, sizeof damage)) {
    return oar_fail_memory(err);
  }
  state->damage[state->damage_count++] = damage;
  return OAR_OK;
}

/* A block that the disk cannot read is damage too. */
static bool is_tolerated(const oar_state *state, oar_status status) {
  return state->salvage && (status == OAR_DAMAGED || status == OAR_EXTERNAL);
}

oar_status oar_state_tolerate(oar_state *state, oar_status status, const char *name,
                              oar_error *err) {
  if (is_tolerated(state, status)) return list_damage(state, name, err->message, err);
  return name ? oar_error_context(err, status, "tensor '%s'", name) : status;
}

oar_status oar_stored_tolerate(oar_state *state, oar_stored *stored, oar_status status,
                               oar_error *err) {
  if (!is_tolerated(state, status)) return status;
  if (!stored->damage) stored->damage = oar_zone_strdup(&state->zone, err->message);
  return stored->damage ? OAR_OK : oar_fail_memory(err);
}

static bool is_damaged(const oar_tree *value) {
  return value->kind == OAR_TREE_TENSOR && value->stored->damage;
}

static void prune(oar_tree *value, oar_tree *none) {
  if (!oar_kind_holds_items(value->kind)) return;
  size_t kept = 0;
  for (size_t i = 0; i < value->count; i++) {
    oar_tree *item = value->items[i];
    prune(item, none);
    if (is_damaged(item) && value->kind == OAR_TREE_DICT && i % 2) {
      kept--;
    } else {
      value->items[kept++] = is_damaged(item) ? none : item;
    }
  }
  value->count = kept;
}

oar_status oar_state_drop_damaged(oar_state *state, oar_error *err) {
  OAR_TRY(refresh_index(state, err));
  const size_t listed = state->damage_count;
  for (size_t i = 0; i < state->index.count; i++) {
    const oar_tensor_entry *entry = &state->index.entries[i];
    const char *damage = entry->value->stored->damage;
    if (damage) OAR_TRY(list_damage(state, entry->name, damage, err));
  }
  if (state->damage_count == listed) return OAR_OK;
  oar_tree *none = oar_tree_new(state, OAR_TREE_NONE);
  if (!none) return oar_fail_memory(err);
  prune(state->root, none);
  oar_tree *root = is_damaged(state->root) ? oar_tree_new(state, OAR_TREE_DICT) : state->root;
  OAR_TRY(oar_state_set_root(state, root, err));
  return refresh_index(state, err);
}
