/* Maximum and average pooling: sliding, adaptive and global. */
#include "kernels/pool.h"

#include <float.h>
#include <inttypes.h>

#include "ops/maps.h"
#include "ops/window.h"

enum { X };
enum { OUT, MASK };

/* Global pooling cuts an image into pieces of about this size, whatever the number of threads. */
#define PIECE_BYTES (64 << 10)
#define PIECE_LEAST_PIXELS 32
/* Windows of up to this many rows are pooled in one pass. Taller ones pool the columns first. */
#define ONE_PASS_ROWS 3

typedef struct {
  oar_window_attrs window;
  oar_ints ksize;
  int pooling_type, data_format;
  bool global_pooling, adaptive, exclusive, count_overhang;
} pool_attrs;

typedef struct {
  oar_maps maps;
  oar_window window;
  bool whole, narrow;
  int64_t piece_pixels, pieces;
  int64_t spans_at[OAR_MAP_AXES], partials_at, begins_at, counts_at,
      divisors_at; /* in the scratch memory */
} pool_plan;

typedef struct {
  const oar_call *call;
  const oar_maps *maps;
  oar_pool_kind kind;
  const oar_pool_span *spans[OAR_MAP_AXES];
  oar_pool_lanes lanes;
  const void *in;
  void *out;
} pool_job;

static oar_pool_span span_of(const pool_attrs *attrs, const pool_plan *plan, int axis,
                             int64_t index) {
  const int64_t in = plan->maps.in[axis], out = plan->maps.out[axis];
  if (attrs->adaptive) {
    const int64_t begin = index * in / out, count = oar_ceil_div((index + 1) * in, out) - begin;
    return (oar_pool_span){begin, count, (float)count};
  }
  const oar_window_axis *window = &plan->window.axes[axis];
  const int64_t first = index * window->stride - window->pad_before, end = first + window->kernel;
  const int64_t begin = oar_max(first, 0), inside = oar_min(end, in) - begin;
  int64_t divisor = inside;
  if (!attrs->exclusive) {
    /* Paddle counts as much padding after the input as there is before it. */
    divisor = (attrs->count_overhang ? end : oar_min(end, in + window->pad_before)) - first;
  }
  return (oar_pool_span){oar_min(begin, in - 1), oar_max(inside, 0), (float)divisor};
}

static oar_status plan_sizes(oar_call *call, pool_plan *plan) {
  const pool_attrs *attrs = call->attrs;
  oar_maps *maps = &plan->maps;
  const int unused = OAR_MAP_AXES - maps->rank;
  const int64_t *in = maps->in + unused;
  if (!attrs->global_pooling && attrs->ksize.count != (size_t)maps->rank) {
    return oar_reject(call, "ksize has %zu values where %d are needed", attrs->ksize.count,
                      maps->rank);
  }
  const int64_t *ksize = attrs->global_pooling ? in : attrs->ksize.items;
  if (!attrs->adaptive) {
    const oar_window_attrs *window =
        attrs->global_pooling ? &(oar_window_attrs){0} : &attrs->window;
    OAR_TRY(oar_window_init(&plan->window, maps->rank, in, ksize, window, call->err));
    oar_window_output_sizes(&plan->window, OAR_MAP_AXES, maps->out);
    return OAR_OK;
  }
  for (int index = 0; index < maps->rank; index++) {
    if (ksize[index] < 1 || oar_size_mul(ksize[index], in[index]) == INT64_MAX) {
      return oar_reject(call, "cannot pool %" PRId64 " values to %" PRId64, in[index],
                        ksize[index]);
    }
    maps->out[unused + index] = ksize[index];
  }
  return OAR_OK;
}

/* The output and the spans, which every path has. */
static oar_status plan_spans(oar_call *call, pool_plan *plan) {
  const pool_attrs *attrs = call->attrs;
  oar_operand *x = oar_in(call, X);
  OAR_TRY(oar_maps_init(call, &plan->maps, x, call->node->op->variant, attrs->data_format));
  OAR_TRY(plan_sizes(call, plan));
  OAR_TRY(oar_maps_output(call, &plan->maps, x, oar_out(call, OUT)));
  for (int axis = 0; axis < OAR_MAP_AXES; axis++) {
    plan->spans_at[axis] =
        oar_scratch_add(&call->scratch_bytes, plan->maps.out[axis], sizeof(oar_pool_span));
  }
  return OAR_OK;
}

static bool pools_whole_images(const pool_attrs *attrs, const pool_plan *plan) {
  for (int axis = 0; axis < OAR_MAP_AXES; axis++) {
    if (plan->maps.out[axis] != 1) return false;
    if (span_of(attrs, plan, axis, 0).count != plan->maps.in[axis]) return false;
  }
  return true;
}

static oar_status pool_infer(oar_call *call) {
  pool_plan *plan = call->plan;
  const oar_maps *maps = &plan->maps;
  OAR_TRY(plan_spans(call, plan));
  if (oar_in(call, X)->dtype != OAR_F32 || oar_count(oar_out(call, OUT)) == 0) return OAR_OK;

  int64_t *scratch = &call->scratch_bytes;
  plan->whole = pools_whole_images(call->attrs, plan);
  if (plan->whole) {
    plan->piece_pixels =
        oar_round_up(oar_ceil_div(PIECE_BYTES, maps->channels * 4), PIECE_LEAST_PIXELS);
    plan->pieces = oar_ceil_div(oar_map_pixels(maps->in), plan->piece_pixels);
    if (plan->pieces > 1) {
      plan->partials_at =
          oar_scratch_add(scratch, maps->images * plan->pieces * maps->channels, sizeof(float));
    }
    return OAR_OK;
  }
  const int64_t in_width = maps->in[OAR_WIDTH], out_width = maps->out[OAR_WIDTH];
  int64_t row = in_width * maps->channels;
  plan->narrow = oar_lane_table_suits(maps->channels, in_width, out_width, oar_pool()->lanes);
  if (plan->narrow) {
    const int64_t count = out_width * maps->channels;
    plan->begins_at = oar_scratch_add(scratch, oar_lane_table_size(count, 1), sizeof(int32_t));
    plan->counts_at = oar_scratch_add(scratch, oar_lane_stride(count), sizeof(int32_t));
    plan->divisors_at = oar_scratch_add(scratch, oar_lane_stride(count), sizeof(float));
    row = 2 * row + OAR_LANE_SLACK;
  }
  oar_scratch_add(&call->thread_scratch_bytes, row, sizeof(float));
  return OAR_OK;
}

static pool_job begin_job(const oar_call *call) {
  const pool_attrs *attrs = call->attrs;
  const pool_plan *plan = call->plan;
  pool_job job = {call, &plan->maps, attrs->pooling_type, .in = oar_in(call, X)->data,
                  .out = oar_out(call, OUT)->data};
  for (int axis = 0; axis < OAR_MAP_AXES; axis++) {
    oar_pool_span *spans = oar_scratch_at(call, plan->spans_at[axis]);
    for (int64_t i = 0; i < plan->maps.out[axis]; i++) spans[i] = span_of(attrs, plan, axis, i);
    job.spans[axis] = spans;
  }
  return job;
}

static void for_each_row(pool_job *job, oar_range_task *task) {
  const oar_maps *maps = job->maps;
  const int64_t rows = oar_maps_rows(maps);
  const int64_t bytes = oar_bytes(oar_in(job->call, X)) + oar_bytes(oar_out(job->call, OUT));
  oar_parallel_ranges(job->call->team, rows, oar_grain(bytes / rows), task, job);
}

static float whole_divisor(const pool_job *job) {
  return job->spans[OAR_DEPTH]->divisor * job->spans[OAR_HEIGHT]->divisor *
         job->spans[OAR_WIDTH]->divisor;
}

static void pool_piece(void *arg, int64_t index, int thread) {
  (void)thread;
  const pool_job *job = arg;
  const pool_plan *plan = job->call->plan;
  const int64_t pixels = oar_map_pixels(job->maps->in), channels = job->maps->channels;
  const int64_t image = index / plan->pieces, first = index % plan->pieces * plan->piece_pixels;
  float *partials = oar_scratch_at(job->call, plan->partials_at);
  oar_pool()->whole(job->kind, (const float *)job->in + (image * pixels + first) * channels, 1,
                    oar_min(plan->piece_pixels, pixels - first), channels, 1,
                    partials + index * channels);
}

static void pool_images(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pool_job *job = arg;
  const pool_plan *plan = job->call->plan;
  const bool cut = plan->pieces > 1;
  const float *in = cut ? oar_scratch_at(job->call, plan->partials_at) : job->in;
  const int64_t count = cut ? plan->pieces : oar_map_pixels(job->maps->in),
                channels = job->maps->channels;
  oar_pool()->whole(job->kind, in + begin * count * channels, end - begin, count, channels,
                    whole_divisor(job), (float *)job->out + begin * channels);
}

static void pool_whole_images(pool_job *job) {
  const pool_plan *plan = job->call->plan;
  const oar_maps *maps = job->maps;
  int64_t count = oar_map_pixels(maps->in);
  if (plan->pieces > 1) {
    oar_parallel_for(job->call->team, maps->images * plan->pieces, pool_piece, job);
    count = plan->pieces;
  }
  oar_parallel_ranges(job->call->team, maps->images, oar_grain(count * maps->channels * 4),
                      pool_images, job);
}

static void spread_spans_over_lanes(pool_job *job) {
  const pool_plan *plan = job->call->plan;
  const int64_t channels = job->maps->channels, width = job->maps->out[OAR_WIDTH];
  oar_lane_table begins =
      oar_lane_table_begin(oar_scratch_at(job->call, plan->begins_at), width * channels, 1);
  int32_t *counts = oar_scratch_at(job->call, plan->counts_at);
  float *divisors = oar_scratch_at(job->call, plan->divisors_at);
  int64_t longest = 0, i = 0;
  for (int64_t x = 0; x < width; x++) {
    const oar_pool_span span = job->spans[OAR_WIDTH][x];
    longest = oar_max(longest, span.count);
    for (int64_t c = 0; c < channels; c++, i++) {
      begins.offsets[i] = (int32_t)(span.begin * channels + c);
      counts[i] = (int32_t)span.count;
      divisors[i] = span.divisor;
    }
  }
  for (; i < begins.stride; i++) {
    counts[i] = 0;
    divisors[i] = 1;
  }
  oar_lane_table_finish(&begins, oar_pool()->lanes);
  job->lanes = (oar_pool_lanes){begins, counts, divisors, longest};
}

static void pool_rows(void *arg, int64_t begin, int64_t end, int thread) {
  const pool_job *job = arg;
  const pool_plan *plan = job->call->plan;
  const oar_maps *maps = job->maps;
  const oar_pool_kernels *kernels = oar_pool();
  const int64_t channels = maps->channels, width = maps->out[OAR_WIDTH];
  const int64_t length = maps->in[OAR_WIDTH] * channels;
  float *columns = oar_thread_scratch(job->call, thread);

  oar_map_row row = oar_maps_row(maps, begin);
  for (int64_t index = begin; index < end; index++, oar_maps_next_row(maps, &row)) {
    const oar_pool_span z = job->spans[OAR_DEPTH][row.z], y = job->spans[OAR_HEIGHT][row.y];
    const float *in =
        (const float *)job->in + oar_maps_input_row(maps, row.image, z.begin, y.begin);
    oar_pool_rows rows = {in, z.count > 0 ? y.count : 0, length};
    if (plan->narrow || z.count > 1 || y.count > ONE_PASS_ROWS) {
      for (int64_t slice = 0; slice < oar_max(z.count, 1); slice++) {
        rows.first = in + slice * maps->in[OAR_HEIGHT] * length;
        kernels->columns(job->kind, rows, length, slice > 0, columns);
      }
      rows = (oar_pool_rows){columns, 1};
    }
    float *out = (float *)job->out + index * width * channels;
    const float divisor = z.divisor * y.divisor;
    if (plan->narrow) {
      kernels->narrow_pixels(job->kind, columns, channels, &job->lanes, divisor, out);
    } else {
      kernels->pixels(job->kind, rows, channels, job->spans[OAR_WIDTH], width, divisor, out);
    }
  }
}

/* One output of the scalar path, and the first pixel of the image that holds its maximum. */
typedef struct {
  double value;
  int64_t pixel;
} pooled;

OAR_INLINE pooled pool_window(const pool_job *job, oar_pool_kind kind, oar_dtype dtype,
                              oar_map_row row, int64_t column, int64_t channel) {
  const oar_maps *maps = job->maps;
  const oar_pool_span zs = job->spans[OAR_DEPTH][row.z], ys = job->spans[OAR_HEIGHT][row.y];
  const oar_pool_span xs = job->spans[OAR_WIDTH][column];
  const int64_t origin = oar_maps_input_row(maps, row.image, 0, 0) + channel;
  pooled result = {kind == OAR_POOL_MAX ? -FLT_MAX : 0, -1};
  for (int64_t z = zs.begin; z < zs.begin + zs.count; z++) {
    for (int64_t y = ys.begin; y < ys.begin + ys.count; y++) {
      const int64_t first = (z * maps->in[OAR_HEIGHT] + y) * maps->in[OAR_WIDTH] + xs.begin;
      for (int64_t pixel = first; pixel < first + xs.count; pixel++) {
        const int64_t at = origin + pixel * maps->channels;
        const double x =
            dtype == OAR_F32 ? ((const float *)job->in)[at] : ((const double *)job->in)[at];
        if (kind == OAR_POOL_MEAN) {
          result.value += x;
        } else { /* with no branch, which would be a coin toss */
          result.pixel += (pixel - result.pixel) & -(int64_t)(x > result.value);
          result.value = x > result.value ? x : result.value;
        }
      }
    }
  }
  if (kind == OAR_POOL_MEAN) result.value /= (double)zs.divisor * ys.divisor * xs.divisor;
  return result;
}

OAR_INLINE void pool_scalar_rows_of(const pool_job *job, oar_pool_kind kind, oar_dtype dtype,
                                    int64_t begin, int64_t end) {
  const oar_maps *maps = job->maps;
  const oar_operand *mask = oar_out(job->call, MASK);
  int64_t at = begin * maps->out[OAR_WIDTH] * maps->channels;
  oar_map_row row = oar_maps_row(maps, begin);
  for (int64_t index = begin; index < end; index++, oar_maps_next_row(maps, &row)) {
    for (int64_t x = 0; x < maps->out[OAR_WIDTH]; x++) {
      for (int64_t channel = 0; channel < maps->channels; channel++, at++) {
        const pooled result = pool_window(job, kind, dtype, row, x, channel);
        if (dtype == OAR_F32) {
          ((float *)job->out)[at] = (float)result.value;
        } else {
          ((double *)job->out)[at] = result.value;
        }
        if (mask) ((int32_t *)mask->data)[at] = (int32_t)result.pixel;
      }
    }
  }
}

/* For float64, and for maxima with their positions. */
static void pool_scalar_rows(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pool_job *job = arg;
  if (oar_in(job->call, X)->dtype == OAR_F32) {
    pool_scalar_rows_of(job, OAR_POOL_MAX, OAR_F32, begin, end);
  } else {
    pool_scalar_rows_of(job, job->kind, OAR_F64, begin, end);
  }
}

static oar_status pool_run(oar_call *call) {
  const pool_plan *plan = call->plan;
  pool_job job = begin_job(call);
  if (oar_in(call, X)->dtype != OAR_F32 || oar_out(call, MASK)) {
    for_each_row(&job, pool_scalar_rows);
  } else if (plan->whole) {
    pool_whole_images(&job);
  } else {
    if (plan->narrow) spread_spans_over_lanes(&job);
    for_each_row(&job, pool_rows);
  }
  return OAR_OK;
}

static oar_status pool_with_index_infer(oar_call *call) {
  oar_operand *mask = oar_out(call, MASK);
  if (!mask) return pool_infer(call);
  pool_plan *plan = call->plan;
  OAR_TRY(plan_spans(call, plan));
  if (oar_map_pixels(plan->maps.in) > INT32_MAX) {
    return oar_reject(call, "a map has more pixels than the int32 mask can number");
  }
  oar_operand_like(mask, oar_out(call, OUT));
  mask->dtype = OAR_I32;
  return OAR_OK;
}

#define WINDOW_SPECS                                                                          \
  OAR_WINDOW_ATTRS(pool_attrs), OAR_ATTR_AS("ceil_mode", BOOL, pool_attrs, window.ceil_mode), \
      OAR_ATTR(INTS, pool_attrs, ksize), OAR_ATTR(BOOL, pool_attrs, global_pooling),          \
      OAR_ATTR(BOOL, pool_attrs, adaptive)

static const oar_attr_spec pool_specs[] = {
    WINDOW_SPECS,
    OAR_ATTR(CHOICE, pool_attrs, pooling_type, .choices = "max|avg"),
    OAR_ATTR(CHOICE, pool_attrs, data_format, .choices = OAR_MAP_FORMATS),
    OAR_ATTR(BOOL, pool_attrs, exclusive, .number = 1),
    /* Paddle 1.x: an average that is not exclusive always divides by the whole window. */
    OAR_ATTR(BOOL, pool_attrs, count_overhang),
};
static const oar_attr_spec with_index_specs[] = {WINDOW_SPECS};

#define POOL(op_name, rank, specs, infer_function, ...)                                       \
  {                                                                                           \
    .name = (op_name), .inputs = {{"X", .types = OAR_TYPE(OAR_F32) | OAR_TYPE(OAR_F64)}},     \
    .outputs = {__VA_ARGS__}, OAR_ATTRS(pool_attrs, specs), .plan_size = sizeof(pool_plan),   \
    .flags = OAR_OP_ANY_LAYOUT, .variant = (rank), .infer = (infer_function), .run = pool_run \
  }

OAR_OP_FAMILY(pool, POOL("pool2d", 2, pool_specs, pool_infer, {"Out"}),
              POOL("pool3d", 3, pool_specs, pool_infer, {"Out"}),
              POOL("max_pool2d_with_index", 2, with_index_specs, pool_with_index_infer, {"Out"},
                   {"Mask", OAR_SLOT_OPTIONAL}),
              POOL("max_pool3d_with_index", 3, with_index_specs, pool_with_index_infer, {"Out"},
                   {"Mask", OAR_SLOT_OPTIONAL}));
