#include "base/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define BUFFER_BYTES (256 << 10)
/* The disk is started on each stretch of this size, so that the final sync has little to do. */
#define STRETCH_BYTES (4 << 20)
/* A longer write takes its cache from large blocks of memory, which a hypervisor may have taken
 * back: 1 MiB writes took from 1.0 to 1.8 s a GiB, and these 1.2 s. */
#define LONGEST_WRITE (128 << 10)

static void write_at(oar_sink *sink, int64_t offset, const char *data, size_t size) {
  while (size > 0 && !sink->failure) {
    const ssize_t done = oar_fs()->pwrite(sink->fd, data, oar_min(size, LONGEST_WRITE), offset);
    if (done <= 0) {
      if (done == 0 || errno != EINTR) sink->failure = done ? errno : ENOSPC;
      continue;
    }
    data += done;
    size -= done;
    offset += done;
    const int64_t ready = offset / STRETCH_BYTES * STRETCH_BYTES - sink->started;
    if (ready > 0) {
      /* Only a hint: a write that the disk refuses is reported by the sync. */
      oar_fs()->sync_file_range(sink->fd, sink->started, ready, SYNC_FILE_RANGE_WRITE);
      sink->started += ready;
    }
  }
}

void oar_sink_flush(oar_sink *sink) {
  if (!sink->is_file) return;
  write_at(sink, sink->size - (int64_t)sink->used, sink->buffer, sink->used);
  sink->used = 0;
}

void oar_sink_write(oar_sink *sink, const void *data, size_t size) {
  if (sink->failure || size == 0) return;
  if (sink->used + size > BUFFER_BYTES) oar_sink_flush(sink);
  if (sink->is_file && size >= BUFFER_BYTES) {
    write_at(sink, sink->size, data, size);
  } else if (oar_reserve(&sink->buffer, &sink->capacity, sink->used + size, 1)) {
    memcpy(sink->buffer + sink->used, data, size);
    sink->used += size;
  } else {
    sink->failure = ENOMEM;
  }
  sink->size += (int64_t)size;
}

void oar_sink_number(oar_sink *sink, uint64_t number, size_t size) {
  oar_sink_write(sink, &number, size);
}

void oar_sink_text(oar_sink *sink, const char *text) { oar_sink_write(sink, text, strlen(text)); }

void oar_sink_printf(oar_sink *sink, const char *format, ...) {
  char text[256];
  va_list args;
  va_start(args, format);
  const int length = vsnprintf(text, sizeof text, format, args);
  va_end(args);
  oar_sink_write(sink, text, oar_clamp(length, 0, sizeof text - 1));
}

void oar_sink_patch(oar_sink *sink, int64_t offset, const void *data, size_t size) {
  if (sink->failure) return;
  const int64_t flushed = sink->size - (int64_t)sink->used;
  if (offset >= flushed) {
    memcpy(sink->buffer + (offset - flushed), data, size);
  } else {
    oar_sink_flush(sink);
    write_at(sink, offset, data, size);
  }
}

oar_status oar_sink_status(const oar_sink *sink, oar_error *err) {
  if (sink->failure == ENOMEM) return oar_fail_memory(err);
  return sink->failure ? oar_fail_errno(err, sink->failure, "cannot write") : OAR_OK;
}

void oar_sink_clear(oar_sink *sink) {
  oar_free(sink->buffer);
  *sink = (oar_sink){0};
}
