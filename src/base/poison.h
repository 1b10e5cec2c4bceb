/* Tells the address sanitizer which parts of one allocation may be touched. In other builds these
 * do nothing. */
#ifndef OAR_BASE_POISON_H
#define OAR_BASE_POISON_H

#include <stddef.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define oar_poison(memory, bytes) __asan_poison_memory_region(memory, bytes)
#define oar_unpoison(memory, bytes) __asan_unpoison_memory_region(memory, bytes)
#else
#define oar_poison(memory, bytes) ((void)(memory), (void)(bytes))
#define oar_unpoison(memory, bytes) ((void)(memory), (void)(bytes))
#endif

#endif
