/* x + x gate becomes x (1 + gate), where the gate is a kernel's result: a residual squeeze-excite
 * then makes one pass over the map, not two. */
#include "passes/match.h"

oar_status oar_merge_shortcut_gates(const oar_pass *pass, oar_block *block) {
  (void)pass;
  for (size_t position = 0; position < block->node_count; position++) {
    const oar_node *add = block->nodes[position];
    if (!oar_node_is(add, "elementwise_add") || !oar_node_is_plain(add)) continue;
    for (size_t side = 0; side < 2; side++) {
      const oar_value *x = add->inputs.items[side].value;
      oar_node *mul = oar_sole_producer(block, add->inputs.items[!side].value);
      if (!oar_node_is(mul, "elementwise_mul") || !oar_activation_is_identity(&mul->epilogue))
        continue;
      const oar_value *gate_value = oar_other_input(mul, x);
      oar_node *gate = oar_sole_producer(block, gate_value);
      if (oar_other_input(mul, gate_value) != x || !oar_node_is(gate, OAR_CONV2D_NAMES) ||
          gate->epilogue.affine || x->declared.rank != 4)
        continue;
      gate->epilogue.affine = true;
      gate->epilogue.scale = gate->epilogue.shift = 1;
      mul->epilogue = add->epilogue;
      oar_absorb(block, position, mul);
      break;
    }
  }
  return OAR_OK;
}
