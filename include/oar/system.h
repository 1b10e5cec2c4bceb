/* What the library is, and what it finds on this machine. */
#ifndef OAR_SYSTEM_H
#define OAR_SYSTEM_H

#include "oar/api.h"

OAR_BEGIN_DECLS

/* The version of the library that is loaded. OAR_VERSION is that of the headers. */
OAR_API const char *oar_version(void);

/* The instruction set in use: "baseline", "avx2", "avx512", "amx" or "neon". It is the best that
 * the CPU has, capped by the environment variable OAR_ISA. OAR_ISA=amx-emulated, which is slow,
 * gives AMX's arithmetic on any CPU. */
OAR_API const char *oar_cpu_isa(void);

/* The CPUs that affinity and the cgroup allow: the default thread count, and its cap. */
OAR_API int oar_cpu_count(void);

OAR_END_DECLS

#endif
