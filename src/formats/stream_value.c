#include "formats/stream_value.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "formats/stream.h"

bool oar_stream_holds(oar_dtype dtype) { return oar_dtype_to_paddle(dtype) >= 0; }

oar_status oar_stream_read_value(const oar_reader *reader, oar_cursor *cursor, oar_stream_part part,
                                 oar_tree **value, oar_error *err) {
  oar_stream_header header;
  OAR_TRY(part == OAR_BODY_ONLY ? oar_stream_read_body_header(cursor, &header, err)
                                : oar_stream_read_header(cursor, &header, err));
  oar_status status = oar_tree_new_stored(reader->state, header.dtype, &header.shape,
                                          reader->origin, header.offset, value, err);
  if (status == OAR_OK)
    status = oar_stored_set_lod(reader->state, (*value)->stored, header.lod, err);
  oar_lod_free(&header.lod);
  cursor->offset = oar_size_add(header.offset, header.bytes);
  return status;
}

oar_status oar_stream_write_entry(oar_writer *writer, const oar_tensor_entry *entry,
                                  oar_stream_part part, oar_sink *sink, oar_error *err) {
  const oar_stored *stored = entry->value->stored;
  const oar_shape shape = oar_shape_of_stored(stored);
  const oar_dtype dtype = oar_writer_dtype(writer, entry);
  OAR_TRY(part == OAR_BODY_ONLY ? oar_stream_write_body_header(sink, dtype, &shape, err)
                                : oar_stream_write_header(sink, dtype, &shape, stored->lod, err));
  return oar_writer_elements(writer, entry, sink, err);
}

static int compare_names(const void *a, const void *b) {
  return strcmp(((const oar_tensor_entry *)a)->name, ((const oar_tensor_entry *)b)->name);
}

oar_status oar_write_sorted(oar_writer *writer, oar_entry_writer *write, oar_sink *sink,
                            oar_error *err) {
  const size_t count = writer->index.count;
  oar_tensor_entry *sorted = oar_calloc(count, sizeof *sorted);
  if (!sorted) return oar_fail_memory(err);
  if (count) memcpy(sorted, writer->index.entries, count * sizeof *sorted);
  qsort(sorted, count, sizeof *sorted, compare_names);
  oar_status status = OAR_OK;
  for (size_t i = 0; status == OAR_OK && i < count; i++)
    status = write(writer, &sorted[i], sink, err);
  oar_free(sorted);
  return status;
}
