/* Handles to a predictor's inputs and outputs. They last across runs, while the predictor does. */
#ifndef PD_TENSOR_H
#define PD_TENSOR_H

#include "pd_types.h"

typedef struct PD_Tensor PD_Tensor;

PADDLE_CAPI_EXPORT void PD_TensorDestroy(PD_Tensor *tensor);
PADDLE_CAPI_EXPORT const char *PD_TensorGetName(PD_Tensor *tensor);
PADDLE_CAPI_EXPORT PD_DataType PD_TensorGetDataType(PD_Tensor *tensor);
PADDLE_CAPI_EXPORT PD_OneDimArrayInt32 *PD_TensorGetShape(PD_Tensor *tensor);
PADDLE_CAPI_EXPORT PD_TwoDimArraySize *PD_TensorGetLod(PD_Tensor *tensor);

/* If one of these or a copy to an input fails, so does the predictor's next run. */
PADDLE_CAPI_EXPORT void PD_TensorReshape(PD_Tensor *tensor, size_t rank, int32_t *dims);
PADDLE_CAPI_EXPORT void PD_TensorSetLod(PD_Tensor *tensor, PD_TwoDimArraySize *lod);

/* The copies take no length, so PD_TensorReshape comes first. CopyToCpu converts elements of
 * another type. MutableData gives an input's host memory. Data gives the elements and their count
 * with no copy; an output's last until the next run. */
#define PD_DECLARE_ELEMENTS(Name, type)                                                       \
  PADDLE_CAPI_EXPORT void PD_TensorCopyFromCpu##Name(PD_Tensor *tensor, const type *data);    \
  PADDLE_CAPI_EXPORT void PD_TensorCopyToCpu##Name(PD_Tensor *tensor, type data[]);           \
  PADDLE_CAPI_EXPORT type *PD_TensorMutableData##Name(PD_Tensor *tensor, PD_PlaceType place); \
  PADDLE_CAPI_EXPORT type *PD_TensorData##Name(PD_Tensor *tensor, PD_PlaceType *place,        \
                                               int32_t *count);
PD_DECLARE_ELEMENTS(Float, float)
PD_DECLARE_ELEMENTS(Int64, int64_t)
PD_DECLARE_ELEMENTS(Int32, int32_t)
PD_DECLARE_ELEMENTS(Uint8, uint8_t)
PD_DECLARE_ELEMENTS(Int8, int8_t)
#undef PD_DECLARE_ELEMENTS

#endif
