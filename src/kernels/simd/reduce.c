#include "kernels/reduce.h"

#include "kernels/simd/vec.h"

/* A dense run is cut into rows of one vector, and reduced down their columns. */
#define LANES ((int64_t)(sizeof(vec) / sizeof(T)))
#define EACH(index, count) SIMD for (int64_t index = 0; (index) < (count); (index)++)

#define TYPED_SOURCE "kernels/simd/reduce_typed.h"
#include "kernels/simd/each_number.h"

OAR_DEFINE_KERNELS(reduce) = {FOR_EACH_NUMBER(reductions)};
