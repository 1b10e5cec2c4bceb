/* Freeing what calls return, the version, and errors. */
#ifndef PD_UTILS_H
#define PD_UTILS_H

#include "pd_types.h"

/* Each accepts NULL. */
PADDLE_CAPI_EXPORT void PD_OneDimArrayInt32Destroy(PD_OneDimArrayInt32 *array);
PADDLE_CAPI_EXPORT void PD_OneDimArrayInt64Destroy(PD_OneDimArrayInt64 *array);
PADDLE_CAPI_EXPORT void PD_OneDimArraySizeDestroy(PD_OneDimArraySize *array);
PADDLE_CAPI_EXPORT void PD_OneDimArrayCstrDestroy(PD_OneDimArrayCstr *array);
PADDLE_CAPI_EXPORT void PD_TwoDimArraySizeDestroy(PD_TwoDimArraySize *array);
PADDLE_CAPI_EXPORT void PD_CstrDestroy(PD_Cstr *text);
PADDLE_CAPI_EXPORT void PD_IOInfoDestroy(PD_IOInfo *info);
PADDLE_CAPI_EXPORT void PD_IOInfosDestroy(PD_IOInfos *infos);

PADDLE_CAPI_EXPORT const char *PD_GetVersion(void);

/* Not in Paddle, which ends the process on an error. Here a call that fails gives NULL or FALSE,
 * and this gives the message of the thread's last failure, or "". A call on a NULL object does
 * nothing and keeps the message, so one check at the end shows the first cause. */
PADDLE_CAPI_EXPORT const char *PD_OarLastError(void);

#endif
