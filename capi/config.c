/* The settings of a PD_Config that reach the model. */
#include "capi.h"

static void keep(PD_Config *config, char **field, const char *bytes, size_t size) {
  char *copy = bytes && size < SIZE_MAX ? calloc(size + 1, 1) : NULL;
  if (copy) memcpy(copy, bytes, size);
  if (bytes && !copy) config->refusal = "out of memory";
  free(*field);
  *field = copy;
}

const char *pd_config_path(PD_Config *config) {
  const char *program = PD_ConfigGetProgFile(config);
  return *program ? program : PD_ConfigGetModelDir(config);
}

PD_Config *PD_ConfigCreate(void) { return pd_allocated(calloc(1, sizeof(PD_Config))); }

void PD_ConfigDestroy(PD_Config *config) {
  if (!config) return;
  free(config->model_dir);
  free(config->program_path);
  free(config->params_path);
  free(config->program);
  free(config->params);
  free(config);
}

PD_Bool PD_ConfigIsValid(PD_Config *config) {
  return config && !config->refusal && !config->is_used;
}

void PD_ConfigSetInvalid(PD_Config *config) {
  if (config) config->is_used = true;
}

PD_Cstr *PD_ConfigSummary(PD_Config *config) {
  if (!config) return NULL;
  char *text;
  const char *model = config->program ? "in memory" : pd_config_path(config);
  if (asprintf(&text, "model: %s\nplace: %s\nthreads: %d\n", model,
               PD_ConfigUseGpu(config)   ? "cuda"
               : PD_ConfigUseXpu(config) ? "xpu"
                                         : "cpu",
               config->options.threads) < 0) {
    return pd_allocated(NULL);
  }
  PD_Cstr *summary = pd_text(text);
  free(text);
  return summary;
}

void PD_ConfigSetModel(PD_Config *config, const char *program_path, const char *params_path) {
  PD_ConfigSetProgFile(config, program_path);
  PD_ConfigSetParamsFile(config, params_path);
}

void PD_ConfigSetModelDir(PD_Config *config, const char *path) {
  if (config) keep(config, &config->model_dir, path, path ? strlen(path) : 0);
}

const char *PD_ConfigGetModelDir(PD_Config *config) {
  return config && config->model_dir ? config->model_dir : "";
}

void PD_ConfigSetProgFile(PD_Config *config, const char *path) {
  if (config) keep(config, &config->program_path, path, path ? strlen(path) : 0);
}

const char *PD_ConfigGetProgFile(PD_Config *config) {
  return config && config->program_path ? config->program_path : "";
}

void PD_ConfigSetParamsFile(PD_Config *config, const char *path) {
  if (config) keep(config, &config->params_path, path, path ? strlen(path) : 0);
}

const char *PD_ConfigGetParamsFile(PD_Config *config) {
  return config && config->params_path ? config->params_path : "";
}

void PD_ConfigSetModelBuffer(PD_Config *config, const char *program, size_t program_size,
                             const char *params, size_t params_size) {
  if (!config) return;
  keep(config, &config->program, program, program_size);
  keep(config, &config->params, params, params_size);
  config->program_size = program_size;
  config->params_size = params ? params_size : 0;
}

PD_Bool PD_ConfigModelFromMemory(PD_Config *config) { return config && config->program; }

void PD_ConfigEnableUseGpu(PD_Config *config, uint64_t pool_mb, int32_t device,
                           PD_PrecisionType precision) {
  if (!config) return;
  config->options.place = (oar_place){OAR_PLACE_CUDA, device};
  config->pool_mb = (int32_t)pool_mb;
}

void PD_ConfigDisableGpu(PD_Config *config) {
  if (PD_ConfigUseGpu(config)) config->options.place = (oar_place){0};
}

void PD_ConfigEnableXpu(PD_Config *config, int32_t l3_size, PD_Bool l3_locked, PD_Bool autotune,
                        const char *autotune_file, const char *precision, PD_Bool adaptive_length,
                        PD_Bool multi_stream) {
  if (config) config->options.place = (oar_place){OAR_PLACE_XPU};
}

PD_Bool PD_ConfigUseGpu(PD_Config *config) {
  return config && config->options.place.kind == OAR_PLACE_CUDA;
}

int32_t PD_ConfigGpuDeviceId(PD_Config *config) {
  return PD_ConfigUseGpu(config) ? config->options.place.index : 0;
}

PD_Bool PD_ConfigUseXpu(PD_Config *config) {
  return config && config->options.place.kind == OAR_PLACE_XPU;
}

int32_t PD_ConfigXpuDeviceId(PD_Config *config) {
  return PD_ConfigUseXpu(config) ? config->options.place.index : 0;
}

int32_t PD_ConfigMemoryPoolInitSizeMb(PD_Config *config) { return config ? config->pool_mb : 0; }

void PD_ConfigSetCpuMathLibraryNumThreads(PD_Config *config, int32_t threads) {
  if (config) config->options.threads = threads > 0 ? threads : 0;
}

int32_t PD_ConfigGetCpuMathLibraryNumThreads(PD_Config *config) {
  return config ? config->options.threads : 0;
}

void PD_ConfigEnableMkldnnBfloat16(PD_Config *config) {
  if (config) config->options.precision = OAR_PRECISION_FAST;
}

PD_Bool PD_ConfigMkldnnBfloat16Enabled(PD_Config *config) {
  return config && config->options.precision == OAR_PRECISION_FAST;
}
