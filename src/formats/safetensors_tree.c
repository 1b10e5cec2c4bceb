/* A state's tree as JSON. What JSON has no form for is an object whose first key says what it is.
 */
#include <string.h>

#include "base/memory.h"
#include "formats/safetensors.h"
#include "formats/utf8.h"

typedef struct {
  const char *tag;
  oar_tree_kind kind;
  oar_tree_hint hint;
} tagged_form;

static const tagged_form forms[] = {
    {"tensor", OAR_TREE_TENSOR},
    {"scalar", OAR_TREE_TENSOR, OAR_HINT_SCALAR},
    {"dict", OAR_TREE_DICT},
    {"ordered_dict", OAR_TREE_DICT, OAR_HINT_ORDERED_DICT},
    {"tuple", OAR_TREE_TUPLE},
    {"float", OAR_TREE_FLOAT},
    {"set", OAR_TREE_SET},
    {"frozenset", OAR_TREE_SET, OAR_HINT_FROZENSET},
    {"complex", OAR_TREE_COMPLEX},
    {"record", OAR_TREE_RECORD},
    {"text", OAR_TREE_TEXT},
    {"bytes", OAR_TREE_BYTES},
    {"bytearray", OAR_TREE_BYTES, OAR_HINT_BYTEARRAY},
    {"int", OAR_TREE_BIG_INT},
};

/* ---- Writing ---- */

typedef struct {
  oar_sink *sink;
  const oar_tensor_entry *next_tensor;
} tree_writer;

static void write_value(tree_writer *to, const oar_tree *value);

static void write_items(tree_writer *to, const oar_tree *value) {
  oar_sink_text(to->sink, "[");
  for (size_t i = 0; i < value->count && to->sink->used <= OAR_MAX_HEADER_BYTES; i++) {
    if (i) oar_sink_text(to->sink, ",");
    write_value(to, value->items[i]);
  }
  oar_sink_text(to->sink, "]");
}

static void write_tensor(oar_sink *sink, const oar_tensor_entry *entry) {
  oar_json_write_string(sink, entry->name, strlen(entry->name));
  if (entry->dtype == OAR_C128) oar_sink_text(sink, ",\"complex\":true");
  for (size_t i = 0; i < entry->lod_levels; i++) {
    oar_sink_text(sink, i ? "," : ",\"lod\":[");
    oar_json_write_integers(sink, entry->lod[i].offsets, entry->lod[i].count);
  }
  if (entry->lod_levels) oar_sink_text(sink, "]");
}

static void write_hex(oar_sink *sink, const oar_tree *value) {
  char digits[16];
  oar_sink_text(sink, "\"");
  if (value->kind == OAR_TREE_FLOAT) {
    oar_hex_print((uint64_t)value->integer, 16, digits);
    oar_sink_write(sink, digits, 16);
  }
  for (size_t i = 0; i < value->count; i++) {
    oar_hex_print((unsigned char)value->bytes[i], 2, digits);
    oar_sink_write(sink, digits, 2);
  }
  oar_sink_text(sink, "\"");
}

static void write_tagged(tree_writer *to, const oar_tree *value) {
  const tagged_form *form = forms;
  while (form->kind != value->kind || form->hint != value->hint) form++;
  oar_sink_text(to->sink, "{\"");
  oar_sink_text(to->sink, form->tag);
  oar_sink_text(to->sink, "\":");
  if (value->kind == OAR_TREE_TENSOR) {
    write_tensor(to->sink, to->next_tensor++);
  } else if (oar_kind_holds_items(value->kind)) {
    write_items(to, value);
  } else {
    write_hex(to->sink, value);
  }
  oar_sink_text(to->sink, "}");
}

static void write_value(tree_writer *to, const oar_tree *value) {
  if (value->kind == OAR_TREE_NONE) {
    oar_sink_text(to->sink, "null");
  } else if (value->kind == OAR_TREE_BOOL) {
    oar_sink_text(to->sink, value->integer ? "true" : "false");
  } else if (value->kind == OAR_TREE_INT) {
    oar_json_write_integer(to->sink, value->integer);
  } else if (value->kind == OAR_TREE_LIST) {
    write_items(to, value);
  } else if (value->kind == OAR_TREE_TEXT && oar_utf8_is_valid(value->bytes, value->count, false)) {
    oar_json_write_string(to->sink, value->bytes, value->count);
  } else {
    write_tagged(to, value);
  }
}

oar_status oar_tree_to_json(const oar_writer *writer, oar_sink *sink, oar_error *err) {
  write_value(&(tree_writer){sink, writer->index.entries}, writer->root);
  if (sink->used <= OAR_MAX_HEADER_BYTES) return oar_sink_status(sink, err);
  return oar_fail(err, OAR_INVALID_ARGUMENT,
                  "the plain values pass the header's limit of %d bytes; save them as arrays",
                  OAR_MAX_HEADER_BYTES);
}

/* ---- Reading. Each function gives NULL, or a value to discard, if `json` fails. NULL is otherwise
 * a lack of memory. ---- */

typedef struct {
  oar_state *state;
  oar_json *json;
  const oar_map *tensors;
  int depth;
} tree_reader;

static oar_tree *read_value(tree_reader *from);

static oar_tree *malformed(tree_reader *from) {
  from->json->failed = true;
  return NULL;
}

static oar_tree *read_items(tree_reader *from, oar_tree_kind kind) {
  if (from->depth++ == OAR_MAX_NESTING) return malformed(from);
  oar_tree *value = oar_tree_new(from->state, kind);
  for (size_t i = 0; value && oar_json_next(from->json, "[]", i); i++) {
    if (!oar_tree_push(from->state, value, read_value(from))) return NULL;
  }
  from->depth--;
  return value && kind == OAR_TREE_DICT && value->count % 2 ? malformed(from) : value;
}

static bool read_lod(tree_reader *from, oar_stored *stored) {
  oar_lod_level levels[OAR_MAX_LOD_LEVELS];
  size_t count = 0;
  for (; oar_json_next(from->json, "[]", count); count++) {
    if (count == OAR_MAX_LOD_LEVELS) return malformed(from);
    oar_json ahead = *from->json;
    const size_t size = oar_json_read_integers(&ahead, NULL, 0);
    int64_t *offsets = OAR_ZONE_NEW(&from->state->zone, int64_t, size);
    if (!offsets) return false;
    levels[count] = (oar_lod_level){oar_json_read_integers(from->json, offsets, size), offsets};
  }
  const oar_status status = oar_stored_set_lod(from->state, stored, (oar_lod){count, levels}, NULL);
  from->json->failed |= status == OAR_DAMAGED;
  return status == OAR_OK;
}

static oar_tree *read_tensor(tree_reader *from) {
  oar_tree *value = oar_map_get(from->tensors, oar_json_read_string(from->json).bytes);
  if (!value) return malformed(from);
  oar_stored *stored = value->stored;
  if (oar_json_take(from->json, ",\"complex\":true")) {
    if (stored->dtype != OAR_F64 || !stored->rank || stored->dims[stored->rank - 1] != 2 ||
        stored->lod.count) {
      return malformed(from);
    }
    stored->dtype = OAR_C128;
    stored->rank--;
  }
  return !oar_json_take(from->json, ",\"lod\":") || read_lod(from, stored) ? value : NULL;
}

static oar_tree *read_hex(tree_reader *from, oar_tree_kind kind) {
  const oar_json_string text = oar_json_read_string(from->json);
  uint64_t number;
  if (kind == OAR_TREE_FLOAT) {
    if (text.size != 16 || !oar_hex_parse(text.bytes, 16, &number)) return malformed(from);
    double real;
    memcpy(&real, &number, sizeof real);
    return oar_tree_new_float(from->state, real);
  }
  for (size_t at = 0; at < text.size; at += 2) {
    if (!oar_hex_parse(text.bytes + at, 2, &number)) return malformed(from);
    text.bytes[at / 2] = (char)number;
  }
  return oar_tree_new_bytes(from->state, kind, text.bytes, text.size / 2);
}

static oar_tree *read_tagged(tree_reader *from) {
  const char *tag = oar_json_read_key(from->json).bytes;
  for (const tagged_form *form = forms; form < forms + OAR_COUNT_OF(forms); form++) {
    if (strcmp(tag, form->tag) != 0) continue;
    oar_tree *value = form->kind == OAR_TREE_TENSOR      ? read_tensor(from)
                      : oar_kind_holds_items(form->kind) ? read_items(from, form->kind)
                                                         : read_hex(from, form->kind);
    if (value) oar_json_expect(from->json, "}");
    return oar_tree_with_hint(value, form->hint);
  }
  return malformed(from);
}

static oar_tree *read_value(tree_reader *from) {
  oar_json *json = from->json;
  if (oar_json_take(json, "{")) return read_tagged(from);
  if (oar_json_take(json, "null")) return oar_tree_new(from->state, OAR_TREE_NONE);
  if (oar_json_take(json, "true")) return oar_tree_new_bool(from->state, true);
  if (oar_json_take(json, "false")) return oar_tree_new_bool(from->state, false);
  if (oar_json_peek(json) == '[') return read_items(from, OAR_TREE_LIST);
  if (oar_json_peek(json) != '"') return oar_tree_new_int(from->state, oar_json_read_integer(json));
  const oar_json_string text = oar_json_read_string(json);
  return oar_tree_new_bytes(from->state, OAR_TREE_TEXT, text.bytes, text.size);
}

oar_status oar_tree_from_json(oar_state *state, oar_json *json, const oar_map *tensors,
                              oar_tree **root, oar_error *err) {
  oar_tree *value = read_value(&(tree_reader){state, json, tensors});
  if (json->failed || (value && oar_json_peek(json))) {
    return oar_fail(err, OAR_DAMAGED, "the header's " OAR_KEY_TREE " is malformed");
  }
  if (!value) return oar_fail_memory(err);
  *root = value;
  return OAR_OK;
}
