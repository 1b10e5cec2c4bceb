/* The sum of two convolutions of one input is one convolution, where one's window covers the
 * other's. */
#include "passes/match.h"

/* Gives the padding before and after each axis, or false if it is not stated outright. */
static bool find_padding(const oar_node *conv, int64_t padding[4]) {
  const oar_ints given = OAR_ATTR_OF(conv, oar_ints, "paddings");
  for (size_t i = 0; i < 4 && (given.count == 2 || given.count == 4); i++) {
    padding[i] = given.items[i * given.count / 4];
    if (padding[i] < 0 || padding[i] > INT32_MAX) return false;
  }
  return (given.count == 2 || given.count == 4) && OAR_ATTR_OF(conv, int, "padding_algorithm") == 0;
}

static const int64_t *filter_dims(const oar_node *conv) {
  return oar_node_input(conv, "Filter")->constant->shape.dims;
}

/* Gives where the small window lies in the large one. */
static bool covers(const oar_node *large, const oar_node *small, int64_t offsets[2]) {
  int64_t outer[4], inner[4];
  if (!oar_is_linear_conv(large) || !oar_is_linear_conv(small) ||
      oar_first_input(large) != oar_first_input(small) || !find_padding(large, outer) ||
      !find_padding(small, inner))
    return false;
  const int64_t *large_dims = filter_dims(large), *small_dims = filter_dims(small);
  for (int axis = 0; axis < 2; axis++) {
    offsets[axis] = outer[2 * axis] - inner[2 * axis];
    const int64_t after = outer[2 * axis + 1] - inner[2 * axis + 1];
    if (offsets[axis] < 0 || after < 0 ||
        offsets[axis] + small_dims[2 + axis] + after != large_dims[2 + axis])
      return false;
  }
  return large_dims[0] == small_dims[0] && large_dims[1] == small_dims[1] &&
         OAR_ATTR_OF(large, int64_t, "groups") == OAR_ATTR_OF(small, int64_t, "groups");
}

static bool merge(const oar_pass *pass, oar_node *large, const oar_node *small,
                  const int64_t offsets[2]) {
  float *weights = oar_own_weights(pass, large, "Filter"),
        *bias = oar_own_bias(pass, large, filter_dims(large)[0]);
  if (!weights || !bias) return false;
  const int64_t *to = filter_dims(large), *from = filter_dims(small);
  const float *added = oar_constant_floats(oar_node_input(small, "Filter")),
              *added_bias = oar_constant_floats(oar_node_input(small, "Bias"));
  for (int64_t plane = 0; plane < to[0] * to[1]; plane++) {
    for (int64_t y = 0; y < from[2]; y++) {
      for (int64_t x = 0; x < from[3]; x++)
        weights[(plane * to[2] + y + offsets[0]) * to[3] + x + offsets[1]] += *added++;
    }
  }
  for (int64_t c = 0; added_bias && c < to[0]; c++) bias[c] += added_bias[c];
  return true;
}

/* The small convolution is left unread, for the next pass to remove. */
oar_status oar_merge_branches(const oar_pass *pass, oar_block *block) {
  for (size_t position = 0; position < block->node_count; position++) {
    const oar_node *add = block->nodes[position];
    if (!oar_node_is(add, "elementwise_add") || !oar_node_is_plain(add)) continue;
    for (size_t side = 0; side < 2; side++) {
      oar_node *large = oar_sole_producer(block, add->inputs.items[side].value);
      const oar_node *small = oar_sole_producer(block, add->inputs.items[!side].value);
      int64_t offsets[2];
      if (!covers(large, small, offsets)) continue;
      if (!merge(pass, large, small, offsets)) return oar_fail_memory(pass->err);
      large->epilogue = add->epilogue;
      oar_absorb(block, position, large);
      break;
    }
  }
  return OAR_OK;
}
