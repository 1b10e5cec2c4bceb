/* A tensor that lies in boxes, each stored by itself. */
#ifndef OAR_CHECKPOINT_PIECES_H
#define OAR_CHECKPOINT_PIECES_H

#include "formats/state.h"

typedef struct {
  oar_tree *source; /* a tensor, which has the box in row-major order from element `first` */
  int64_t first;
  const int64_t *offset, *dims;
} oar_piece;

typedef struct {
  oar_dtype dtype;
  oar_shape shape;
  oar_piece *items;
  size_t count;
} oar_pieces;

/* Adds the elements [begin, end) of a box, which are all that `source` holds. The box must lie
 * inside the whole, whose shape has been checked. */
oar_status oar_pieces_add(oar_state *state, oar_pieces *pieces, oar_tree *source,
                          const oar_shape *offset, const oar_shape *dims, int64_t begin,
                          int64_t end, oar_error *err);

/* Makes a tensor that is put together when it is read. Unless the pieces cover it exactly, it is
 * OAR_DAMAGED, and the message names the ranges. `pieces` must last as long as the state. */
oar_status oar_pieces_join(oar_state *state, const oar_pieces *pieces, const char *folder,
                           oar_tree **value, oar_error *err);

/* Reads a box of any tensor into dense memory, and only from the pieces that it meets. */
oar_status oar_read_box(oar_tree *tensor, const int64_t *offset, const int64_t *dims, void *out,
                        oar_error *err);

#endif
