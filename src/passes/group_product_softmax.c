/* Groups a matrix product with the softmax of its result. */
#include "passes/group.h"

static size_t find_pair(const oar_block *block, oar_node *last, oar_node *members[OAR_MAX_GROUP]) {
  if (!oar_node_is(last, "softmax|log_softmax")) return 0;
  members[0] = oar_free_producer(block, oar_first_input(last));
  members[1] = last;
  return oar_node_is(members[0], "mul|matmul|matmul_v2") ? 2 : 0;
}

oar_status oar_group_product_softmax(const oar_pass *pass, oar_block *block) {
  return oar_make_groups(pass, block, "product_softmax", find_pair);
}
