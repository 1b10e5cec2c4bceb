/* The parts of the CUDA driver and NVRTC that Oar calls, so that building needs no header of them.
 * Names are those that the libraries export. A test checks these lists against cuda.h and nvrtc.h.
 */
#ifndef OAR_DEVICES_CUDA_API_H
#define OAR_DEVICES_CUDA_API_H

#include <stddef.h>

typedef struct CUctx_st *cu_context;
typedef struct CUstream_st *cu_stream;
typedef struct CUmod_st *cu_module;
typedef struct CUfunc_st *cu_function;
typedef struct _nvrtcProgram *nvrtc_program;  // NOLINT(bugprone-reserved-identifier)
typedef unsigned long long cu_address;

#define OAR_CUDA_CONSTANTS(EACH)                         \
  EACH(CUDA_ERROR_OUT_OF_MEMORY, 2)                      \
  EACH(CU_STREAM_NON_BLOCKING, 1)                        \
  EACH(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)     \
  EACH(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  EACH(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

#define OAR_CUDA_FUNCTIONS(EACH)                                                                \
  EACH(unsigned, cuInit, unsigned)                                                              \
  EACH(unsigned, cuGetErrorString, unsigned, const char **)                                     \
  EACH(unsigned, cuDriverGetVersion, int *)                                                     \
  EACH(unsigned, cuDeviceGetCount, int *)                                                       \
  EACH(unsigned, cuDeviceGet, int *, int)                                                       \
  EACH(unsigned, cuDeviceGetName, char *, int, int)                                             \
  EACH(unsigned, cuDeviceGetAttribute, int *, unsigned, int)                                    \
  EACH(unsigned, cuDeviceTotalMem_v2, size_t *, int)                                            \
  EACH(unsigned, cuDevicePrimaryCtxRetain, cu_context *, int)                                   \
  EACH(unsigned, cuDevicePrimaryCtxRelease_v2, int)                                             \
  EACH(unsigned, cuCtxPushCurrent_v2, cu_context)                                               \
  EACH(unsigned, cuCtxPopCurrent_v2, cu_context *)                                              \
  EACH(unsigned, cuStreamCreate, cu_stream *, unsigned)                                         \
  EACH(unsigned, cuStreamSynchronize, cu_stream)                                                \
  EACH(unsigned, cuStreamDestroy_v2, cu_stream)                                                 \
  EACH(unsigned, cuModuleLoadData, cu_module *, const void *)                                   \
  EACH(unsigned, cuModuleGetFunction, cu_function *, cu_module, const char *)                   \
  EACH(unsigned, cuModuleUnload, cu_module)                                                     \
  EACH(unsigned, cuMemAlloc_v2, cu_address *, size_t)                                           \
  EACH(unsigned, cuMemFree_v2, cu_address)                                                      \
  EACH(unsigned, cuMemcpyHtoDAsync_v2, cu_address, const void *, size_t, cu_stream)             \
  EACH(unsigned, cuMemcpyDtoHAsync_v2, void *, cu_address, size_t, cu_stream)                   \
  EACH(unsigned, cuLaunchKernel, cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, \
       unsigned, unsigned, cu_stream, void **, void **)

#define OAR_NVRTC_FUNCTIONS(EACH)                                                      \
  EACH(unsigned, nvrtcVersion, int *, int *)                                           \
  EACH(const char *, nvrtcGetErrorString, unsigned)                                    \
  EACH(unsigned, nvrtcGetNumSupportedArchs, int *)                                     \
  EACH(unsigned, nvrtcGetSupportedArchs, int *)                                        \
  EACH(unsigned, nvrtcCreateProgram, nvrtc_program *, const char *, const char *, int, \
       const char *const *, const char *const *)                                       \
  EACH(unsigned, nvrtcCompileProgram, nvrtc_program, int, const char *const *)         \
  EACH(unsigned, nvrtcGetProgramLogSize, nvrtc_program, size_t *)                      \
  EACH(unsigned, nvrtcGetProgramLog, nvrtc_program, char *)                            \
  EACH(unsigned, nvrtcGetCUBINSize, nvrtc_program, size_t *)                           \
  EACH(unsigned, nvrtcGetCUBIN, nvrtc_program, char *)                                 \
  EACH(unsigned, nvrtcGetPTXSize, nvrtc_program, size_t *)                             \
  EACH(unsigned, nvrtcGetPTX, nvrtc_program, char *)                                   \
  EACH(unsigned, nvrtcDestroyProgram, nvrtc_program *)

#endif
