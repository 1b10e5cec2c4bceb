/* The tensor behind the public handle. */
#ifndef OAR_TENSOR_TENSOR_H
#define OAR_TENSOR_TENSOR_H

#include <stdatomic.h>

#include "tensor/dtype.h"
#include "tensor/lod.h"
#include "tensor/shape.h"

struct oar_tensor {
  atomic_long references;
  oar_dtype dtype;
  oar_shape shape;
  oar_lod lod; /* owned */
  void *data;

  /* A tensor on a device never leaves the library, and its `data` is the device's business. Of the
   * functions that read elements, only oar_tensor_copy takes one, and its copy is on the CPU and of
   * the same type. */
  oar_place place;
  oar_status (*download)(const oar_tensor *tensor, void *target, oar_error *err); /* or NULL */

  /* Borrowed memory may be strided, misaligned or byte-swapped, and is then not dense. */
  bool dense, byte_swapped;
  int64_t strides[OAR_MAX_RANK]; /* in bytes; set only where not dense */

  /* Not 0 while the elements are known to be unchanged: no other content has the same version. */
  uint64_t version;

  void (*release)(void *arg);
  void *release_arg;
  size_t owned_bytes; /* of bulk memory at `data` */
};

/* A dense tensor whose elements are not initialised. */
oar_status oar_tensor_allocate(oar_dtype dtype, const oar_shape *shape, oar_tensor **tensor,
                               oar_error *err);

/* A dense tensor over memory inside `base`, which it keeps alive. It has no LoD. */
oar_status oar_tensor_view(oar_tensor *base, oar_dtype dtype, const oar_shape *shape, void *data,
                           oar_tensor **view, oar_error *err);

/* Whether the caller's reference is the only way to reach the elements. */
bool oar_tensor_is_exclusive(const oar_tensor *tensor);

#endif
