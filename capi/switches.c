/* The settings of a PD_Config that belong to parts of Paddle which Oar does not have. */
#include "capi.h"

enum {
  IR_OPTIM_OFF,
  MEMORY_OPTIM,
  MKLDNN,
  MKLDNN_INT8,
  CUDNN,
  QUIET,
  FC_PADDING_OFF,
  MULTI_STREAM
};

static void set(PD_Config *config, int bit, bool on) {
  if (config) config->switches = (config->switches & ~(1U << bit)) | (unsigned)on << bit;
}

static bool is_set(const PD_Config *config, int bit) {
  return config && config->switches >> bit & 1;
}

static void refuse(PD_Config *config, const char *why) {
  if (config && !config->refusal) config->refusal = why;
}

/* Switches that change nothing, and are only read back. */
void PD_ConfigSwitchIrOptim(PD_Config *config, PD_Bool on) { set(config, IR_OPTIM_OFF, !on); }
PD_Bool PD_ConfigIrOptim(PD_Config *config) { return !is_set(config, IR_OPTIM_OFF); }
void PD_ConfigEnableMemoryOptim(PD_Config *config, PD_Bool on) { set(config, MEMORY_OPTIM, on); }
PD_Bool PD_ConfigMemoryOptimEnabled(PD_Config *config) { return is_set(config, MEMORY_OPTIM); }
void PD_ConfigEnableMKLDNN(PD_Config *config) { set(config, MKLDNN, true); }
PD_Bool PD_ConfigMkldnnEnabled(PD_Config *config) { return is_set(config, MKLDNN); }
void PD_ConfigEnableMkldnnInt8(PD_Config *config) { set(config, MKLDNN_INT8, true); }
PD_Bool PD_ConfigMkldnnInt8Enabled(PD_Config *config) { return is_set(config, MKLDNN_INT8); }
void PD_ConfigEnableCudnn(PD_Config *config) { set(config, CUDNN, true); }
PD_Bool PD_ConfigCudnnEnabled(PD_Config *config) { return is_set(config, CUDNN); }
void PD_ConfigDisableGlogInfo(PD_Config *config) { set(config, QUIET, true); }
PD_Bool PD_ConfigGlogInfoDisabled(PD_Config *config) { return is_set(config, QUIET); }
void PD_ConfigDisableFCPadding(PD_Config *config) { set(config, FC_PADDING_OFF, true); }
PD_Bool PD_ConfigUseFcPadding(PD_Config *config) { return !is_set(config, FC_PADDING_OFF); }
void PD_ConfigEnableGpuMultiStream(PD_Config *config) { set(config, MULTI_STREAM, true); }
PD_Bool PD_ConfigThreadLocalStreamEnabled(PD_Config *config) {
  return is_set(config, MULTI_STREAM);
}

/* Tuning that means nothing in Oar. */
void PD_ConfigDeletePass(PD_Config *config, const char *pass) {}
void PD_ConfigSwitchIrDebug(PD_Config *config, PD_Bool on) {}
void PD_ConfigSwitchUseFeedFetchOps(PD_Config *config, PD_Bool on) {}
void PD_ConfigSwitchSpecifyInputNames(PD_Config *config, PD_Bool on) {}
void PD_ConfigSetOptimCacheDir(PD_Config *config, const char *path) {}
void PD_ConfigSetMkldnnCacheCapacity(PD_Config *config, int32_t capacity) {}
void PD_ConfigSetMkldnnOp(PD_Config *config, size_t count, const char **ops) {}
void PD_ConfigSetBfloat16Op(PD_Config *config, size_t count, const char **ops) {}
void PD_ConfigDisableTensorRtOPs(PD_Config *config, size_t count, const char **ops) {}
void PD_ConfigDisableONNXRuntime(PD_Config *config) {}
void PD_ConfigPartiallyRelease(PD_Config *config) {}
PD_OneDimArrayCstr *PD_ConfigAllPasses(PD_Config *config) {
  return pd_allocated(calloc(1, sizeof(PD_OneDimArrayCstr)));
}

/* Requests that Oar cannot honour. Each makes PD_PredictorCreate fail. */
void PD_ConfigEnableTensorRtEngine(PD_Config *config, int64_t workspace, int32_t max_batch,
                                   int32_t min_subgraph, PD_PrecisionType precision,
                                   PD_Bool use_static, PD_Bool calibrate) {
  refuse(config, "Oar does not use TensorRT");
}
void PD_ConfigSetTrtDynamicShapeInfo(PD_Config *config, size_t count, const char **names,
                                     size_t *ranks, int32_t **least, int32_t **most,
                                     int32_t **usual, PD_Bool no_half) {
  refuse(config, "Oar does not use TensorRT");
}
void PD_ConfigEnableTunedTensorRtDynamicShape(PD_Config *config, const char *path, PD_Bool build) {
  refuse(config, "Oar does not use TensorRT");
}
void PD_ConfigCollectShapeRangeInfo(PD_Config *config, const char *path) {
  refuse(config, "Oar does not use TensorRT");
}
void PD_ConfigEnableTensorRtDla(PD_Config *config, int32_t core) {
  refuse(config, "Oar does not use TensorRT");
}
void PD_ConfigEnableTensorRtOSS(PD_Config *config) { refuse(config, "Oar does not use TensorRT"); }
void PD_ConfigEnableVarseqlen(PD_Config *config) { refuse(config, "Oar does not use TensorRT"); }
void PD_ConfigEnableONNXRuntime(PD_Config *config) {
  refuse(config, "Oar does not hand models to ONNX Runtime");
}
void PD_ConfigEnableORTOptimization(PD_Config *config) {
  refuse(config, "Oar does not hand models to ONNX Runtime");
}
void PD_ConfigEnableLiteEngine(PD_Config *config, PD_PrecisionType precision, PD_Bool zero_copy,
                               size_t pass_count, const char **passes, size_t op_count,
                               const char **ops) {
  refuse(config, "Oar does not hand models to Paddle Lite");
}
void PD_ConfigEnableCustomDevice(PD_Config *config, char *type, int32_t device,
                                 PD_PrecisionType precision) {
  refuse(config, "Oar does not have custom devices");
}
void PD_ConfigEnableMkldnnQuantizer(PD_Config *config) {
  refuse(config, "Oar does not calibrate models");
}
void PD_ConfigSetExecStream(PD_Config *config, void *stream) {
  refuse(config, "Oar does not run on the caller's stream");
}
void PD_ConfigInsertPass(PD_Config *config, size_t index, const char *pass) {
  refuse(config, "Oar does not run Paddle's passes");
}
void PD_ConfigAppendPass(PD_Config *config, const char *pass) {
  refuse(config, "Oar does not run Paddle's passes");
}
void PD_ConfigEnableProfile(PD_Config *config) {
  refuse(config, "Oar does not print a profile: use `oar bench --profile`");
}

/* Questions about those. The answer is always no, 0 or "". */
PD_Bool PD_ConfigTensorRtEngineEnabled(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigTensorRtDynamicShapeEnabled(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigTunedTensorRtDynamicShape(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigTrtAllowBuildAtRuntime(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigShapeRangeInfoCollected(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigTensorRtDlaEnabled(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigTensorRtOssEnabled(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigONNXRuntimeEnabled(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigLiteEngineEnabled(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigUseCustomDevice(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigMkldnnQuantizerEnabled(PD_Config *config) { return FALSE; }
PD_Bool PD_ConfigProfileEnabled(PD_Config *config) { return FALSE; }
int32_t PD_ConfigCustomDeviceId(PD_Config *config) { return 0; }
float PD_ConfigFractionOfGpuMemoryForPool(PD_Config *config) { return 0; }
char *PD_ConfigCustomDeviceType(PD_Config *config) { return pd_allocated(strdup("")); }
const char *PD_ConfigShapeRangeInfoPath(PD_Config *config) { return pd_allocated(strdup("")); }
