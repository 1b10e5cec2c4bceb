/* Places: where a tensor lives and where operators run. */
#ifndef OAR_PLACE_H
#define OAR_PLACE_H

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

OAR_END_DECLS

#endif
