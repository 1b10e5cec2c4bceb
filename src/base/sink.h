/* Somewhere to write bytes in order: a file, or memory. */
#ifndef OAR_BASE_SINK_H
#define OAR_BASE_SINK_H

#include "base/fs.h"

/* A zeroed sink collects its `size` bytes at `buffer`. A file's sink comes from base/save.h. The
 * first failure sticks and later writes do nothing, so a run of writes needs one check. */
typedef struct {
  int64_t size; /* written in all */
  char *buffer;
  size_t used, capacity;
  bool is_file;
  int fd;
  int64_t started; /* how much the disk was asked to start on */
  int failure;     /* an errno */
} oar_sink;

void oar_sink_write(oar_sink *sink, const void *data, size_t size);
/* Writes the low `size` bytes of a number, little-endian. */
void oar_sink_number(oar_sink *sink, uint64_t number, size_t size);
void oar_sink_text(oar_sink *sink, const char *text);
/* Takes up to 255 bytes of result. */
void oar_sink_printf(oar_sink *sink, const char *format, ...) OAR_PRINTF(2);
/* Replaces bytes that were written before. */
void oar_sink_patch(oar_sink *sink, int64_t offset, const void *data, size_t size);
/* Hands a file its buffered bytes. */
void oar_sink_flush(oar_sink *sink);

/* Reports the failure, if there was one. */
oar_status oar_sink_status(const oar_sink *sink, oar_error *err);
/* Frees the buffer. It does not close a file. */
void oar_sink_clear(oar_sink *sink);

#endif
