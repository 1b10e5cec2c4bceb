/* AddressSanitizer knows only the bounds of heap blocks. These tell it which parts of a zone or an
 * arena are not in use, and do nothing in any other build. */
#ifndef OAR_BASE_FENCE_H
#define OAR_BASE_FENCE_H

#include <stddef.h>

#if defined(__has_feature)
#define OAR_FENCED __has_feature(address_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define OAR_FENCED 1
#else
#define OAR_FENCED 0
#endif

#if OAR_FENCED
#include <sanitizer/asan_interface.h>
#define oar_fence_off(memory, bytes) __asan_poison_memory_region(memory, bytes)
#define oar_fence_open(memory, bytes) __asan_unpoison_memory_region(memory, bytes)
#else
#define oar_fence_off(memory, bytes) ((void)(memory), (void)(bytes))
#define oar_fence_open(memory, bytes) ((void)(memory), (void)(bytes))
#endif

/* What to leave between neighbours. */
#define OAR_FENCE_BYTES (OAR_FENCED ? 32 : 0)

#endif
