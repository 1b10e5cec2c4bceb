#include "tensor/lod.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

oar_status oar_lod_check(oar_lod lod, int64_t rows, oar_error *err) {
  if (lod.count > OAR_MAX_LOD_LEVELS) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "%zu LoD levels are past the limit of %d", lod.count,
                    OAR_MAX_LOD_LEVELS);
  }
  int64_t items = rows;
  for (size_t index = lod.count; index-- > 0;) {
    const oar_lod_level level = lod.levels[index];
    if (level.count == 0 || level.offsets[0] != 0) {
      return oar_fail(err, OAR_INVALID_ARGUMENT,
                      "LoD level %zu must start at 0: it holds offsets, not lengths", index);
    }
    for (size_t i = 1; i < level.count; i++) {
      if (level.offsets[i] < level.offsets[i - 1]) {
        return oar_fail(err, OAR_INVALID_ARGUMENT, "LoD level %zu decreases at entry %zu", index,
                        i);
      }
    }
    if (level.offsets[level.count - 1] != items) {
      return oar_fail(err, OAR_INVALID_ARGUMENT,
                      "LoD level %zu ends at %" PRId64 ", but there are %" PRId64 " %s", index,
                      level.offsets[level.count - 1], items,
                      index + 1 == lod.count ? "rows" : "sequences in the next level");
    }
    items = (int64_t)level.count - 1;
  }
  return OAR_OK;
}

oar_status oar_lod_copy(oar_lod lod, oar_lod *copy, oar_error *err) {
  *copy = (oar_lod){0};
  if (lod.count == 0) return OAR_OK;
  size_t bytes = lod.count * sizeof(oar_lod_level);
  for (size_t i = 0; i < lod.count; i++) bytes += lod.levels[i].count * sizeof(int64_t);
  oar_lod_level *levels = oar_malloc(bytes);
  if (!levels) return oar_fail_memory(err);
  int64_t *offsets = (int64_t *)(levels + lod.count);
  for (size_t i = 0; i < lod.count; i++) {
    const size_t count = lod.levels[i].count;
    if (count) memcpy(offsets, lod.levels[i].offsets, count * sizeof(int64_t));
    levels[i] = (oar_lod_level){count, offsets};
    offsets += count;
  }
  *copy = (oar_lod){lod.count, levels};
  return OAR_OK;
}

void oar_lod_free(oar_lod *lod) {
  oar_free((void *)lod->levels);
  *lod = (oar_lod){0};
}
