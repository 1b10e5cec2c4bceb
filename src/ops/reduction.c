#include "ops/reduction.h"

#include "base/memory.h"
#include "kernels/copy.h"

enum {
  PIECE_ELEMENTS = 32768, /* the least work that is worth another thread */
  /* A longer axis is reduced in chunks, and then their results are. That gives threads work to
   * share, and keeps the rounding of a sum small. */
  CHUNK_OF_RUN = 2048,
  CHUNK_OF_ROWS = 256,
};

oar_axis_split oar_stored_split(const oar_operand *operand, int axis) {
  if (operand->shape.rank == 0) return (oar_axis_split){1, 1, 1};
  const oar_shape stored = oar_stored_shape(operand);
  return oar_split_at_axis(&stored, oar_stored_axis(operand, axis));
}

typedef struct {
  oar_axis_split split;
  int64_t strips, width;
  oar_columns_task *task;
  void *arg;
} columns_job;

static void run_strips(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const columns_job *job = arg;
  const int64_t size = job->split.size, inner = job->split.inner;
  if (job->strips == 1) {
    job->task(job->arg, (oar_columns){end - begin, size, inner, inner}, begin * size * inner,
              begin * inner);
    return;
  }
  for (int64_t i = begin; i < end; i++) {
    const int64_t block = i / job->strips, column = i % job->strips * job->width;
    job->task(job->arg, (oar_columns){1, size, inner, oar_min(job->width, inner - column)},
              block * size * inner + column, block * inner + column);
  }
}

void oar_parallel_columns(const oar_team *team, oar_axis_split split, oar_columns_task *task,
                          void *arg) {
  /* Strips are as even as whole cache lines allow, and narrow where there is little else to share.
   */
  const bool few = split.outer < 4 && split.size * split.inner > 2 * PIECE_ELEMENTS;
  const int64_t least_strips =
      oar_max(oar_ceil_div(split.inner, OAR_REDUCE_MAX_WIDTH), few ? 2 : 1);
  const int64_t width =
      oar_min(split.inner, oar_round_up(oar_ceil_div(split.inner, least_strips), 16));
  columns_job job = {split, oar_ceil_div(split.inner, width), width, task, arg};
  oar_parallel_ranges(team, split.outer * job.strips,
                      oar_ceil_div(PIECE_ELEMENTS, split.size * width), run_strips, &job);
}

oar_status oar_axes_resolve(oar_ints axes, int rank, unsigned *mask, oar_error *err) {
  *mask = axes.count ? 0 : ~0u;
  for (size_t i = 0; i < axes.count; i++) {
    int axis;
    OAR_TRY(oar_axis_resolve(axes.items[i], rank, &axis, err));
    *mask |= 1u << axis;
  }
  return OAR_OK;
}

void oar_reduction_infer(oar_operand *in, unsigned axes, bool keep_axes, oar_operand *out) {
  oar_shape kept = in->shape, dropped = {0};
  for (int axis = 0; axis < kept.rank; axis++) {
    if (axes >> axis & 1) {
      kept.dims[axis] = 1;
    } else {
      dropped.dims[dropped.rank++] = kept.dims[axis];
    }
  }
  out->shape = keep_axes ? kept : dropped;
  out->layout = OAR_DENSE;
  if (!(axes & 1)) out->lod = in->lod;
  if (oar_layouts_coincide(&kept)) return;
  if (keep_axes || !(axes & 1)) {
    out->layout = in->layout;
  } else {
    in->layout = OAR_DENSE;
  }
}

/* One step: [outer, size, inner] becomes [outer, chunks, inner]. */
typedef struct {
  oar_axis_split split;
  int64_t chunk, chunks;
} pass;

/* What is left to do: the sizes in memory, and which of them are to go. */
typedef struct {
  oar_shape shape;
  unsigned axes;
} remainder_of_work;

static remainder_of_work start(const oar_operand *in, unsigned axes) {
  remainder_of_work work = {oar_stored_shape(in)};
  for (int axis = 0; axis < in->shape.rank; axis++) {
    work.axes |= (axes >> axis & 1) << oar_stored_axis(in, axis);
  }
  return work;
}

/* Takes the longest run of neighbouring axes, which leaves the least for later. False if none. */
static bool next_pass(remainder_of_work *work, pass *next) {
  int64_t *dims = work->shape.dims, size = 1;
  int begin = 0, end = 0;
  for (int first = 0, last; first < work->shape.rank; first = last + 1) {
    for (last = first; last < work->shape.rank && (work->axes >> last & 1 || dims[last] == 1);)
      last++;
    const int64_t own = oar_shape_product(&work->shape, first, last);
    if (own > size) size = own, begin = first, end = last;
  }
  if (size == 1) return false;
  next->split = (oar_axis_split){oar_shape_product(&work->shape, 0, begin), size,
                                 oar_shape_product(&work->shape, end, work->shape.rank)};
  next->chunk = next->split.inner == 1 ? CHUNK_OF_RUN : CHUNK_OF_ROWS;
  if (size < 2 * next->chunk) next->chunk = size;
  next->chunks = oar_ceil_div(size, next->chunk);
  for (int axis = begin; axis < end; axis++) dims[axis] = 1;
  dims[begin] = next->chunks;
  work->axes |= 1u << begin;
  return true;
}

static int64_t bytes_left(const remainder_of_work *work, oar_dtype dtype) {
  return oar_round_up(oar_shape_count(&work->shape) * (int64_t)oar_dtype_size(dtype),
                      OAR_ALIGNMENT);
}

int64_t oar_reduction_scratch_bytes(const oar_operand *in, unsigned axes) {
  if (oar_count(in) == 0) return 0;
  remainder_of_work work = start(in, axes);
  int64_t total = 0, last = 0;
  for (pass step; next_pass(&work, &step); last = bytes_left(&work, in->dtype)) total += last;
  return total;
}

typedef struct {
  pass step;
  oar_reduction how;
  oar_dtype dtype;
  const char *in;
  char *out;
} pass_job;

static void reduce_columns(void *arg, oar_columns columns, int64_t first, int64_t result) {
  const pass_job *job = arg;
  const int64_t size = (int64_t)oar_dtype_size(job->dtype), chunks = job->step.chunks;
  const oar_typed_reductions *kernels = oar_reductions_for(job->dtype);
  if (chunks == 1) {
    kernels->reduce(job->how, columns, job->in + first * size, job->out + result * size);
    return;
  }
  /* The pieces were cut as if each chunk were a whole block, but the last of each may be short. */
  const oar_axis_split split = job->step.split;
  for (int64_t i = 0; i < columns.count; i++, result += split.inner) {
    const int64_t block = result / split.inner, row = block % chunks * job->step.chunk;
    const oar_columns chunk = {1, oar_min(job->step.chunk, split.size - row), split.inner,
                               columns.width};
    first = (block / chunks * split.size + row) * split.inner + result % split.inner;
    kernels->reduce(job->how, chunk, job->in + first * size, job->out + result * size);
  }
}

void oar_reduction_run(const oar_team *team, oar_reduction how, const oar_operand *in,
                       unsigned axes, void *scratch, void *out) {
  remainder_of_work work = start(in, axes);
  pass_job job = {.how = how, .dtype = in->dtype, .in = in->data};
  if (!next_pass(&work, &job.step)) {
    oar_copy_bytes(team, in->data, out, oar_bytes(in));
    return;
  }
  for (bool more = true; more;) {
    const int64_t bytes = bytes_left(&work, in->dtype);
    pass following = job.step;
    more = next_pass(&work, &following);
    job.out = more ? scratch : out;
    const oar_axis_split split = job.step.split;
    oar_parallel_columns(
        team, (oar_axis_split){split.outer * job.step.chunks, job.step.chunk, split.inner},
        reduce_columns, &job);
    if (more) scratch = (char *)scratch + bytes;
    job.in = job.out;
    job.step = following;
  }
}
