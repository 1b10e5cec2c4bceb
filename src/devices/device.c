#include "devices/device.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/memory.h"
#include "devices/cache.h"

typedef struct {
  const oar_driver *driver;
  pthread_mutex_t lock;
  int count; /* 0 until the driver has found a device */
  oar_device *opened;
  /* A driver's threads and its hold on the hardware do not survive a fork. */
  atomic_bool started, forked;
} device_kind;

struct oar_device {
  device_kind *kind;
  oar_place place;
  oar_device_info info;
  void *state;
  pthread_mutex_t launch_lock;
  atomic_int_fast64_t allocated_bytes;
  oar_device *next;
};

static device_kind kinds[] = {
    [OAR_PLACE_XPU] = {&oar_opencl_driver, PTHREAD_MUTEX_INITIALIZER},
    [OAR_PLACE_CUDA] = {&oar_cuda_driver, PTHREAD_MUTEX_INITIALIZER},
};

static void note_fork(void) {
  for (size_t i = 0; i < OAR_COUNT_OF(kinds); i++) kinds[i].forked = kinds[i].started;
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

static oar_status check_process(const device_kind *kind, oar_error *err) {
  if (!kind->forked) return OAR_OK;
  return oar_fail(err, OAR_UNAVAILABLE,
                  "%s was started before this process was forked, and cannot be used in it: spawn "
                  "the process, or fork before any device is used",
                  kind->driver->name);
}

/* On success the kind is left locked, and has at least one device. */
static oar_status lock_kind(oar_place_kind which, device_kind **locked, oar_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (which != OAR_PLACE_XPU && which != OAR_PLACE_CUDA)
    return oar_fail(err, OAR_INVALID_ARGUMENT, "place kind %d is not a device's", (int)which);
  device_kind *kind = *locked = &kinds[which];
  pthread_once(&once, watch_forks);
  OAR_TRY(check_process(kind, err));
  kind->started = true;
  pthread_mutex_lock(&kind->lock);
  const oar_status status = kind->count ? OAR_OK : kind->driver->count(&kind->count, err);
  if (status == OAR_OK) return OAR_OK;
  kind->count = 0;
  kind->started = false;
  pthread_mutex_unlock(&kind->lock);
  return oar_error_context(err, status, "no %s device was found", kind->driver->name);
}

static oar_status describe(const device_kind *kind, int index, oar_device_info *info,
                           oar_error *err) {
  *info = (oar_device_info){0};
  if (index >= 0 && index < kind->count) return kind->driver->describe(index, info, err);
  return oar_fail(err, OAR_UNAVAILABLE, "there is no %s device %d: the last is %d",
                  kind->driver->name, index, kind->count - 1);
}

oar_status oar_device_count(oar_place_kind kind, int *count, oar_error *err) {
  device_kind *locked;
  *count = 0;
  OAR_TRY(lock_kind(kind, &locked, err));
  *count = locked->count;
  pthread_mutex_unlock(&locked->lock);
  return OAR_OK;
}

oar_status oar_device_describe(oar_place place, oar_device_info *info, oar_error *err) {
  device_kind *kind;
  OAR_TRY(lock_kind(place.kind, &kind, err));
  const oar_status status = describe(kind, place.index, info, err);
  pthread_mutex_unlock(&kind->lock);
  return status;
}

static oar_status load_kernels(const oar_device *device, oar_error *err) {
  const oar_driver *driver = device->kind->driver;
  char *path = oar_cache_path(&device->info);
  oar_binary binary;
  oar_status status = OAR_OK;
  if (!oar_cache_read(path, &binary) || driver->load(device->state, &binary, NULL) != OAR_OK) {
    oar_free(binary.data);
    binary = (oar_binary){0};
    status = driver->compile(device->state, &binary, err);
    if (status == OAR_OK) status = driver->load(device->state, &binary, err);
    if (status == OAR_OK) oar_cache_write(path, &binary);
  }
  oar_free(binary.data);
  oar_free(path);
  return oar_error_context(err, status, "building the kernels for %s", device->info.name);
}

static oar_status open_new(device_kind *kind, oar_place place, oar_device **opened,
                           oar_error *err) {
  oar_device *device = oar_malloc(sizeof *device);
  if (!device) return oar_fail_memory(err);
  *device =
      (oar_device){kind, place, .launch_lock = PTHREAD_MUTEX_INITIALIZER, .next = kind->opened};
  oar_status status = describe(kind, place.index, &device->info, err);
  if (status == OAR_OK) status = kind->driver->open(place.index, &device->state, err);
  if (status == OAR_OK) status = load_kernels(device, err);
  if (status == OAR_OK) {
    *opened = kind->opened = device;
  } else {
    if (device->state) kind->driver->close(device->state);
    oar_free(device);
  }
  return status;
}

oar_status oar_device_open(oar_place place, oar_device **device, oar_error *err) {
  device_kind *kind;
  *device = NULL;
  OAR_TRY(lock_kind(place.kind, &kind, err));
  *device = kind->opened;
  while (*device && (*device)->place.index != place.index) *device = (*device)->next;
  const oar_status status = *device ? OAR_OK : open_new(kind, place, device, err);
  pthread_mutex_unlock(&kind->lock);
  return status;
}

oar_place oar_device_place(const oar_device *device) { return device->place; }
int oar_device_units(const oar_device *device) { return device->info.units; }

oar_status oar_device_upload(oar_device *device, const void *source,
                             const oar_device_address *target, int64_t bytes, oar_error *err) {
  OAR_TRY(check_process(device->kind, err));
  return bytes ? device->kind->driver->upload(device->state, source, target, bytes, err) : OAR_OK;
}

oar_status oar_device_download(oar_device *device, const oar_device_address *source, void *target,
                               int64_t bytes, oar_error *err) {
  OAR_TRY(check_process(device->kind, err));
  return bytes ? device->kind->driver->download(device->state, source, target, bytes, err) : OAR_OK;
}

oar_status oar_device_wait(oar_device *device, oar_error *err) {
  OAR_TRY(check_process(device->kind, err));
  return device->kind->driver->wait(device->state, err);
}

oar_status oar_device_launch(oar_device *device, const oar_launch *launch, oar_error *err) {
#define PARAMS_SIZE(name, params) sizeof(params),
  static const size_t params_sizes[] = {OAR_DEVICE_KERNELS(PARAMS_SIZE)};
  OAR_TRY(check_process(device->kind, err));
  oar_kernel_args args = {launch->params, params_sizes[launch->kernel]};
  for (size_t i = 0; i < OAR_KERNEL_BUFFERS; i++) {
    if (!launch->buffers[i]) continue;
    args.offsets[i] = launch->buffers[i]->offset;
    args.buffers[i] = launch->buffers[i]->memory;
  }
  pthread_mutex_lock(&device->launch_lock);
  const oar_status status =
      device->kind->driver->launch(device->state, launch->kernel, launch->groups, &args, err);
  pthread_mutex_unlock(&device->launch_lock);
  return status;
}

/* What the `data` of a device's tensor points to. */
typedef struct {
  oar_device_address address;
  oar_device *device;
  int64_t bytes;
} allocation;

static void free_allocation(void *arg) {
  allocation *self = arg;
  oar_device *device = self->device;
  if (self->address.memory && !device->kind->forked)
    device->kind->driver->free(device->state, self->address.memory);
  atomic_fetch_sub(&device->allocated_bytes, self->bytes);
  oar_free(self);
}

static oar_status download_tensor(const oar_tensor *tensor, void *target, oar_error *err) {
  const allocation *self = tensor->data;
  OAR_TRY(oar_device_download(self->device, &self->address, target,
                              (int64_t)oar_tensor_bytes(tensor), err));
  return oar_device_wait(self->device, err);
}

/* OpenCL finds memory only when it is first used, so the total is checked here. */
static oar_status take_memory(allocation *self, oar_error *err) {
  oar_device *device = self->device;
  const int64_t others = atomic_fetch_add(&device->allocated_bytes, self->bytes);
  OAR_TRY(check_process(device->kind, err));
  const oar_status status =
      (uint64_t)(others + self->bytes) > device->info.memory_bytes
          ? oar_fail(err, OAR_OUT_OF_MEMORY, "out of device memory")
          : device->kind->driver->allocate(device->state, self->bytes, &self->address.memory, err);
  return oar_error_context(
      err, status, "taking %" PRId64 " bytes on %s, where Oar holds %" PRId64 " of %" PRIu64,
      self->bytes, device->info.name, others, device->info.memory_bytes);
}

oar_status oar_device_allocate(oar_device *device, oar_dtype dtype, const oar_shape *shape,
                               oar_tensor **tensor, oar_error *err) {
  *tensor = NULL;
  OAR_TRY(oar_shape_check(shape, dtype, err));
  allocation *self = oar_malloc(sizeof *self);
  if (!self) return oar_fail_memory(err);
  const int64_t bytes = oar_shape_count(shape) * (int64_t)oar_dtype_size(dtype);
  *self = (allocation){.device = device, .bytes = oar_max(bytes, 1)};
  const oar_borrowed_memory memory = {self, .release = free_allocation, .arg = self};
  oar_status status = take_memory(self, err);
  if (status == OAR_OK)
    status = oar_tensor_wrap(dtype, shape->rank, shape->dims, &memory, tensor, err);
  if (status != OAR_OK) {
    free_allocation(self);
    return status;
  }
  (*tensor)->place = device->place;
  (*tensor)->download = download_tensor;
  return OAR_OK;
}

static oar_status upload_tensor(const oar_tensor *source, oar_place place, oar_tensor **copy,
                                oar_error *err) {
  oar_device *device;
  OAR_TRY(oar_device_open(place, &device, err));
  OAR_TRY(oar_device_allocate(device, source->dtype, &source->shape, copy, err));
  OAR_TRY(oar_lod_copy(source->lod, &(*copy)->lod, err));
  OAR_TRY(oar_device_upload(device, source->data, (*copy)->data, (int64_t)oar_tensor_bytes(source),
                            err));
  return oar_device_wait(device, err);
}

oar_status oar_tensor_move(oar_tensor **tensor, oar_place place, oar_error *err) {
  if (oar_place_equal((*tensor)->place, place)) return OAR_OK;
  oar_tensor *host = NULL, *moved = NULL;
  oar_status status = OAR_OK;
  if ((*tensor)->download) status = oar_tensor_copy(*tensor, OAR_NO_DTYPE, &host, err);
  if (status == OAR_OK && place.kind == OAR_PLACE_CPU) moved = oar_tensor_retain(host);
  if (status == OAR_OK && place.kind != OAR_PLACE_CPU)
    status = upload_tensor(host ? host : *tensor, place, &moved, err);
  oar_tensor_release(host);
  oar_tensor_release(status == OAR_OK ? *tensor : moved);
  if (status == OAR_OK) *tensor = moved;
  return status;
}
