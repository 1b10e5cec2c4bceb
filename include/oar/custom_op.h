/* Custom operators: give Oar a function for an operator that it lacks, then load the model. */
#ifndef OAR_CUSTOM_OP_H
#define OAR_CUSTOM_OP_H

#include "oar/program.h"

OAR_BEGIN_DECLS

/* One run of the operator. It and all that it gives last until the function returns. */
typedef struct oar_custom_call oar_custom_call;

typedef struct {
  const char *name;
  oar_attr_desc_kind kind; /* OAR_DESC_INTS, OAR_DESC_FLOATS or OAR_DESC_STRINGS */
} oar_custom_attr;

typedef struct {
  const char *name;
  /* Up to 12 slots each, with the names and in the order of the definition in Paddle. As there, a
   * name with "@VECTOR" takes a list, and one with "@OPTIONAL" may be absent. */
  oar_strings inputs, outputs;
  /* The attributes that the function reads. Others are ignored. */
  size_t attr_count;
  const oar_custom_attr *attrs;
  /* Allocates and fills every output. Several threads may call it at once. On failure it may leave
   * a message in `err`, which is never NULL. */
  oar_status (*run)(oar_custom_call *call, void *arg, oar_error *err);
  void *arg;
  /* Set it if the function is random or has side effects. Otherwise Oar may run it once at load if
   * its inputs are constants, and not at all if nothing reads its outputs. */
  bool has_effects;
} oar_custom_op;

/* Copies the definition and keeps it for the life of the process. The name must be new. */
OAR_API oar_status oar_custom_op_register(const oar_custom_op *op, oar_error *err);

/* Slots and attributes go by their positions in the definition. */
OAR_API size_t oar_custom_call_input_count(const oar_custom_call *call, size_t slot);
OAR_API size_t oar_custom_call_output_count(const oar_custom_call *call, size_t slot);

/* A dense tensor on the CPU, to be read and not changed. NULL if there is none. */
OAR_API const oar_tensor *oar_custom_call_input(const oar_custom_call *call, size_t slot,
                                                size_t item);

/* A single value is a list of one, and an absent attribute has a count of 0. */
OAR_API oar_attr_desc oar_custom_call_attr(const oar_custom_call *call, size_t index);

/* Makes an output, which counts against the memory limit. `*tensor` is borrowed, and its elements
 * are not initialised. Its LoD may be set. */
OAR_API oar_status oar_custom_call_allocate(oar_custom_call *call, size_t slot, size_t item,
                                            oar_dtype dtype, int rank, const int64_t *dims,
                                            oar_tensor **tensor);

/* Runs `task` for each index below `count` on the run's threads, and returns when all are done.
 * `thread` is below oar_cpu_count(). Calls must not nest. */
OAR_API void oar_custom_call_parallel_for(const oar_custom_call *call, int64_t count,
                                          void (*task)(void *arg, int64_t index, int thread),
                                          void *arg);

OAR_END_DECLS

#endif
