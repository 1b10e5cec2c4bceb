/* A program as Paddle describes it: blocks of operators over named variables. Both file formats are
 * read into this form, code builds it, and lowering turns it into a graph. */
#ifndef OAR_GRAPH_PROGRAM_H
#define OAR_GRAPH_PROGRAM_H

#include "base/map.h"
#include "graph/op.h"

typedef struct {
  const char *name;
  oar_var_desc_kind kind;
  oar_dtype dtype;
  oar_shape shape; /* a size of -1 is free, and the rank is -1 if it is not known */
  int lod_level;
  bool persistable, is_parameter, stop_gradient, need_check_feed;
} oar_var_desc;

/* A name is looked for in its own block, then up the parents. A parent comes before its child. */
typedef struct oar_block_desc {
  size_t index;
  struct oar_block_desc *parent; /* NULL in block 0 */
  size_t var_count, op_count;    /* either may be lowered to drop entries from the end */
  oar_var_desc **vars;
  oar_op_desc **ops;
  oar_map vars_by_name;
} oar_block_desc;

/* What a file says of its origin. It is zeroed in a program that was built in code. */
typedef struct {
  const char *format; /* static: "ProgramDesc" or "PIR" */
  int64_t version;
  bool lacks_op_versions; /* a ProgramDesc from before Paddle 2.0 */
} oar_program_origin;

struct oar_program {
  oar_zone zone; /* holds all that the program points to */
  size_t block_count;
  oar_block_desc **blocks;
  oar_program_origin origin;
  uint64_t revision;               /* for whoever edits a program that was already lowered */
  struct oar_run_cache *run_cache; /* the scope executor's; oar_program_destroy frees it */
};

/* These copy what they are given, and give NULL or false only when out of memory. A new program has
 * an empty block 0. */
oar_program *oar_program_new(void);
void oar_program_free(oar_program *program);
oar_block_desc *oar_program_new_block(oar_program *program, oar_block_desc *parent);
/* The block's own variable of that name, made if need be as a tensor of unknown type and rank. */
oar_var_desc *oar_block_desc_declare(oar_program *program, oar_block_desc *block, const char *name);
oar_op_desc *oar_block_desc_append(oar_program *program, oar_block_desc *block, const char *type);
/* Each replaces a slot or attribute of the same name. `slots` is an operator's inputs or outputs.
 */
bool oar_slot_descs_set(oar_program *program, oar_slot_descs *slots, const char *name,
                        oar_strings vars);
bool oar_op_desc_set_attr(oar_program *program, oar_op_desc *op, const oar_attr_desc *attr);
/* `kind` is one whose values are `ints`. */
bool oar_op_desc_set_int(oar_program *program, oar_op_desc *op, const char *name,
                         oar_attr_desc_kind kind, int64_t value);

/* PIR does not name the slots of a custom operator. They are "#0", "#1" and so on, which lowering
 * takes as positions in the schema. */
#define OAR_SLOT_BY_POSITION '#'

/* Refuses a child for a block that is already OAR_MAX_BLOCK_DEPTH deep. */
#define OAR_MAX_BLOCK_DEPTH 64
oar_status oar_block_desc_check_depth(const oar_block_desc *parent, oar_error *err);

/* NULL, or an empty list, if there is none. */
oar_var_desc *oar_block_desc_find(const oar_block_desc *block, const char *name);
oar_strings oar_slot_descs_find(const oar_slot_descs *slots, const char *name);
oar_attr_desc *oar_op_desc_find_attr(const oar_op_desc *op, const char *name);
/* The first value of an integer attribute, or `fallback`. */
int64_t oar_op_desc_int(const oar_op_desc *op, const char *name, int64_t fallback);

/* The variables of the "feed" or "fetch" operators, in the order of their columns. The list lies in
 * `zone`, and the names in the program. */
oar_status oar_program_feeds(const oar_program *program, oar_zone *zone, oar_strings *names,
                             oar_error *err);
oar_status oar_program_fetches(const oar_program *program, oar_zone *zone, oar_strings *names,
                               oar_error *err);

typedef struct {
  size_t count;
  const oar_var_desc **items;
} oar_var_descs;

/* The variables that a parameter file holds, in its order. False means out of memory. */
bool oar_program_parameters(const oar_program *program, oar_zone *zone, oar_var_descs *parameters);

#endif
