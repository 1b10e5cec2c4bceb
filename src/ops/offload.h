/* Running an operator on a device. It keeps its one schema and shape rule, and adds a kernel that
 * turns the same attributes and plan into launches. There, `data` and `scratch` point to an
 * oar_device_address. */
#ifndef OAR_OPS_OFFLOAD_H
#define OAR_OPS_OFFLOAD_H

#include "devices/device.h"
#include "ops/maps.h"
#include "ops/view.h"
#include "ops/window.h"

/* Kernels index with int. A call runs on the CPU if an operand is larger than this or is empty, or
 * if an output outside the first slot is wanted. */
#define OAR_DEVICE_MAX_ELEMENTS ((int64_t)1 << 30)
#define OAR_DEVICE_MAX_RANK (OAR_WALK_RANK - 1)

#define OAR_DEVICE_FLOATS OAR_TYPE(OAR_F32)
/* What can be moved about: elements of up to 8 bytes. */
#define OAR_DEVICE_BITS (OAR_TYPE(OAR_C128) - OAR_TYPE(OAR_BOOL))

typedef struct oar_device_kernel {
  unsigned types; /* that the operands on the device may have */
  oar_status (*run)(oar_call *call);

  /* The rest are optional. */
  unsigned host_slots; /* a bit for each input slot that `run` reads on the host */
  bool (*covers)(const oar_op *op, const void *attrs);
  /* Sets the scratch size that the device needs, in place of the CPU's, or declines the call. */
  bool (*plan)(const oar_call *call, oar_device *device, int64_t *scratch_bytes);
  /* The order in which the kernel wants its first weight. A constant is uploaded in that order, and
   * call->prepared is then set. As in `prepare`, it sees no other input. */
  oar_status (*arrange)(oar_call *call, oar_view *order);
} oar_device_kernel;

#define oar_launch_kernel(call, name, params, groups, ...)                               \
  oar_device_launch((call)->device,                                                      \
                    &(oar_launch){oar_kernel_##name, (params), (groups), {__VA_ARGS__}}, \
                    (call)->err)

/* The groups that give each of `count` elements a thread. */
static inline int64_t oar_groups_for(int64_t count) {
  return oar_ceil_div(count, OAR_GROUP_THREADS);
}

static inline const oar_device_address *oar_address(const oar_operand *optional) {
  return optional ? optional->data : NULL;
}

oar_epilogue oar_epilogue_of(const oar_activation *activation);

/* A walk over the axes whose bits are set, in the memory order of the first list of strides. A NULL
 * list is all zeros. */
oar_walk oar_walk_of(const oar_shape *shape, unsigned axes,
                     const int64_t *const strides[OAR_WALK_TENSORS]);
#define OAR_STRIDES(...) ((const int64_t *const[OAR_WALK_TENSORS]){__VA_ARGS__})
#define OAR_ALL_AXES (~0u)

/* The strides, along the axes of a result, of an operand whose first axis lies at `axis`. */
void oar_broadcast_strides(const oar_operand *operand, int axis, int64_t strides[OAR_MAX_RANK]);

/* oar_view_copy, and its like for one element in host memory, wherever the call runs. */
oar_status oar_call_copy(const oar_call *call, oar_dtype dtype, const void *source,
                         const oar_view *from, void *target, const oar_view *to);
oar_status oar_call_fill(const oar_call *call, oar_dtype dtype, const void *element, void *target,
                         const oar_view *to);

/* The first output becomes an OAR_MAP operation of `a` and either `b` or the constant. `axes` says
 * where each input starts. */
typedef struct {
  int operation;
  const oar_operand *a, *b;
  int axes[2];
  float constant;
  const oar_activation *epilogue;
} oar_device_map;
oar_status oar_launch_map(const oar_call *call, const oar_device_map *map);

/* Sets whose members lie along `axes`, and how many groups work on them. */
oar_sets oar_sets_of(const oar_shape *shape, unsigned axes, const int64_t *strides,
                     const int64_t *second_strides);
int64_t oar_groups_for_sets(const oar_sets *sets, int parts);
/* A set for each line along the middle axis of dense memory. The second tensor runs along it. */
oar_sets oar_sets_of_split(oar_axis_split split);

/* Reduces the first input into the first output, which is the sets' second tensor. */
int64_t oar_reduce_scratch_bytes(const oar_device *device, const oar_sets *sets);
oar_status oar_launch_reduce(const oar_call *call, const oar_sets *sets, int operation,
                             double divisor);

/* Whether positions along the window fit an int. */
bool oar_window_fits_device(const oar_window *window);
oar_slide oar_slide_of(const oar_window_axis *axis, int64_t in_step, int64_t out_step);
void oar_slides_of_maps(const oar_maps *maps, const oar_window *window,
                        oar_slide axes[OAR_MAP_AXES]);

/* Multiplies into the first output, adding the call's addend if it has one. */
oar_status oar_launch_product(const oar_call *call, const oar_product_params *params,
                              const oar_device_address *a, const oar_device_address *b,
                              const oar_device_address *bias);

#endif
