/* Putting elements of any type in order. NaN is above every number, and equal elements keep their
 * order. For float32 scores alone, kernels/ranking.h takes half the memory. */
#ifndef OAR_OPS_ORDERING_H
#define OAR_OPS_ORDERING_H

#include "base/common.h"
#include "tensor/dtype.h"

/* Keys compare as unsigned integers, whatever they were made from. */
typedef struct {
  uint64_t key;
  int64_t index;
} oar_keyed;

/* Makes an item from each of `count` elements that lie `stride` apart. */
void oar_make_keys(const void *data, oar_dtype dtype, int64_t stride, int64_t count,
                   bool descending, oar_keyed *items);

/* Finds the `wanted` lowest of `count` items, in order, and gives where they are: in `items` or in
 * `spare`, which is as long. Both are overwritten. */
oar_keyed *oar_order(oar_keyed *items, oar_keyed *spare, int64_t count, int64_t wanted);

#endif
