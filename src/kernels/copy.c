/* A copy is simplified to few axes, of which the last two form planes. The planes are cut into
 * tiles that fit the cache, and threads share the tiles. */
#include "kernels/copy.h"

#include <stdlib.h>
#include <string.h>

enum {
  TILE_BYTES = 32 << 10,
  TILE_SIDE = 64,           /* of a transposed tile, in items */
  SERIAL_BYTES = 128 << 10, /* a smaller copy ends before another thread could help */
};

typedef struct {
  const char *source;
  char *target;
  int64_t item_bytes; /* a run that is contiguous on both sides moves as one item */
  int outer_rank;
  oar_copy_axis outer[OAR_COPY_MAX_RANK + 2], rows,
      columns; /* the last two outer axes pick a tile */
  int64_t tile_rows, tile_columns;
  oar_plane_copy *kernel;
} copy_job;

/* Puts the axes in the target's order, without those of size 1, and joins all that can be joined.
 * Gives how many are left. */
static int simplify(oar_copy_axis *axes, int rank) {
  int sorted = 0;
  for (int i = 0; i < rank; i++) {
    const oar_copy_axis axis = axes[i];
    if (axis.size == 1) continue;
    int place = sorted++;
    for (; place > 0 && llabs(axes[place - 1].target) < llabs(axis.target); place--) {
      axes[place] = axes[place - 1];
    }
    axes[place] = axis;
  }
  int kept = 0;
  for (int i = 0; i < sorted; i++) {
    oar_copy_axis axis = axes[i];
    if (kept > 0 && axes[kept - 1].source == axis.source * axis.size &&
        axes[kept - 1].target == axis.target * axis.size) {
      axis.size *= axes[--kept].size;
    }
    axes[kept++] = axis;
  }
  return kept;
}

static oar_copy_axis take_axis(copy_job *job, int index) {
  if (index < 0) return (oar_copy_axis){1, 0, 0};
  const oar_copy_axis axis = job->outer[index];
  job->outer_rank--;
  for (int i = index; i < job->outer_rank; i++) job->outer[i] = job->outer[i + 1];
  return axis;
}

/* Takes the plane out of the outer axes. True if the source runs along its rows. */
static bool choose_plane(copy_job *job) {
  job->columns = take_axis(job, job->outer_rank - 1);
  if (job->item_bytes < 64 && llabs(job->columns.source) > job->item_bytes) {
    for (int i = job->outer_rank - 1; i >= 0; i--) {
      if (job->outer[i].source != job->item_bytes) continue;
      job->rows = take_axis(job, i);
      return true;
    }
  }
  job->rows = take_axis(job, job->outer_rank - 1);
  return false;
}

static void choose_tile(copy_job *job, bool transposed) {
  const int64_t items = oar_max(1, TILE_BYTES / job->item_bytes);
  const int64_t least_rows = transposed ? oar_min(job->rows.size, TILE_SIDE) : 1;
  job->tile_columns =
      oar_min(job->columns.size, oar_round_up(items / least_rows, transposed ? TILE_SIDE : 1));
  job->tile_rows = oar_max(1, items / job->tile_columns);
  if (transposed) job->tile_rows = oar_round_up(job->tile_rows, TILE_SIDE);
  job->tile_rows = oar_min(job->tile_rows, job->rows.size);
}

static oar_copy_axis tiles_along(oar_copy_axis axis, int64_t tile) {
  return (oar_copy_axis){tile == axis.size ? 1 : oar_ceil_div(axis.size, tile), axis.source * tile,
                         axis.target * tile};
}

static void copy_tiles(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const copy_job *job = arg;
  const int last = job->outer_rank - 1;
  int64_t index[OAR_COPY_MAX_RANK + 2], source = 0, target = 0, rest = begin;
  for (int i = last; i >= 0; i--) {
    index[i] = rest ? rest % job->outer[i].size : 0;
    if (rest) rest /= job->outer[i].size;
    source += index[i] * job->outer[i].source;
    target += index[i] * job->outer[i].target;
  }
  for (int64_t tile = begin; tile < end; tile++) {
    oar_copy_axis rows = job->rows, columns = job->columns;
    rows.size = oar_min(job->tile_rows, rows.size - index[last - 1] * job->tile_rows);
    columns.size = oar_min(job->tile_columns, columns.size - index[last] * job->tile_columns);
    job->kernel(job->source + source, job->target + target, rows, columns, job->item_bytes);
    for (int i = last; i >= 0; i--) {
      const oar_copy_axis *axis = &job->outer[i];
      const bool wraps = index[i] + 1 == axis->size;
      const int64_t move = wraps ? -index[i] : 1;
      index[i] += move;
      source += move * axis->source;
      target += move * axis->target;
      if (!wraps) break;
    }
  }
}

void oar_copy_strided(const oar_team *team, int rank, const int64_t *dims, size_t element_size,
                      const void *source, const int64_t *source_strides, void *target,
                      const int64_t *target_strides) {
  copy_job job; /* not zeroed: most copies are tiny */
  const int64_t size = (int64_t)element_size;
  int64_t bytes = size;
  for (int i = 0; i < rank; i++) {
    job.outer[i] = (oar_copy_axis){dims[i], source_strides[i] * size, target_strides[i] * size};
    bytes *= dims[i];
  }
  if (bytes == 0) return;
  job.source = source;
  job.target = target;
  job.item_bytes = size;
  job.outer_rank = simplify(job.outer, rank);
  if (job.outer_rank > 0) {
    const oar_copy_axis *inner = &job.outer[job.outer_rank - 1];
    if (inner->source == size && inner->target == size && inner->size * size <= TILE_BYTES) {
      job.item_bytes *= inner->size;
      job.outer_rank--;
    }
  }
  if (job.outer_rank == 0) {
    memcpy(target, source, bytes);
    return;
  }

  const bool transposed = choose_plane(&job);
  const bool by_vectors = transposed && size == 4 && job.item_bytes == 4 && job.columns.target == 4;
  job.kernel = by_vectors ? oar_copy()->transpose : oar_copy()->move;
  job.tile_rows = job.rows.size;
  job.tile_columns = job.columns.size;
  if (job.tile_rows * job.tile_columns * job.item_bytes > TILE_BYTES) choose_tile(&job, transposed);
  job.outer[job.outer_rank++] = tiles_along(job.rows, job.tile_rows);
  job.outer[job.outer_rank++] = tiles_along(job.columns, job.tile_columns);

  int64_t tiles = 1;
  for (int i = 0; i < job.outer_rank; i++) tiles *= job.outer[i].size;
  if (bytes <= SERIAL_BYTES) {
    copy_tiles(&job, 0, tiles, 0);
  } else {
    oar_parallel_ranges(team, tiles, oar_grain(bytes / tiles), copy_tiles, &job);
  }
}

static const int64_t adjacent = 1, repeated = 0;

void oar_copy_bytes(const oar_team *team, const void *source, void *target, int64_t bytes) {
  oar_copy_strided(team, 1, &bytes, 1, source, &adjacent, target, &adjacent);
}

void oar_fill(const oar_team *team, const void *element, size_t element_size, void *target,
              int64_t count) {
  oar_copy_strided(team, 1, &count, element_size, element, &repeated, target, &adjacent);
}
