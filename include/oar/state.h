/* States: what a tensor file holds. A state is a tree of tensors and plain values, which can stand
 * for any nesting of Python's built-in types.
 *
 * Each value, whether a leaf or a container, is an oar_tree. The state owns all of them, and
 * whatever they return is borrowed from it. A value may be in the tree more than once. Any number
 * of threads may read a state that none is changing. */
#ifndef OAR_STATE_H
#define OAR_STATE_H

#include "oar/tensor.h"

OAR_BEGIN_DECLS

/* A state past one of these is refused, whether saved or loaded. */
#define OAR_MAX_NESTING 256
#define OAR_MAX_STATE_VALUES (1 << 25)
#define OAR_MAX_STATE_TENSORS (1 << 22)

typedef struct oar_state oar_state;
typedef struct oar_tree oar_tree;

typedef enum {
  OAR_TREE_NONE = 0,
  OAR_TREE_BOOL,
  OAR_TREE_INT,
  OAR_TREE_FLOAT,
  OAR_TREE_TENSOR,
  /* These hold bytes. */
  OAR_TREE_TEXT,    /* UTF-8 */
  OAR_TREE_BYTES,   /* any */
  OAR_TREE_BIG_INT, /* past 64 bits: little-endian two's complement */
  /* These hold items. */
  OAR_TREE_LIST,
  OAR_TREE_TUPLE,
  OAR_TREE_SET,
  OAR_TREE_DICT,    /* in order; a key is any value */
  OAR_TREE_COMPLEX, /* two floats */
  OAR_TREE_RECORD,  /* an object of a class that Oar does not know; see oar_record_part */
} oar_tree_kind;

/* Which Python type a value stands for, where its kind has two. */
typedef enum {
  OAR_HINT_NONE = 0,
  OAR_HINT_SCALAR,       /* a 0-d tensor that is a NumPy scalar */
  OAR_HINT_BYTEARRAY,    /* bytes */
  OAR_HINT_FROZENSET,    /* a set */
  OAR_HINT_ORDERED_DICT, /* a dict */
} oar_tree_hint;

/* The items of a record: what a pickle says of an object. Nothing that it names is ever run. */
typedef enum {
  OAR_RECORD_NAME = 0, /* text, such as "argparse.Namespace" */
  OAR_RECORD_ARGS,     /* a tuple, or none for the class or function itself */
  OAR_RECORD_FIELDS,   /* most often a dict of its attributes */
  OAR_RECORD_ITEMS,    /* a list, for a subclass of list */
  OAR_RECORD_ENTRIES,  /* a dict, for a subclass of dict */
  OAR_RECORD_PARTS,
} oar_record_part;

/* The root of a new state is an empty dict. The caller owns the state. */
OAR_API oar_status oar_state_create(oar_state **state, oar_error *err);
/* Accepts NULL. Tensors that the caller holds stay valid. */
OAR_API void oar_state_destroy(oar_state *state);

OAR_API oar_tree *oar_state_root(const oar_state *state);
/* A dict of text to text. Only safetensors files keep it. */
OAR_API oar_tree *oar_state_metadata(const oar_state *state);

/* ---- Tensors by name ----
 *
 * A tensor's name is its keys and positions joined with "/", such as "optimizer/0/moment". A tensor
 * at the root is "tensor". A name that is taken already gets "#" and the tensor's position. */

typedef struct {
  const char *name;
  oar_tree *value;
  oar_dtype dtype;
  int rank;
  const int64_t *dims;
  size_t bytes;
  size_t lod_levels;
  const oar_lod_level *lod;
  bool in_memory;
  bool has_checksum; /* reading it from its file checks one */
} oar_tensor_entry;

/* Lists the tensors in the tree's order. The list lasts until the state changes. The first call of
 * these three after a change counts as a change itself. */
OAR_API oar_status oar_state_tensors(oar_state *state, const oar_tensor_entry **entries,
                                     size_t *count, oar_error *err);
OAR_API oar_status oar_state_find(oar_state *state, const char *name,
                                  const oar_tensor_entry **entry, oar_error *err);
/* Finds and reads a tensor. The caller owns a reference. */
OAR_API oar_status oar_state_get_tensor(oar_state *state, const char *name, oar_tensor **tensor,
                                        oar_error *err);
/* Adds a CPU tensor, of any strides, to the dict at the root. The state takes its own reference. */
OAR_API oar_status oar_state_add_tensor(oar_state *state, const char *name, oar_tensor *tensor,
                                        oar_error *err);

/* ---- Building a tree ----
 *
 * Each maker gives NULL when out of memory, which the three calls after them accept and report. */

/* None, or a kind that holds items, with none yet. */
OAR_API oar_tree *oar_tree_new(oar_state *state, oar_tree_kind kind);
OAR_API oar_tree *oar_tree_new_bool(oar_state *state, bool truth);
OAR_API oar_tree *oar_tree_new_int(oar_state *state, int64_t integer);
OAR_API oar_tree *oar_tree_new_float(oar_state *state, double real);
OAR_API oar_tree *oar_tree_new_text(oar_state *state, const char *text);
/* A kind that holds bytes. They are copied. */
OAR_API oar_tree *oar_tree_new_bytes(oar_state *state, oar_tree_kind kind, const void *bytes,
                                     size_t size);
/* Takes its own reference. The tensor's LoD must not change afterwards. */
OAR_API oar_tree *oar_tree_new_tensor(oar_state *state, oar_tensor *tensor);
/* Gives `value`, which may be NULL. A hint for another kind is ignored. */
OAR_API oar_tree *oar_tree_with_hint(oar_tree *value, oar_tree_hint hint);

OAR_API oar_status oar_state_set_root(oar_state *state, oar_tree *root, oar_error *err);
OAR_API oar_status oar_tree_append(oar_state *state, oar_tree *container, oar_tree *item,
                                   oar_error *err);
/* Adds to the end of a dict. It does not look for the key. */
OAR_API oar_status oar_tree_add(oar_state *state, oar_tree *dict, oar_tree *key, oar_tree *item,
                                oar_error *err);

/* ---- Reading a tree ----
 *
 * Each accepts NULL, which is none, and gives 0 or NULL for a kind or an index that does not fit.
 */

OAR_API oar_tree_kind oar_tree_kind_of(const oar_tree *value);
OAR_API oar_tree_hint oar_tree_hint_of(const oar_tree *value);
/* False for a value that has only one place among the containers. */
OAR_API bool oar_tree_may_be_shared(const oar_tree *value);
OAR_API int64_t oar_tree_int(const oar_tree *value); /* of a bool too */
OAR_API double oar_tree_float(const oar_tree *value);
/* A zero byte follows them. `size` may be NULL. */
OAR_API const char *oar_tree_bytes(const oar_tree *value, size_t *size);
OAR_API size_t oar_tree_count(const oar_tree *value);
OAR_API oar_tree *oar_tree_item(const oar_tree *value, size_t index);
OAR_API oar_tree *oar_tree_key(const oar_tree *dict, size_t index);
/* The item under a text key, in time linear in the dict. */
OAR_API oar_tree *oar_tree_get(const oar_tree *dict, const char *key);
/* Describes a tensor. The name is NULL. */
OAR_API oar_tensor_entry oar_tree_describe(const oar_tree *value);

/* Gives the caller a reference to a tensor that is in memory, or else reads it from its file and
 * checks it. A read is not kept: each makes a new tensor. */
OAR_API oar_status oar_tree_read(const oar_tree *value, oar_tensor **tensor, oar_error *err);
/* Copies `count` rows, along the first axis, into a new tensor without LoD. Where the format allows
 * it, only the part of the file that holds them is read. */
OAR_API oar_status oar_tree_read_rows(const oar_tree *value, int64_t first, int64_t count,
                                      oar_tensor **tensor, oar_error *err);

OAR_END_DECLS

#endif
