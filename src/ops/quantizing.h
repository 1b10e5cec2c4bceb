/* What the quantising and the dequantising operators share. Their X is input 0 and their result
 * output 0. They keep the scales in use, one for each channel, at the start of the scratch. */
#ifndef OAR_OPS_QUANTIZING_H
#define OAR_OPS_QUANTIZING_H

#include "graph/call.h"
#include "kernels/quantize.h"

typedef struct {
  oar_quantizer quantizer;
  oar_dtype dtype;         /* of the scales and the result */
  oar_axis_split channels; /* X as it is stored; one channel if one scale serves all */
} oar_quantizing_plan;

/* The highest whole number of a signed type that is `bits` wide. */
oar_status oar_quantizing_levels(oar_call *call, int64_t bits, double *levels);

/* Fills in the type and channels of call->plan, and shapes the result and the scratch. A negative
 * `axis` means one scale. */
oar_status oar_quantizing_infer(oar_call *call, oar_dtype dtype, int64_t axis);

/* Sets the scales to the greatest magnitude in each channel. It needs as much thread scratch as
 * there is scratch. */
void oar_quantizing_observe(const oar_call *call);

void oar_quantizing_convert(const oar_call *call);

#endif
