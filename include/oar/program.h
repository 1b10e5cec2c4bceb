/* Programs: blocks of operators over named variables, built in code or read from a file, and run on
 * a scope. Operators have the types, slots and attributes of Paddle's ProgramDesc. Any number of
 * threads may read or run a program at once, but none while it is being changed. */
#ifndef OAR_PROGRAM_H
#define OAR_PROGRAM_H

#include "oar/model.h"
#include "oar/scope.h"

OAR_BEGIN_DECLS

typedef struct {
  size_t count;
  const char *const *items;
} oar_strings;

/* The numbers of Paddle's VarType. A file may hold others. */
typedef enum {
  OAR_DESC_TENSOR = 7,
  OAR_DESC_SELECTED_ROWS = 8,
  OAR_DESC_FEED_MINIBATCH = 9,
  OAR_DESC_FETCH_LIST = 10,
  OAR_DESC_STEP_SCOPES = 11,
  OAR_DESC_TENSOR_ARRAY = 13,
  OAR_DESC_READER = 15,
  OAR_DESC_RAW = 17,
  OAR_DESC_TEXT = 25,
} oar_var_desc_kind;

/* A variable as a program declares it. */
typedef struct {
  const char *name;
  oar_var_desc_kind kind; /* 0 is a tensor */
  oar_dtype dtype;
  int rank;            /* -1 if it is not known */
  const int64_t *dims; /* -1 is a free size */
  int lod_level;
  bool persistable;     /* it lives in the scope, and not just for one run */
  bool need_check_feed; /* a feed must have this type, this rank and the sizes that are not free */
  bool is_parameter, stop_gradient;
} oar_var;

/* The numbers of Paddle's AttrType. The comment names the field that holds the values. */
typedef enum {
  OAR_DESC_INT,      /* ints */
  OAR_DESC_FLOAT,    /* reals */
  OAR_DESC_STRING,   /* strings */
  OAR_DESC_INTS,     /* ints */
  OAR_DESC_FLOATS,   /* reals */
  OAR_DESC_STRINGS,  /* strings */
  OAR_DESC_BOOLEAN,  /* ints */
  OAR_DESC_BOOLEANS, /* ints */
  OAR_DESC_BLOCK,    /* ints */
  OAR_DESC_LONG,     /* ints */
  OAR_DESC_BLOCKS,   /* ints */
  OAR_DESC_LONGS,    /* ints */
  OAR_DESC_FLOAT64S, /* reals */
  OAR_DESC_VAR,      /* strings */
  OAR_DESC_VARS,     /* strings */
  OAR_DESC_FLOAT64,  /* reals */
} oar_attr_desc_kind;

static inline bool oar_attr_desc_is_text(oar_attr_desc_kind kind) {
  return kind == OAR_DESC_STRING || kind == OAR_DESC_STRINGS || kind == OAR_DESC_VAR ||
         kind == OAR_DESC_VARS;
}
static inline bool oar_attr_desc_is_real(oar_attr_desc_kind kind) {
  return kind == OAR_DESC_FLOAT || kind == OAR_DESC_FLOATS || kind == OAR_DESC_FLOAT64 ||
         kind == OAR_DESC_FLOAT64S;
}

/* A single value is a list of one. Paddle's SCALAR kinds are read as the plain kind that fits. */
typedef struct {
  const char *name;
  oar_attr_desc_kind kind;
  size_t count;
  const int64_t *ints;
  const double *reals;
  const char *const *strings;
  size_t byte_count; /* of a single string that may hold zeros; 0 if it ends at its first */
} oar_attr_desc;

typedef struct {
  const char *name;
  oar_strings vars;
} oar_slot_desc;

typedef struct {
  size_t count;
  oar_slot_desc *items;
} oar_slot_descs;

typedef struct {
  const char *type;
  oar_slot_descs inputs, outputs;
  size_t attr_count;
  oar_attr_desc *attrs;
} oar_op_desc;

/* Shorthand, in C, for the fields of an oar_op_desc:
 *   {"scale", OAR_SLOTS(OAR_SLOT("X", "x")), OAR_SLOTS(OAR_SLOT("Out", "y")),
 *    OAR_WITH(OAR_FLOAT_ATTR("scale", 2))} */
#define OAR_LENGTH_OF(type, ...) (sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define OAR_COUNTED(type, ...) OAR_LENGTH_OF(type, __VA_ARGS__), ((type[]){__VA_ARGS__})
#define OAR_NAMES(...) ((oar_strings){OAR_COUNTED(const char *, __VA_ARGS__)})
#define OAR_SLOT(name, ...) ((oar_slot_desc){name, OAR_NAMES(__VA_ARGS__)})
#define OAR_SLOTS(...) ((oar_slot_descs){OAR_COUNTED(oar_slot_desc, __VA_ARGS__)})
#define OAR_WITH(...) .attr_count = OAR_COUNTED(oar_attr_desc, __VA_ARGS__)
#define OAR_VALUES_ATTR(name, kind, field, type, ...)                       \
  ((oar_attr_desc){name, OAR_DESC_##kind, OAR_LENGTH_OF(type, __VA_ARGS__), \
                   .field = (type[]){__VA_ARGS__}})
#define OAR_BOOL_ATTR(name, value) OAR_VALUES_ATTR(name, BOOLEAN, ints, int64_t, value)
#define OAR_INT_ATTR(name, value) OAR_VALUES_ATTR(name, INT, ints, int64_t, value)
#define OAR_INTS_ATTR(name, ...) OAR_VALUES_ATTR(name, INTS, ints, int64_t, __VA_ARGS__)
#define OAR_FLOAT_ATTR(name, value) OAR_VALUES_ATTR(name, FLOAT, reals, double, value)
#define OAR_FLOATS_ATTR(name, ...) OAR_VALUES_ATTR(name, FLOATS, reals, double, __VA_ARGS__)
#define OAR_STRING_ATTR(name, value) OAR_VALUES_ATTR(name, STRING, strings, const char *, value)

/* Checks the operator against its schema and runs it. Its inputs and outputs are variables of the
 * scope. If it fails, no output changes. */
OAR_API oar_status oar_op_run(const oar_op_desc *op, oar_scope *scope, oar_place place,
                              oar_error *err);

typedef struct oar_program oar_program;

/* The caller owns each program that these make. A new one has an empty block 0. */
OAR_API oar_status oar_program_create(oar_program **program, oar_error *err);
/* `for_test` sets "is_test" wherever an operator has it. */
OAR_API oar_status oar_program_clone(const oar_program *source, bool for_test, oar_program **clone,
                                     oar_error *err);
/* A clone with only the operators and variables that lead from `feeds` to `fetches`. */
OAR_API oar_status oar_program_prune(const oar_program *source, oar_strings feeds,
                                     oar_strings fetches, oar_program **pruned, oar_error *err);
/* Reads a ProgramDesc or a PIR program. */
OAR_API oar_status oar_program_parse(const void *bytes, size_t size, oar_program **program,
                                     oar_error *err);
/* Accepts NULL. */
OAR_API void oar_program_destroy(oar_program *program);

/* Gives the program as a ProgramDesc, in a 1-D uint8 tensor that the caller owns. */
OAR_API oar_status oar_program_serialize(const oar_program *program, oar_tensor **bytes,
                                         oar_error *err);
/* Writes the same to a file, which a crash leaves whole or as it was. */
OAR_API oar_status oar_program_save(const oar_program *program, const char *path, oar_error *err);

/* What the readers return is borrowed until the program next changes. A block, position or name
 * that is not there gives 0, false or NULL. */
OAR_API size_t oar_program_block_count(const oar_program *program);
OAR_API bool oar_program_block_parent(const oar_program *program, size_t block, size_t *parent);
OAR_API size_t oar_program_var_count(const oar_program *program, size_t block);
OAR_API bool oar_program_var(const oar_program *program, size_t block, size_t index, oar_var *var);
/* Looks in the block, then up its parents. */
OAR_API bool oar_program_find_var(const oar_program *program, size_t block, const char *name,
                                  oar_var *var);
OAR_API size_t oar_program_op_count(const oar_program *program, size_t block);
OAR_API const oar_op_desc *oar_program_op(const oar_program *program, size_t block, size_t index);

/* These copy what they are given. */
OAR_API oar_status oar_program_add_block(oar_program *program, size_t parent, size_t *block,
                                         oar_error *err);
/* Adds the variable to the block, or replaces the block's declaration of it. */
OAR_API oar_status oar_program_declare(oar_program *program, size_t block, const oar_var *var,
                                       oar_error *err);

#define OAR_AT_END SIZE_MAX

/* Checks the operator against its schema, and puts it before position `index`. Outputs that are not
 * declared become tensors of the block. Each output takes the type, shape and LoD level that follow
 * from the inputs' declarations; where they depend on data, it keeps those that it had. If this
 * fails, the block's operators are as they were. */
OAR_API oar_status oar_program_insert_op(oar_program *program, size_t block, size_t index,
                                         const oar_op_desc *op, oar_error *err);
OAR_API oar_status oar_program_append_op(oar_program *program, const oar_op_desc *op,
                                         oar_error *err); /* at the end of block 0 */
OAR_API oar_status oar_program_remove_op(oar_program *program, size_t block, size_t index,
                                         oar_error *err);
OAR_API oar_status oar_program_set_attr(oar_program *program, size_t block, size_t index,
                                        const oar_attr_desc *attr, oar_error *err);

typedef struct {
  oar_strings feed_names;
  oar_tensor *const *feeds; /* borrowed, and of any strides */
  oar_strings fetch_names;
  oar_place place;
  int threads;                    /* 0 is oar_cpu_count() */
  const oar_run_options *options; /* may be NULL */
} oar_run_request;

/* Runs block 0. A variable that is read before it is written or fed comes from the scope, and each
 * persistable one that is written goes there when the run has succeeded. On success the caller owns
 * each of `fetched`, which share memory with nothing. The program keeps what it worked out for its
 * last few sets of names, so that a repeat is quick. A NULL request has no feeds or fetches. */
OAR_API oar_status oar_program_run(const oar_program *program, oar_scope *scope,
                                   const oar_run_request *request, oar_tensor **fetched,
                                   oar_error *err);

/* Where variables are stored: all in the file `combined`, in byte order of their names, or else
 * each in the file of its name in `folder`. */
typedef struct {
  const char *folder, *combined;
} oar_var_files;

OAR_API oar_status oar_scope_save(oar_scope *scope, oar_strings names, oar_var_files files,
                                  oar_error *err);
/* Changes no variable unless all are read. If `program` is not NULL, each tensor must have the
 * shape that it declares. */
OAR_API oar_status oar_scope_load(oar_scope *scope, oar_strings names, oar_var_files files,
                                  const oar_program *program, oar_place place, oar_error *err);

/* Saves an inference model: the program, pruned and cloned for test, with feed and fetch operators,
 * and its persistable variables. With a NULL scope it saves only the program. */
OAR_API oar_status oar_program_save_model(const oar_program *program, oar_scope *scope,
                                          oar_strings feeds, oar_strings fetches,
                                          const char *program_path, oar_var_files files,
                                          oar_error *err);
/* Loads what oar_model_load does, as a program that the caller owns and its parameters in `scope`.
 * `params_path` may be NULL. */
OAR_API oar_status oar_program_load_model(const char *path, const char *params_path,
                                          oar_scope *scope, oar_program **program, oar_error *err);
/* Call `visit` with each variable of the program's feed or fetch operators, in column order. */
OAR_API oar_status oar_program_list_feeds(const oar_program *program,
                                          void (*visit)(void *arg, const char *name), void *arg,
                                          oar_error *err);
OAR_API oar_status oar_program_list_fetches(const oar_program *program,
                                            void (*visit)(void *arg, const char *name), void *arg,
                                            oar_error *err);

OAR_END_DECLS

#endif
