/* SelectedRows: some rows of a tall tensor, as a dict of "rows", "height" and "value". */
#include "formats/stream.h"
#include "formats/stream_value.h"

#define ROWS_OFFSET 12

/* Leaves the cursor on the value. */
static oar_status read_counts(oar_cursor *cursor, int64_t *rows, int64_t *height, oar_error *err) {
  uint64_t count;
  cursor->offset = ROWS_OFFSET - 8;
  OAR_TRY(oar_cursor_number(cursor, 8, &count, err));
  OAR_TRY(oar_cursor_skip(cursor, count > UINT64_MAX / 8 ? UINT64_MAX : count * 8, err));
  *rows = (int64_t)count;
  return oar_cursor_read(cursor, height, 8, err);
}

bool oar_selected_rows_fits(const oar_source *source) {
  oar_cursor cursor = {source};
  oar_stream_header header;
  const oar_status as_stream = oar_stream_read_header(&cursor, &header, NULL);
  oar_lod_free(&header.lod);
  int64_t rows, height;
  return as_stream == OAR_DAMAGED && read_counts(&cursor, &rows, &height, NULL) == OAR_OK &&
         oar_stream_read_body_header(&cursor, &header, NULL) == OAR_OK && header.shape.rank > 0 &&
         header.shape.dims[0] >= rows && header.bytes >= oar_cursor_left(&cursor);
}

static oar_status read_selected_rows(oar_reader *reader, oar_error *err) {
  oar_state *state = reader->state;
  oar_cursor cursor = {&reader->origin->source};
  int64_t count, height;
  oar_tree *rows, *value, *root = oar_tree_new(state, OAR_TREE_DICT);
  OAR_TRY(read_counts(&cursor, &count, &height, err));
  OAR_TRY(oar_tree_new_stored(state, OAR_I64, &OAR_SHAPE(count), reader->origin, ROWS_OFFSET, &rows,
                              err));
  OAR_TRY(oar_stream_read_value(reader, &cursor, OAR_BODY_ONLY, &value, err));
  OAR_TRY(oar_tree_add(state, root, oar_tree_new_text(state, "rows"), rows, err));
  OAR_TRY(oar_tree_add(state, root, oar_tree_new_text(state, "height"),
                       oar_tree_new_int(state, height), err));
  OAR_TRY(oar_tree_add(state, root, oar_tree_new_text(state, "value"), value, err));
  reader->root = root;
  return OAR_OK;
}

static oar_status write_selected_rows(oar_writer *writer, oar_sink *sink, oar_error *err) {
  const oar_tensor_entry *rows = oar_index_find(&writer->index, "rows");
  const oar_tensor_entry *value = oar_index_find(&writer->index, "value");
  const oar_tree *height = oar_tree_get(writer->root, "height");
  if (oar_tree_count(writer->root) != 3 || oar_tree_kind_of(height) != OAR_TREE_INT || !rows ||
      rows->dtype != OAR_I64 || rows->rank != 1 || !value || value->rank == 0 ||
      value->dims[0] < rows->dims[0]) {
    return oar_fail(err, OAR_INVALID_ARGUMENT,
                    "SelectedRows is a dict of 'rows' (1-D int64), 'height' (an integer) and "
                    "'value' (a tensor with a row for each)");
  }
  oar_sink_number(sink, 0, 4);
  oar_sink_number(sink, rows->dims[0], 8);
  OAR_TRY(oar_writer_elements(writer, rows, sink, err));
  oar_sink_number(sink, height->integer, 8);
  return oar_stream_write_entry(writer, value, OAR_BODY_ONLY, sink, err);
}

const oar_format_calls oar_selected_rows_format = {
    .name = "selected_rows",
    .holds_dtype = oar_stream_holds,
    .read = read_selected_rows,
    .write = write_selected_rows,
};
