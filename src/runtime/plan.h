/* Plans. A block runs as segments: stretches of nodes whose sizes are all known beforehand. Each is
 * planned afresh on every run, so a new shape costs what a repeat does, and nothing is cached. */
#ifndef OAR_RUNTIME_PLAN_H
#define OAR_RUNTIME_PLAN_H

#include "runtime/context.h"

/* Memory that steps write and read. Aliases share one. */
typedef struct oar_buffer {
  int64_t bytes;
  bool written; /* by some step; the values inside a fused group are not */
  bool escapes; /* it outlives the segment, so it is a tensor and not part of the arena */
  size_t last_step;
  int64_t offset;
  oar_tensor *tensor; /* if it escapes; borrowed from a value */
} oar_buffer;

/* Where a call's operands are: a buffer for each port, or NULL for one that is held. */
typedef struct {
  oar_buffer **inputs, **outputs;
} oar_call_buffers;

/* One call, or several under a fusion. A layout conversion is a call too. */
typedef struct {
  oar_call *calls;
  oar_call_buffers *buffers;
  size_t count;
  const oar_fusion *fusion;
  void *fusion_plan;
  oar_buffer scratch;
} oar_step;

typedef struct {
  oar_step *steps;
  size_t step_count;
  size_t end; /* the position of the first node that it does not cover */
} oar_segment;

/* Whether a node ends a segment, and runs alone on whole tensors. */
static inline bool oar_node_is_eager(const oar_node *node) { return !node->op->infer; }

/* Plans as many nodes of [begin, limit) as it can, and at least one. It runs those that only work
 * out sizes. The plan lives in the context's zone. */
oar_status oar_plan_segment(oar_context *context, const oar_block *block, size_t begin,
                            size_t limit, oar_segment *segment);

/* Fills in a call's operands and attributes, and checks them against the schema. */
oar_status oar_call_bind(oar_context *context, const oar_node *node, oar_call *call);

/* Adds the operator's name to an error. */
oar_status oar_node_error(const oar_node *node, oar_status status, oar_error *err);

/* Gives each buffer that is written and does not escape an offset, such that buffers in use at the
 * same time never overlap. Gives the size of the arena, or -1 when out of memory. */
int64_t oar_plan_arena(const oar_segment *segment, oar_zone *zone);

/* Runs a step whose operands have their memory. */
oar_status oar_step_run(oar_context *context, const oar_step *step);

/* Gives the steps their memory, runs them, and leaves held the values that later nodes read. */
oar_status oar_segment_run(oar_context *context, const oar_block *block, size_t begin,
                           const oar_segment *segment);

/* Holds what an output describes, as a view of `base` unless that is already the same. */
oar_status oar_context_hold(oar_context *context, const oar_value *value,
                            const oar_operand *operand, oar_tensor *base);

#endif
