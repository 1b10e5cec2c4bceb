#include "ops/ordering.h"

#include <math.h>

#include "tensor/cast.h"

/* Adding 0 joins the two zeros. Negative numbers then have all bits flipped, and others the sign.
 */
static uint64_t key_of_float(float x) {
  const union {
    float real;
    uint32_t bits;
  } own = {x + 0};
  return isnan(x) ? UINT32_MAX : own.bits ^ (-(own.bits >> 31) | 1u << 31);
}

static uint64_t key_of_double(double x) {
  const union {
    double real;
    uint64_t bits;
  } own = {x + 0};
  return isnan(x) ? UINT64_MAX : own.bits ^ (-(own.bits >> 63) | (uint64_t)1 << 63);
}

static uint64_t key_of_integer(int64_t x) { return (uint64_t)x ^ (uint64_t)1 << 63; }

void oar_make_keys(const void *data, oar_dtype dtype, int64_t stride, int64_t count,
                   bool descending, oar_keyed *items) {
  const uint64_t flip = descending ? UINT64_MAX : 0;
#define KEYS(key)                                           \
  for (int64_t i = 0, at = 0; i < count; i++, at += stride) \
    items[i] = (oar_keyed){(key) ^ flip, i};                \
  break
  switch (dtype) {
    case OAR_F32: KEYS(key_of_float(((const float *)data)[at]));
    case OAR_F64: KEYS(key_of_double(((const double *)data)[at]));
    case OAR_I32: KEYS(((const uint32_t *)data)[at] ^ 1u << 31);
    case OAR_I64: KEYS(key_of_integer(((const int64_t *)data)[at]));
    default: KEYS(key_of_float((float)oar_load_real(data, dtype, at))); /* 16 bits or fewer */
  }
}

static bool follows(oar_keyed a, oar_keyed b) {
  return (a.key > b.key) | ((a.key == b.key) & (a.index > b.index));
}

/* Puts `item` at `hole` of a heap whose root is its last in order. */
static void sift_down(oar_keyed *heap, int64_t size, int64_t hole, oar_keyed item) {
  for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
    if (child + 1 < size) child += follows(heap[child + 1], heap[child]);
    if (!follows(heap[child], item)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = item;
}

static void select_by_heap(oar_keyed *items, int64_t count, int64_t wanted) {
  for (int64_t i = wanted / 2 - 1; i >= 0; i--) sift_down(items, wanted, i, items[i]);
  for (int64_t i = wanted; i < count; i++) {
    if (items[i].key < items[0].key) sift_down(items, wanted, 0, items[i]);
  }
  for (int64_t size = wanted - 1; size > 0; size--) {
    const oar_keyed last = items[0];
    sift_down(items, size, 0, items[size]);
    items[size] = last;
  }
}

/* An item's place is how many come before it. That takes no branch that could be mispredicted. */
static void sort_by_counting(const oar_keyed *items, oar_keyed *sorted, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    int64_t place = 0;
    for (int64_t j = 0; j < i; j++) place += items[j].key <= items[i].key;
    for (int64_t j = i + 1; j < count; j++) place += items[j].key < items[i].key;
    sorted[place] = items[i];
  }
}

/* A byte at a time from the lowest, passing over those that all keys share. */
static oar_keyed *sort_by_radix(oar_keyed *items, oar_keyed *spare, int64_t count) {
  uint64_t varying = 0;
  for (int64_t i = 0; i < count; i++) varying |= items[i].key ^ items[0].key;
  for (int shift = 0; shift < 64; shift += 8) {
    if (!(varying >> shift & 255)) continue;
    int64_t places[256] = {0};
    for (int64_t i = 0; i < count; i++) places[items[i].key >> shift & 255]++;
    for (int64_t digit = 0, total = 0; digit < 256; digit++) {
      total += places[digit];
      places[digit] = total - places[digit];
    }
    for (int64_t i = 0; i < count; i++) spare[places[items[i].key >> shift & 255]++] = items[i];
    oar_keyed *const emptied = items;
    items = spare;
    spare = emptied;
  }
  return items;
}

oar_keyed *oar_order(oar_keyed *items, oar_keyed *spare, int64_t count, int64_t wanted) {
  if (wanted == 0) return items;
  if (wanted <= count / 16 + oar_min(count / 4, 12)) {
    select_by_heap(items, count, wanted);
    return items;
  }
  if (count > 40) return sort_by_radix(items, spare, count);
  sort_by_counting(items, spare, count);
  return spare;
}
