#include "formats/elements.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h> /* the widest vectors that the CPU has */
#endif

#include "base/memory.h"
#include "tensor/cast.h"

uint64_t oar_checksum(const void *data, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(data, size, seed);
}

oar_status oar_stored_check_chunk(const oar_stored *stored, int64_t first, const void *chunk,
                                  oar_error *err) {
  if (!stored->checksums) return OAR_OK;
  const int64_t size = oar_min(OAR_CHUNK_BYTES, stored->bytes - first);
  const int64_t index = first / OAR_CHUNK_BYTES;
  if (oar_checksum(chunk, size, stored->checksum_seed + index) == stored->checksums[index]) {
    return OAR_OK;
  }
  return oar_fail(err, OAR_DAMAGED,
                  "the %" PRId64 " bytes at offset %" PRId64 " do not match their checksum", size,
                  stored->offset + first);
}

static oar_status read_chunk(const oar_stored *stored, const oar_source *source, int64_t first,
                             void *out, oar_error *err) {
  const int64_t size = oar_min(OAR_CHUNK_BYTES, stored->bytes - first);
  OAR_TRY(oar_source_read(source, stored->offset + first, out, size, err));
  return oar_stored_check_chunk(stored, first, out, err);
}

static oar_status read_plain(const oar_stored *stored, const oar_source *source, int64_t first,
                             int64_t size, char *out, oar_error *err) {
  if (!stored->checksums) return oar_source_read(source, stored->offset + first, out, size, err);
  if (stored->bytes == 0) return oar_stored_check_chunk(stored, 0, out, err);
  oar_status status = OAR_OK;
  for (int64_t at = first, run; status == OAR_OK && at < first + size; at += run) {
    const int64_t start = at / OAR_CHUNK_BYTES * OAR_CHUNK_BYTES;
    const int64_t end = oar_min(start + OAR_CHUNK_BYTES, stored->bytes);
    run = oar_min(end, first + size) - at;
    if (run == end - start) {
      status = read_chunk(stored, source, start, out + (at - first), err);
      continue;
    }
    char *whole = oar_malloc(end - start);
    status = whole ? read_chunk(stored, source, start, whole, err) : oar_fail_memory(err);
    if (status == OAR_OK) memcpy(out + (at - first), whole + (at - start), run);
    oar_free(whole);
  }
  return status;
}

static oar_status decode(const oar_stored *stored, const oar_source *source, void *out,
                         oar_error *err) {
  if (stored->decode) return stored->decode(stored, source, out, err);
  return oar_source_read(source, stored->offset, out, stored->bytes, err);
}

static void release_tensor(void *tensor) { oar_tensor_release(tensor); }

/* Gives the elements in the order and the byte order that the file has them in. */
static oar_status decode_as_stored(const oar_stored *stored, const oar_source *source,
                                   oar_tensor **tensor, oar_error *err) {
  oar_tensor *bytes;
  *tensor = NULL;
  OAR_TRY(oar_tensor_allocate(OAR_U8, &OAR_SHAPE(stored->bytes), &bytes, err));
  const oar_borrowed_memory memory = {bytes->data, stored->strides, stored->byte_swapped,
                                      release_tensor, bytes};
  oar_status status = decode(stored, source, bytes->data, err);
  if (status == OAR_OK) {
    status = oar_tensor_wrap(stored->dtype, stored->rank, stored->dims, &memory, tensor, err);
  }
  if (status != OAR_OK) oar_tensor_release(bytes);
  return status;
}

static oar_status read_encoded(const oar_stored *stored, const oar_source *source, int64_t first,
                               int64_t size, void *out, oar_error *err) {
  if (size == stored->bytes && !stored->strides && !stored->byte_swapped) {
    return decode(stored, source, out, err);
  }
  const int64_t width = oar_dtype_size(stored->dtype);
  oar_tensor *whole;
  OAR_TRY(decode_as_stored(stored, source, &whole, err));
  oar_tensor_read(whole, first / width, size / width, out);
  oar_tensor_release(whole);
  return OAR_OK;
}

oar_status oar_stored_read(const oar_stored *stored, int64_t first, int64_t size, void *out,
                           oar_error *err) {
  if (stored->tensor) {
    const int64_t width = oar_dtype_size(stored->dtype);
    oar_tensor_read(stored->tensor, first / width, size / width, out);
    return OAR_OK;
  }
  oar_source source;
  OAR_TRY(oar_origin_begin(stored->origin, &source, err));
  const oar_status status = oar_stored_is_plain(stored)
                                ? read_plain(stored, &source, first, size, out, err)
                                : read_encoded(stored, &source, first, size, out, err);
  return oar_origin_end(stored->origin, &source, status, err);
}

oar_status oar_entry_context(const oar_tensor_entry *entry, oar_status status, oar_error *err) {
  if (entry->name) oar_error_context(err, status, "tensor '%s'", entry->name);
  const oar_stored *stored = entry->value->stored;
  if (!stored->tensor) oar_error_context(err, status, "reading '%s'", stored->origin->path);
  return status;
}

oar_status oar_meter_advance(oar_meter *meter, int64_t bytes, oar_error *err) {
  meter->done += bytes;
  const oar_progress *progress = &meter->progress;
  if (!progress->report || progress->report(progress->arg, meter->done, meter->total)) {
    return OAR_OK;
  }
  return oar_fail(err, OAR_INTERRUPTED, "interrupted");
}

/* Makes a tensor that can be read a part at a time out of one that cannot. */
static oar_status decode_whole(oar_stored *stored, oar_error *err) {
  oar_source source;
  oar_tensor *whole;
  OAR_TRY(oar_origin_begin(stored->origin, &source, err));
  const oar_status status = decode_as_stored(stored, &source, &whole, err);
  stored->tensor = whole;
  return oar_origin_end(stored->origin, &source, status, err);
}

oar_status oar_stored_each_chunk(const oar_stored *stored, oar_dtype dtype, oar_meter *meter,
                                 oar_chunk_taker *take, void *arg, oar_error *err) {
  oar_stored from = *stored;
  oar_status status = OAR_OK;
  if (from.tensor) {
  } else if (!oar_stored_is_plain(stored)) {
    status = decode_whole(&from, err);
  }
  const int64_t in_width = oar_dtype_size(from.dtype), out_width = oar_dtype_size(dtype);
  const int64_t count = from.bytes / in_width, step = oar_min(OAR_CHUNK_BYTES / out_width, count);
  const bool dense = from.tensor && from.tensor->dense;
  char *gathered = dense ? NULL : oar_malloc(step * in_width);
  char *converted = dtype == from.dtype ? NULL : oar_malloc(step * out_width);
  if ((!dense && !gathered) || (dtype != from.dtype && !converted)) status = oar_fail_memory(err);

  for (int64_t first = 0; status == OAR_OK; first += step) {
    const int64_t run = oar_min(step, count - first);
    const char *chunk = dense ? (char *)from.tensor->data + first * in_width : gathered;
    if (!dense) status = oar_stored_read(&from, first * in_width, run * in_width, gathered, err);
    if (status == OAR_OK && converted) oar_cast(chunk, from.dtype, converted, dtype, run);
    if (status == OAR_OK) status = take(arg, converted ? converted : chunk, run * out_width, err);
    if (status == OAR_OK) status = oar_meter_advance(meter, run * in_width, err);
    if (first + run == count) break;
  }
  oar_free(gathered);
  oar_free(converted);
  if (!stored->tensor) oar_tensor_release(from.tensor);
  return status;
}
