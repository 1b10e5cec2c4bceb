/* Groups softmax(Q K + mask) V. The mask is optional, and so is a dropout that does nothing. */
#include "passes/group.h"

static bool multiplies_activations(const oar_node *node) {
  return oar_node_is(node, "matmul_v2") && node->inputs.count == 2 &&
         !node->inputs.items[1].value->constant && !OAR_ATTR_OF(node, bool, "trans_x");
}

static bool is_identity(const oar_node *node) {
  oar_value *input;
  oar_activation activation;
  return oar_node_is(node, "dropout") && oar_node_as_activation(node, &input, &activation) &&
         oar_activation_is_identity(&activation);
}

static bool adds_mask(const oar_node *node) {
  return oar_node_is(node, "elementwise_add") && OAR_ATTR_OF(node, int64_t, "axis") == -1 &&
         oar_activation_is_identity(&node->epilogue);
}

static size_t find_attention(const oar_block *block, oar_node *last,
                             oar_node *members[OAR_MAX_GROUP]) {
  if (!multiplies_activations(last) || OAR_ATTR_OF(last, bool, "trans_y")) return 0;
  oar_node *before = oar_free_producer(block, oar_first_input(last)),
           *dropout = is_identity(before) ? before : NULL;
  oar_node *softmax = dropout ? oar_free_producer(block, oar_first_input(dropout)) : before;
  if (!oar_node_is(softmax, "softmax")) return 0;
  before = oar_free_producer(block, oar_first_input(softmax));
  oar_node *mask = adds_mask(before) ? before : NULL;
  oar_node *scores = mask ? oar_free_producer(block, oar_first_input(mask)) : before;
  /* The kernel adds the mask before any epilogue. */
  if (!multiplies_activations(scores) || (mask && !oar_activation_is_identity(&scores->epilogue)))
    return 0;
  oar_node *const all[] = {scores, mask, softmax, dropout, last};
  size_t count = 0;
  for (size_t i = 0; i < OAR_COUNT_OF(all); i++) {
    if (all[i]) members[count++] = all[i];
  }
  return count;
}

oar_status oar_group_attention(const oar_pass *pass, oar_block *block) {
  return oar_make_groups(pass, block, "attention", find_attention);
}
