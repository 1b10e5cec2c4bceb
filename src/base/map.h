/* A hash map from text to a pointer. */
#ifndef OAR_BASE_MAP_H
#define OAR_BASE_MAP_H

#include "base/common.h"

typedef struct {
  const char *key; /* borrowed; NULL marks a free entry */
  void *value;
} oar_map_entry;

/* A zeroed map is empty and ready. To visit it, walk `capacity` entries and skip the free ones. */
typedef struct {
  oar_map_entry *entries;
  size_t capacity, count;
} oar_map;

/* NULL if the key is absent. */
void *oar_map_get(const oar_map *map, const char *key);
/* Adds or replaces. The key must outlive its entry. False means out of memory. */
bool oar_map_put(oar_map *map, const char *key, void *value);
/* Makes room for `count` entries in all. False means out of memory. */
bool oar_map_reserve(oar_map *map, size_t count);
void oar_map_remove(oar_map *map, const char *key);
void oar_map_clear(oar_map *map);

#endif
