/* What a kind of device supplies. device.c makes sure that no two threads open, build or launch at
 * once, and that a forked child calls nothing. */
#ifndef OAR_DEVICES_DRIVER_H
#define OAR_DEVICES_DRIVER_H

#include "devices/device.h"

/* Compiled kernels, on the heap. */
typedef struct {
  char *data;
  size_t size;
} oar_binary;

/* A launch's arguments, as every kernel takes them. */
typedef struct {
  const void *params;
  size_t params_size;
  uint64_t offsets[OAR_KERNEL_BUFFERS];
  void *buffers[OAR_KERNEL_BUFFERS];
} oar_kernel_args;

typedef struct {
  const char *name;
  /* Loads the libraries, and fails if they find no device. It comes before any other call. */
  oar_status (*count)(int *count, oar_error *err);
  oar_status (*describe)(int index, oar_device_info *info, oar_error *err);

  /* `close` takes whatever `open` left, even on failure. */
  oar_status (*open)(int index, void **state, oar_error *err);
  void (*close)(void *state);
  oar_status (*compile)(void *state, oar_binary *binary, oar_error *err);
  /* After a failure it may be given another binary. */
  oar_status (*load)(void *state, const oar_binary *binary, oar_error *err);

  oar_status (*allocate)(void *state, size_t bytes, void **memory, oar_error *err);
  void (*free)(void *state, void *memory);
  oar_status (*upload)(void *state, const void *source, const oar_device_address *target,
                       size_t bytes, oar_error *err);
  oar_status (*download)(void *state, const oar_device_address *source, void *target, size_t bytes,
                         oar_error *err);
  oar_status (*launch)(void *state, oar_kernel kernel, size_t groups, oar_kernel_args *args,
                       oar_error *err);
  oar_status (*wait)(void *state, oar_error *err);
} oar_driver;

extern const oar_driver oar_opencl_driver, oar_cuda_driver;

/* By oar_kernel. */
extern const char *const oar_kernel_names[OAR_KERNEL_COUNT];

/* A library's functions are listed as EACH(result, name, parameters...). With these, the list makes
 * a structure of pointers, and the names to fill it from. */
#define OAR_FUNCTION_POINTER(result, name, ...) result (*name)(__VA_ARGS__);
#define OAR_FUNCTION_NAME(result, name, ...) #name,

/* Opens `file` for good, and fills `table` with the functions of `names`, which ends in NULL. */
oar_status oar_library_open(const char *file, const char *const *names, void *table,
                            oar_error *err);

#endif
