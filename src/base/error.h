/* Raising errors, and adding to them on the way up. */
#ifndef OAR_BASE_ERROR_H
#define OAR_BASE_ERROR_H

#include "base/common.h"
#include "oar/error.h"

/* Returns from the calling function if `expression` fails. For code that holds no resource. */
#define OAR_TRY(expression)                 \
  do {                                      \
    const oar_status tried_ = (expression); \
    if (tried_ != OAR_OK) return tried_;    \
  } while (0)

void oar_error_set(oar_error *err, oar_status status, const char *format, ...) OAR_PRINTF(3);

/* Records a failure and gives `status`. A macro, so that compilers see which status comes back. */
#define oar_fail(err, status, ...) (oar_error_set(err, status, __VA_ARGS__), (status))
#define oar_fail_memory(err) oar_fail(err, OAR_OUT_OF_MEMORY, "out of memory")

/* Records "<text>: <strerror>", with the status that fits `error_number`. */
oar_status oar_fail_errno(oar_error *err, int error_number, const char *format, ...) OAR_PRINTF(3);

/* Puts "<text>: " before the message and gives `status`. OAR_OK passes through. */
oar_status oar_error_context(oar_error *err, oar_status status, const char *format, ...)
    OAR_PRINTF(3);

/* Adds text to the end of the message, as when listing names. */
void oar_error_append(oar_error *err, const char *format, ...) OAR_PRINTF(2);

#endif
