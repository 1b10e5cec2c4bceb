/* The part of OpenCL 1.2 that Oar calls, so that building needs no header of it. A test checks
 * these lists against CL/cl.h. */
#ifndef OAR_DEVICES_OPENCL_API_H
#define OAR_DEVICES_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the tags are OpenCL's own.
typedef struct _cl_platform_id *ocl_platform;
typedef struct _cl_device_id *ocl_device;
typedef struct _cl_context *ocl_context;
typedef struct _cl_command_queue *ocl_queue;
typedef struct _cl_mem *ocl_memory;
typedef struct _cl_program *ocl_program;
typedef struct _cl_kernel *ocl_kernel;
typedef struct _cl_event *ocl_event;
// NOLINTEND(bugprone-reserved-identifier)

#define OAR_OPENCL_CONSTANTS(EACH)           \
  EACH(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
  EACH(CL_OUT_OF_RESOURCES, -5)              \
  EACH(CL_OUT_OF_HOST_MEMORY, -6)            \
  EACH(CL_INVALID_BUFFER_SIZE, -61)          \
  EACH(CL_DEVICE_TYPE_CPU, 2)                \
  EACH(CL_DEVICE_TYPE_GPU, 4)                \
  EACH(CL_DEVICE_TYPE_ACCELERATOR, 8)        \
  EACH(CL_MEM_READ_WRITE, 1)                 \
  EACH(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)  \
  EACH(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)    \
  EACH(CL_DEVICE_NAME, 0x102B)               \
  EACH(CL_DRIVER_VERSION, 0x102D)            \
  EACH(CL_DEVICE_VERSION, 0x102F)            \
  EACH(CL_PROGRAM_BINARY_SIZES, 0x1165)      \
  EACH(CL_PROGRAM_BINARIES, 0x1166)          \
  EACH(CL_PROGRAM_BUILD_LOG, 0x1183)

#define OAR_OPENCL_FUNCTIONS(EACH)                                                               \
  EACH(int, clGetPlatformIDs, unsigned, ocl_platform *, unsigned *)                              \
  EACH(int, clGetDeviceIDs, ocl_platform, uint64_t, unsigned, ocl_device *, unsigned *)          \
  EACH(int, clGetDeviceInfo, ocl_device, unsigned, size_t, void *, size_t *)                     \
  EACH(ocl_context, clCreateContext, const intptr_t *, unsigned, const ocl_device *,             \
       void (*)(const char *, const void *, size_t, void *), void *, int *)                      \
  EACH(int, clReleaseContext, ocl_context)                                                       \
  EACH(ocl_queue, clCreateCommandQueue, ocl_context, ocl_device, uint64_t, int *)                \
  EACH(int, clReleaseCommandQueue, ocl_queue)                                                    \
  EACH(ocl_program, clCreateProgramWithSource, ocl_context, unsigned, const char **,             \
       const size_t *, int *)                                                                    \
  EACH(ocl_program, clCreateProgramWithBinary, ocl_context, unsigned, const ocl_device *,        \
       const size_t *, const unsigned char **, int *, int *)                                     \
  EACH(int, clBuildProgram, ocl_program, unsigned, const ocl_device *, const char *,             \
       void (*)(ocl_program, void *), void *)                                                    \
  EACH(int, clGetProgramInfo, ocl_program, unsigned, size_t, void *, size_t *)                   \
  EACH(int, clGetProgramBuildInfo, ocl_program, ocl_device, unsigned, size_t, void *, size_t *)  \
  EACH(int, clReleaseProgram, ocl_program)                                                       \
  EACH(ocl_kernel, clCreateKernel, ocl_program, const char *, int *)                             \
  EACH(int, clSetKernelArg, ocl_kernel, unsigned, size_t, const void *)                          \
  EACH(int, clReleaseKernel, ocl_kernel)                                                         \
  EACH(ocl_memory, clCreateBuffer, ocl_context, uint64_t, size_t, void *, int *)                 \
  EACH(int, clReleaseMemObject, ocl_memory)                                                      \
  EACH(int, clEnqueueWriteBuffer, ocl_queue, ocl_memory, unsigned, size_t, size_t, const void *, \
       unsigned, const ocl_event *, ocl_event *)                                                 \
  EACH(int, clEnqueueReadBuffer, ocl_queue, ocl_memory, unsigned, size_t, size_t, void *,        \
       unsigned, const ocl_event *, ocl_event *)                                                 \
  EACH(int, clEnqueueNDRangeKernel, ocl_queue, ocl_kernel, unsigned, const size_t *,             \
       const size_t *, const size_t *, unsigned, const ocl_event *, ocl_event *)                 \
  EACH(int, clFinish, ocl_queue)

#endif
