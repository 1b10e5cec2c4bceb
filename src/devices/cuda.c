/* CUDA places, through the driver and NVRTC. Oar shares each device's primary context with the rest
 * of the process, and has a stream of its own in it. */
#include <stdio.h>

#include "base/memory.h"
#include "devices/cuda_api.h"
#include "devices/driver.h"

#define CONSTANT(name, value) name = (value),
enum { OAR_CUDA_CONSTANTS(CONSTANT) };

static struct { OAR_CUDA_FUNCTIONS(OAR_FUNCTION_POINTER) } cu;
static struct { OAR_NVRTC_FUNCTIONS(OAR_FUNCTION_POINTER) } nvrtc;
static int driver_version; /* 12040 is 12.4 */

typedef struct {
  int device;
  cu_context context;
  cu_stream stream;
  cu_module module;
  cu_function kernels[OAR_KERNEL_COUNT];
} cuda_state;

static oar_status check(unsigned code, const char *what, oar_error *err) {
  const char *text = NULL;
  if (code == 0) return OAR_OK;
  cu.cuGetErrorString(code, &text);
  return oar_fail(err, code == CUDA_ERROR_OUT_OF_MEMORY ? OAR_OUT_OF_MEMORY : OAR_EXTERNAL,
                  "%s (CUDA error %u in %s)", text ? text : "unknown error", code, what);
}

static oar_status check_nvrtc(unsigned code, const char *what, oar_error *err) {
  if (code == 0) return OAR_OK;
  return oar_fail(err, OAR_EXTERNAL, "%s in %s", nvrtc.nvrtcGetErrorString(code), what);
}

static oar_status leave_context(oar_status status) {
  cu_context popped;
  cu.cuCtxPopCurrent_v2(&popped);
  return status;
}

#define CALL(function, ...) check(cu.function(__VA_ARGS__), #function, err)
#define NVRTC(function, ...) check_nvrtc(nvrtc.function(__VA_ARGS__), #function, err)
/* The calling thread may have another context current, and gets it back. */
#define IN_CONTEXT(self, function, ...)                 \
  (CALL(cuCtxPushCurrent_v2, (self)->context) == OAR_OK \
       ? leave_context(CALL(function, __VA_ARGS__))     \
       : OAR_EXTERNAL)

/* A driver loads code from its own major release and older ones. 11.2 names all later 11s. */
static oar_status open_nvrtc(oar_error *err) {
  static const char *const names[] = {OAR_NVRTC_FUNCTIONS(OAR_FUNCTION_NAME) NULL};
  for (int major = driver_version / 1000; major >= 11; major--) {
    char file[32];
    snprintf(file, sizeof file, "libnvrtc.so.%d%s", major, major == 11 ? ".2" : "");
    if (oar_library_open(file, names, &nvrtc, NULL) == OAR_OK) return OAR_OK;
  }
  return oar_fail(err, OAR_UNAVAILABLE,
                  "NVRTC is missing: the library path needs libnvrtc.so.%d, or an older one from "
                  "CUDA 11.2 on",
                  driver_version / 1000);
}

static oar_status count_devices(int *count, oar_error *err) {
  static const char *const names[] = {OAR_CUDA_FUNCTIONS(OAR_FUNCTION_NAME) NULL};
  OAR_TRY(oar_error_context(err, oar_library_open("libcuda.so.1", names, &cu, err),
                            "NVIDIA's driver is missing"));
  if (CALL(cuInit, 0) != OAR_OK) {
    if (err) err->status = OAR_UNAVAILABLE;
    return OAR_UNAVAILABLE;
  }
  OAR_TRY(CALL(cuDriverGetVersion, &driver_version));
  OAR_TRY(CALL(cuDeviceGetCount, count));
  return *count > 0 ? open_nvrtc(err) : oar_fail(err, OAR_UNAVAILABLE, "the driver offers none");
}

/* 86 for compute capability 8.6. */
static oar_status find_architecture(int device, int *architecture, oar_error *err) {
  int major, minor;
  OAR_TRY(CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  OAR_TRY(CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  *architecture = 10 * major + minor;
  return OAR_OK;
}

static oar_status describe(int index, oar_device_info *info, oar_error *err) {
  int device, architecture, major, minor;
  size_t bytes;
  OAR_TRY(CALL(cuDeviceGet, &device, index));
  OAR_TRY(CALL(cuDeviceGetName, info->name, sizeof info->name - 1, device));
  OAR_TRY(
      CALL(cuDeviceGetAttribute, &info->units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  OAR_TRY(CALL(cuDeviceTotalMem_v2, &bytes, device));
  OAR_TRY(find_architecture(device, &architecture, err));
  OAR_TRY(NVRTC(nvrtcVersion, &major, &minor));
  info->memory_bytes = bytes;
  snprintf(info->driver, sizeof info->driver, "CUDA %d.%d, NVRTC %d.%d, sm_%d",
           driver_version / 1000, driver_version % 1000 / 10, major, minor, architecture);
  return OAR_OK;
}

static oar_status open_device(int index, void **state, oar_error *err) {
  cuda_state *self = *state = oar_calloc(1, sizeof *self);
  if (!self) return oar_fail_memory(err);
  OAR_TRY(CALL(cuDeviceGet, &self->device, index));
  OAR_TRY(CALL(cuDevicePrimaryCtxRetain, &self->context, self->device));
  return IN_CONTEXT(self, cuStreamCreate, &self->stream, CU_STREAM_NON_BLOCKING);
}

static void unload(cuda_state *self) {
  oar_error *err = NULL;
  if (self->module) (void)IN_CONTEXT(self, cuModuleUnload, self->module);
  self->module = NULL;
}

static void close_device(void *state) {
  cuda_state *self = state;
  oar_error *err = NULL;
  unload(self);
  if (self->stream) (void)IN_CONTEXT(self, cuStreamDestroy_v2, self->stream);
  if (self->context) cu.cuDevicePrimaryCtxRelease_v2(self->device);
  oar_free(self);
}

/* The newest architecture that NVRTC knows and that is not after the device's. */
static oar_status find_target(int architecture, int *target, oar_error *err) {
  int count;
  OAR_TRY(NVRTC(nvrtcGetNumSupportedArchs, &count));
  int *known = oar_calloc(count, sizeof *known);
  if (!known) return oar_fail_memory(err);
  const oar_status status = NVRTC(nvrtcGetSupportedArchs, known);
  *target = 0;
  for (int i = 0; i < count; i++) {
    if (known[i] <= architecture && known[i] > *target) *target = known[i];
  }
  oar_free(known);
  if (status != OAR_OK || *target) return status;
  return oar_fail(err, OAR_UNAVAILABLE, "this NVRTC is too new for sm_%d", architecture);
}

static void append_log(nvrtc_program program, oar_error *err) {
  size_t size = 0;
  nvrtc.nvrtcGetProgramLogSize(program, &size);
  char *log = oar_calloc(size + 1, 1);
  if (log && nvrtc.nvrtcGetProgramLog(program, log) == 0) oar_error_append(err, ": %s", log);
  oar_free(log);
}

static oar_status read_binary(nvrtc_program program, bool native, oar_binary *binary,
                              oar_error *err) {
  OAR_TRY(native ? NVRTC(nvrtcGetCUBINSize, program, &binary->size)
                 : NVRTC(nvrtcGetPTXSize, program, &binary->size));
  binary->data = oar_malloc(binary->size);
  if (!binary->data) return oar_fail_memory(err);
  return native ? NVRTC(nvrtcGetCUBIN, program, binary->data)
                : NVRTC(nvrtcGetPTX, program, binary->data);
}

/* A device that is newer than NVRTC gets PTX, which the driver finishes. */
static oar_status compile(void *state, oar_binary *binary, oar_error *err) {
  int architecture, target;
  OAR_TRY(find_architecture(((cuda_state *)state)->device, &architecture, err));
  OAR_TRY(find_target(architecture, &target, err));
  const bool native = target == architecture;
  char option[48];
  snprintf(option, sizeof option, "--gpu-architecture=%s_%d", native ? "sm" : "compute", target);
  const char *const options[] = {option, "--device-as-default-execution-space"};
  nvrtc_program program;
  OAR_TRY(NVRTC(nvrtcCreateProgram, &program, oar_kernel_source, "oar.cu", 0, NULL, NULL));
  oar_status status = NVRTC(nvrtcCompileProgram, program, OAR_COUNT_OF(options), options);
  if (status == OAR_OK) {
    status = read_binary(program, native, binary, err);
  } else {
    append_log(program, err);
  }
  nvrtc.nvrtcDestroyProgram(&program);
  return status;
}

static oar_status load(void *state, const oar_binary *binary, oar_error *err) {
  cuda_state *self = state;
  unload(self);
  OAR_TRY(IN_CONTEXT(self, cuModuleLoadData, &self->module, binary->data));
  for (size_t i = 0; i < OAR_KERNEL_COUNT; i++) {
    OAR_TRY(IN_CONTEXT(self, cuModuleGetFunction, &self->kernels[i], self->module,
                       oar_kernel_names[i]));
  }
  return OAR_OK;
}

/* The handle of some memory is its address on the device. */
static cu_address address_of(const oar_device_address *address) {
  return (uintptr_t)address->memory + address->offset;
}

static oar_status allocate(void *state, size_t bytes, void **memory, oar_error *err) {
  cu_address address;
  OAR_TRY(IN_CONTEXT((cuda_state *)state, cuMemAlloc_v2, &address, bytes));
  *memory = (void *)(uintptr_t)address;  // NOLINT(performance-no-int-to-ptr)
  return OAR_OK;
}

static oar_status finish(void *state, oar_error *err) {
  const cuda_state *self = state;
  return IN_CONTEXT(self, cuStreamSynchronize, self->stream);
}

/* The driver does not promise that a free waits for the work which uses the memory. */
static void free_memory(void *state, void *memory) {
  oar_error *err = NULL;
  finish(state, err);
  (void)IN_CONTEXT((cuda_state *)state, cuMemFree_v2, (uintptr_t)memory);
}

/* Pageable memory is staged before the call returns. Only a caller's input can be page-locked, and
 * that lasts until the run has waited. */
static oar_status upload(void *state, const void *source, const oar_device_address *target,
                         size_t bytes, oar_error *err) {
  const cuda_state *self = state;
  return IN_CONTEXT(self, cuMemcpyHtoDAsync_v2, address_of(target), source, bytes, self->stream);
}

static oar_status download(void *state, const oar_device_address *source, void *target,
                           size_t bytes, oar_error *err) {
  const cuda_state *self = state;
  return IN_CONTEXT(self, cuMemcpyDtoHAsync_v2, target, address_of(source), bytes, self->stream);
}

static oar_status launch(void *state, oar_kernel kernel, size_t groups, oar_kernel_args *args,
                         oar_error *err) {
  const cuda_state *self = state;
  void *values[2 + OAR_KERNEL_BUFFERS] = {(void *)args->params, args->offsets};
  for (size_t i = 0; i < OAR_KERNEL_BUFFERS; i++) values[2 + i] = (void *)&args->buffers[i];
  return IN_CONTEXT(self, cuLaunchKernel, self->kernels[kernel], (unsigned)groups, 1, 1,
                    OAR_GROUP_THREADS, 1, 1, 0, self->stream, values, NULL);
}

const oar_driver oar_cuda_driver = {
    .name = "CUDA",
    .count = count_devices,
    .describe = describe,
    .open = open_device,
    .close = close_device,
    .compile = compile,
    .load = load,
    .allocate = allocate,
    .free = free_memory,
    .upload = upload,
    .download = download,
    .launch = launch,
    .wait = finish,
};
