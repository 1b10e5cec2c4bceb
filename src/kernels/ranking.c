#include "kernels/ranking.h"

#define INSERTION_LIMIT 40
#define COARSE_BITS 12

/* Drops the entries whose leading bits already put them behind `top` others. */
static int64_t drop_hopeless(oar_ranked *entries, int64_t count, int64_t top) {
  uint32_t sizes[1 << COARSE_BITS] = {0}, last = 0;
  for (int64_t i = 0; i < count; i++) sizes[entries[i].key >> (32 - COARSE_BITS)]++;
  for (int64_t ahead = sizes[0]; ahead < top;) ahead += sizes[++last];
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    const oar_ranked entry = entries[i];
    entries[kept] = entry;
    kept += entry.key >> (32 - COARSE_BITS) <= last;
  }
  return kept;
}

static void insertion_sort(oar_ranked *entries, int64_t count) {
  for (int64_t i = 1; i < count; i++) {
    const oar_ranked entry = entries[i];
    int64_t at = i;
    for (; at > 0 && entries[at - 1].key > entry.key; at--) entries[at] = entries[at - 1];
    entries[at] = entry;
  }
}

static void sort_by_byte(const oar_ranked *from, oar_ranked *to, int64_t count, int byte) {
  uint32_t starts[257] = {0};
  for (int64_t i = 0; i < count; i++) starts[(from[i].key >> 8 * byte & 255) + 1]++;
  for (int value = 1; value < 256; value++) starts[value] += starts[value - 1];
  for (int64_t i = 0; i < count; i++) to[starts[from[i].key >> 8 * byte & 255]++] = from[i];
}

int64_t oar_rank(oar_ranked *entries, oar_ranked *spare, int64_t count, int64_t top) {
  if (top < 0 || top > count) top = count;
  if (count > 2 * top + 512) count = drop_hopeless(entries, count, top);
  if (count <= INSERTION_LIMIT) {
    insertion_sort(entries, count);
    return top;
  }
  for (int byte = 0; byte < 4; byte += 2) {
    sort_by_byte(entries, spare, count, byte);
    sort_by_byte(spare, entries, count, byte + 1);
  }
  return top;
}
