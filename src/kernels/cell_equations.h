/* The cells' equations, for vectors of float32 and for single float64 alike. The including file
 * defines `real`, `lanes` of LANES reals, and load, store and activate for them. */
#ifndef OAR_KERNELS_CELL_EQUATIONS_H
#define OAR_KERNELS_CELL_EQUATIONS_H

#include "kernels/cells.h"

typedef struct {
  oar_cell cell;
  const real *input;
  real *sums, *hidden, *memory;
} step;

/* Each of the following works on the lanes from element `i`. */
OAR_INLINE lanes get(const step *s, const real *blocks, int block, int64_t i) {
  return load(blocks + block * s->cell.size + i, s->cell.size - i);
}
OAR_INLINE void put(const step *s, real *blocks, int block, int64_t i, lanes value) {
  store(blocks + block * s->cell.size + i, value, s->cell.size - i);
}
OAR_INLINE lanes total(const step *s, int block, int64_t i) {
  return get(s, s->input, block, i) + get(s, s->sums, block, i);
}

OAR_INLINE lanes lstm_gate(const step *s, int block, int peephole, lanes memory, int64_t i) {
  lanes sum = total(s, block, i);
  if (s->cell.peepholes) sum += memory * get(s, s->cell.peepholes, peephole, i);
  return activate(sum, s->cell.gate);
}

OAR_INLINE void lstm_memory(const step *s, int64_t i) {
  const bool fluid = s->cell.kind == OAR_CELL_LSTM_FLUID;
  const lanes old = get(s, s->memory, 0, i);
  const lanes input = lstm_gate(s, fluid ? 1 : 0, 0, old, i);
  const lanes forget = lstm_gate(s, fluid ? 2 : 1, 1, old, i);
  const lanes candidate = activate(total(s, fluid ? 0 : 2, i), s->cell.candidate);
  put(s, s->memory, 0, i, candidate * input + old * forget);
}

OAR_INLINE void lstm_hidden(const step *s, int64_t i) {
  const lanes memory = get(s, s->memory, 0, i);
  put(s, s->hidden, 0, i, lstm_gate(s, 3, 2, memory, i) * activate(memory, s->cell.output));
}

OAR_INLINE void gru_gates(const step *s, int64_t i) {
  put(s, s->sums, 0, i, activate(total(s, 0, i), s->cell.gate));
  put(s, s->sums, 1, i, activate(total(s, 1, i), s->cell.gate));
}

OAR_INLINE void gru_hidden(const step *s, int64_t i) {
  const lanes reset = get(s, s->sums, 0, i), update = get(s, s->sums, 1, i);
  const lanes candidate =
      activate(get(s, s->input, 2, i) + reset * get(s, s->sums, 2, i), s->cell.candidate);
  put(s, s->hidden, 0, i, update * get(s, s->hidden, 0, i) + (1 - update) * candidate);
}

OAR_INLINE void fluid_gru_hidden(const step *s, int64_t i) {
  const lanes update = get(s, s->sums, 0, i), old = get(s, s->hidden, 0, i);
  const lanes candidate = activate(total(s, 2, i), s->cell.candidate);
  put(s, s->sums, 2, i, candidate);
  put(s, s->hidden, 0, i,
      s->cell.update_keeps ? update * old + (1 - update) * candidate
                           : (1 - update) * old + update * candidate);
}

/* A step is cut into short loops, whose rounds the CPU can overlap. */
#define EACH_LANES for (int64_t i = 0; i < s.cell.size; i += LANES)

static void open_gates(const oar_cell *cell, const void *input, void *sums, void *hidden,
                       void *memory) {
  const step s = {*cell, input, sums, hidden, memory};
  EACH_LANES gru_gates(&s, i);
  EACH_LANES put(&s, memory, 0, i, get(&s, sums, 1, i) * get(&s, hidden, 0, i));
}

static void finish(const oar_cell *cell, const void *input, void *sums, void *hidden,
                   void *memory) {
  const step s = {*cell, input, sums, hidden, memory};
  switch (cell->kind) {
    case OAR_CELL_SIMPLE:
      EACH_LANES put(&s, hidden, 0, i, activate(total(&s, 0, i), s.cell.candidate));
      break;
    case OAR_CELL_LSTM:
    case OAR_CELL_LSTM_FLUID:
      EACH_LANES lstm_memory(&s, i);
      EACH_LANES lstm_hidden(&s, i);
      break;
    case OAR_CELL_GRU:
      EACH_LANES gru_gates(&s, i);
      EACH_LANES gru_hidden(&s, i);
      break;
    case OAR_CELL_GRU_FLUID: EACH_LANES fluid_gru_hidden(&s, i); break;
  }
}

#endif
