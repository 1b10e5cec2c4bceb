#include "kernels/lane_table.h"

oar_lane_table oar_lane_table_begin(int32_t *memory, int64_t count, int taps) {
  const int64_t stride = oar_lane_stride(count);
  return (oar_lane_table){count, stride, taps, memory, memory + taps * stride};
}

void oar_lane_table_finish(oar_lane_table *table, int lanes) {
  table->near = true;
  for (int64_t first = 0; first < table->count; first += lanes) {
    const int64_t used = oar_min(lanes, table->count - first);
    int64_t base = INT32_MAX;
    for (int tap = 0; tap < table->taps; tap++) {
      const int32_t *offsets = table->offsets + tap * table->stride + first;
      for (int lane = 0; lane < used; lane++) base = oar_min(base, offsets[lane]);
    }
    table->bases[first / lanes] = (int32_t)base;
    for (int tap = 0; tap < table->taps; tap++) {
      int32_t *offsets = table->offsets + tap * table->stride + first;
      for (int lane = 0; lane < lanes; lane++) {
        offsets[lane] = lane < used ? (int32_t)(offsets[lane] - base) : 0;
        table->near &= offsets[lane] < 2 * lanes;
      }
    }
  }
}
