/* A state's tree by name, and the two records that checkpoints put in one. */
#ifndef OAR_CHECKPOINT_OUTLINE_H
#define OAR_CHECKPOINT_OUTLINE_H

#include "formats/state.h"

/* Arguments: the whole's shape and the offset. Its tensor is the record's fields, and so keeps the
 * name of the whole. */
#define OAR_SHARD_RECORD "oar.Shard"
/* Argument: the name of the file that holds the tensor. */
#define OAR_STORED_RECORD "oar.Stored"

bool oar_tree_is_record(const oar_tree *value, const char *name);
bool oar_tree_has_record(const oar_tree *value, const char *name);
/* A NumPy scalar is a plain value. */
static inline bool oar_tree_is_array(const oar_tree *value) {
  return value->kind == OAR_TREE_TENSOR && value->hint != OAR_HINT_SCALAR;
}
bool oar_tree_has_array(const oar_tree *value);

/* Reads a tuple or list of sizes, none negative. */
bool oar_tree_to_shape(const oar_tree *value, oar_shape *shape);

typedef struct {
  oar_tree *part;
  oar_shape whole, offset;
} oar_shard;

/* Checks that the part lies inside the whole. */
oar_status oar_shard_parse(const oar_tree *record, oar_shard *shard, oar_error *err);

/* Gives the value that stands for `tensor` in a copy. Tensors come in the order of oar_index. */
typedef oar_status oar_tensor_copier(void *arg, const oar_tree *tensor, oar_tree **copy,
                                     oar_error *err);
/* Copies a tree that is within the limits. A NULL copier shares tensors that are in memory. */
oar_status oar_tree_copy(oar_state *to, const oar_tree *value, oar_tensor_copier *copier, void *arg,
                         oar_tree **copy, oar_error *err);

/* A value that has a name. A branch is a dict, or a list or tuple with an array in it. */
typedef struct oar_part {
  const char *name; /* "" at the root */
  oar_tree *value;
  oar_tree *key; /* NULL unless the parent is a dict */
  struct oar_part *parent;
  size_t slot;           /* in the parent's `items` */
  struct oar_part *next; /* in the order of a walk, parents first */
  struct oar_part *last; /* of those under it, or itself */
  bool is_branch;
  void *note; /* for the user of the outline */
} oar_part;

typedef struct {
  oar_part *root;
  oar_map by_name;
  oar_zone zone;
} oar_outline;

/* The outline is to be cleared whatever the result. */
oar_status oar_outline_build(oar_outline *outline, oar_tree *root, oar_error *err);
void oar_outline_clear(oar_outline *outline);

#endif
