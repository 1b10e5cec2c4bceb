/* Writing safetensors. Checksums have a fixed width, so the header goes out with blanks for them,
 * each chunk is hashed as it passes, and the header is then written again. */
#include <string.h>

#include "base/memory.h"
#include "formats/safetensors.h"
#include "formats/utf8.h"

/* Where the data starts. With the widest types first, every tensor is then aligned for its type. */
#define DATA_ALIGNMENT 64

typedef struct {
  oar_dtype dtype; /* as the header gives it */
  int64_t offset;
  uint64_t tag;
  size_t checksums_at; /* in the header */
} placement;

typedef struct {
  oar_writer *writer;
  placement *placements;
  size_t *order; /* of the data */
  oar_sink header;
} layout;

static oar_shape stored_shape(const layout *plan, size_t index) {
  const oar_tensor_entry *entry = &plan->writer->index.entries[index];
  oar_shape shape = oar_shape_of_stored(entry->value->stored);
  if (entry->dtype == OAR_C128) shape.dims[shape.rank++] = 2;
  return shape;
}

static oar_status place_tensors(layout *plan, oar_error *err) {
  const oar_index *index = &plan->writer->index;
  for (size_t i = 0; i < index->count; i++) {
    const oar_tensor_entry *entry = &index->entries[i];
    if (entry->dtype == OAR_C128 && entry->rank == OAR_MAX_RANK) {
      return oar_fail(err, OAR_INVALID_ARGUMENT, "tensor '%s': complex128 needs a rank below %d",
                      entry->name, OAR_MAX_RANK);
    }
    placement *place = &plan->placements[i];
    place->dtype = entry->dtype == OAR_C128 ? OAR_F64 : oar_writer_dtype(plan->writer, entry);
    const oar_shape shape = stored_shape(plan, i);
    place->tag = oar_safetensors_tag(entry->name, place->dtype, &shape);
  }
  int64_t offset = 0;
  size_t placed = 0;
  for (size_t width = sizeof(double); width > 0; width /= 2) {
    for (size_t i = 0; i < index->count; i++) {
      if (oar_dtype_size(plan->placements[i].dtype) != width) continue;
      plan->placements[i].offset = offset;
      plan->order[placed++] = i;
      offset = oar_size_add(offset, oar_writer_bytes(plan->writer, &index->entries[i]));
    }
  }
  if (offset / OAR_CHUNK_BYTES <= OAR_MAX_HEADER_BYTES / OAR_CHECKSUM_DIGITS) return OAR_OK;
  return oar_fail(err, OAR_INVALID_ARGUMENT, "the state is too large for one file's checksums");
}

static void write_digits(oar_sink *header, uint64_t number) {
  char digits[OAR_CHECKSUM_DIGITS];
  oar_hex_print(number, sizeof digits, digits);
  oar_sink_write(header, digits, sizeof digits);
}

static void write_blank_checksums(layout *plan) {
  const oar_index *index = &plan->writer->index;
  oar_sink *header = &plan->header;
  oar_sink_text(header, ",\"" OAR_KEY_CHECKSUMS "\":\"");
  for (size_t i = 0; i < index->count; i++) {
    if (i) oar_sink_text(header, " ");
    write_digits(header, plan->placements[i].tag);
    oar_sink_text(header, ":");
    plan->placements[i].checksums_at = header->used;
    const int64_t chunks = oar_chunk_count(oar_writer_bytes(plan->writer, &index->entries[i]));
    for (int64_t chunk = 0; chunk < chunks; chunk++) write_digits(header, 0);
  }
  oar_sink_text(header, "\"");
}

static bool needs_tree(const oar_writer *writer) {
  for (size_t i = 0; i < writer->index.count; i++) {
    const oar_tensor_entry *entry = &writer->index.entries[i];
    if (entry->lod_levels || entry->value->hint || entry->dtype == OAR_C128) return true;
  }
  return !oar_writer_is_flat(writer) || writer->root->hint;
}

static oar_status write_tree(layout *plan, oar_error *err) {
  oar_sink tree = {0};
  const oar_status status = oar_tree_to_json(plan->writer, &tree, err);
  oar_sink_text(&plan->header, ",\"" OAR_KEY_TREE "\":");
  if (status == OAR_OK) oar_json_write_string(&plan->header, tree.buffer, tree.used);
  oar_sink_clear(&tree);
  return status;
}

static bool is_json_text(const oar_tree *value) {
  return value->kind == OAR_TREE_TEXT && oar_utf8_is_valid(value->bytes, value->count, false);
}

static oar_status write_user_metadata(const oar_tree *metadata, oar_sink *header, oar_error *err) {
  /* Loaders of published models refuse metadata that does not name a framework. */
  if (!oar_tree_get(metadata, "format")) oar_sink_text(header, ",\"format\":\"np\"");
  for (size_t i = 0; i < oar_tree_count(metadata); i++) {
    const oar_tree *key = oar_tree_key(metadata, i), *text = oar_tree_item(metadata, i);
    if (!is_json_text(key) || !is_json_text(text) ||
        strncmp(key->bytes, OAR_KEY_PREFIX, strlen(OAR_KEY_PREFIX)) == 0) {
      return oar_fail(err, OAR_INVALID_ARGUMENT,
                      "metadata maps text to text, and no key may start with '" OAR_KEY_PREFIX "'");
    }
    oar_sink_text(header, ",");
    oar_json_write_string(header, key->bytes, key->count);
    oar_sink_text(header, ":");
    oar_json_write_string(header, text->bytes, text->count);
  }
  return OAR_OK;
}

static void write_description(layout *plan, size_t index) {
  const oar_tensor_entry *entry = &plan->writer->index.entries[index];
  const placement *place = &plan->placements[index];
  const oar_shape shape = stored_shape(plan, index);
  const int64_t offsets[] = {place->offset, place->offset + oar_writer_bytes(plan->writer, entry)};
  oar_sink *header = &plan->header;
  oar_sink_text(header, ",");
  oar_json_write_string(header, entry->name, strlen(entry->name));
  oar_sink_text(header, ":{\"dtype\":\"");
  oar_sink_text(header, oar_safetensors_label(place->dtype));
  oar_sink_text(header, "\",\"shape\":");
  oar_json_write_integers(header, shape.dims, shape.rank);
  oar_sink_text(header, ",\"data_offsets\":");
  oar_json_write_integers(header, offsets, 2);
  oar_sink_text(header, "}");
}

static oar_status build_header(layout *plan, oar_error *err) {
  oar_sink *header = &plan->header;
  oar_sink_text(header, OAR_HEADER_START);
  write_digits(header, 0);
  oar_sink_text(header, "\",\"" OAR_KEY_VERSION "\":\"" OAR_METADATA_VERSION "\"");
  write_blank_checksums(plan);
  if (needs_tree(plan->writer)) OAR_TRY(write_tree(plan, err));
  OAR_TRY(write_user_metadata(plan->writer->state->metadata, header, err));
  oar_sink_text(header, "}");
  for (size_t i = 0; i < plan->writer->index.count; i++) write_description(plan, i);
  oar_sink_text(header, "}");
  oar_sink_printf(header, "%*s", (int)(-(header->used + 8) % DATA_ALIGNMENT), "");
  OAR_TRY(oar_sink_status(header, err));
  if (header->used <= OAR_MAX_HEADER_BYTES) return OAR_OK;
  return oar_fail(err, OAR_INVALID_ARGUMENT, "a header of %zu bytes is past the limit of %d",
                  header->used, OAR_MAX_HEADER_BYTES);
}

typedef struct {
  oar_sink *sink;
  uint64_t seed;
  char *digits;
} hasher;

static oar_status write_chunk(void *arg, const void *chunk, size_t size, oar_error *err) {
  hasher *to = arg;
  oar_hex_print(oar_checksum(chunk, size, to->seed++), OAR_CHECKSUM_DIGITS, to->digits);
  to->digits += OAR_CHECKSUM_DIGITS;
  oar_sink_write(to->sink, chunk, size);
  return oar_sink_status(to->sink, err);
}

static oar_status write_file(layout *plan, oar_sink *sink, oar_error *err) {
  const oar_index *index = &plan->writer->index;
  OAR_TRY(place_tensors(plan, err));
  OAR_TRY(build_header(plan, err));
  char *text = plan->header.buffer;
  const size_t size = plan->header.used;
  oar_sink_number(sink, size, 8);
  const int64_t header_offset = sink->size;
  oar_sink_write(sink, text, size);
  for (size_t i = 0; i < index->count; i++) {
    const placement *place = &plan->placements[plan->order[i]];
    hasher to = {sink, place->tag, text + place->checksums_at};
    OAR_TRY(oar_writer_each_chunk(plan->writer, &index->entries[plan->order[i]], write_chunk, &to,
                                  err));
  }
  const size_t start = strlen(OAR_HEADER_START), end = start + OAR_CHECKSUM_DIGITS;
  oar_hex_print(oar_checksum(text + end, size - end, 0), OAR_CHECKSUM_DIGITS, text + start);
  oar_sink_patch(sink, header_offset, text, size);
  return OAR_OK;
}

oar_status oar_safetensors_write(oar_writer *writer, oar_sink *sink, oar_error *err) {
  layout plan = {writer, oar_calloc(writer->index.count, sizeof(placement)),
                 oar_calloc(writer->index.count, sizeof(size_t))};
  const oar_status status =
      plan.placements && plan.order ? write_file(&plan, sink, err) : oar_fail_memory(err);
  oar_sink_clear(&plan.header);
  oar_free(plan.placements);
  oar_free(plan.order);
  return status;
}
