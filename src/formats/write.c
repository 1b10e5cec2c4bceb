/* Saving a state in any format, after checking that the format would lose nothing. */
#include <string.h>

#include "base/float_mode.h"
#include "base/memory.h"
#include "base/save.h"
#include "formats/format.h"

oar_dtype oar_writer_dtype(const oar_writer *writer, const oar_tensor_entry *entry) {
  /* A NumPy scalar is a plain value, such as a learning rate. */
  const bool converts = oar_dtype_is_float(entry->dtype) && entry->value->hint != OAR_HINT_SCALAR;
  return writer->dtype && converts ? writer->dtype : entry->dtype;
}

int64_t oar_writer_bytes(const oar_writer *writer, const oar_tensor_entry *entry) {
  return oar_size_mul((int64_t)(entry->bytes / oar_dtype_size(entry->dtype)),
                      (int64_t)oar_dtype_size(oar_writer_dtype(writer, entry)));
}

oar_status oar_writer_each_chunk(oar_writer *writer, const oar_tensor_entry *entry,
                                 oar_chunk_taker *take, void *arg, oar_error *err) {
  const oar_status status = oar_stored_each_chunk(
      entry->value->stored, oar_writer_dtype(writer, entry), &writer->meter, take, arg, err);
  return oar_entry_context(entry, status, err);
}

static oar_status write_chunk(void *sink, const void *chunk, size_t size, oar_error *err) {
  oar_sink_write(sink, chunk, size);
  return oar_sink_status(sink, err);
}

oar_status oar_writer_elements(oar_writer *writer, const oar_tensor_entry *entry, oar_sink *sink,
                               oar_error *err) {
  return oar_writer_each_chunk(writer, entry, write_chunk, sink, err);
}

oar_status oar_writer_write(void *arg, oar_sink *sink, oar_error *err) {
  OAR_USE_DEFAULT_FLOAT_MODE();
  oar_writer *writer = arg;
  const oar_status status = writer->format->write(writer, sink, err);
  /* A failed write is no fault of the tensor that met it, so it is reported afresh. */
  return sink->failure ? oar_sink_status(sink, err) : status;
}

/* The position of the first entry of the root that is not a tensor named by its key. */
static size_t count_flat(const oar_writer *writer) {
  const oar_index *index = &writer->index;
  size_t i = 0;
  while (i < index->count && oar_tree_item(writer->root, i) == index->entries[i].value &&
         oar_tree_is_text(oar_tree_key(writer->root, i), index->entries[i].name)) {
    i++;
  }
  return i;
}

bool oar_writer_is_flat(const oar_writer *writer) {
  return writer->root->kind == OAR_TREE_DICT && count_flat(writer) == oar_tree_count(writer->root);
}

/* A state that was built in C can have a key twice, and Python would keep only the last. */
static oar_status check_keys(const oar_tree *tree, oar_error *err) {
  oar_map seen = {0};
  oar_status status = OAR_OK;
  for (size_t i = 0; status == OAR_OK && i < oar_tree_count(tree); i++) {
    const oar_tree *key = oar_tree_key(tree, i);
    if (oar_tree_kind_of(key) != OAR_TREE_TEXT || strlen(key->bytes) != key->count) continue;
    if (oar_map_get(&seen, key->bytes)) {
      status = oar_fail(err, OAR_INVALID_ARGUMENT, "a dict has the key '%s' twice", key->bytes);
    } else if (!oar_map_put(&seen, key->bytes, &seen)) {
      status = oar_fail_memory(err);
    }
  }
  oar_map_clear(&seen);
  for (size_t i = 0; status == OAR_OK && i < oar_tree_count(tree); i++) {
    status = check_keys(oar_tree_item(tree, i), err);
  }
  return status;
}

static oar_status check_tree(const oar_writer *writer, oar_error *err) {
  const oar_format_calls *format = writer->format;
  const oar_tree *root = writer->root;
  const bool flat = oar_writer_is_flat(writer);
  if (format->capacity == OAR_HOLDS_ONE_TENSOR) {
    if (root->kind == OAR_TREE_TENSOR || (flat && writer->index.count == 1)) return OAR_OK;
    return oar_fail(err, OAR_INVALID_ARGUMENT,
                    "the %s format holds one tensor and nothing else, and the state has %zu",
                    format->name, writer->index.count);
  }
  if (flat || root->kind == OAR_TREE_TENSOR) return OAR_OK;
  if (format->capacity == OAR_HOLDS_ANY_TREE) return check_keys(root, err);
  const char *key = oar_tree_bytes(oar_tree_key(root, count_flat(writer)), NULL);
  oar_error_set(err, OAR_INVALID_ARGUMENT,
                "the %s format holds only a dict of tensors under distinct text keys",
                format->name);
  if (key) oar_error_append(err, ", and '%s' does not fit", key);
  oar_error_append(err, "; save as safetensors, or flatten the state");
  return OAR_INVALID_ARGUMENT;
}

static oar_status check_tensor(const oar_writer *writer, const oar_tensor_entry *entry,
                               oar_error *err) {
  const oar_format_calls *format = writer->format;
  const oar_dtype dtype = oar_writer_dtype(writer, entry);
  const char *lost = entry->lod_levels && !format->holds_lod ? "LoD" : NULL;
  if (format->holds_dtype && !format->holds_dtype(dtype)) lost = oar_dtype_name(dtype);
  if (!lost) return OAR_OK;
  return oar_fail(err, OAR_INVALID_ARGUMENT,
                  "tensor '%s': the %s format cannot keep %s; safetensors can", entry->name,
                  format->name, lost);
}

static oar_status flatten(oar_writer *writer, oar_error *err) {
  OAR_TRY(oar_state_create(&writer->flat, err));
  oar_state *flat = writer->flat;
  for (size_t i = 0; i < writer->index.count; i++) {
    const oar_tensor_entry *entry = &writer->index.entries[i];
    /* A copy, since adding counts a holder and other threads may be reading the state. */
    oar_tree *copy = oar_zone_copy(&flat->zone, entry->value, 1, sizeof *copy);
    OAR_TRY(oar_tree_add(flat, flat->root, oar_tree_new_text(flat, entry->name), copy, err));
    writer->index.entries[i].value = copy;
  }
  writer->root = flat->root;
  return OAR_OK;
}

oar_status oar_writer_init(oar_writer *writer, const oar_state *state,
                           const oar_save_options *options, oar_error *err) {
  *writer =
      (oar_writer){state, state->root, .dtype = options->dtype, .meter.progress = options->progress,
                   .format = oar_format_calls_of(options->format)};
  if (!writer->format) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "%d is not a format", (int)options->format);
  }
  if (options->dtype && !oar_dtype_is_float(options->dtype)) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "tensors convert only to a floating-point type");
  }
  OAR_TRY(oar_index_build(&writer->index, state->root, err));
  if (options->flatten) OAR_TRY(flatten(writer, err));
  OAR_TRY(check_tree(writer, err));
  for (size_t i = 0; i < writer->index.count; i++) {
    OAR_TRY(check_tensor(writer, &writer->index.entries[i], err));
    writer->meter.total =
        oar_size_add(writer->meter.total, (int64_t)writer->index.entries[i].bytes);
  }
  return OAR_OK;
}

void oar_writer_clear(oar_writer *writer) {
  oar_index_clear(&writer->index);
  oar_state_destroy(writer->flat);
  *writer = (oar_writer){0};
}

oar_status oar_save(const oar_state *state, const char *path, const oar_save_options *options,
                    oar_error *err) {
  oar_save_options chosen = options ? *options : (oar_save_options){0};
  oar_writer writer = {0};
  oar_status status = chosen.format ? OAR_OK : oar_format_of_path(path, &chosen.format, err);
  if (status == OAR_OK) status = oar_writer_init(&writer, state, &chosen, err);
  if (status != OAR_OK) {
    oar_error_context(err, status, "saving '%s'", path);
  } else if (chosen.format == OAR_FORMAT_PERSISTABLES) {
    status = oar_save_persistables(&writer, path, !chosen.keep_existing, err);
  } else {
    status = oar_save_file(path, !chosen.keep_existing, oar_writer_write, &writer, err);
  }
  oar_writer_clear(&writer);
  return status;
}

oar_status oar_save_memory(const oar_state *state, const oar_save_options *options,
                           oar_tensor **bytes, oar_error *err) {
  oar_save_options chosen = options ? *options : (oar_save_options){0};
  if (!chosen.format) chosen.format = OAR_FORMAT_SAFETENSORS;
  *bytes = NULL;
  if (chosen.format == OAR_FORMAT_PERSISTABLES) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "a folder cannot be saved to memory");
  }
  oar_writer writer;
  oar_sink sink = {0};
  oar_status status = oar_writer_init(&writer, state, &chosen, err);
  if (status == OAR_OK) status = oar_writer_write(&writer, &sink, err);
  const oar_borrowed_memory memory = {sink.buffer, .release = oar_free, .arg = sink.buffer};
  if (status == OAR_OK) status = oar_tensor_wrap(OAR_U8, 1, &sink.size, &memory, bytes, err);
  if (status != OAR_OK) oar_sink_clear(&sink);
  oar_writer_clear(&writer);
  return status;
}
