#include "base/cpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define USUAL_L2_BYTES ((size_t)512 << 10)

static const char *const isa_names[OAR_ISA_COUNT] = {"baseline", "neon", "avx2", "avx512"};
static oar_cpu cpu;

static bool can_run(oar_isa isa) {
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (isa == OAR_ISA_AVX2) return avx2;
  if (isa == OAR_ISA_AVX512) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  }
#elif defined(__aarch64__)
  if (isa == OAR_ISA_NEON) return true;
#endif
  return isa == OAR_ISA_BASELINE;
}

static void detect(void) {
  const char *cap = getenv("OAR_ISA");
  for (oar_isa isa = OAR_ISA_BASELINE; isa < OAR_ISA_COUNT; isa++) {
    if (can_run(isa)) cpu.isa = isa;
    if (cap && strcmp(cap, isa_names[isa]) == 0) break;
  }
#if defined(__x86_64__)
  cpu.vnni = cpu.isa == OAR_ISA_AVX512 && __builtin_cpu_supports("avx512vnni");
#endif
  const long l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  cpu.l2_bytes = l2_bytes > 0 ? (size_t)l2_bytes : USUAL_L2_BYTES;
}

const oar_cpu *oar_cpu_get(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, detect);
  return &cpu;
}

const char *oar_cpu_isa(void) { return isa_names[oar_cpu_get()->isa]; }

const char *oar_version(void) { return OAR_VERSION; }

double oar_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
