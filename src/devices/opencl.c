/* XPU places: the devices of every OpenCL platform, GPUs first. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "devices/driver.h"
#include "devices/opencl_api.h"

#define MAX_PLATFORMS 16
#define MAX_DEVICES 64

#define CONSTANT(name, value) name = (value),
enum { OAR_OPENCL_CONSTANTS(CONSTANT) };

static struct { OAR_OPENCL_FUNCTIONS(OAR_FUNCTION_POINTER) } cl;
static ocl_device devices[MAX_DEVICES];

typedef struct {
  ocl_device device;
  ocl_context context;
  ocl_queue queue;
  ocl_kernel kernels[OAR_KERNEL_COUNT];
} opencl_state;

static oar_status check(int code, const char *what, oar_error *err) {
  switch (code) {
    case 0: return OAR_OK;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_RESOURCES:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_INVALID_BUFFER_SIZE:
      return oar_fail(err, OAR_OUT_OF_MEMORY, "out of device memory (OpenCL error %d in %s)", code,
                      what);
    default: return oar_fail(err, OAR_EXTERNAL, "OpenCL error %d in %s", code, what);
  }
}

#define CALL(function, ...) check(cl.function(__VA_ARGS__), #function, err)
/* For functions that give an object, and take a place for their code last. */
#define CREATE(object, function, ...)            \
  do {                                           \
    int code_;                                   \
    (object) = cl.function(__VA_ARGS__, &code_); \
    OAR_TRY(check(code_, #function, err));       \
  } while (0)

static oar_status count_devices(int *count, oar_error *err) {
  static const char *const names[] = {OAR_OPENCL_FUNCTIONS(OAR_FUNCTION_NAME) NULL};
  static const uint64_t types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                   CL_DEVICE_TYPE_CPU};
  OAR_TRY(oar_error_context(err, oar_library_open("libOpenCL.so.1", names, &cl, err),
                            "the OpenCL loader is missing"));
  ocl_platform platforms[MAX_PLATFORMS];
  unsigned platform_count = 0;
  if (cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != 0) platform_count = 0;
  *count = 0;
  for (size_t type = 0; type < OAR_COUNT_OF(types); type++) {
    for (int i = 0; i < oar_min(platform_count, MAX_PLATFORMS) && *count < MAX_DEVICES; i++) {
      ocl_device found[MAX_DEVICES];
      unsigned found_count = 0;
      if (cl.clGetDeviceIDs(platforms[i], types[type], MAX_DEVICES, found, &found_count) != 0)
        continue;
      for (int k = 0; k < oar_min(found_count, MAX_DEVICES) && *count < MAX_DEVICES; k++) {
        bool known = false; /* a device may be of several types */
        for (int j = 0; j < *count; j++) known |= devices[j] == found[k];
        if (!known) devices[(*count)++] = found[k];
      }
    }
  }
  if (*count > 0) return OAR_OK;
  if (platform_count > 0) return oar_fail(err, OAR_UNAVAILABLE, "no OpenCL driver offers one");
  return oar_fail(err, OAR_UNAVAILABLE,
                  "no OpenCL driver is installed; PoCL (pocl-opencl-icd) is one for the CPU");
}

static oar_status describe(int index, oar_device_info *info, oar_error *err) {
  ocl_device device = devices[index];
  char name[1024], version[1024], driver[1024];
  unsigned units;
  OAR_TRY(CALL(clGetDeviceInfo, device, CL_DEVICE_NAME, sizeof name, name, NULL));
  OAR_TRY(CALL(clGetDeviceInfo, device, CL_DEVICE_VERSION, sizeof version, version, NULL));
  OAR_TRY(CALL(clGetDeviceInfo, device, CL_DRIVER_VERSION, sizeof driver, driver, NULL));
  OAR_TRY(CALL(clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
  snprintf(info->name, sizeof info->name, "%.250s", name);
  snprintf(info->driver, sizeof info->driver, "%.160s, driver %.80s", version, driver);
  info->units = (int)units;
  return CALL(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof info->memory_bytes,
              &info->memory_bytes, NULL);
}

static oar_status open_device(int index, void **state, oar_error *err) {
  opencl_state *self = *state = oar_calloc(1, sizeof *self);
  if (!self) return oar_fail_memory(err);
  self->device = devices[index];
  CREATE(self->context, clCreateContext, NULL, 1, &self->device, NULL, NULL);
  CREATE(self->queue, clCreateCommandQueue, self->context, self->device, 0);
  return OAR_OK;
}

static void release_kernels(opencl_state *self) {
  for (size_t i = 0; i < OAR_KERNEL_COUNT; i++) {
    if (self->kernels[i]) cl.clReleaseKernel(self->kernels[i]);
    self->kernels[i] = NULL;
  }
}

static void close_device(void *state) {
  opencl_state *self = state;
  release_kernels(self);
  if (self->queue) cl.clReleaseCommandQueue(self->queue);
  if (self->context) cl.clReleaseContext(self->context);
  oar_free(self);
}

static oar_status build(const opencl_state *self, ocl_program program, oar_error *err) {
  const oar_status status = CALL(clBuildProgram, program, 1, &self->device, "-w", NULL, NULL);
  size_t size = 0;
  if (status == OAR_OK) return OAR_OK;
  cl.clGetProgramBuildInfo(program, self->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = oar_calloc(size + 1, 1);
  if (log &&
      !cl.clGetProgramBuildInfo(program, self->device, CL_PROGRAM_BUILD_LOG, size, log, NULL))
    oar_error_append(err, ": %s", log);
  oar_free(log);
  return status;
}

static oar_status read_binary(ocl_program program, oar_binary *binary, oar_error *err) {
  OAR_TRY(CALL(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizeof(size_t), &binary->size,
               NULL));
  binary->data = oar_malloc(binary->size);
  if (!binary->data) return oar_fail_memory(err);
  return CALL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, sizeof(char *), &binary->data, NULL);
}

static oar_status compile(void *state, oar_binary *binary, oar_error *err) {
  const opencl_state *self = state;
  const char *source = oar_kernel_source;
  ocl_program program;
  CREATE(program, clCreateProgramWithSource, self->context, 1, &source, NULL);
  oar_status status = build(self, program, err);
  if (status == OAR_OK) status = read_binary(program, binary, err);
  cl.clReleaseProgram(program);
  return status;
}

static oar_status create_kernels(opencl_state *self, ocl_program program, oar_error *err) {
  for (size_t i = 0; i < OAR_KERNEL_COUNT; i++)
    CREATE(self->kernels[i], clCreateKernel, program, oar_kernel_names[i]);
  return OAR_OK;
}

static oar_status load(void *state, const oar_binary *binary, oar_error *err) {
  opencl_state *self = state;
  const unsigned char *data = (const unsigned char *)binary->data;
  ocl_program program;
  release_kernels(self);
  CREATE(program, clCreateProgramWithBinary, self->context, 1, &self->device, &binary->size, &data,
         NULL);
  oar_status status = build(self, program, err);
  if (status == OAR_OK) status = create_kernels(self, program, err);
  cl.clReleaseProgram(program); /* its kernels keep it */
  return status;
}

static oar_status allocate(void *state, size_t bytes, void **memory, oar_error *err) {
  CREATE(*memory, clCreateBuffer, ((opencl_state *)state)->context, CL_MEM_READ_WRITE, bytes, NULL);
  return OAR_OK;
}

static void free_memory(void *state, void *memory) {
  (void)state;
  cl.clReleaseMemObject(memory);
}

static ocl_queue queue_of(void *state) { return ((opencl_state *)state)->queue; }

static oar_status upload(void *state, const void *source, const oar_device_address *target,
                         size_t bytes, oar_error *err) {
  return CALL(clEnqueueWriteBuffer, queue_of(state), target->memory, true, target->offset, bytes,
              source, 0, NULL, NULL);
}

static oar_status download(void *state, const oar_device_address *source, void *target,
                           size_t bytes, oar_error *err) {
  return CALL(clEnqueueReadBuffer, queue_of(state), source->memory, false, source->offset, bytes,
              target, 0, NULL, NULL);
}

static oar_status launch(void *state, oar_kernel which, size_t groups, oar_kernel_args *args,
                         oar_error *err) {
  ocl_kernel kernel = ((opencl_state *)state)->kernels[which];
  const size_t group_threads = OAR_GROUP_THREADS, threads = groups * group_threads;
  OAR_TRY(CALL(clSetKernelArg, kernel, 0, args->params_size, args->params));
  OAR_TRY(CALL(clSetKernelArg, kernel, 1, sizeof args->offsets, args->offsets));
  for (unsigned i = 0; i < OAR_KERNEL_BUFFERS; i++)
    OAR_TRY(CALL(clSetKernelArg, kernel, 2 + i, sizeof(ocl_memory), &args->buffers[i]));
  return CALL(clEnqueueNDRangeKernel, queue_of(state), kernel, 1, NULL, &threads, &group_threads, 0,
              NULL, NULL);
}

static oar_status finish(void *state, oar_error *err) { return CALL(clFinish, queue_of(state)); }

const oar_driver oar_opencl_driver = {
    .name = "OpenCL",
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
