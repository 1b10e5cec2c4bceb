#include "formats/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define HEADER_ALIGNMENT 64

static const char *const codes[OAR_DTYPE_COUNT] = {
    [OAR_BOOL] = "b1", [OAR_I8] = "i1",  [OAR_I16] = "i2", [OAR_I32] = "i4",   [OAR_I64] = "i8",
    [OAR_U8] = "u1",   [OAR_U16] = "u2", [OAR_U32] = "u4", [OAR_U64] = "u8",   [OAR_F16] = "f2",
    [OAR_F32] = "f4",  [OAR_F64] = "f8", [OAR_C64] = "c8", [OAR_C128] = "c16",
};

const char *oar_numpy_code(oar_dtype dtype) { return codes[dtype]; }
bool oar_numpy_holds(oar_dtype dtype) { return codes[dtype]; }

oar_dtype oar_numpy_dtype(const char *code) {
  for (int dtype = OAR_DTYPE_COUNT - 1; dtype > 0; dtype--) {
    if (codes[dtype] && strcmp(code, codes[dtype]) == 0) return dtype;
  }
  return OAR_NO_DTYPE;
}

static size_t prefix_size(const void *start) { return ((const char *)start)[6] == 1 ? 10 : 12; }

oar_status oar_npy_header_size(const unsigned char *prefix, size_t *size, oar_error *err) {
  if (memcmp(prefix, MAGIC, MAGIC_BYTES) != 0 || prefix[6] < 1 || prefix[6] > 3) {
    return oar_fail(err, OAR_DAMAGED, "it is not a NumPy array of version 1 to 3");
  }
  *size = 0;
  memcpy(size, prefix + 8, prefix_size(prefix) - 8);
  *size += prefix_size(prefix);
  if (*size <= OAR_MAX_NPY_HEADER_BYTES) return OAR_OK;
  return oar_fail(err, OAR_DAMAGED, "a header of %zu bytes is past the limit of %d", *size,
                  OAR_MAX_NPY_HEADER_BYTES);
}

/* The header is the text of a Python dict. This gives what follows a key and its colon, or "". */
static const char *field(const char *text, const char *key) {
  const char *found = strstr(text, key);
  if (!found) return "";
  found += strlen(key);
  found += strspn(found, "'\"");
  return found + strspn(found, ": ");
}

static oar_status parse_shape(const char *text, oar_shape *shape, oar_error *err) {
  int64_t dims[OAR_MAX_RANK], rank = 0;
  for (text += *text == '('; *text >= '0' && *text <= '9'; rank++) {
    char *end;
    dims[oar_min(rank, OAR_MAX_RANK - 1)] = strtoll(text, &end, 10);
    text = end + strspn(end, "L, "); /* Python 2 marks a long */
  }
  if (*text != ')') return oar_fail(err, OAR_DAMAGED, "the array's header is malformed");
  return oar_as_damage(oar_shape_init(shape, rank, dims, err), err);
}

oar_status oar_npy_parse_header(const oar_reader *reader, char *header, size_t size,
                                oar_tree **value, oar_error *err) {
  header[size] = '\0';
  const char *text = header + prefix_size(header), *type = field(text, "descr");
  const char *order = field(text, "fortran_order");
  const bool column_major = strncmp(order, "True", 4) == 0;
  if (!*type || (!column_major && strncmp(order, "False", 5) != 0)) {
    return oar_fail(err, OAR_DAMAGED, "the array's header is malformed");
  }
  char byte_order = '\0', code[8] = "";
  const oar_dtype dtype = sscanf(type, "%*1['\"]%c%7[a-z0-9]", &byte_order, code) == 2
                              ? oar_numpy_dtype(code)
                              : OAR_NO_DTYPE;
  if (!dtype || !strchr("<>|=", byte_order)) {
    return oar_fail(err, OAR_UNIMPLEMENTED, "a tensor cannot hold elements of NumPy's type %.*s",
                    (int)strcspn(type, ","), type);
  }
  oar_shape shape;
  OAR_TRY(parse_shape(field(text, "shape"), &shape, err));
  OAR_TRY(
      oar_tree_new_stored(reader->state, dtype, &shape, reader->origin, (int64_t)size, value, err));
  (*value)->stored->byte_swapped = byte_order == '>';
  return column_major ? oar_stored_set_order(reader->state, (*value)->stored, NULL, err) : OAR_OK;
}

oar_npy_header oar_npy_header_for(const oar_writer *writer, const oar_tensor_entry *entry) {
  const oar_dtype dtype = oar_writer_dtype(writer, entry);
  const oar_shape shape = oar_shape_of_stored(entry->value->stored);
  const oar_shape_string dims = oar_shape_text(&shape);
  oar_npy_header header = {.bytes = MAGIC "\1"};
  const size_t start = prefix_size(header.bytes);
  const size_t end =
      start + snprintf(header.bytes + start, sizeof header.bytes - start,
                       "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                       oar_dtype_size(dtype) == 1 ? '|' : '<', codes[dtype],
                       (int)strlen(dims.text) - 2, dims.text + 1, shape.rank == 1 ? "," : "");
  header.size = oar_round_up((int64_t)end + 1, HEADER_ALIGNMENT);
  memset(header.bytes + end, ' ', header.size - end);
  header.bytes[header.size - 1] = '\n';
  memcpy(header.bytes + 8, &(uint16_t){header.size - start}, 2);
  return header;
}

static oar_status read_npy(oar_reader *reader, oar_error *err) {
  const oar_source *source = &reader->origin->source;
  unsigned char prefix[OAR_NPY_PREFIX_BYTES];
  size_t size;
  OAR_TRY(oar_source_read(source, 0, prefix, sizeof prefix, err));
  OAR_TRY(oar_npy_header_size(prefix, &size, err));
  char *header = oar_malloc(size + 1);
  oar_status status = header ? oar_source_read(source, 0, header, size, err) : oar_fail_memory(err);
  if (status == OAR_OK) status = oar_npy_parse_header(reader, header, size, &reader->root, err);
  oar_free(header);
  return status;
}

static oar_status write_npy(oar_writer *writer, oar_sink *sink, oar_error *err) {
  const oar_npy_header header = oar_npy_header_for(writer, writer->index.entries);
  oar_sink_write(sink, header.bytes, header.size);
  return oar_writer_elements(writer, writer->index.entries, sink, err);
}

static bool recognise(const unsigned char *start, int64_t size) {
  return size >= MAGIC_BYTES && memcmp(start, MAGIC, MAGIC_BYTES) == 0;
}

const oar_format_calls oar_npy_format = {
    .name = "npy",
    .suffixes = {"npy"},
    .capacity = OAR_HOLDS_ONE_TENSOR,
    .holds_dtype = oar_numpy_holds,
    .recognise = recognise,
    .read = read_npy,
    .write = write_npy,
};
