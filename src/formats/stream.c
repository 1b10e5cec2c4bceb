#include "formats/stream.h"

#include <inttypes.h>

#include "base/memory.h"

/* The description is a protobuf message of two fields. These are its tags. */
enum { TAG_DTYPE = 0x08, TAG_DIM = 0x10, TAG_PACKED_DIMS = 0x12 };
#define LONGEST_VARINT 10
#define LONGEST_DESCRIPTION ((OAR_MAX_RANK + 1) * (LONGEST_VARINT + 1))

typedef struct {
  unsigned char bytes[4 * LONGEST_DESCRIPTION]; /* room to tell a high rank from nonsense */
  size_t size, at;
} description;

static bool take_varint(description *from, uint64_t *number) {
  *number = 0;
  for (int shift = 0; shift < 64 && from->at < from->size; shift += 7) {
    const unsigned char byte = from->bytes[from->at++];
    *number |= (uint64_t)(byte & 0x7F) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

static void put_field(description *to, unsigned char tag, uint64_t number) {
  to->bytes[to->size++] = tag;
  for (; number >= 0x80; number >>= 7) to->bytes[to->size++] = (number & 0x7F) | 0x80;
  to->bytes[to->size++] = number;
}

static oar_status parse_description(description *from, oar_stream_header *header, oar_error *err) {
  int64_t dims[sizeof from->bytes], rank = 0;
  uint64_t type = UINT64_MAX;
  size_t packed_end = 0;
  while (from->at < from->size) {
    const int tag = from->at < packed_end ? TAG_DIM : from->bytes[from->at++];
    uint64_t number;
    const bool whole = take_varint(from, &number);
    if (whole && tag == TAG_DTYPE) {
      type = number;
    } else if (whole && tag == TAG_DIM) {
      dims[rank++] = (int64_t)number;
    } else if (whole && tag == TAG_PACKED_DIMS && number <= from->size - from->at) {
      packed_end = from->at + number;
    } else {
      return oar_fail(err, OAR_DAMAGED, "it is malformed");
    }
  }
  header->dtype = oar_dtype_from_paddle((int64_t)type);
  if (!header->dtype) {
    return oar_fail(err, OAR_DAMAGED, "%" PRId64 " is not an element type", (int64_t)type);
  }
  OAR_TRY(oar_shape_init(&header->shape, rank, dims, err));
  return oar_shape_check(&header->shape, header->dtype, err);
}

/* Whatever the check called it, a fault that it found in a file is damage. */
static oar_status damaged(oar_error *err, const char *part, int64_t offset) {
  if (err) err->status = OAR_DAMAGED;
  return oar_error_context(err, OAR_DAMAGED, "the %s at offset %" PRId64, part, offset);
}

static oar_status read_version(oar_cursor *cursor, oar_error *err) {
  uint64_t version;
  OAR_TRY(oar_cursor_number(cursor, 4, &version, err));
  if (version == 0) return OAR_OK;
  return oar_fail(err, OAR_DAMAGED, "no tensor at offset %" PRId64 ": its version is %" PRIu64,
                  cursor->offset - 4, version);
}

oar_status oar_stream_read_body_header(oar_cursor *cursor, oar_stream_header *header,
                                       oar_error *err) {
  description read;
  uint64_t size;
  *header = (oar_stream_header){0};
  OAR_TRY(read_version(cursor, err));
  OAR_TRY(oar_cursor_number(cursor, 4, &size, err));
  const int64_t start = cursor->offset;
  if (size > sizeof read.bytes) {
    oar_error_set(err, OAR_DAMAGED, "it claims %" PRIu64 " bytes", size);
    return damaged(err, "tensor description", start);
  }
  read.size = size;
  read.at = 0;
  OAR_TRY(oar_cursor_read(cursor, read.bytes, size, err));
  if (parse_description(&read, header, err)) return damaged(err, "tensor description", start);
  header->offset = cursor->offset;
  header->bytes = oar_shape_count(&header->shape) * (int64_t)oar_dtype_size(header->dtype);
  return OAR_OK;
}

/* Reads the levels into one heap block, as oar_lod_copy lays them out. */
static oar_status read_lod(oar_cursor *cursor, oar_lod *lod, oar_error *err) {
  uint64_t count, bytes[OAR_MAX_LOD_LEVELS], total = 0;
  OAR_TRY(oar_cursor_number(cursor, 8, &count, err));
  if (count == 0) return OAR_OK;
  const int64_t start = cursor->offset;
  if (count > OAR_MAX_LOD_LEVELS) {
    oar_error_set(err, OAR_DAMAGED, "%" PRIu64 " levels are past the limit of %d", count,
                  OAR_MAX_LOD_LEVELS);
    return damaged(err, "LoD", start);
  }
  for (size_t i = 0; i < count; i++) {
    OAR_TRY(oar_cursor_number(cursor, 8, &bytes[i], err));
    OAR_TRY(oar_cursor_skip(cursor, bytes[i], err));
    total += bytes[i];
    if (bytes[i] % 8 == 0) continue;
    oar_error_set(err, OAR_DAMAGED, "level %zu is not a whole number of offsets", i);
    return damaged(err, "LoD", start);
  }
  oar_lod_level *levels = oar_malloc(count * sizeof *levels + total);
  if (!levels) return oar_fail_memory(err);
  *lod = (oar_lod){count, levels};
  int64_t *offsets = (int64_t *)(levels + count);
  cursor->offset = start;
  for (size_t i = 0; i < count; i++) {
    cursor->offset += 8;
    OAR_TRY(oar_cursor_read(cursor, offsets, bytes[i], err));
    levels[i] = (oar_lod_level){bytes[i] / 8, offsets};
    offsets += levels[i].count;
  }
  return OAR_OK;
}

oar_status oar_stream_read_header(oar_cursor *cursor, oar_stream_header *header, oar_error *err) {
  const int64_t start = cursor->offset;
  oar_lod lod = {0};
  *header = (oar_stream_header){0};
  oar_status status = read_version(cursor, err);
  if (status == OAR_OK) status = read_lod(cursor, &lod, err);
  if (status == OAR_OK) status = oar_stream_read_body_header(cursor, header, err);
  if (status == OAR_OK && oar_lod_check(lod, header->shape.rank ? header->shape.dims[0] : 1, err)) {
    status = damaged(err, "tensor", start);
  }
  if (status != OAR_OK) oar_lod_free(&lod);
  header->lod = lod;
  return status;
}

oar_status oar_stream_read(oar_cursor *cursor, oar_tensor **tensor, oar_error *err) {
  oar_stream_header header;
  *tensor = NULL;
  OAR_TRY(oar_stream_read_header(cursor, &header, err));
  oar_status status = oar_source_check(cursor->source, header.offset, header.bytes, err);
  if (status == OAR_OK) status = oar_tensor_allocate(header.dtype, &header.shape, tensor, err);
  if (status == OAR_OK) status = oar_cursor_read(cursor, (*tensor)->data, header.bytes, err);
  if (status == OAR_OK) {
    (*tensor)->lod = header.lod;
  } else {
    oar_lod_free(&header.lod);
    oar_tensor_release(*tensor);
    *tensor = NULL;
  }
  return status;
}

oar_status oar_stream_write_body_header(oar_sink *sink, oar_dtype dtype, const oar_shape *shape,
                                        oar_error *err) {
  const int type = oar_dtype_to_paddle(dtype);
  if (type < 0) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "Paddle's binary formats have no %s",
                    oar_dtype_name(dtype));
  }
  description made;
  made.size = 0;
  put_field(&made, TAG_DTYPE, type);
  for (int axis = 0; axis < shape->rank; axis++) put_field(&made, TAG_DIM, shape->dims[axis]);
  oar_sink_number(sink, 0, 4);
  oar_sink_number(sink, made.size, 4);
  oar_sink_write(sink, made.bytes, made.size);
  return oar_sink_status(sink, err);
}

oar_status oar_stream_write_header(oar_sink *sink, oar_dtype dtype, const oar_shape *shape,
                                   oar_lod lod, oar_error *err) {
  oar_sink_number(sink, 0, 4);
  oar_sink_number(sink, lod.count, 8);
  for (size_t i = 0; i < lod.count; i++) {
    const size_t bytes = lod.levels[i].count * sizeof(int64_t);
    oar_sink_number(sink, bytes, 8);
    oar_sink_write(sink, lod.levels[i].offsets, bytes);
  }
  return oar_stream_write_body_header(sink, dtype, shape, err);
}

oar_status oar_stream_write(oar_sink *sink, const oar_tensor *tensor, oar_error *err) {
  OAR_TRY(oar_stream_write_header(sink, tensor->dtype, &tensor->shape, tensor->lod, err));
  if (tensor->dense) {
    oar_sink_write(sink, tensor->data, oar_tensor_bytes(tensor));
    return oar_sink_status(sink, err);
  }
  char block[8192];
  const int64_t size = oar_dtype_size(tensor->dtype), count = oar_tensor_count(tensor);
  for (int64_t first = 0, run; first < count && !sink->failure; first += run) {
    run = oar_min((int64_t)sizeof block / size, count - first);
    oar_tensor_read(tensor, first, run, block);
    oar_sink_write(sink, block, run * size);
  }
  return oar_sink_status(sink, err);
}
