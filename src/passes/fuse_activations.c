/* Moves activations into the epilogue of the kernel that makes their input. */
#include <math.h>

#include "passes/match.h"

static bool takes_epilogue(const oar_node *node) {
  return node && ((node->op->flags & OAR_OP_EPILOGUE) ||
                  oar_node_is(node, OAR_ARITHMETIC_NAMES "|batch_norm|group_norm|instance_norm"));
}

/* Makes `first` also do `then`, if one activation can. */
static bool compose(oar_activation *first, const oar_activation *then) {
  if (oar_activation_is_identity(first)) {
    *first = *then;
    return true;
  }
  if (then->kind != OAR_ACT_NONE) return false;
  if (!then->affine) return true;
  if (first->affine && !oar_scale_distributes(then->scale)) return false;
  first->shift = first->affine ? first->shift * then->scale + then->shift : then->shift;
  first->scale = first->affine ? first->scale * then->scale : then->scale;
  first->affine = true;
  return true;
}

/* Exporters spell swish and hard swish as x times a gate of x, where the gate may be several nodes.
 */
static bool is_gated(const oar_block *block, const oar_value *x, const oar_value *gate,
                     oar_activation *activation) {
  oar_value *input;
  oar_activation last, shift;
  if (x->use_count != 2 || x->home != block ||
      !oar_node_as_activation(oar_sole_producer(block, gate), &input, &last) || last.affine)
    return false;
  if (input == x) {
    *activation = last.kind == OAR_ACT_SIGMOID
                      ? (oar_activation){OAR_ACT_SWISH, 1}
                      : (oar_activation){OAR_ACT_HARD_SWISH, last.a, last.b};
    return last.kind == OAR_ACT_SIGMOID || last.kind == OAR_ACT_HARD_SIGMOID;
  }
  /* x clamp(x + offset, 0, top) is top times a hard swish. */
  if (last.kind != OAR_ACT_CLAMP || last.a != 0 || !(last.b > 0) || isinf(last.b) ||
      !oar_node_as_activation(oar_sole_producer(block, input), &input, &shift) || input != x ||
      shift.kind != OAR_ACT_NONE || !shift.affine) {
    return false;
  }
  *activation = (oar_activation){
      OAR_ACT_HARD_SWISH, shift.scale / last.b, shift.shift / last.b, true, last.b, -0.0f};
  return true;
}

/* The gate's nodes are left unread, for the next pass to remove. */
static oar_node *find_gated_producer(const oar_block *block, const oar_node *node,
                                     oar_activation *activation) {
  if (!oar_node_is(node, "elementwise_mul") || !oar_node_is_plain(node)) return NULL;
  for (size_t side = 0; side < 2; side++) {
    const oar_value *x = node->inputs.items[side].value;
    if (is_gated(block, x, node->inputs.items[!side].value, activation) &&
        oar_node_is_plain(x->producer ? x->producer : node))
      return x->producer;
  }
  return NULL;
}

/* Models work out sizes and indices in floats and then round them down, so plain arithmetic must
 * round as it is written: no reciprocal for a division, and no two steps merged. */
static bool changes_plain_arithmetic(const oar_node *producer, const oar_node *node) {
  return oar_node_is(producer, OAR_ARITHMETIC_NAMES) && producer->epilogue.kind == OAR_ACT_NONE &&
         (producer->epilogue.affine || oar_node_is(node, "elementwise_div"));
}

static void fuse(oar_block *block, size_t position, oar_node *producer,
                 const oar_activation *activation) {
  if (takes_epilogue(producer) && compose(&producer->epilogue, activation))
    oar_absorb(block, position, producer);
}

oar_status oar_fuse_activations(const oar_pass *pass, oar_block *block) {
  (void)pass;
  oar_activation activation;
  /* Gates go first, since the nodes of one would fuse with each other. */
  for (size_t position = 0; position < block->node_count; position++) {
    oar_node *producer = find_gated_producer(block, block->nodes[position], &activation);
    fuse(block, position, producer, &activation);
  }
  for (size_t position = 0; position < block->node_count; position++) {
    const oar_node *node = block->nodes[position];
    oar_value *input;
    if (!oar_node_as_activation(node, &input, &activation)) continue;
    oar_node *producer = oar_sole_producer(block, input);
    if (!changes_plain_arithmetic(producer, node)) fuse(block, position, producer, &activation);
  }
  return OAR_OK;
}
