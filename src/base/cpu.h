/* What the CPU can run. */
#ifndef OAR_BASE_CPU_H
#define OAR_BASE_CPU_H

#include "base/common.h"
#include "oar/system.h"

/* The builds of the vector kernels, narrowest first. */
typedef enum {
  OAR_ISA_BASELINE,
  OAR_ISA_NEON,
  OAR_ISA_AVX2,
  OAR_ISA_AVX512,
  OAR_ISA_COUNT,
} oar_isa;

typedef struct {
  oar_isa isa;
  bool vnni;       /* AVX-512's int16 dot product */
  size_t l2_bytes; /* of one core */
} oar_cpu;

/* Found once, and capped by OAR_ISA. */
const oar_cpu *oar_cpu_get(void);

/* Seconds on a clock that never goes back. */
double oar_seconds(void);

#endif
