#include "ops/offload.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A team grows until each thread has about this many members. */
#define MEMBERS_PER_THREAD 4
/* Interleaved teams stay this many to a group, so that their loads fill a memory transaction. */
#define INTERLEAVED_TEAMS 8
/* A reduction is cut into parts while the device is short of groups and each has work. */
#define GROUPS_PER_UNIT 4
#define MEMBERS_PER_PART_THREAD 16
/* It is also cut so that no thread adds more than this, which bounds the rounding error. */
#define LONGEST_SUM 64

oar_epilogue oar_epilogue_of(const oar_activation *activation) {
  return (oar_epilogue){activation->kind, activation->affine, activation->a,
                        activation->b,    activation->scale,  activation->shift};
}

static void add_axis(oar_walk *walk, int size, const int *strides) {
  const int inner = walk->rank - 1;
  bool continues = inner >= 0;
  for (int i = 0; continues && i < OAR_WALK_TENSORS; i++)
    continues = strides[i] == (int64_t)walk->strides[i][inner] * walk->sizes[inner];
  walk->count *= size;
  if (continues) {
    walk->sizes[inner] *= size;
    return;
  }
  for (int i = 0; i < OAR_WALK_TENSORS; i++) walk->strides[i][walk->rank] = strides[i];
  walk->sizes[walk->rank++] = size;
}

oar_walk oar_walk_of(const oar_shape *shape, unsigned axes,
                     const int64_t *const strides[OAR_WALK_TENSORS]) {
  oar_walk walk = {.count = 1};
  for (;;) {
    int next = -1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
      if (!(axes >> axis & 1) || shape->dims[axis] == 1) continue;
      if (next < 0 || llabs(strides[0][axis]) < llabs(strides[0][next])) next = axis;
    }
    if (next < 0) return walk;
    int steps[OAR_WALK_TENSORS];
    for (int i = 0; i < OAR_WALK_TENSORS; i++) steps[i] = strides[i] ? (int)strides[i][next] : 0;
    add_axis(&walk, (int)shape->dims[next], steps);
    axes &= ~(1u << next);
  }
}

void oar_broadcast_strides(const oar_operand *operand, int axis, int64_t strides[OAR_MAX_RANK]) {
  int64_t own[OAR_MAX_RANK];
  oar_operand_strides(operand, own);
  memset(strides, 0, OAR_MAX_RANK * sizeof *strides);
  for (int i = 0; i < operand->shape.rank; i++) {
    if (operand->shape.dims[i] > 1) strides[axis + i] = own[i];
  }
}

oar_status oar_call_copy(const oar_call *call, oar_dtype dtype, const void *source,
                         const oar_view *from, void *target, const oar_view *to) {
  if (!call->device) {
    oar_view_copy(call->team, dtype, source, from, target, to);
    return OAR_OK;
  }
  const oar_copy_params params = {
      oar_walk_of(&to->shape, OAR_ALL_AXES, OAR_STRIDES(to->strides, from->strides)),
      (int)oar_dtype_size(dtype), (int)to->offset, (int)from->offset};
  return oar_launch_kernel(call, copy, &params, oar_groups_for(params.walk.count), target, source);
}

oar_status oar_call_fill(const oar_call *call, oar_dtype dtype, const void *element, void *target,
                         const oar_view *to) {
  static const oar_view everywhere;
  if (!call->device) return oar_call_copy(call, dtype, element, &everywhere, target, to);
  uint32_t bits[2] = {0};
  memcpy(bits, element, oar_dtype_size(dtype));
  const oar_fill_params params = {oar_walk_of(&to->shape, OAR_ALL_AXES, OAR_STRIDES(to->strides)),
                                  (int)oar_dtype_size(dtype), (int)to->offset, bits[0], bits[1]};
  return oar_launch_kernel(call, fill, &params, oar_groups_for(params.walk.count), target);
}

oar_status oar_launch_map(const oar_call *call, const oar_device_map *map) {
  const oar_operand *out = call->outputs;
  int64_t strides[3][OAR_MAX_RANK];
  oar_operand_strides(out, strides[0]);
  oar_broadcast_strides(map->a, map->axes[0], strides[1]);
  if (map->b) oar_broadcast_strides(map->b, map->axes[1], strides[2]);
  const oar_map_params params = {
      oar_walk_of(&out->shape, OAR_ALL_AXES,
                  OAR_STRIDES(strides[0], strides[1], map->b ? strides[2] : NULL)),
      map->operation, map->constant,
      map->epilogue ? oar_epilogue_of(map->epilogue) : (oar_epilogue){0}};
  return oar_launch_kernel(call, map, &params, oar_groups_for(params.walk.count), out->data,
                           map->a->data, oar_address(map->b));
}

oar_sets oar_sets_of(const oar_shape *shape, unsigned axes, const int64_t *strides,
                     const int64_t *second_strides) {
  oar_sets of = {oar_walk_of(shape, ~axes, OAR_STRIDES(strides, second_strides)),
                 oar_walk_of(shape, axes, OAR_STRIDES(strides, second_strides)), .width = 1};
  of.interleaved = of.sets.strides[0][0] == 1;
  const int64_t teams = of.interleaved ? oar_min(of.sets.count, INTERLEAVED_TEAMS) : 1;
  while (2 * teams * of.width <= OAR_GROUP_THREADS &&
         of.width * MEMBERS_PER_THREAD < of.members.count)
    of.width *= 2;
  return of;
}

int64_t oar_groups_for_sets(const oar_sets *sets, int parts) {
  return oar_groups_for((int64_t)sets->sets.count * parts * sets->width);
}

oar_sets oar_sets_of_split(oar_axis_split split) {
  return oar_sets_of(&OAR_SHAPE(split.outer, split.size, split.inner), 1 << 1,
                     (int64_t[]){split.size * split.inner, split.inner, 1}, (int64_t[]){0, 1, 0});
}

static int count_parts(const oar_device *device, const oar_sets *sets) {
  const int64_t wanted = GROUPS_PER_UNIT * oar_device_units(device) / oar_groups_for_sets(sets, 1);
  const int64_t worthwhile = sets->members.count / (sets->width * MEMBERS_PER_PART_THREAD);
  const int64_t needed = oar_ceil_div(sets->members.count, (int64_t)sets->width * LONGEST_SUM);
  return (int)oar_max(needed, oar_min(wanted, worthwhile));
}

int64_t oar_reduce_scratch_bytes(const oar_device *device, const oar_sets *sets) {
  const int parts = count_parts(device, sets);
  return parts > 1 ? (int64_t)sizeof(float) * parts * sets->sets.count : 0;
}

oar_status oar_launch_reduce(const oar_call *call, const oar_sets *sets, int operation,
                             double divisor) {
  const float identity = operation == OAR_MAP_MAXIMUM   ? -INFINITY
                         : operation == OAR_MAP_MINIMUM ? INFINITY
                                                        : (float)(operation == OAR_MAP_MULTIPLY);
  oar_reduce_params params = {*sets, operation, count_parts(call->device, sets), identity, 1};
  const oar_device_address *source = call->inputs->data;
  if (params.parts > 1) {
    OAR_TRY(oar_launch_kernel(call, reduce, &params, oar_groups_for_sets(sets, params.parts),
                              call->scratch, source));
    const int64_t count = sets->sets.count;
    params.of =
        oar_sets_of(&OAR_SHAPE(params.parts, count), 1, (int64_t[]){count, 1}, (int64_t[]){0, 1});
    params.parts = 1;
    source = call->scratch;
  }
  params.divisor = (float)divisor;
  return oar_launch_kernel(call, reduce, &params, oar_groups_for_sets(&params.of, 1),
                           call->outputs->data, source);
}

bool oar_window_fits_device(const oar_window *window) {
  for (const oar_window_axis *axis = window->axes; axis < window->axes + OAR_WINDOW_AXES; axis++) {
    const int64_t reach = axis->in + llabs(axis->pad_before) + llabs(axis->pad_after) +
                          axis->stride + oar_window_extent(axis);
    if (reach > OAR_DEVICE_MAX_ELEMENTS) return false;
  }
  return true;
}

oar_slide oar_slide_of(const oar_window_axis *axis, int64_t in_step, int64_t out_step) {
  return (oar_slide){(int)axis->in,     (int)axis->out,      (int)axis->kernel,
                     (int)axis->stride, (int)axis->dilation, (int)axis->pad_before,
                     (int)in_step,      (int)out_step};
}

void oar_slides_of_maps(const oar_maps *maps, const oar_window *window,
                        oar_slide axes[OAR_MAP_AXES]) {
  int64_t step = maps->channels;
  for (int axis = OAR_WIDTH; axis >= 0; step *= maps->in[axis--]) {
    axes[axis] = oar_slide_of(&window->axes[axis], step, 0);
    axes[axis].in = (int)maps->in[axis];
    axes[axis].out = (int)maps->out[axis];
  }
}

static int64_t count_tiles(const oar_product_params *params, int rows, int columns) {
  return params->batch.count * oar_ceil_div(params->rows, rows) *
         oar_ceil_div(params->columns, columns);
}

oar_status oar_launch_product(const oar_call *call, const oar_product_params *params,
                              const oar_device_address *a, const oar_device_address *b,
                              const oar_device_address *bias) {
  oar_launch launch = {oar_kernel_product_wide,
                       params,
                       count_tiles(params, OAR_WIDE_ROWS, OAR_WIDE_COLUMNS),
                       {call->outputs->data, a, b, bias, oar_address(call->addend)}};
  if (params->columns <= OAR_TALL_COLUMNS) {
    launch.kernel = oar_kernel_product_tall;
    launch.groups = count_tiles(params, OAR_TALL_ROWS, OAR_TALL_COLUMNS);
  }
  /* Small tiles, which share out the depth, keep the device busy where large ones are too few. */
  const bool too_few = launch.groups < oar_device_units(call->device) && params->depth >= 64;
  if (too_few || params->rows <= OAR_DEEP_ROWS) {
    launch.kernel = oar_kernel_product_deep;
    launch.groups = count_tiles(params, OAR_DEEP_ROWS, OAR_DEEP_COLUMNS);
  }
  return oar_device_launch(call->device, &launch, call->err);
}
