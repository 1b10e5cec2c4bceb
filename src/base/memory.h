/* The heap. All of the library's memory comes from here, so that tests can fail any allocation. */
#ifndef OAR_BASE_MEMORY_H
#define OAR_BASE_MEMORY_H

#include "base/common.h"

/* A cache line, and the widest vector. */
#define OAR_ALIGNMENT 64

/* Each gives NULL on failure, overflow included, and never for a size of 0. */
void *oar_malloc(size_t bytes);
void *oar_calloc(size_t count, size_t size);
void *oar_realloc(void *memory, size_t count, size_t size);
char *oar_strdup(const char *text);
char *oar_format(const char *format, ...) OAR_PRINTF(1);
void oar_free(void *memory);

/* Makes room for `needed` items in the heap array at `*items`, doubling `*capacity` as it goes.
 * On failure the array is as it was. */
bool oar_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Bulk memory for tensors and arenas: aligned, uninitialised and, when large, on huge pages that go
 * back to the system when freed. It is freed with the size that it was made with. */
void *oar_bulk_alloc(size_t bytes);
void oar_bulk_free(void *memory, size_t bytes);

/* While a gate is set, each allocation fails unless the gate returns true. */
void oar_memory_set_gate(bool (*allow)(size_t bytes));

#endif
