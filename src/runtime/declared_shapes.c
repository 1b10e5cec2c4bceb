/* Shape rules work on real sizes. So they are tried twice, with a different number in place of
 * every free size, and an output's size is free if the two answers differ. */
#include "runtime/declared_shapes.h"

#include "base/float_mode.h"
#include "graph/call.h"

/* Large enough for any window, and with enough factors for most reshapes. */
#define TRIAL_SIZE 5040
/* The trial LoD has a sequence for each row. */
#define MAX_TRIAL_SEQUENCES (1 << 20)

typedef struct {
  const oar_graph *graph;
  const oar_block_desc *block;
  oar_var_desc *outputs;
  int successes;
  oar_zone zone;
  oar_operand *values; /* by id; one with no type is not known */
  oar_error *err;
} inference;

static oar_status make_lod(inference *in, oar_operand *operand, int level_count) {
  const int64_t rows = operand->shape.rank ? operand->shape.dims[0] : 1;
  const int64_t sequences = oar_min(rows, MAX_TRIAL_SEQUENCES);
  int64_t *inner = OAR_ZONE_NEW(&in->zone, int64_t, 2 * (sequences + 1));
  oar_lod_level *levels = OAR_ZONE_NEW(&in->zone, oar_lod_level, level_count);
  if (!inner || !levels) return oar_fail_memory(in->err);
  int64_t *outer = inner + sequences + 1;
  for (int64_t i = 0; i <= sequences; i++) inner[i] = outer[i] = i;
  inner[sequences] = rows;
  for (int level = 0; level < level_count; level++) {
    levels[level] = (oar_lod_level){sequences + 1, level + 1 == level_count ? inner : outer};
  }
  operand->lod = (oar_lod){level_count, levels};
  return OAR_OK;
}

static const oar_var_desc *known_argument(const inference *in, size_t index) {
  const oar_var_desc *var = oar_block_desc_find(in->block, in->graph->body.args.items[index]->name);
  return var && var->kind == OAR_DESC_TENSOR && var->dtype && var->shape.rank >= 0 ? var : NULL;
}

static oar_status set_sources(inference *in, int64_t free_size) {
  const oar_graph *graph = in->graph;
  for (size_t id = 0; id < graph->values.count; id++) {
    const oar_tensor *constant = graph->values.items[id]->constant;
    if (!constant) continue;
    in->values[id] =
        (oar_operand){constant->dtype, OAR_DENSE, constant->shape, constant->lod, constant->data};
  }
  for (size_t i = 0; i < graph->body.args.count; i++) {
    const oar_var_desc *var = known_argument(in, i);
    if (!var) continue;
    oar_operand *operand = &in->values[graph->body.args.items[i]->id];
    *operand = (oar_operand){var->dtype, OAR_DENSE, var->shape};
    for (int axis = 0; axis < var->shape.rank; axis++) {
      if (var->shape.dims[axis] < 0) operand->shape.dims[axis] = free_size;
    }
    OAR_TRY(oar_shape_check(&operand->shape, operand->dtype, in->err));
    const int levels = (int)oar_min(var->lod_level, OAR_MAX_LOD_LEVELS);
    if (levels > 0) OAR_TRY(make_lod(in, operand, levels));
  }
  return OAR_OK;
}

/* Leaves the outputs unknown if they depend on data, or on an input that is unknown. */
static oar_status infer_node(inference *in, const oar_node *node) {
  static const oar_team alone = {.size = 1};
  if (!node->op->infer) return OAR_OK;
  oar_call call = {node,
                   node->attrs,
                   .plan = oar_zone_alloc(&in->zone, 1, node->op->plan_size),
                   .inputs = OAR_ZONE_NEW(&in->zone, oar_operand, node->inputs.count),
                   .outputs = OAR_ZONE_NEW(&in->zone, oar_operand, node->outputs.count),
                   .team = &alone,
                   .precision = OAR_PRECISION_EXACT,
                   .zone = &in->zone,
                   .err = in->err};
  if (!call.plan || !call.inputs || !call.outputs) return oar_fail_memory(in->err);
  for (size_t i = 0; i < node->inputs.count; i++) {
    const oar_port *port = &node->inputs.items[i];
    const oar_operand *input = &in->values[port->value->id];
    if (!input->dtype || port->slot >= OAR_SLOT_CAPTURE) return OAR_OK;
    const oar_slot *slot = &node->op->inputs[port->slot];
    if ((slot->flags & OAR_SLOT_SIZES) && !input->data) return OAR_OK;
    if (slot->types && !(slot->types & OAR_TYPE(input->dtype))) {
      return oar_reject(&call, "input %s cannot be %s", slot->name, oar_dtype_name(input->dtype));
    }
    call.inputs[i] = *input;
  }
  OAR_TRY(node->op->infer(&call));
  for (size_t i = 0; i < node->outputs.count; i++) {
    const oar_operand *out = &call.outputs[i];
    OAR_TRY(oar_shape_check(&out->shape, out->dtype, in->err));
    in->values[node->outputs.items[i].value->id] =
        (oar_operand){out->dtype, OAR_DENSE, out->shape, out->lod};
  }
  return OAR_OK;
}

static void merge(oar_var_desc *var, const oar_operand *operand, bool first) {
  if (first && operand->dtype) {
    var->dtype = operand->dtype;
    var->shape = operand->shape;
    var->lod_level = (int)operand->lod.count;
  }
  if (var->shape.rank != operand->shape.rank) var->shape.rank = -1;
  for (int axis = 0; axis < var->shape.rank; axis++) {
    if (var->shape.dims[axis] != operand->shape.dims[axis]) var->shape.dims[axis] = -1;
  }
}

static oar_status try_size(inference *in, int64_t free_size) {
  const oar_block *body = &in->graph->body;
  oar_zone_reset(&in->zone);
  in->values = OAR_ZONE_NEW(&in->zone, oar_operand, in->graph->values.count);
  if (!in->values) return oar_fail_memory(in->err);
  OAR_TRY(set_sources(in, free_size));
  for (size_t i = 0; i < body->node_count; i++) OAR_TRY(infer_node(in, body->nodes[i]));
  for (size_t i = 0; i < body->results.count; i++) {
    merge(&in->outputs[i], &in->values[body->results.items[i]->id], in->successes == 0);
  }
  in->successes++;
  return OAR_OK;
}

/* A size that the rule refuses is no failure. */
static oar_status try_candidate(inference *in, int64_t free_size) {
  if (in->successes >= 2 || free_size <= 0) return OAR_OK;
  return try_size(in, free_size) == OAR_OUT_OF_MEMORY ? OAR_OUT_OF_MEMORY : OAR_OK;
}

static int64_t product_of_fixed(const int64_t *sizes, int64_t count) {
  int64_t product = 1;
  for (int64_t i = 0; i < count; i++) product = oar_size_mul(product, oar_max(sizes[i], 1));
  return product;
}

/* The rule may pin a free size to another input's, or to what a list of sizes leaves for it. */
static oar_status try_sizes_mentioned(inference *in, const oar_op_desc *op) {
  for (size_t i = 0; i < in->graph->body.args.count; i++) {
    const oar_var_desc *var = known_argument(in, i);
    if (!var) continue;
    const int64_t fixed = product_of_fixed(var->shape.dims, var->shape.rank);
    for (size_t a = 0; a < op->attr_count; a++) {
      if (op->attrs[a].kind != OAR_DESC_INTS) continue;
      const int64_t listed = product_of_fixed(op->attrs[a].ints, (int64_t)op->attrs[a].count);
      OAR_TRY(try_candidate(in, listed / fixed));
      if (listed <= TRIAL_SIZE) {
        OAR_TRY(try_candidate(in, listed));
        OAR_TRY(try_candidate(in, 2 * listed));
      }
    }
    for (int axis = 0; axis < var->shape.rank; axis++) {
      OAR_TRY(try_candidate(in, var->shape.dims[axis]));
    }
  }
  return OAR_OK;
}

static oar_status try_sizes(inference *in, const oar_op_desc *op) {
  bool has_free_size = false;
  for (size_t i = 0; i < in->graph->body.args.count; i++) {
    const oar_var_desc *var = known_argument(in, i);
    for (int axis = 0; var && axis < var->shape.rank; axis++) {
      has_free_size |= var->shape.dims[axis] < 0;
    }
  }
  if (!has_free_size) return try_size(in, 0);
  /* With several free sizes, large ones may make more elements than any tensor can have. */
  static const int64_t trials[] = {TRIAL_SIZE, 2 * (int64_t)TRIAL_SIZE, 120, 240};
  for (size_t i = 0; i < OAR_COUNT_OF(trials); i++) OAR_TRY(try_candidate(in, trials[i]));
  return try_sizes_mentioned(in, op);
}

oar_status oar_infer_declarations(const oar_graph *graph, const oar_op_desc *op,
                                  const oar_block_desc *block, oar_var_desc *outputs,
                                  oar_error *err) {
  OAR_USE_DEFAULT_FLOAT_MODE();
  for (size_t i = 0; i < graph->body.results.count; i++) {
    outputs[i] = (oar_var_desc){graph->output_names.items[i], .shape.rank = -1};
  }
  inference in = {graph, block, outputs, .err = err};
  const oar_status status = try_sizes(&in, op);
  oar_zone_clear(&in.zone);
  return oar_error_context(err, status, "operator '%s'", op->type);
}
