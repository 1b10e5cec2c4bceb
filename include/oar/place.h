/* Places: where a tensor lives and where operators run. */
#ifndef OAR_PLACE_H
#define OAR_PLACE_H

#include <stdbool.h>
#include <stdint.h>

#include "oar/error.h"

OAR_BEGIN_DECLS

typedef enum {
  OAR_PLACE_CPU = 0,
  OAR_PLACE_XPU, /* an OpenCL device */
  OAR_PLACE_CUDA,
} oar_place_kind;

/* A zeroed place is the CPU. */
typedef struct {
  oar_place_kind kind;
  int index;
} oar_place;

/* Reads "cpu", "xpu", "xpu:N", "cuda" or "cuda:N"; "gpu" is Paddle's word for "cuda". */
OAR_API oar_status oar_place_parse(const char *text, oar_place *place, oar_error *err);

static inline bool oar_place_equal(oar_place a, oar_place b) {
  return a.kind == b.kind && (a.kind == OAR_PLACE_CPU || a.index == b.index);
}

/* How many devices of a kind there are. With none it fails, and the error says what is missing. A
 * process that has found some cannot use them in a child that it then forks. */
OAR_API oar_status oar_device_count(oar_place_kind kind, int *count, oar_error *err);

typedef struct {
  char name[256], driver[256];
  uint64_t memory_bytes;
  int units; /* compute units, or multiprocessors */
} oar_device_info;

OAR_API oar_status oar_device_describe(oar_place place, oar_device_info *info, oar_error *err);

OAR_END_DECLS

#endif
