/* Where a model is, and how to run it. */
#ifndef PD_CONFIG_H
#define PD_CONFIG_H

#include "pd_types.h"

typedef struct PD_Config PD_Config;

PADDLE_CAPI_EXPORT PD_Config *PD_ConfigCreate(void);
PADDLE_CAPI_EXPORT void PD_ConfigDestroy(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigIsValid(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigSetInvalid(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Cstr *PD_ConfigSummary(PD_Config *config);

/* The model. Paths and buffers are copied. */
PADDLE_CAPI_EXPORT void PD_ConfigSetModel(PD_Config *config, const char *program_path,
                                          const char *params_path);
PADDLE_CAPI_EXPORT void PD_ConfigSetModelDir(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT const char *PD_ConfigGetModelDir(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigSetProgFile(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT const char *PD_ConfigGetProgFile(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigSetParamsFile(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT const char *PD_ConfigGetParamsFile(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigSetModelBuffer(PD_Config *config, const char *program,
                                                size_t program_size, const char *params,
                                                size_t params_size);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigModelFromMemory(PD_Config *config);

/* The place. Device memory is taken as it is needed, and products stay float32. */
PADDLE_CAPI_EXPORT void PD_ConfigEnableUseGpu(PD_Config *config, uint64_t pool_mb, int32_t device,
                                              PD_PrecisionType precision);
PADDLE_CAPI_EXPORT void PD_ConfigDisableGpu(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableXpu(PD_Config *config, int32_t l3_size, PD_Bool l3_locked,
                                           PD_Bool autotune, const char *autotune_file,
                                           const char *precision, PD_Bool adaptive_length,
                                           PD_Bool multi_stream);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseGpu(PD_Config *config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigGpuDeviceId(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseXpu(PD_Config *config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigXpuDeviceId(PD_Config *config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigMemoryPoolInitSizeMb(PD_Config *config);

/* Threads: 0, the default, is every CPU that the process may use. bfloat16 means
 * OAR_PRECISION_FAST. */
PADDLE_CAPI_EXPORT void PD_ConfigSetCpuMathLibraryNumThreads(PD_Config *config, int32_t threads);
PADDLE_CAPI_EXPORT int32_t PD_ConfigGetCpuMathLibraryNumThreads(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMkldnnBfloat16(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnBfloat16Enabled(PD_Config *config);

/* Switches that change nothing, and are only read back. */
PADDLE_CAPI_EXPORT void PD_ConfigSwitchIrOptim(PD_Config *config, PD_Bool on);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigIrOptim(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMemoryOptim(PD_Config *config, PD_Bool on);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMemoryOptimEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMKLDNN(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMkldnnInt8(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnInt8Enabled(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableCudnn(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigCudnnEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigDisableGlogInfo(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigGlogInfoDisabled(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigDisableFCPadding(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseFcPadding(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableGpuMultiStream(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigThreadLocalStreamEnabled(PD_Config *config);

/* Tuning that means nothing in Oar. */
PADDLE_CAPI_EXPORT void PD_ConfigDeletePass(PD_Config *config, const char *pass);
PADDLE_CAPI_EXPORT void PD_ConfigSwitchIrDebug(PD_Config *config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigSwitchUseFeedFetchOps(PD_Config *config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigSwitchSpecifyInputNames(PD_Config *config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigSetOptimCacheDir(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT void PD_ConfigSetMkldnnCacheCapacity(PD_Config *config, int32_t capacity);
PADDLE_CAPI_EXPORT void PD_ConfigSetMkldnnOp(PD_Config *config, size_t count, const char **ops);
PADDLE_CAPI_EXPORT void PD_ConfigSetBfloat16Op(PD_Config *config, size_t count, const char **ops);
PADDLE_CAPI_EXPORT void PD_ConfigDisableTensorRtOPs(PD_Config *config, size_t count,
                                                    const char **ops);
PADDLE_CAPI_EXPORT void PD_ConfigDisableONNXRuntime(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigPartiallyRelease(PD_Config *config);
PADDLE_CAPI_EXPORT PD_OneDimArrayCstr *PD_ConfigAllPasses(PD_Config *config);

/* Requests that Oar cannot honour. Each makes PD_PredictorCreate fail. */
PADDLE_CAPI_EXPORT void PD_ConfigEnableTensorRtEngine(PD_Config *config, int64_t workspace,
                                                      int32_t max_batch, int32_t min_subgraph,
                                                      PD_PrecisionType precision,
                                                      PD_Bool use_static, PD_Bool calibrate);
PADDLE_CAPI_EXPORT void PD_ConfigSetTrtDynamicShapeInfo(PD_Config *config, size_t count,
                                                        const char **names, size_t *ranks,
                                                        int32_t **least, int32_t **most,
                                                        int32_t **usual, PD_Bool no_half);
PADDLE_CAPI_EXPORT void PD_ConfigEnableTunedTensorRtDynamicShape(PD_Config *config,
                                                                 const char *path, PD_Bool build);
PADDLE_CAPI_EXPORT void PD_ConfigCollectShapeRangeInfo(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT void PD_ConfigEnableTensorRtDla(PD_Config *config, int32_t core);
PADDLE_CAPI_EXPORT void PD_ConfigEnableTensorRtOSS(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableVarseqlen(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableONNXRuntime(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableORTOptimization(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableLiteEngine(PD_Config *config, PD_PrecisionType precision,
                                                  PD_Bool zero_copy, size_t pass_count,
                                                  const char **passes, size_t op_count,
                                                  const char **ops);
PADDLE_CAPI_EXPORT void PD_ConfigEnableCustomDevice(PD_Config *config, char *type, int32_t device,
                                                    PD_PrecisionType precision);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMkldnnQuantizer(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigSetExecStream(PD_Config *config, void *stream);
PADDLE_CAPI_EXPORT void PD_ConfigInsertPass(PD_Config *config, size_t index, const char *pass);
PADDLE_CAPI_EXPORT void PD_ConfigAppendPass(PD_Config *config, const char *pass);
PADDLE_CAPI_EXPORT void PD_ConfigEnableProfile(PD_Config *config);

/* Questions about those. The answer is always no, 0 or "". */
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtEngineEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtDynamicShapeEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTunedTensorRtDynamicShape(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTrtAllowBuildAtRuntime(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigShapeRangeInfoCollected(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtDlaEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtOssEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigONNXRuntimeEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigLiteEngineEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseCustomDevice(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnQuantizerEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigProfileEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigCustomDeviceId(PD_Config *config);
PADDLE_CAPI_EXPORT float PD_ConfigFractionOfGpuMemoryForPool(PD_Config *config);
/* The caller frees these two with free(). */
PADDLE_CAPI_EXPORT char *PD_ConfigCustomDeviceType(PD_Config *config);
PADDLE_CAPI_EXPORT const char *PD_ConfigShapeRangeInfoPath(PD_Config *config);

#endif
