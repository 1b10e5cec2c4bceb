/* Devices: places other than the CPU. Each is opened once and lasts as long as the process. It has
 * one queue, on which work runs in the order given, and any number of threads may use it. */
#ifndef OAR_DEVICES_DEVICE_H
#define OAR_DEVICES_DEVICE_H

#include "devices/kernels/params.h"
#include "tensor/tensor.h"

typedef struct oar_device oar_device;

/* The first call for a place compiles the kernels, or finds them in the cache. */
oar_status oar_device_open(oar_place place, oar_device **device, oar_error *err);
oar_place oar_device_place(const oar_device *device);
/* How many groups of threads it can run side by side, roughly. */
int oar_device_units(const oar_device *device);

/* An address on a device. The `data` of a device's tensor or operand points to one of these. */
typedef struct {
  void *memory; /* the driver's handle */
  int64_t offset;
} oar_device_address;

/* A dense tensor whose elements are not initialised. It may be released while work on it waits. */
oar_status oar_device_allocate(oar_device *device, oar_dtype dtype, const oar_shape *shape,
                               oar_tensor **tensor, oar_error *err);

/* `source` may be reused on return. `target` is filled only after the next wait. */
oar_status oar_device_upload(oar_device *device, const void *source,
                             const oar_device_address *target, int64_t bytes, oar_error *err);
oar_status oar_device_download(oar_device *device, const oar_device_address *source, void *target,
                               int64_t bytes, oar_error *err);
oar_status oar_device_wait(oar_device *device, oar_error *err);

/* Replaces the dense `*tensor`, which the caller owns, by a copy at `place`, unless it is there. On
 * failure it is as it was. */
oar_status oar_tensor_move(oar_tensor **tensor, oar_place place, oar_error *err);

typedef enum {
#define OAR_ENUMERATOR(name, params) oar_kernel_##name,
  OAR_DEVICE_KERNELS(OAR_ENUMERATOR) OAR_KERNEL_COUNT
#undef OAR_ENUMERATOR
} oar_kernel;

typedef struct {
  oar_kernel kernel;
  const void *params; /* of the kernel's type */
  int64_t groups;     /* of OAR_GROUP_THREADS threads; at least 1 */
  const oar_device_address *buffers[OAR_KERNEL_BUFFERS];
} oar_launch;

oar_status oar_device_launch(oar_device *device, const oar_launch *launch, oar_error *err);

/* The kernels' one source, which both OpenCL and NVRTC compile. */
extern const char oar_kernel_source[];

#endif
