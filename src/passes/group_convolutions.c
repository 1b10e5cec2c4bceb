/* Groups each straight run of convolutions, with the residual additions and channel scales along
 * it. */
#include "passes/group.h"

/* Only a transposed convolution whose windows tile the output can be a link in a chain. */
static bool tiles_exactly(const oar_node *node) {
  const oar_shape *filter = &oar_node_input(node, "Filter")->constant->shape;
  const oar_ints strides = OAR_ATTR_OF(node, oar_ints, "strides");
  return filter->rank == 4 && strides.count == 2 && strides.items[0] == filter->dims[2] &&
         strides.items[1] == filter->dims[3];
}

static bool is_convolution(const oar_node *node) {
  if (!oar_node_is(node, OAR_CONV2D_NAMES "|conv2d_transpose") ||
      !oar_constant_floats(oar_node_input(node, "Filter")))
    return false;
  return oar_conv_is_nchw(node) && !oar_declared_single_pixel(oar_first_input(node)) &&
         (!oar_node_is(node, "conv2d_transpose") || tiles_exactly(node));
}

static bool is_map(const oar_value *value) {
  return value->declared.rank == 4 && !oar_declared_single_pixel(value) && !value->constant;
}

static bool takes_addend(const oar_node *node) {
  return oar_node_is(node, "conv2d") && is_convolution(node) &&
         OAR_ATTR_OF(node, int64_t, "groups") == 1 && oar_activation_is_identity(&node->epilogue);
}

/* The input by which a chain reaches the node, or NULL if it cannot be in one. */
static const oar_value *chain_input(const oar_block *block, const oar_node *node) {
  if (is_convolution(node)) return oar_first_input(node);
  const bool adds = oar_node_is(node, "elementwise_add");
  for (size_t side = 0; side < 2 && (adds || oar_node_is(node, "elementwise_mul")); side++) {
    const oar_value *main = node->inputs.items[side].value,
                    *other = node->inputs.items[!side].value;
    if (adds ? is_map(other) && takes_addend(oar_free_producer(block, main))
             : is_map(main) && oar_declared_single_pixel(other) && !other->constant)
      return main;
  }
  return NULL;
}

static size_t find_chain(const oar_block *block, oar_node *last, oar_node *members[OAR_MAX_GROUP]) {
  oar_node *backwards[OAR_MAX_GROUP];
  size_t count = 0;
  for (oar_node *node = last; node && count < OAR_MAX_GROUP;) {
    const oar_value *input = chain_input(block, node);
    if (!input || (oar_node_is(node, "elementwise_add") && count + 1 == OAR_MAX_GROUP)) break;
    backwards[count++] = node;
    node = oar_free_producer(block, input);
  }
  for (size_t i = 0; i < count; i++) members[i] = backwards[count - 1 - i];
  return count;
}

oar_status oar_group_convolutions(const oar_pass *pass, oar_block *block) {
  return oar_make_groups(pass, block, "conv_chain", find_chain);
}
