/* A libcuda.so.1 for machines with no GPU. It is compiled against cuda.h, refuses calls that break
 * the driver's rules, and runs no kernel. FAKE_SM gives its compute capability. */
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition, error) \
  if (!(condition)) return CUDA_ERROR_##error
#define IN_CONTEXT REQUIRE(depth == 1, INVALID_CONTEXT)

static char context, stream;
static int started;
static _Thread_local int depth;

CUresult cuInit(unsigned flags) { return started = !flags, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult code, const char **text) {
  return *text = code == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "refused", CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) {
  REQUIRE(started, NOT_INITIALIZED);
  return *count = 1, CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = 70 + index, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  REQUIRE(device == 70, INVALID_DEVICE);
  return snprintf(name, size, "Fake GPU"), CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  REQUIRE(device == 70, INVALID_DEVICE);
  const int architecture = atoi(getenv("FAKE_SM"));
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? architecture / 10
           : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? architecture % 10
                                                                       : 100;
  return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  REQUIRE(device == 70, INVALID_DEVICE);
  return *bytes = (size_t)8 << 30, CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device) {
  REQUIRE(device == 70, INVALID_DEVICE);
  return *retained = (CUcontext)&context, CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return device == 70 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuCtxPushCurrent(CUcontext pushed) {
  REQUIRE(pushed == (CUcontext)&context, INVALID_CONTEXT);
  return depth++, CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext *popped) {
  return depth--, *popped = (CUcontext)&context, CUDA_SUCCESS;
}
CUresult cuStreamCreate(CUstream *created, unsigned flags) {
  IN_CONTEXT;
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  return *created = (CUstream)&stream, CUDA_SUCCESS;
}
CUresult cuStreamSynchronize(CUstream used) {
  IN_CONTEXT;
  return used == (CUstream)&stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
CUresult cuStreamDestroy(CUstream used) { return cuStreamSynchronize(used); }

/* A module is a copy of its PTX, or of a cubin up to its section headers. */
struct CUmod_st {
  size_t size;
  char image[];
};
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  IN_CONTEXT;
  const int is_cubin = memcmp(image, "\177ELF", 4) == 0;
  REQUIRE(is_cubin || strstr(image, ".target sm_"), INVALID_IMAGE);
  const size_t size = is_cubin ? ((const uint64_t *)image)[5] : strlen(image);
  *module = malloc(sizeof **module + size);
  (*module)->size = size;
  return memcpy((*module)->image, image, size), CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  IN_CONTEXT;
  *function = memmem(module->image, module->size, name, strlen(name));
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuModuleUnload(CUmodule module) { return free(module), CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  IN_CONTEXT;
  REQUIRE(bytes > 0, INVALID_VALUE);
  REQUIRE(bytes <= 64 << 20, OUT_OF_MEMORY);
  return *address = (uintptr_t)calloc(bytes, 1), CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) {
  IN_CONTEXT;
  return free((void *)address), CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t bytes, CUstream used) {
  return memcpy((void *)target, source, bytes), cuStreamSynchronize(used);
}
CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t bytes, CUstream used) {
  return memcpy(target, (void *)source, bytes), cuStreamSynchronize(used);
}
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream used, void **params, void **extra) {
  REQUIRE(function && grid_x > 0 && grid_y * grid_z * block_y * block_z == 1 && block_x <= 1024 &&
              shared_bytes == 0 && !extra && *(void **)params[2],
          INVALID_VALUE);
  return cuStreamSynchronize(used);
}

/* NVRTC asks the driver for its cache, and goes on without. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
  (void)id;
  return *table = NULL, CUDA_ERROR_NOT_SUPPORTED;
}
