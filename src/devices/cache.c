/* An entry is the binary, and then its checksum: drivers trust what they are given to load. */
#include "devices/cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"
#include "base/save.h"
#include "base/source.h"
#include "oar/api.h"

#define MAX_ENTRY_BYTES ((int64_t)256 << 20)

static uint64_t mix(uint64_t key, const char *text) {
  return XXH3_64bits_withSeed(text, strlen(text), key);
}

char *oar_cache_path(const oar_device_info *device) {
  const uint64_t key =
      mix(mix(mix(mix(0, OAR_VERSION), oar_kernel_source), device->name), device->driver);
  const char *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
  if (caches && caches[0] == '/') return oar_format("%s/oar/kernels-%016" PRIx64, caches, key);
  if (home && home[0] == '/') return oar_format("%s/.cache/oar/kernels-%016" PRIx64, home, key);
  return NULL;
}

/* Seeded by the entry's name, so that another device's entry does not pass. */
static uint64_t checksum(const char *path, const oar_binary *binary) {
  return XXH3_64bits_withSeed(binary->data, binary->size, mix(0, oar_path_base(path)));
}

bool oar_cache_read(const char *path, oar_binary *binary) {
  uint64_t stored;
  *binary = (oar_binary){0};
  if (!path || oar_read_file(path, MAX_ENTRY_BYTES, &binary->data, &binary->size, NULL) != OAR_OK)
    return false;
  if (binary->size > sizeof stored) {
    binary->size -= sizeof stored;
    memcpy(&stored, binary->data + binary->size, sizeof stored);
    if (stored == checksum(path, binary)) return true;
  }
  oar_free(binary->data);
  *binary = (oar_binary){0};
  return false;
}

void oar_cache_write(const char *path, const oar_binary *binary) {
  char *entry = path ? oar_malloc(binary->size + sizeof(uint64_t)) : NULL;
  if (!entry) return;
  const uint64_t sum = checksum(path, binary);
  memcpy(entry, binary->data, binary->size);
  memcpy(entry + binary->size, &sum, sizeof sum);
  oar_save_bytes(path, entry, binary->size + sizeof sum, NULL);
  oar_free(entry);
}
