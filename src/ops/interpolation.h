/* What a fusion may know of the interpolation operators. */
#ifndef OAR_OPS_INTERPOLATION_H
#define OAR_OPS_INTERPOLATION_H

#include "graph/call.h"

/* For an inferred call: true if output (y, x) is just input (y >> *y_shift, x >> *x_shift). */
bool oar_interp_repeats(const oar_call *call, int *y_shift, int *x_shift);

#endif
