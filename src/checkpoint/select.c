#include "checkpoint/select.h"

#include <string.h>

/* Removes from the tree each part for which `goes` holds. */
static oar_status remove_parts(oar_state *state, const oar_outline *outline,
                               bool (*goes)(const oar_part *part), oar_error *err) {
  oar_tree *hole = oar_tree_new(state, OAR_TREE_NONE);
  if (!hole) return oar_fail_memory(err);
  for (const oar_part *part = outline->root->next; part; part = part->next) {
    if (goes(part)) part->parent->value->items[part->slot] = hole;
  }
  for (const oar_part *part = outline->root; part; part = part->next) {
    oar_tree *dict = part->value;
    if (dict->kind != OAR_TREE_DICT) continue;
    size_t kept = 0;
    for (size_t i = 0; i < dict->count; i += 2) {
      if (dict->items[i + 1] == hole) continue;
      dict->items[kept++] = dict->items[i];
      dict->items[kept++] = dict->items[i + 1];
    }
    dict->count = kept;
  }
  state->indexed = false;
  return OAR_OK;
}

static oar_status note_unknown(const oar_outline *outline, const char *name, oar_status status,
                               oar_error *err) {
  if (*name && oar_map_get(&outline->by_name, name)) return status;
  if (status == OAR_OK) return oar_fail(err, OAR_NOT_FOUND, "it has nothing named '%s'", name);
  oar_error_append(err, " or '%s'", name);
  return status;
}

/* ---- Renaming ---- */

/* Finds the deepest value that `name` lies under, and where the rest of the name starts. */
static oar_tree *find_home(const oar_map *values, char *name, char **rest) {
  for (char *slash = name + strlen(name); (slash = memrchr(name, '/', slash - name));) {
    *slash = '\0';
    oar_tree *home = oar_map_get(values, name);
    *slash = '/';
    *rest = slash + 1;
    if (home) return home;
  }
  *rest = name;
  return oar_map_get(values, "");
}

static oar_status add_named(oar_state *state, oar_map *values, oar_tree *dict, const char *name,
                            const char *key, oar_tree *value, oar_error *err) {
  OAR_TRY(oar_tree_add(state, dict, oar_tree_new_text(state, key), value, err));
  const char *kept = oar_zone_strdup(&state->zone, name);
  return kept && oar_map_put(values, kept, value) ? OAR_OK : oar_fail_memory(err);
}

/* A "/" in the new name makes a dict, unless the old key had one too. */
static oar_status attach(oar_state *state, oar_map *values, const oar_part *part, const char *to,
                         oar_error *err) {
  char *key, *name = oar_zone_strdup(&state->zone, to);
  if (!name) return oar_fail_memory(err);
  oar_tree *dict = find_home(values, name, &key);
  if (oar_map_get(values, name) || dict->kind != OAR_TREE_DICT) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "'%s' cannot become '%s', which %s", part->name, to,
                    oar_map_get(values, name) ? "is taken" : "is not in a dict");
  }
  const char *old_key = oar_tree_bytes(part->key, NULL);
  const bool nests = !old_key || !strchr(old_key, '/');
  for (char *slash; nests && (slash = strchr(key, '/')); key = slash + 1) {
    oar_tree *inner = oar_tree_new(state, OAR_TREE_DICT);
    *slash = '\0';
    OAR_TRY(add_named(state, values, dict, name, key, inner, err));
    *slash = '/';
    dict = inner;
  }
  return add_named(state, values, dict, name, key, part->value, err);
}

static bool has_note(const oar_part *part) { return part->note; }

/* Everything leaves before anything arrives, so that two names may swap. */
static oar_status move_parts(oar_state *state, oar_outline *outline, oar_map *values,
                             const oar_restore_options *options, oar_error *err) {
  oar_status status = OAR_OK;
  for (size_t i = 0; i < options->rename_count; i++) {
    status = note_unknown(outline, options->renames[i].from, status, err);
    oar_part *part = oar_map_get(&outline->by_name, options->renames[i].from);
    if (part) part->note = (void *)options->renames[i].to;
  }
  OAR_TRY(status);
  OAR_TRY(remove_parts(state, outline, has_note, err));
  for (const oar_part *part = outline->root; part; part = (part->note ? part->last : part)->next) {
    if (!part->note && !oar_map_put(values, part->name, part->value)) return oar_fail_memory(err);
  }
  for (const oar_part *moved = outline->root; moved; moved = moved->next) {
    if (!moved->note) continue;
    const char *to = moved->note;
    OAR_TRY(attach(state, values, moved, to, err));
    /* What moved along with it has a new name too. */
    for (const oar_part *part = moved->next; part != moved->last->next;
         part = (part->note ? part->last : part)->next) {
      if (part->note) continue;
      const char *rest = part->name + strlen(moved->name);
      char *name = oar_zone_alloc(&outline->zone, strlen(to) + strlen(rest) + 1, 1);
      if (name) stpcpy(stpcpy(name, to), rest);
      if (!name || !oar_map_put(values, name, part->value)) return oar_fail_memory(err);
    }
  }
  return OAR_OK;
}

oar_status oar_state_rename(oar_state *state, const oar_restore_options *options, oar_error *err) {
  if (options->rename_count == 0) return OAR_OK;
  oar_outline outline;
  oar_map values = {0};
  oar_status status = oar_outline_build(&outline, state->root, err);
  if (status == OAR_OK) status = move_parts(state, &outline, &values, options, err);
  oar_map_clear(&values);
  oar_outline_clear(&outline);
  /* The new names may nest past the limit. */
  return status == OAR_OK
             ? oar_state_tensors(state, &(const oar_tensor_entry *){0}, &(size_t){0}, err)
             : status;
}

/* ---- Choosing ---- */

void oar_outline_choose(oar_outline *outline, const oar_restore_options *options) {
  if (!options->keys) outline->root->note = outline;
  for (size_t i = 0; options->keys && i < options->key_count; i++) {
    oar_part *part = oar_map_get(&outline->by_name, options->keys[i]);
    if (part) part->note = outline;
  }
  for (oar_part *part = outline->root->next; part; part = part->next) {
    if (part->parent->note) part->note = outline;
  }
}

static bool lacks_note(const oar_part *part) { return !part->note; }

static oar_status keep_chosen(oar_state *state, oar_outline *outline,
                              const oar_restore_options *options, oar_error *err) {
  oar_status status = OAR_OK;
  for (size_t i = 0; i < options->key_count; i++) {
    status = note_unknown(outline, options->keys[i], status, err);
  }
  OAR_TRY(status);
  oar_outline_choose(outline, options);
  for (const oar_part *part = outline->root; part; part = part->next) {
    for (oar_part *up = part->parent; part->note && up && !up->note; up = up->parent) {
      up->note = outline;
    }
  }
  return remove_parts(state, outline, lacks_note, err);
}

oar_status oar_state_select(oar_state *state, const oar_restore_options *options, oar_error *err) {
  if (!options->keys) return OAR_OK;
  oar_outline outline;
  oar_status status = oar_outline_build(&outline, state->root, err);
  if (status == OAR_OK) status = keep_chosen(state, &outline, options, err);
  oar_outline_clear(&outline);
  return status;
}
