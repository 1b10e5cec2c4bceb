/* The element-wise part of one step of a recurrent cell, for one sequence. */
#ifndef OAR_KERNELS_CELLS_H
#define OAR_KERNELS_CELLS_H

#include "base/activation.h"
#include "kernels/dispatch.h"

/* A cell's input and sums hold a block of `size` for each gate, in the order given. */
typedef enum {
  OAR_CELL_SIMPLE,     /* candidate */
  OAR_CELL_LSTM,       /* input, forget, candidate, output */
  OAR_CELL_LSTM_FLUID, /* candidate, input, forget, output */
  OAR_CELL_GRU,        /* reset, update, candidate; the reset gate scales the candidate's sum */
  OAR_CELL_GRU_FLUID,  /* update, reset, candidate; it scales the state before that product */
} oar_cell_kind;

typedef struct {
  oar_cell_kind kind;
  int64_t size;
  oar_activation_kind gate, candidate, output; /* none, sigmoid, tanh, or clamp for relu */
  bool update_keeps;     /* in Fluid's GRU, the update gate weighs the old state, not the new */
  const void *peepholes; /* of an LSTM's input, forget and output gates, or NULL */
} oar_cell;

/* `sums` is the state's product with the weights, plus the bias. `hidden` and an LSTM's `memory`
 * are updated in place. Fluid's GRU leaves its gates in `sums`, and the reset state in `memory`. */
typedef void oar_cell_step(const oar_cell *cell, const void *input, void *sums, void *hidden,
                           void *memory);

typedef struct {
  oar_cell_step *open_gates; /* the half of Fluid's GRU that precedes the candidate's product */
  oar_cell_step *finish;
} oar_cells_kernels;

/* For float32, and for float64. */
OAR_DECLARE_KERNELS(cells);
extern const oar_cells_kernels oar_cells_f64;

#endif
