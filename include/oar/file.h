/* Tensor files: saving, loading and checking them. docs/files.md describes the formats. */
#ifndef OAR_FILE_H
#define OAR_FILE_H

#include "oar/state.h"

OAR_BEGIN_DECLS

typedef enum {
  OAR_FORMAT_AUTO = 0,      /* on saving, the suffix picks */
  OAR_FORMAT_SAFETENSORS,   /* any state, with checksums */
  OAR_FORMAT_PICKLE,        /* .pdparams, .pdopt, .pdstates, .pdtensor */
  OAR_FORMAT_NPZ,           /* a dict of tensors */
  OAR_FORMAT_NPY,           /* one tensor */
  OAR_FORMAT_STREAM,        /* one tensor with its LoD */
  OAR_FORMAT_COMBINED,      /* .pdiparams: streams in the order of their names, which it lacks */
  OAR_FORMAT_SELECTED_ROWS, /* a dict of "rows", "height" and "value" */
  OAR_FORMAT_NAMED,         /* the named-tensor file of Paddle 1.6 to 2.4 */
  OAR_FORMAT_PERSISTABLES,  /* a folder with a stream for each name */
  OAR_FORMAT_COUNT,
} oar_file_format;

/* The last words of the constant in lower case, such as "selected_rows". */
OAR_API const char *oar_file_format_name(oar_file_format format);
/* Takes that name, or one of the format's suffixes without the dot. */
OAR_API oar_status oar_file_format_parse(const char *text, oar_file_format *format, oar_error *err);

/* Called now and then, on the caller's thread, with the bytes of elements done and in all.
 * Returning false ends the call with OAR_INTERRUPTED. */
typedef struct {
  bool (*report)(void *arg, int64_t done, int64_t total);
  void *arg;
} oar_progress;

/* ---- Saving ---- */

/* Zeroed options, or a NULL pointer to them, are the defaults. */
typedef struct {
  oar_file_format format;
  oar_dtype dtype;    /* converts each floating-point tensor to this one */
  bool flatten;       /* keeps only the tensors, in a dict by name */
  bool keep_existing; /* an existing path is OAR_ALREADY_EXISTS */
  oar_progress progress;
} oar_save_options;

/* On success the state is on the disk. After a failure or a crash, `path` holds all of the old
 * content or all of the new. A state that the format cannot hold whole is refused. Tensors of an
 * opened state are copied from their file a piece at a time, and that file may be `path`. */
OAR_API oar_status oar_save(const oar_state *state, const char *path,
                            const oar_save_options *options, oar_error *err);
/* Gives the file's content as a 1-D uint8 tensor, which the caller owns. */
OAR_API oar_status oar_save_memory(const oar_state *state, const oar_save_options *options,
                                   oar_tensor **bytes, oar_error *err);

/* ---- Loading ---- */

typedef struct {
  bool salvage;         /* leaves out what is damaged, and lists it in oar_state_damage */
  bool keep_name_table; /* keeps Paddle's key "StructuredToParameterName@@" */
  const char *program;  /* names combined parameters; by default it is looked for beside them */
  oar_progress progress;
} oar_load_options;

/* Reads a file or folder of any format, which its content tells, and checks every checksum. The
 * caller owns the state. */
OAR_API oar_status oar_load(const char *path, const oar_load_options *options, oar_state **state,
                            oar_error *err);
/* The same, but each tensor stays in the file until it is read. The state holds the file open. */
OAR_API oar_status oar_open(const char *path, const oar_load_options *options, oar_state **state,
                            oar_error *err);
/* Loads from a file's content, which is not needed after the call. */
OAR_API oar_status oar_load_memory(const void *bytes, size_t size, const oar_load_options *options,
                                   oar_state **state, oar_error *err);

/* Brings all the tensors of an opened state into memory. `progress` may be NULL. */
OAR_API oar_status oar_state_read_all(oar_state *state, const oar_progress *progress,
                                      oar_error *err);
/* Reads and checks them, and keeps none. For both, in a state opened with `salvage` damage is no
 * error: the tensor leaves its dict, or becomes none in any other place. */
OAR_API oar_status oar_state_verify(oar_state *state, const oar_progress *progress, oar_error *err);

/* The format that a state was read from. */
OAR_API oar_file_format oar_state_format(const oar_state *state);

typedef struct {
  const char *name; /* of a tensor, or NULL for the file's own structure */
  const char *reason;
} oar_damage;

/* What salvaging has left out so far. Borrowed from the state until it changes. */
OAR_API const oar_damage *oar_state_damage(const oar_state *state, size_t *count);

OAR_END_DECLS

#endif
