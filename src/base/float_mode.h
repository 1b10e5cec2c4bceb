/* A caller may round another way, flush to zero, or trap on overflow. Oar's results must not
 * depend on that, and the caller must find its mode as it left it. */
#ifndef OAR_BASE_FLOAT_MODE_H
#define OAR_BASE_FLOAT_MODE_H

#include <fenv.h>

/* Sets the default mode, and gives the one that was in use. */
static inline fenv_t oar_float_mode_enter(void) {
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);  // NOLINT(performance-no-int-to-ptr)
  return callers;
}

static inline void oar_float_mode_leave(const fenv_t *callers) { fesetenv(callers); }

/* Uses the default mode until the end of the enclosing block. A team does so while it is held. */
#define OAR_USE_DEFAULT_FLOAT_MODE()                                                 \
  __attribute__((cleanup(oar_float_mode_leave), unused)) const fenv_t callers_mode = \
      oar_float_mode_enter()

#endif
