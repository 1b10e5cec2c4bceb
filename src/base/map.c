#include "base/map.h"

#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

/* The entry that holds `key`, or the free one where it would go. */
static oar_map_entry *probe(const oar_map *map, const char *key) {
  /* Seeding with an address keeps a file from choosing names that all collide. */
  size_t index = XXH3_64bits_withSeed(key, strlen(key), (uintptr_t)map->entries);
  for (;; index++) {
    oar_map_entry *entry = &map->entries[index & (map->capacity - 1)];
    if (!entry->key || strcmp(entry->key, key) == 0) return entry;
  }
}

void *oar_map_get(const oar_map *map, const char *key) {
  return map->count ? probe(map, key)->value : NULL;
}

bool oar_map_reserve(oar_map *map, size_t count) {
  if (2 * count <= map->capacity) return true;
  oar_map grown = {.capacity = 16, .count = map->count};
  while (grown.capacity < 2 * count) grown.capacity *= 2;
  grown.entries = oar_calloc(grown.capacity, sizeof(oar_map_entry));
  if (!grown.entries) return false;
  for (size_t i = 0; i < map->capacity; i++) {
    if (map->entries[i].key) *probe(&grown, map->entries[i].key) = map->entries[i];
  }
  oar_free(map->entries);
  *map = grown;
  return true;
}

bool oar_map_put(oar_map *map, const char *key, void *value) {
  if (!oar_map_reserve(map, map->count + 1)) return false;
  oar_map_entry *entry = probe(map, key);
  map->count += !entry->key;
  *entry = (oar_map_entry){key, value};
  return true;
}

void oar_map_remove(oar_map *map, const char *key) {
  oar_map_entry *entry = map->count ? probe(map, key) : NULL;
  if (!entry || !entry->key) return;
  *entry = (oar_map_entry){0};
  map->count--;
  /* The entries that follow may have probed past this one, so place them again. */
  for (size_t index = entry - map->entries + 1;; index++) {
    entry = &map->entries[index & (map->capacity - 1)];
    if (!entry->key) return;
    const oar_map_entry moved = *entry;
    *entry = (oar_map_entry){0};
    *probe(map, moved.key) = moved;
  }
}

void oar_map_clear(oar_map *map) {
  oar_free(map->entries);
  *map = (oar_map){0};
}
