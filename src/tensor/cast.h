/* Conversion between element types. */
#ifndef OAR_TENSOR_CAST_H
#define OAR_TENSOR_CAST_H

#include "tensor/dtype.h"

/* Converts `count` dense elements. Floats round to nearest even. A float becomes an integer by
 * truncation, and NaN or a value outside int64 as on x86-64: the lowest int32 or int64, and 0 in
 * narrower types. Integers wrap. A complex number gives its real part. */
void oar_cast(const void *source, oar_dtype from, void *target, oar_dtype to, int64_t count);

/* Element `index` of dense memory, converted. */
int64_t oar_load_integer(const void *data, oar_dtype dtype, int64_t index);
double oar_load_real(const void *data, oar_dtype dtype, int64_t index);

#endif
