/* Two 1 x 1 convolutions with nothing between them are one, which is used where it is the cheaper.
 */
#include "passes/match.h"

/* The most multiplications that working out one merged filter may add to a load. */
#define MAX_MERGING_WORK (1 << 25)

static bool is_dense_pointwise(const oar_node *conv) {
  return oar_is_linear_pointwise(conv) && OAR_ATTR_OF(conv, int64_t, "groups") == 1;
}

static void add_scaled(float *restrict sums, const float *restrict row, float factor,
                       int64_t count) {
  enum { RUN = 8 }; /* a fixed length, which compilers vectorise at any level */
  int64_t i = 0;
  for (; i + RUN <= count; i += RUN) {
    for (int lane = 0; lane < RUN; lane++) sums[i + lane] += factor * row[i + lane];
  }
  for (; i < count; i++) sums[i] += factor * row[i];
}

/* The first convolution is left unread, for the next pass to remove. */
static bool merge(const oar_pass *pass, const oar_node *first, oar_node *second) {
  const oar_tensor *inner = oar_node_input(first, "Filter")->constant,
                   *outer = oar_node_input(second, "Filter")->constant;
  const int64_t in = inner->shape.dims[1], between = inner->shape.dims[0],
                out = outer->shape.dims[0];
  if (outer->shape.dims[1] != between || oar_size_mul(in * between, out) > MAX_MERGING_WORK ||
      in * out >= (in + out) * between)
    return true;
  const float *inner_bias = oar_constant_floats(oar_node_input(first, "Bias"));
  float *weights = oar_new_weights(pass, second, "Filter", &OAR_SHAPE(out, in, 1, 1)),
        *bias = oar_own_bias(pass, second, out);
  if (!weights || !bias) return false;
  for (int64_t row = 0; row < out; row++) {
    for (int64_t k = 0; k < between; k++) {
      const float factor = ((const float *)outer->data)[row * between + k];
      add_scaled(weights + row * in, (const float *)inner->data + k * in, factor, in);
      if (inner_bias) bias[row] += factor * inner_bias[k];
    }
  }
  second->inputs.items[0].value = oar_first_input(first);
  return true;
}

oar_status oar_merge_pointwise(const oar_pass *pass, oar_block *block) {
  for (size_t position = 0; position < block->node_count; position++) {
    oar_node *second = block->nodes[position];
    const oar_node *first =
        is_dense_pointwise(second) ? oar_sole_producer(block, oar_first_input(second)) : NULL;
    if (is_dense_pointwise(first) && !merge(pass, first, second)) return oar_fail_memory(pass->err);
  }
  return OAR_OK;
}
