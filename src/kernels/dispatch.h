/* Choosing vector kernels at run time. A family `f` is a struct of function pointers,
 * oar_f_kernels, declared in kernels/f.h. kernels/simd/f.c fills it in, and is compiled once per
 * instruction set. */
#ifndef OAR_KERNELS_DISPATCH_H
#define OAR_KERNELS_DISPATCH_H

#include "base/cpu.h"

#if defined(__x86_64__)
#define OAR_WIDER_ISAS(X, family) X(family, avx2, OAR_ISA_AVX2) X(family, avx512, OAR_ISA_AVX512)
#elif defined(__aarch64__)
#define OAR_WIDER_ISAS(X, family) X(family, neon, OAR_ISA_NEON)
#else
#define OAR_WIDER_ISAS(X, family)
#endif

#define OAR_DECLARE_TABLE(family, isa, id) extern const oar_##family##_kernels oar_##family##_##isa;
#define OAR_CHOOSE_TABLE(family, isa, id) \
  if (chosen == (id)) return &oar_##family##_##isa;

/* In the header. Gives `const oar_f_kernels *oar_f(void)`, the table for this CPU. */
#define OAR_DECLARE_KERNELS(family)                                    \
  OAR_WIDER_ISAS(OAR_DECLARE_TABLE, family)                            \
  static inline const oar_##family##_kernels *oar_##family(void) {     \
    OAR_DECLARE_TABLE(family, baseline, OAR_ISA_BASELINE)              \
    const oar_isa chosen __attribute__((unused)) = oar_cpu_get()->isa; \
    OAR_WIDER_ISAS(OAR_CHOOSE_TABLE, family)                           \
    return &oar_##family##_baseline;                                   \
  }                                                                    \
  struct oar_##family##_declared

/* In the source: OAR_DEFINE_KERNELS(f) = {.add = add, ...}; */
#define OAR_TABLE_NAME(family, isa) oar_##family##_##isa
#define OAR_EXPANDED_TABLE_NAME(family, isa) OAR_TABLE_NAME(family, isa)
#define OAR_DEFINE_KERNELS(family) \
  const oar_##family##_kernels OAR_EXPANDED_TABLE_NAME(family, OAR_THIS_ISA)

#endif
