/* A model with its inputs and outputs. For several threads, give each its own clone. */
#ifndef PD_PREDICTOR_H
#define PD_PREDICTOR_H

#include "pd_config.h"
#include "pd_tensor.h"

typedef struct PD_Predictor PD_Predictor;

/* Takes ownership of the config, even on failure. */
PADDLE_CAPI_EXPORT PD_Predictor *PD_PredictorCreate(PD_Config *config);
/* A clone shares the loaded model, and may outlive its source. */
PADDLE_CAPI_EXPORT PD_Predictor *PD_PredictorClone(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT void PD_PredictorDestroy(PD_Predictor *predictor);

PADDLE_CAPI_EXPORT size_t PD_PredictorGetInputNum(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT size_t PD_PredictorGetOutputNum(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_OneDimArrayCstr *PD_PredictorGetInputNames(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_OneDimArrayCstr *PD_PredictorGetOutputNames(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_IOInfos *PD_PredictorGetInputInfos(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_IOInfos *PD_PredictorGetOutputInfos(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_Tensor *PD_PredictorGetInputHandle(PD_Predictor *predictor, const char *name);
PADDLE_CAPI_EXPORT PD_Tensor *PD_PredictorGetOutputHandle(PD_Predictor *predictor,
                                                          const char *name);

PADDLE_CAPI_EXPORT PD_Bool PD_PredictorRun(PD_Predictor *predictor);

/* These free nothing: intermediate tensors do not outlive a run. */
PADDLE_CAPI_EXPORT void PD_PredictorClearIntermediateTensor(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT uint64_t PD_PredictorTryShrinkMemory(PD_Predictor *predictor);

#endif
