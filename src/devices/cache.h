/* Compiled kernels on disk. The cache only saves time, so nothing here can fail a caller. */
#ifndef OAR_DEVICES_CACHE_H
#define OAR_DEVICES_CACHE_H

#include "devices/driver.h"

/* The heap path of the entry for this source, device and driver, or NULL if there is no cache. */
char *oar_cache_path(const oar_device_info *device);

/* False if the entry is absent or damaged. Both accept a NULL path. */
bool oar_cache_read(const char *path, oar_binary *binary);
void oar_cache_write(const char *path, const oar_binary *binary);

#endif
