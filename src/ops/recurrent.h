/* The core of gru, gru_unit, lstm and rnn. Sequences of like length form a group, which one thread
 * takes from its first step to its last: the threads never meet, and the states stay in cache. */
#ifndef OAR_OPS_RECURRENT_H
#define OAR_OPS_RECURRENT_H

#include "kernels/cells.h"
#include "ops/matrix.h"

typedef struct {
  oar_cell cell;
  oar_matrix weights;           /* from the state to the gates */
  oar_matrix candidate_weights; /* Fluid's GRU has these apart */
} oar_recurrent_layer;

static inline int64_t oar_cell_gates(oar_cell_kind kind) {
  return kind == OAR_CELL_SIMPLE ? 1 : kind == OAR_CELL_LSTM || kind == OAR_CELL_LSTM_FLUID ? 4 : 3;
}

/* One layer run in one direction. Only `layer`, `input` and `hidden` must be set. */
typedef struct {
  const oar_recurrent_layer *layer;
  bool reverse;
  /* A row for each step. `input` has been multiplied already, and has a block for each gate. */
  const void *input;
  void *hidden, *memory, *gates;
  int64_t hidden_stride;
  /* A row for each sequence. States start as zeros by default. */
  const void *first_hidden, *first_memory;
  void *last_hidden, *last_memory;
} oar_recurrent_pass;

/* Sequence `index` has its steps in the rows first + step * (the batch's step_rows). */
typedef struct {
  int64_t index, first, length;
} oar_track;

typedef struct {
  int64_t count, step_rows;
  oar_track *tracks;
} oar_recurrent_batch;

/* For `infer`: the thread scratch that a batch of `count` sequences needs. */
int64_t oar_recurrent_scratch_bytes(oar_cell_kind kind, int64_t size, oar_dtype dtype,
                                    int64_t count);

/* Runs passes whose cells are of one kind and size side by side. It reorders the tracks. */
void oar_recurrent_run(const oar_call *call, const oar_recurrent_batch *batch,
                       const oar_recurrent_pass *passes, int pass_count);

#endif
