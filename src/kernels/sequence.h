/* Loops along one sequence of rows. */
#ifndef OAR_KERNELS_SEQUENCE_H
#define OAR_KERNELS_SEQUENCE_H

#include "kernels/dispatch.h"

#define OAR_VITERBI_BLOCK 64

typedef struct {
  /* Each column's sum, or its largest value, over `divisor`. There is at least one row. */
  void (*pool)(const float *x, int64_t rows, int64_t width, bool largest, float divisor,
               float *out);

  /* From the first row of `scores`, fills the next `steps`: the best score of a path to each tag.
   * moves[from][to] and `scores` have rows of `stride`, a multiple of OAR_VITERBI_BLOCK. */
  void (*viterbi)(const float *moves, const float *emissions, int64_t steps, int64_t tags,
                  int64_t stride, float *scores);
} oar_sequence_kernels;

OAR_DECLARE_KERNELS(sequence);

#endif
