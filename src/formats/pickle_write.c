/* Writing a state as a pickle of protocol 4, with tensors as NumPy arrays. */
#include <string.h>

#include "formats/npy.h"
#include "formats/pickle.h"
#include "formats/utf8.h"

/* What each array refers to is written once, and then fetched from the memo. */
enum {
  MEMO_RECONSTRUCT,
  MEMO_ARRAY_ARGS,
  MEMO_FIRST_DTYPE,
  MEMO_COUNT = MEMO_FIRST_DTYPE + OAR_DTYPE_COUNT
};

typedef struct {
  oar_writer *writer;
  oar_sink *sink;
  oar_error *err;
  const oar_tensor_entry *next_tensor;
  uint8_t slots[MEMO_COUNT], used_slots; /* a slot plus one, or 0 */
} pickler;

static void put(pickler *to, oar_pickle_opcode opcode) { oar_sink_number(to->sink, opcode, 1); }

static void put_number(pickler *to, oar_pickle_opcode opcode, uint64_t number, size_t size) {
  put(to, opcode);
  oar_sink_number(to->sink, number, size);
}

static bool recall(pickler *to, int what) {
  if (to->slots[what]) put_number(to, PICKLE_BINGET, to->slots[what] - 1, 1);
  return to->slots[what];
}

static void remember(pickler *to, int what) {
  put(to, PICKLE_MEMOIZE);
  to->slots[what] = ++to->used_slots;
}

static void put_global(pickler *to, const char *module, const char *name) {
  oar_sink_printf(to->sink, "%c%s\n%s\n", PICKLE_GLOBAL, module, name);
}

static void put_integer(pickler *to, int64_t integer) {
  if (integer == (int32_t)integer) {
    put_number(to, PICKLE_BININT, integer, 4);
  } else {
    put_number(to, PICKLE_LONG1, 8, 1);
    oar_sink_number(to->sink, integer, 8);
  }
}

static void put_string(pickler *to, bool is_text, const char *bytes, size_t size) {
  if (size <= UINT8_MAX) {
    put_number(to, is_text ? PICKLE_SHORT_BINUNICODE : PICKLE_SHORT_BINBYTES, size, 1);
  } else {
    put_number(to, is_text ? PICKLE_BINUNICODE8 : PICKLE_BINBYTES8, size, 8);
  }
  oar_sink_write(to->sink, bytes, size);
}

static void put_text(pickler *to, const char *text) { put_string(to, true, text, strlen(text)); }

static void put_dtype(pickler *to, oar_dtype dtype) {
  if (recall(to, MEMO_FIRST_DTYPE + dtype)) return;
  put_global(to, "numpy", "dtype");
  put_text(to, oar_numpy_code(dtype == OAR_BF16 ? OAR_U16 : dtype));
  put(to, PICKLE_NEWFALSE);
  put(to, PICKLE_NEWTRUE);
  put(to, PICKLE_TUPLE3);
  put(to, PICKLE_REDUCE);
  remember(to, MEMO_FIRST_DTYPE + dtype);
  /* A version, the byte order, no subarray, names or fields, the usual size and alignment, flags.
   */
  put(to, PICKLE_MARK);
  put_integer(to, 3);
  put_text(to, oar_dtype_size(dtype) == 1 ? "|" : "<");
  for (int i = 0; i < 3; i++) put(to, PICKLE_NONE);
  put_integer(to, -1);
  put_integer(to, -1);
  put_integer(to, 0);
  put(to, PICKLE_TUPLE);
  put(to, PICKLE_BUILD);
}

/* NumPy 2 still answers to the module's old name, and NumPy 1 knows no other. */
#define MULTIARRAY "numpy.core.multiarray"

static void put_empty_array(pickler *to) {
  if (!recall(to, MEMO_RECONSTRUCT)) {
    put_global(to, MULTIARRAY, "_reconstruct");
    remember(to, MEMO_RECONSTRUCT);
  }
  if (!recall(to, MEMO_ARRAY_ARGS)) {
    put_global(to, "numpy", "ndarray");
    put_integer(to, 0);
    put(to, PICKLE_TUPLE1);
    put_string(to, false, "b", 1);
    put(to, PICKLE_TUPLE3);
    remember(to, MEMO_ARRAY_ARGS);
  }
  put(to, PICKLE_REDUCE);
}

static oar_status put_tensor(pickler *to) {
  const oar_tensor_entry *entry = to->next_tensor++;
  const bool is_scalar = entry->value->hint == OAR_HINT_SCALAR;
  if (is_scalar) {
    put_global(to, MULTIARRAY, "scalar");
    put(to, PICKLE_MARK);
  } else {
    put_empty_array(to);
    put(to, PICKLE_MARK);
    put_integer(to, 1);
    put(to, PICKLE_MARK);
    for (int axis = 0; axis < entry->rank; axis++) put_integer(to, entry->dims[axis]);
    put(to, PICKLE_TUPLE);
  }
  put_dtype(to, oar_writer_dtype(to->writer, entry));
  if (!is_scalar) put(to, PICKLE_NEWFALSE);
  put_number(to, PICKLE_BINBYTES8, oar_writer_bytes(to->writer, entry), 8);
  OAR_TRY(oar_writer_elements(to->writer, entry, to->sink, to->err));
  put(to, PICKLE_TUPLE);
  put(to, is_scalar ? PICKLE_REDUCE : PICKLE_BUILD);
  return OAR_OK;
}

static oar_status put_value(pickler *to, const oar_tree *value);

static oar_status put_items(pickler *to, const oar_tree *value, oar_pickle_opcode closing) {
  put(to, PICKLE_MARK);
  for (size_t i = 0; i < value->count; i++) OAR_TRY(put_value(to, value->items[i]));
  put(to, closing);
  return OAR_OK;
}

static oar_status put_dict(pickler *to, const oar_tree *dict) {
  if (dict->hint == OAR_HINT_ORDERED_DICT) {
    put_global(to, "collections", "OrderedDict");
    put(to, PICKLE_EMPTY_TUPLE);
  }
  put(to, dict->hint == OAR_HINT_ORDERED_DICT ? PICKLE_REDUCE : PICKLE_EMPTY_DICT);
  return put_items(to, dict, PICKLE_SETITEMS);
}

static void put_bytes(pickler *to, const oar_tree *value) {
  if (value->hint == OAR_HINT_BYTEARRAY) put_global(to, "builtins", "bytearray");
  put_string(to, false, value->bytes, value->count);
  if (value->hint != OAR_HINT_BYTEARRAY) return;
  put(to, PICKLE_TUPLE1);
  put(to, PICKLE_REDUCE);
}

static oar_status put_value(pickler *to, const oar_tree *value) {
  switch (value->kind) {
    case OAR_TREE_NONE: put(to, PICKLE_NONE); break;
    case OAR_TREE_BOOL: put(to, value->integer ? PICKLE_NEWTRUE : PICKLE_NEWFALSE); break;
    case OAR_TREE_INT: put_integer(to, value->integer); break;
    case OAR_TREE_FLOAT:
      put_number(to, PICKLE_BINFLOAT, __builtin_bswap64(value->integer), 8);
      break;
    case OAR_TREE_BYTES: put_bytes(to, value); break;
    case OAR_TREE_BIG_INT:
      put_number(to, PICKLE_LONG4, value->count, 4);
      oar_sink_write(to->sink, value->bytes, value->count);
      break;
    case OAR_TREE_TEXT:
      if (!oar_utf8_is_valid(value->bytes, value->count, true)) {
        return oar_fail(to->err, OAR_INVALID_ARGUMENT, "the text '%.80s' is not UTF-8",
                        value->bytes);
      }
      put_string(to, true, value->bytes, value->count);
      break;
    case OAR_TREE_TENSOR: return put_tensor(to);
    case OAR_TREE_DICT: return put_dict(to, value);
    case OAR_TREE_TUPLE: return put_items(to, value, PICKLE_TUPLE);
    case OAR_TREE_LIST: put(to, PICKLE_EMPTY_LIST); return put_items(to, value, PICKLE_APPENDS);
    case OAR_TREE_SET:
      if (value->hint == OAR_HINT_FROZENSET) return put_items(to, value, PICKLE_FROZENSET);
      put(to, PICKLE_EMPTY_SET);
      return put_items(to, value, PICKLE_ADDITEMS);
    case OAR_TREE_COMPLEX:
      put_global(to, "builtins", "complex");
      OAR_TRY(put_items(to, value, PICKLE_TUPLE));
      put(to, PICKLE_REDUCE);
      break;
    default:
      return oar_fail(to->err, OAR_INVALID_ARGUMENT,
                      "a record of '%s' would be run by whatever read the pickle; save as "
                      "safetensors, or flatten the state",
                      value->items[OAR_RECORD_NAME]->bytes);
  }
  return OAR_OK;
}

/* Hands on the internal names of a state that came from Paddle, which refuses any for a key that is
 * absent. */
static oar_status put_name_table(pickler *to, const oar_tree *table) {
  put_text(to, OAR_NAME_TABLE_KEY);
  put(to, PICKLE_EMPTY_DICT);
  for (size_t i = 0; i < oar_tree_count(table); i++) {
    const oar_tree *key = oar_tree_key(table, i), *name = oar_tree_item(table, i);
    if (key->kind != OAR_TREE_TEXT || name->kind != OAR_TREE_TEXT) continue;
    if (!oar_index_find(&to->writer->index, key->bytes)) continue;
    OAR_TRY(put_value(to, key));
    OAR_TRY(put_value(to, name));
    put(to, PICKLE_SETITEM);
  }
  put(to, PICKLE_SETITEM);
  return OAR_OK;
}

oar_status oar_pickle_write(oar_writer *writer, oar_sink *sink, oar_error *err) {
  if (oar_tree_get(writer->root, OAR_SLICE_TABLE_KEY)) {
    return oar_fail(err, OAR_INVALID_ARGUMENT,
                    "Paddle keeps the key '" OAR_SLICE_TABLE_KEY "' for itself");
  }
  pickler to = {writer, sink, err, writer->index.entries};
  put_number(&to, PICKLE_PROTO, 4, 1);
  OAR_TRY(put_value(&to, writer->root));
  if (writer->state->name_table) OAR_TRY(put_name_table(&to, writer->state->name_table));
  put(&to, PICKLE_STOP);
  return OAR_OK;
}
