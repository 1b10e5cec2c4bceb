#include "ops/indices.h"

#include <inttypes.h>

void oar_locator_of_slices(oar_locator *locator, const oar_shape *shape, int axis, int64_t count) {
  const oar_axis_split split = oar_split_at_axis(shape, axis);
  locator->items.shape = OAR_SHAPE(split.outer, count);
  locator->items.strides[0] = locator->sizes[0] = split.size;
  locator->index_strides[1] = locator->steps[0] = locator->depth = 1;
  locator->item_size = split.inner;
}

oar_status oar_locator_of_coordinates(oar_locator *locator, const oar_shape *shape,
                                      const oar_shape *index, oar_shape *picked, oar_error *err) {
  const int last = index->rank - 1;
  if (last < 0 || index->dims[last] > shape->rank) {
    return oar_fail(err, OAR_INVALID_ARGUMENT,
                    "an index of shape %s holds no coordinates in shape %s",
                    oar_shape_text(index).text, oar_shape_text(shape).text);
  }
  const int depth = locator->depth = (int)index->dims[last];
  locator->items.shape = OAR_SHAPE(oar_shape_product(index, 0, last));
  locator->index_strides[0] = depth;
  locator->item_size = oar_shape_product(shape, depth, shape->rank);
  for (int axis = 0; axis < depth; axis++) {
    locator->sizes[axis] = shape->dims[axis];
    locator->steps[axis] = oar_shape_product(shape, axis + 1, depth);
  }
  *picked = *index;
  picked->rank = last;
  for (int axis = depth; axis < shape->rank; axis++)
    OAR_TRY(oar_shape_insert(picked, picked->rank, shape->dims[axis], err));
  return OAR_OK;
}

oar_status oar_locator_along_axis(oar_locator *locator, const oar_shape *shape,
                                  const oar_shape *index, int axis, oar_error *err) {
  bool fits = shape->rank > 0 && index->rank == shape->rank;
  for (int i = 0; fits && i < shape->rank; i++)
    fits = i == axis || index->dims[i] <= shape->dims[i] || shape->dims[i] == 1;
  if (!fits) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "an index of shape %s does not fit shape %s",
                    oar_shape_text(index).text, oar_shape_text(shape).text);
  }
  locator->items.shape = *index;
  oar_shape_strides(shape, locator->items.strides);
  oar_shape_strides(index, locator->index_strides);
  locator->item_size = locator->depth = 1;
  locator->sizes[0] = shape->dims[axis];
  locator->steps[0] = locator->items.strides[axis];
  for (int i = 0; i < shape->rank; i++) {
    if (i == axis || shape->dims[i] == 1) locator->items.strides[i] = 0;
  }
  return OAR_OK;
}

oar_status oar_locator_check(const oar_locator *locator, const oar_operand *index, bool from_end,
                             oar_error *err) {
  const int64_t count = oar_count(index);
  for (int level = 0; level < locator->depth; level++) {
    const int64_t size = locator->sizes[level], lowest = from_end ? -size : 0;
    for (int64_t i = level; i < count; i += locator->depth) {
      const int64_t value = oar_index_at(index->data, index->dtype, i);
      if (value >= lowest && value < size) continue;
      return oar_fail(err, OAR_OUT_OF_RANGE,
                      "index %" PRId64 ", at position %" PRId64
                      ", is outside an axis of size %" PRId64,
                      value, i, size);
    }
  }
  return OAR_OK;
}

/* Adds one level of indices to a run of offsets. Unsigned, a negative index looks too large. */
OAR_INLINE bool add_level(const oar_locator *locator, int level, const void *indices,
                          oar_dtype dtype, int64_t position, int64_t run, int64_t *offsets) {
  const int64_t stride = locator->index_strides[locator->items.shape.rank - 1];
  const uint64_t size = locator->sizes[level], step = locator->steps[level];
  for (int64_t i = 0; i < run; i++) {
    uint64_t value = oar_index_at(indices, dtype, position + i * stride + level);
    if (__builtin_expect(value >= size, false) && (value += size) >= size) return false;
    offsets[i] += (int64_t)(value * step);
  }
  return true;
}

bool oar_locate(const oar_locator *locator, const oar_operand *index, int64_t first, int64_t count,
                int64_t *offsets) {
  const oar_view *items = &locator->items;
  const int last = items->shape.rank - 1;
  const int64_t stride = items->strides[last];
  int64_t place[OAR_MAX_RANK];
  for (int axis = last; axis >= 0; axis--) {
    place[axis] = first % items->shape.dims[axis];
    first /= items->shape.dims[axis];
  }
  while (count > 0) {
    int64_t base = 0, position = 0;
    for (int axis = 0; axis <= last; axis++) {
      base += place[axis] * items->strides[axis];
      position += place[axis] * locator->index_strides[axis];
    }
    const int64_t run = oar_min(count, items->shape.dims[last] - place[last]);
    for (int64_t i = 0; i < run; i++) offsets[i] = base + i * stride;
    for (int level = 0; level < locator->depth; level++) {
      const bool inside =
          index->dtype == OAR_I64
              ? add_level(locator, level, index->data, OAR_I64, position, run, offsets)
              : add_level(locator, level, index->data, OAR_I32, position, run, offsets);
      if (!inside) return false;
    }
    offsets += run;
    count -= run;
    place[last] = 0;
    for (int axis = last - 1; axis >= 0 && ++place[axis] == items->shape.dims[axis]; axis--)
      place[axis] = 0;
  }
  return true;
}
