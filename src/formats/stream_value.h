/* Tensor streams as values of a state, for the formats that are made of them. */
#ifndef OAR_FORMATS_STREAM_VALUE_H
#define OAR_FORMATS_STREAM_VALUE_H

#include "formats/format.h"

typedef enum { OAR_WHOLE_STREAM, OAR_BODY_ONLY } oar_stream_part;

bool oar_stream_holds(oar_dtype dtype);

/* Leaves the cursor after the tensor, which is past the end of a file that is cut inside it. */
oar_status oar_stream_read_value(const oar_reader *reader, oar_cursor *cursor, oar_stream_part part,
                                 oar_tree **value, oar_error *err);
oar_status oar_stream_write_entry(oar_writer *writer, const oar_tensor_entry *entry,
                                  oar_stream_part part, oar_sink *sink, oar_error *err);

/* Writes each tensor with `write`, in the byte order of the names. */
typedef oar_status oar_entry_writer(oar_writer *writer, const oar_tensor_entry *entry,
                                    oar_sink *sink, oar_error *err);
oar_status oar_write_sorted(oar_writer *writer, oar_entry_writer *write, oar_sink *sink,
                            oar_error *err);

/* Nothing marks SelectedRows: it starts as a stream does, and is tried when that fails. */
bool oar_selected_rows_fits(const oar_source *source);

#endif
