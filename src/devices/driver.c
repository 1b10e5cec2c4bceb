#include "devices/driver.h"

#include <dlfcn.h>
#include <string.h>

const char oar_kernel_source[] = {
#include "kernel_source.inc"
    0};

#define KERNEL_NAME(name, params) "oar_" #name,
const char *const oar_kernel_names[OAR_KERNEL_COUNT] = {OAR_DEVICE_KERNELS(KERNEL_NAME)};

oar_status oar_library_open(const char *file, const char *const *names, void *table,
                            oar_error *err) {
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!library) return oar_fail(err, OAR_UNAVAILABLE, "%s", dlerror());
  for (size_t i = 0; names[i]; i++) {
    void *function = dlsym(library, names[i]);
    if (!function) return oar_fail(err, OAR_UNAVAILABLE, "%s lacks %s", file, names[i]);
    memcpy((char *)table + i * sizeof function, (const void *)&function, sizeof function);
  }
  return OAR_OK;
}
