/* A classifier's product and its softmax, a block of rows at a time. The scores are written
 * straight to the output, and are still in cache when they are turned into probabilities. */
#include "kernels/softmax.h"
#include "ops/fusions.h"
#include "ops/matrix.h"

#define BLOCK_ROWS 48

static bool accept(oar_call *calls, size_t count, void *plan) {
  (void)count, (void)plan;
  const oar_call *product = &calls[0], *softmax = &calls[1];
  const oar_matrix *weights = product->prepared;
  const oar_axis_split *split = softmax->plan;
  /* A product that asks for scratch has an operand to rearrange first. With few rows, the threads
   * do better to share out the columns. */
  return weights && weights->dtype == OAR_F32 && product->inputs[1].shape.rank == 2 &&
         product->scratch_bytes == 0 && split->inner == 1 &&
         split->size == weights->packed.columns &&
         split->outer >= BLOCK_ROWS * (int64_t)softmax->team->size;
}

static void run_rows(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const oar_call *product = arg, *softmax = product + 1;
  const oar_matrix *weights = product->prepared;
  const int64_t depth = weights->packed.depth, columns = weights->packed.columns;

  float *out = (float *)softmax->outputs->data + begin * columns;
  oar_matrix_multiply(NULL, weights, end - begin,
                      (const float *)product->inputs->data + begin * depth, depth, out, columns,
                      oar_call_epilogue(product));
  oar_softmax()->rows(out, out, end - begin, columns, softmax->node->op->variant);
}

static oar_status run(oar_call *calls, size_t count, void *plan) {
  (void)count, (void)plan;
  const oar_team *team = calls[1].team;
  const int64_t rows = ((const oar_axis_split *)calls[1].plan)->outer;
  const int64_t blocks = oar_round_up(oar_ceil_div(rows, BLOCK_ROWS), team->size);
  oar_parallel_ranges(team, rows, oar_round_up(oar_ceil_div(rows, blocks), BLOCK_ROWS / 8),
                      run_rows, calls);
  return OAR_OK;
}

const oar_fusion oar_fusion_product_softmax = {"product_softmax", 0, accept, run};
