/* LoD: the offsets that cut a tensor's rows into nested sequences. */
#ifndef OAR_TENSOR_LOD_H
#define OAR_TENSOR_LOD_H

#include "base/error.h"
#include "oar/tensor.h"

/* A borrowed view, outermost level first. A zeroed one is no LoD. */
typedef struct {
  size_t count;
  const oar_lod_level *levels;
} oar_lod;

/* Checks that the levels are well formed, and that the innermost ends at `rows`. */
oar_status oar_lod_check(oar_lod lod, int64_t rows, oar_error *err);

/* Copies into one heap block, which is `copy->levels`. */
oar_status oar_lod_copy(oar_lod lod, oar_lod *copy, oar_error *err);
void oar_lod_free(oar_lod *lod);

#endif
