/* Copying many tensors at once, on all threads, between dense memory and tensors of any strides. */
#ifndef OAR_CHECKPOINT_TRANSFER_H
#define OAR_CHECKPOINT_TRANSFER_H

#include "tensor/tensor.h"

/* Two CPU tensors of one type and shape, at least one of them dense. */
typedef struct {
  const oar_tensor *from;
  oar_tensor *to;
  int64_t end; /* the bytes of this pair and of all before it */
} oar_tensor_pair;

/* A zeroed transfer is empty. It borrows its tensors. */
typedef struct {
  oar_tensor_pair *pairs;
  size_t count, capacity;
} oar_transfer;

oar_status oar_transfer_add(oar_transfer *transfer, const oar_tensor *from, oar_tensor *to,
                            oar_error *err);
/* Cannot fail. */
void oar_transfer_run(const oar_transfer *transfer);
void oar_transfer_clear(oar_transfer *transfer);

#endif
