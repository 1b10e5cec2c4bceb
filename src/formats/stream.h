/* Paddle's tensor stream: LoD, a description, then the elements. A file of persistables holds one,
 * and a combined file holds several back to back. Errors give the offset, not the file. */
#ifndef OAR_FORMATS_STREAM_H
#define OAR_FORMATS_STREAM_H

#include "base/sink.h"
#include "base/source.h"
#include "tensor/tensor.h"

typedef struct {
  oar_dtype dtype;
  oar_shape shape;
  oar_lod lod;           /* owned; free it with oar_lod_free */
  int64_t offset, bytes; /* of the elements */
} oar_stream_header;

/* Reads up to the elements, and leaves the cursor on them. They are not checked against the end of
 * the source. After a failure there is nothing to free. */
oar_status oar_stream_read_header(oar_cursor *cursor, oar_stream_header *header, oar_error *err);
/* The same for a tensor body, which is a stream less its LoD part. */
oar_status oar_stream_read_body_header(oar_cursor *cursor, oar_stream_header *header,
                                       oar_error *err);

/* Reads the next tensor, and leaves the cursor after it. */
oar_status oar_stream_read(oar_cursor *cursor, oar_tensor **tensor, oar_error *err);

/* Each writes what comes before the elements, and refuses a type that Paddle lacks. */
oar_status oar_stream_write_header(oar_sink *sink, oar_dtype dtype, const oar_shape *shape,
                                   oar_lod lod, oar_error *err);
oar_status oar_stream_write_body_header(oar_sink *sink, oar_dtype dtype, const oar_shape *shape,
                                        oar_error *err);

/* Writes a CPU tensor of any strides. */
oar_status oar_stream_write(oar_sink *sink, const oar_tensor *tensor, oar_error *err);

#endif
