#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *oar_status_name(oar_status status) {
  static const char *const names[] = {
      [OAR_OK] = "ok",
      [OAR_INVALID_ARGUMENT] = "invalid argument",
      [OAR_DAMAGED] = "damaged",
      [OAR_OUT_OF_RANGE] = "out of range",
      [OAR_UNIMPLEMENTED] = "unimplemented",
      [OAR_OUT_OF_MEMORY] = "out of memory",
      [OAR_NOT_FOUND] = "not found",
      [OAR_ALREADY_EXISTS] = "already exists",
      [OAR_PRECONDITION_UNMET] = "precondition unmet",
      [OAR_PERMISSION_DENIED] = "permission denied",
      [OAR_UNAVAILABLE] = "unavailable",
      [OAR_EXTERNAL] = "external",
      [OAR_INTERRUPTED] = "interrupted",
  };
  return (size_t)status < OAR_COUNT_OF(names) ? names[status] : "unknown";
}

__attribute__((format(printf, 2, 0))) static void append(oar_error *err, const char *format,
                                                         va_list args) {
  const size_t used = strlen(err->message);
  const size_t room = sizeof err->message - used;
  if ((size_t)vsnprintf(err->message + used, room, format, args) >= room) {
    memcpy(err->message + sizeof err->message - sizeof "...", "...", sizeof "...");
  }
}

void oar_error_append(oar_error *err, const char *format, ...) {
  if (!err) return;
  va_list args;
  va_start(args, format);
  append(err, format, args);
  va_end(args);
}

static void restart(oar_error *err, oar_status status) {
  err->status = status;
  err->message[0] = '\0';
}

void oar_error_set(oar_error *err, oar_status status, const char *format, ...) {
  if (!err) return;
  restart(err, status);
  va_list args;
  va_start(args, format);
  append(err, format, args);
  va_end(args);
}

static oar_status status_of_errno(int error_number) {
  switch (error_number) {
    case ENOENT: return OAR_NOT_FOUND;
    case EEXIST: return OAR_ALREADY_EXISTS;
    case EACCES:
    case EPERM: return OAR_PERMISSION_DENIED;
    case ENOMEM: return OAR_OUT_OF_MEMORY;
    default: return OAR_EXTERNAL;
  }
}

oar_status oar_fail_errno(oar_error *err, int error_number, const char *format, ...) {
  const oar_status status = status_of_errno(error_number);
  if (!err) return status;
  restart(err, status);
  va_list args;
  va_start(args, format);
  append(err, format, args);
  va_end(args);
  char buffer[128];
  oar_error_append(err, ": %s", strerror_r(error_number, buffer, sizeof buffer));
  return status;
}

oar_status oar_error_context(oar_error *err, oar_status status, const char *format, ...) {
  if (status == OAR_OK || !err) return status;
  const oar_error cause = *err;
  restart(err, status);
  va_list args;
  va_start(args, format);
  append(err, format, args);
  va_end(args);
  oar_error_append(err, ": %s", cause.message);
  return status;
}
