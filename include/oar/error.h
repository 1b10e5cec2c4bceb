/* Errors. Every call that can fail returns a status and, on failure, fills the caller's oar_error.
 * The library never prints, exits or aborts. */
#ifndef OAR_ERROR_H
#define OAR_ERROR_H

#include "oar/api.h"

OAR_BEGIN_DECLS

/* The kind of a failure. The comment gives the built-in class that Python raises for it. */
typedef enum {
  OAR_OK = 0,
  OAR_INVALID_ARGUMENT,   /* ValueError: an input, option or attribute cannot work */
  OAR_DAMAGED,            /* ValueError: a file is cut, corrupt or of another format */
  OAR_OUT_OF_RANGE,       /* IndexError */
  OAR_UNIMPLEMENTED,      /* NotImplementedError */
  OAR_OUT_OF_MEMORY,      /* MemoryError: an allocation failed, or would pass a limit */
  OAR_NOT_FOUND,          /* RuntimeError */
  OAR_ALREADY_EXISTS,     /* RuntimeError */
  OAR_PRECONDITION_UNMET, /* RuntimeError */
  OAR_PERMISSION_DENIED,  /* RuntimeError */
  OAR_UNAVAILABLE,        /* RuntimeError: a device or file cannot be had */
  OAR_EXTERNAL,           /* OSError: the system or a driver failed */
  OAR_INTERRUPTED,        /* KeyboardInterrupt: the caller's `interrupted` callback asked to stop */
} oar_status;

#define OAR_ERROR_CAPACITY 4096

/* Owned by the caller, so that reporting never allocates. Any `oar_error *` may be NULL. */
typedef struct {
  oar_status status;
  char message[OAR_ERROR_CAPACITY]; /* a longer one is cut, and ends in "..." */
} oar_error;

/* A short static name, such as "invalid argument". */
OAR_API const char *oar_status_name(oar_status status);

OAR_END_DECLS

#endif
