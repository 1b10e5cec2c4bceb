/* Reading safetensors. */
#include "formats/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define LENGTH_BYTES 8
/* Of the header for each tensor, to size the table of names by. */
#define USUAL_ENTRY_BYTES 100

static const char *const labels[OAR_DTYPE_COUNT] = {
    [OAR_BOOL] = "BOOL", [OAR_I8] = "I8",           [OAR_I16] = "I16",         [OAR_I32] = "I32",
    [OAR_I64] = "I64",   [OAR_U8] = "U8",           [OAR_U16] = "U16",         [OAR_U32] = "U32",
    [OAR_U64] = "U64",   [OAR_F8_E4M3] = "F8_E4M3", [OAR_F8_E5M2] = "F8_E5M2", [OAR_F16] = "F16",
    [OAR_BF16] = "BF16", [OAR_F32] = "F32",         [OAR_F64] = "F64",         [OAR_C64] = "C64",
};

const char *oar_safetensors_label(oar_dtype dtype) { return labels[dtype]; }

static oar_dtype dtype_of_label(const char *label) {
  for (int dtype = OAR_DTYPE_COUNT - 1; dtype > 0; dtype--) {
    if (labels[dtype] && *label == *labels[dtype] && strcmp(label, labels[dtype]) == 0)
      return dtype;
  }
  return OAR_NO_DTYPE;
}

uint64_t oar_safetensors_tag(const char *name, oar_dtype dtype, const oar_shape *shape) {
  uint64_t tag = oar_checksum(name, strlen(name), 0);
  tag = oar_checksum(labels[dtype], strlen(labels[dtype]), tag);
  return oar_checksum(shape->dims, shape->rank * sizeof(int64_t), tag);
}

typedef struct {
  oar_state *state;
  const oar_origin *origin;
  char *text;
  int64_t data_offset;
  oar_json json;
  oar_tree *flat; /* every tensor, by its name in the header */
  oar_map tensors;
  bool from_oar, checksum_matches;
  char *version, *checksums, *tree;
} header;

static oar_status check_syntax(const header *h, oar_error *err) {
  if (!h->json.failed) return OAR_OK;
  return oar_fail(err, OAR_DAMAGED, "the header is malformed at offset %td",
                  LENGTH_BYTES + (h->json.at - h->text));
}

static oar_tree *new_text(oar_state *state, oar_json_string text) {
  return oar_tree_new_bytes(state, OAR_TREE_TEXT, text.bytes, text.size);
}

static oar_status read_metadata(header *h, oar_error *err) {
  if (oar_json_take(&h->json, "null")) return OAR_OK;
  for (size_t i = 0; oar_json_next(&h->json, "{}", i); i++) {
    const oar_json_string key = oar_json_read_key(&h->json), text = oar_json_read_string(&h->json);
    OAR_TRY(check_syntax(h, err));
    if (strcmp(key.bytes, OAR_KEY_VERSION) == 0) {
      h->version = text.bytes;
    } else if (strcmp(key.bytes, OAR_KEY_CHECKSUMS) == 0) {
      h->checksums = text.bytes;
    } else if (strcmp(key.bytes, OAR_KEY_TREE) == 0) {
      h->tree = text.bytes;
    } else if (strcmp(key.bytes, OAR_KEY_HEADER_CHECKSUM) != 0) {
      OAR_TRY(oar_tree_add(h->state, h->state->metadata, new_text(h->state, key),
                           new_text(h->state, text), err));
      continue;
    }
    h->from_oar = true;
  }
  return OAR_OK;
}

typedef struct {
  const char *label;
  size_t rank, offset_count;
  int64_t dims[OAR_MAX_RANK], offsets[2];
} description;

static description read_description(oar_json *json) {
  description read = {.label = "", .rank = SIZE_MAX};
  for (size_t i = 0; oar_json_next(json, "{}", i); i++) {
    const char *key = oar_json_read_key(json).bytes;
    if (strcmp(key, "dtype") == 0) {
      read.label = oar_json_read_string(json).bytes;
    } else if (strcmp(key, "shape") == 0) {
      read.rank = oar_json_read_integers(json, read.dims, OAR_MAX_RANK);
    } else if (strcmp(key, "data_offsets") == 0) {
      read.offset_count = oar_json_read_integers(json, read.offsets, 2);
    } else {
      oar_json_skip(json);
    }
  }
  return read;
}

static oar_status add_tensor(header *h, oar_json_string name, const description *read,
                             oar_error *err) {
  if (read->rank == SIZE_MAX || read->offset_count != 2 || read->offsets[0] < 0) {
    return oar_fail(err, OAR_DAMAGED, "it lacks a shape or offsets");
  }
  const oar_dtype dtype = dtype_of_label(read->label);
  if (!dtype) return oar_fail(err, OAR_DAMAGED, "Oar has no type '%s'", read->label);
  if (oar_map_get(&h->tensors, name.bytes)) return oar_fail(err, OAR_DAMAGED, "it is listed twice");
  oar_shape shape;
  oar_tree *value;
  OAR_TRY(oar_as_damage(oar_shape_init(&shape, (int64_t)read->rank, read->dims, err), err));
  OAR_TRY(oar_tree_new_stored(h->state, dtype, &shape, h->origin,
                              oar_size_add(h->data_offset, read->offsets[0]), &value, err));
  if (read->offsets[1] != oar_size_add(read->offsets[0], value->stored->bytes)) {
    return oar_fail(err, OAR_DAMAGED, "its offsets do not fit %s %s", oar_dtype_name(dtype),
                    oar_shape_text(&shape).text);
  }
  if (!oar_map_put(&h->tensors, name.bytes, value)) return oar_fail_memory(err);
  return oar_tree_add(h->state, h->flat, new_text(h->state, name), value, err);
}

static oar_status read_entries(header *h, oar_error *err) {
  for (size_t i = 0; oar_json_next(&h->json, "{}", i); i++) {
    const oar_json_string name = oar_json_read_key(&h->json);
    if (strcmp(name.bytes, "__metadata__") == 0) {
      OAR_TRY(read_metadata(h, err));
      continue;
    }
    const description read = read_description(&h->json);
    OAR_TRY(check_syntax(h, err));
    OAR_TRY(oar_state_tolerate(h->state, add_tensor(h, name, &read, err), name.bytes, err));
  }
  if (oar_json_peek(&h->json) || h->json.at - h->text != h->data_offset - LENGTH_BYTES) {
    h->json.failed = true;
  }
  return check_syntax(h, err);
}

static oar_status attach_checksums(header *h, const char *name, oar_stored *stored,
                                   const oar_map *by_tag, oar_error *err) {
  const oar_shape shape = oar_shape_of_stored(stored);
  char tag[OAR_CHECKSUM_DIGITS + 1] = {0};
  stored->checksum_seed = oar_safetensors_tag(name, stored->dtype, &shape);
  oar_hex_print(stored->checksum_seed, OAR_CHECKSUM_DIGITS, tag);
  const char *digits = oar_map_get(by_tag, tag);
  const size_t count = oar_chunk_count(stored->bytes);
  bool whole = digits && strlen(digits) == count * OAR_CHECKSUM_DIGITS;
  uint64_t *checksums = OAR_ZONE_NEW(&h->state->zone, uint64_t, whole ? count : 0);
  if (!checksums) return oar_fail_memory(err);
  for (size_t i = 0; whole && i < count; i++) {
    whole = oar_hex_parse(digits + i * OAR_CHECKSUM_DIGITS, OAR_CHECKSUM_DIGITS, &checksums[i]);
  }
  if (!whole) return oar_fail(err, OAR_DAMAGED, "no checksum matches its name, type and shape");
  stored->checksums = checksums;
  return OAR_OK;
}

/* Gives what oar_stored_tolerate does, with the tensor's name in the message. */
static oar_status tolerate_at(header *h, size_t index, oar_status status, oar_error *err) {
  status = oar_stored_tolerate(h->state, oar_tree_item(h->flat, index)->stored, status, err);
  return oar_error_context(err, status, "tensor '%s'", oar_tree_key(h->flat, index)->bytes);
}

static oar_status read_checksums(header *h, oar_error *err) {
  oar_map by_tag = {0};
  oar_status status = oar_map_reserve(&by_tag, h->tensors.count) ? OAR_OK : oar_fail_memory(err);
  for (char *rest = h->checksums; rest && status == OAR_OK;) {
    char *digits = strsep(&rest, " ");
    const char *tag = strsep(&digits, ":");
    if (!oar_map_put(&by_tag, tag, digits)) status = oar_fail_memory(err);
  }
  for (size_t i = 0; status == OAR_OK && i < oar_tree_count(h->flat); i++) {
    status = attach_checksums(h, oar_tree_key(h->flat, i)->bytes, oar_tree_item(h->flat, i)->stored,
                              &by_tag, err);
    status = tolerate_at(h, i, status, err);
  }
  oar_map_clear(&by_tag);
  return status;
}

typedef struct {
  int64_t begin, end;
  size_t index;
} extent;

static int compare_extents(const void *left, const void *right) {
  const extent *a = left, *b = right;
  if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

/* The tensors must tile the data, so that a file can neither hide bytes nor multiply them. */
static oar_status check_layout(header *h, oar_error *err) {
  const size_t count = oar_tree_count(h->flat);
  extent *extents = oar_calloc(count, sizeof *extents);
  if (!extents) return oar_fail_memory(err);
  for (size_t i = 0; i < count; i++) {
    const oar_stored *stored = oar_tree_item(h->flat, i)->stored;
    extents[i] = (extent){stored->offset, oar_size_add(stored->offset, stored->bytes), i};
  }
  oar_sort(extents, count, sizeof *extents, compare_extents);
  oar_status status = OAR_OK;
  int64_t end = h->data_offset, unused = 0;
  for (const extent *each = extents; status == OAR_OK && each < extents + count; each++) {
    if (each->begin < end) {
      oar_error_set(err, OAR_DAMAGED, "it overlaps another at offset %" PRId64, each->begin);
      status = tolerate_at(h, each->index, OAR_DAMAGED, err);
      continue;
    }
    if (each->begin > end && !unused) unused = end;
    end = each->end;
  }
  oar_free(extents);
  if (end < h->origin->size && !unused) unused = end;
  if (status != OAR_OK || !unused) return status;
  return oar_fail(err, OAR_DAMAGED, "the bytes at offset %" PRId64 " belong to no tensor", unused);
}

static bool matches_checksum(const char *text, size_t size) {
  const size_t start = strlen(OAR_HEADER_START), end = start + OAR_CHECKSUM_DIGITS;
  uint64_t expected;
  return size >= end && memcmp(text, OAR_HEADER_START, start) == 0 &&
         oar_hex_parse(text + start, OAR_CHECKSUM_DIGITS, &expected) &&
         oar_checksum(text + end, size - end, 0) == expected;
}

static oar_status check_version(const header *h, oar_error *err) {
  const bool other = h->version && strcmp(h->version, OAR_METADATA_VERSION) != 0;
  if (h->checksum_matches && !other) return OAR_OK;
  if (h->checksum_matches) {
    return oar_fail(err, OAR_UNIMPLEMENTED,
                    "it has format version %s, which needs a newer Oar than " OAR_VERSION,
                    h->version);
  }
  oar_error_set(err, OAR_DAMAGED,
                "the header does not match its checksum, so only its tensors can be salvaged");
  if (other) oar_error_append(err, "; it claims format version %s, of a newer Oar", h->version);
  return OAR_DAMAGED;
}

static oar_status read_header(header *h, oar_tree **root, oar_error *err) {
  oar_state *state = h->state;
  const oar_status parsed = read_entries(h, err);
  if (parsed == OAR_OUT_OF_MEMORY) return parsed;
  const oar_status trusted = h->from_oar ? check_version(h, err) : OAR_OK;
  OAR_TRY(oar_state_tolerate(state, trusted ? trusted : parsed, NULL, err));
  if (h->from_oar) OAR_TRY(read_checksums(h, err));
  OAR_TRY(oar_state_tolerate(state, check_layout(h, err), NULL, err));
  *root = h->flat;
  if (trusted != OAR_OK) state->metadata->count = 0;
  if (!h->tree || trusted != OAR_OK) return OAR_OK;
  return oar_tree_from_json(state, &(oar_json){h->tree}, &h->tensors, root, err);
}

static oar_status read_safetensors(oar_reader *reader, oar_error *err) {
  const oar_source *source = &reader->origin->source;
  uint64_t size;
  OAR_TRY(oar_source_read(source, 0, &size, LENGTH_BYTES, err));
  OAR_TRY(oar_source_check(source, LENGTH_BYTES, size, err));
  if (size > OAR_MAX_HEADER_BYTES) {
    return oar_fail(err, OAR_DAMAGED, "a header of %" PRIu64 " bytes is past the limit of %d", size,
                    OAR_MAX_HEADER_BYTES);
  }
  header h = {reader->state, reader->origin, oar_malloc(size + 1), LENGTH_BYTES + (int64_t)size};
  h.json.at = h.text;
  h.flat = oar_tree_new(h.state, OAR_TREE_DICT);
  oar_status status = h.text && h.flat && oar_map_reserve(&h.tensors, size / USUAL_ENTRY_BYTES)
                          ? oar_source_read(source, LENGTH_BYTES, h.text, size, err)
                          : oar_fail_memory(err);
  if (status == OAR_OK) {
    h.text[size] = '\0';
    h.checksum_matches = matches_checksum(h.text, size);
    /* Damage to the JSON around the metadata must not pass the file off as another writer's. */
    h.from_oar = memmem(h.text, size, "\"" OAR_KEY_CHECKSUMS "\":", strlen(OAR_KEY_CHECKSUMS) + 3);
    status = read_header(&h, &reader->root, err);
  }
  oar_map_clear(&h.tensors);
  oar_free(h.text);
  return status;
}

static bool recognise(const unsigned char *start, int64_t size) {
  uint64_t length;
  memcpy(&length, start, LENGTH_BYTES);
  return size > LENGTH_BYTES && start[LENGTH_BYTES] == '{' && length >= 2 && length <= UINT32_MAX;
}

const oar_format_calls oar_safetensors_format = {
    .name = "safetensors",
    .suffixes = {"safetensors"},
    .holds_lod = true,
    .recognise = recognise,
    .read = read_safetensors,
    .write = oar_safetensors_write,
};
