/* The values of a state. */
#include <string.h>

#include "formats/state.h"

static oar_tree *make(oar_state *state, oar_tree value) {
  return oar_zone_copy(&state->zone, &value, 1, sizeof value);
}

oar_tree *oar_tree_new(oar_state *state, oar_tree_kind kind) {
  return make(state, (oar_tree){.kind = oar_kind_holds_items(kind) ? kind : OAR_TREE_NONE});
}

oar_tree *oar_tree_new_bool(oar_state *state, bool truth) {
  return make(state, (oar_tree){.kind = OAR_TREE_BOOL, .integer = truth});
}

oar_tree *oar_tree_new_int(oar_state *state, int64_t integer) {
  return make(state, (oar_tree){.kind = OAR_TREE_INT, .integer = integer});
}

oar_tree *oar_tree_new_float(oar_state *state, double real) {
  return make(state, (oar_tree){.kind = OAR_TREE_FLOAT, .real = real});
}

oar_tree *oar_tree_new_bytes(oar_state *state, oar_tree_kind kind, const void *bytes, size_t size) {
  char *copy = oar_zone_alloc(&state->zone, size + 1, 1);
  if (!copy) return NULL;
  if (size) memcpy(copy, bytes, size);
  if (!oar_kind_holds_bytes(kind)) kind = OAR_TREE_BYTES;
  return make(state, (oar_tree){.kind = kind, .count = size, .bytes = copy});
}

oar_tree *oar_tree_new_text(oar_state *state, const char *text) {
  return oar_tree_new_bytes(state, OAR_TREE_TEXT, text, strlen(text));
}

static oar_tree *new_tensor(oar_state *state, oar_dtype dtype, const oar_shape *shape) {
  oar_stored *stored = OAR_ZONE_NEW(&state->zone, oar_stored, 1);
  int64_t *dims = oar_zone_copy(&state->zone, shape->dims, shape->rank, sizeof(int64_t));
  if (!stored || !dims) return NULL;
  *stored = (oar_stored){dtype, shape->rank, dims, .next = state->stored};
  stored->bytes = oar_shape_count(shape) * (int64_t)oar_dtype_size(dtype);
  state->stored = stored;
  return make(state, (oar_tree){.kind = OAR_TREE_TENSOR, .stored = stored});
}

oar_tree *oar_tree_new_tensor(oar_state *state, oar_tensor *tensor) {
  oar_tree *value = tensor ? new_tensor(state, tensor->dtype, &tensor->shape) : NULL;
  if (!value) return NULL;
  value->stored->tensor = oar_tensor_retain(tensor);
  value->stored->lod = tensor->lod;
  return value;
}

oar_status oar_as_damage(oar_status status, oar_error *err) {
  if (status == OAR_OK || status == OAR_OUT_OF_MEMORY) return status;
  if (err) err->status = OAR_DAMAGED;
  return OAR_DAMAGED;
}

oar_status oar_tree_new_stored(oar_state *state, oar_dtype dtype, const oar_shape *shape,
                               const oar_origin *origin, int64_t offset, oar_tree **value,
                               oar_error *err) {
  if (oar_shape_check(shape, dtype, err) != OAR_OK) return oar_as_damage(OAR_DAMAGED, err);
  *value = new_tensor(state, dtype, shape);
  if (!*value) return oar_fail_memory(err);
  oar_stored *stored = (*value)->stored;
  stored->origin = origin;
  stored->offset = offset;
  stored->stored_bytes = stored->bytes;
  return OAR_OK;
}

oar_status oar_stored_set_lod(oar_state *state, oar_stored *stored, oar_lod lod, oar_error *err) {
  if (lod.count == 0) return OAR_OK;
  OAR_TRY(oar_as_damage(oar_lod_check(lod, stored->rank ? stored->dims[0] : 1, err), err));
  oar_lod_level *levels = oar_zone_copy(&state->zone, lod.levels, lod.count, sizeof *levels);
  if (!levels) return oar_fail_memory(err);
  for (size_t i = 0; i < lod.count; i++) {
    levels[i].offsets = oar_zone_copy(&state->zone, levels[i].offsets, levels[i].count, 8);
    if (!levels[i].offsets) return oar_fail_memory(err);
  }
  stored->lod = (oar_lod){lod.count, levels};
  return OAR_OK;
}

oar_status oar_stored_set_order(oar_state *state, oar_stored *stored, const int *axes,
                                oar_error *err) {
  if (stored->rank < 2) return OAR_OK;
  int64_t *strides = OAR_ZONE_NEW(&state->zone, int64_t, stored->rank);
  if (!strides) return oar_fail_memory(err);
  int64_t stride = oar_dtype_size(stored->dtype);
  for (int i = 0; i < stored->rank; i++) {
    const int axis = axes ? axes[stored->rank - 1 - i] : i;
    strides[axis] = stride;
    stride *= stored->dims[axis];
  }
  stored->strides = strides;
  return OAR_OK;
}

oar_shape oar_shape_of_stored(const oar_stored *stored) {
  oar_shape shape = {stored->rank};
  memcpy(shape.dims, stored->dims, stored->rank * sizeof(int64_t));
  return shape;
}

oar_tree *oar_tree_new_record(oar_state *state, oar_tree *name, oar_tree *args) {
  oar_tree *record = oar_tree_new(state, OAR_TREE_RECORD);
  const bool made = oar_tree_push(state, record, name) && oar_tree_push(state, record, args) &&
                    oar_tree_push(state, record, oar_tree_new(state, OAR_TREE_NONE)) &&
                    oar_tree_push(state, record, oar_tree_new(state, OAR_TREE_LIST)) &&
                    oar_tree_push(state, record, oar_tree_new(state, OAR_TREE_DICT));
  return made ? record : NULL;
}

oar_tree *oar_tree_with_hint(oar_tree *value, oar_tree_hint hint) {
  static const uint8_t kinds[] = {[OAR_HINT_SCALAR] = OAR_TREE_TENSOR,
                                  [OAR_HINT_BYTEARRAY] = OAR_TREE_BYTES,
                                  [OAR_HINT_FROZENSET] = OAR_TREE_SET,
                                  [OAR_HINT_ORDERED_DICT] = OAR_TREE_DICT};
  if (!value || (size_t)hint >= OAR_COUNT_OF(kinds) || value->kind != kinds[hint]) return value;
  if (hint != OAR_HINT_SCALAR || value->stored->rank == 0) value->hint = hint;
  return value;
}

bool oar_tree_push(oar_state *state, oar_tree *container, oar_tree *item) {
  if (!container || !item) return false;
  if (!oar_zone_grow(&state->zone, &container->items, container->count, sizeof item)) return false;
  container->items[container->count++] = item;
  if (item->holders < 2) item->holders++;
  state->indexed = false;
  return true;
}

oar_status oar_tree_append(oar_state *state, oar_tree *container, oar_tree *item, oar_error *err) {
  if (container && (!oar_kind_holds_items(container->kind) || container->kind == OAR_TREE_DICT)) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "this kind of value cannot be appended to");
  }
  return oar_tree_push(state, container, item) ? OAR_OK : oar_fail_memory(err);
}

oar_status oar_tree_add(oar_state *state, oar_tree *dict, oar_tree *key, oar_tree *item,
                        oar_error *err) {
  if (dict && dict->kind != OAR_TREE_DICT) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "only a dict takes keys");
  }
  if (!oar_tree_push(state, dict, key)) return oar_fail_memory(err);
  if (oar_tree_push(state, dict, item)) return OAR_OK;
  dict->count--;
  return oar_fail_memory(err);
}

oar_tree_kind oar_tree_kind_of(const oar_tree *value) {
  return value ? value->kind : OAR_TREE_NONE;
}

oar_tree_hint oar_tree_hint_of(const oar_tree *value) {
  return value ? value->hint : OAR_HINT_NONE;
}

bool oar_tree_may_be_shared(const oar_tree *value) { return value && value->holders > 1; }

int64_t oar_tree_int(const oar_tree *value) {
  const oar_tree_kind kind = oar_tree_kind_of(value);
  return kind == OAR_TREE_INT || kind == OAR_TREE_BOOL ? value->integer : 0;
}

double oar_tree_float(const oar_tree *value) {
  return oar_tree_kind_of(value) == OAR_TREE_FLOAT ? value->real : 0;
}

const char *oar_tree_bytes(const oar_tree *value, size_t *size) {
  const bool has_bytes = oar_kind_holds_bytes(oar_tree_kind_of(value));
  if (size) *size = has_bytes ? value->count : 0;
  return has_bytes ? value->bytes : NULL;
}

bool oar_tree_is_text(const oar_tree *value, const char *text) {
  return oar_tree_kind_of(value) == OAR_TREE_TEXT && value->count == strlen(text) &&
         memcmp(value->bytes, text, value->count) == 0;
}

size_t oar_tree_count(const oar_tree *value) {
  if (!oar_kind_holds_items(oar_tree_kind_of(value))) return 0;
  return value->kind == OAR_TREE_DICT ? value->count / 2 : value->count;
}

oar_tree *oar_tree_item(const oar_tree *value, size_t index) {
  if (index >= oar_tree_count(value)) return NULL;
  return value->items[value->kind == OAR_TREE_DICT ? 2 * index + 1 : index];
}

oar_tree *oar_tree_key(const oar_tree *dict, size_t index) {
  if (index >= oar_tree_count(dict) || dict->kind != OAR_TREE_DICT) return NULL;
  return dict->items[2 * index];
}

/* The last entry with the key, as in Python, or one past the end. */
static size_t find_key(const oar_tree *dict, const char *key) {
  for (size_t index = oar_tree_count(dict); index-- > 0;) {
    if (oar_tree_is_text(oar_tree_key(dict, index), key)) return index;
  }
  return oar_tree_count(dict);
}

oar_tree *oar_tree_get(const oar_tree *dict, const char *key) {
  return oar_tree_item(dict, find_key(dict, key));
}

oar_tree *oar_tree_take(oar_tree *dict, const char *key) {
  const size_t index = find_key(dict, key);
  oar_tree *item = oar_tree_item(dict, index);
  if (!item) return NULL;
  dict->count -= 2;
  oar_tree **entry = dict->items + 2 * index;
  memmove(entry, entry + 2, (dict->count - 2 * index) * sizeof *entry);
  return item;
}

oar_tensor_entry oar_tree_describe(const oar_tree *value) {
  if (oar_tree_kind_of(value) != OAR_TREE_TENSOR) return (oar_tensor_entry){0};
  const oar_stored *stored = value->stored;
  return (oar_tensor_entry){.value = (oar_tree *)value,
                            .dtype = stored->dtype,
                            .rank = stored->rank,
                            .dims = stored->dims,
                            .bytes = stored->bytes,
                            .lod_levels = stored->lod.count,
                            .lod = stored->lod.levels,
                            .in_memory = stored->tensor != NULL,
                            .has_checksum = stored->checksums || stored->decode_checks};
}
