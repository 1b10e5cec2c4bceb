/* PD_Predictor: an oar_model, and a handle for each of its inputs and outputs. */
#include <stdatomic.h>

#include "capi.h"

/* What a predictor and its clones share. Callers may still read the config. */
typedef struct {
  atomic_size_t references;
  oar_model *model;
  PD_Config *config;
} loaded_model;

enum side { INPUTS, OUTPUTS };

struct PD_Predictor {
  loaded_model *loaded;
  size_t counts[2];
  PD_Tensor handles[]; /* the inputs, then the outputs */
};

static size_t port_count(const PD_Predictor *predictor, enum side side) {
  return predictor ? predictor->counts[side] : 0;
}

static oar_model_port port_at(const PD_Predictor *predictor, enum side side, size_t index) {
  return (side == INPUTS ? oar_model_input : oar_model_output)(predictor->loaded->model, index);
}

static PD_Tensor *handle_at(PD_Predictor *predictor, enum side side, size_t index) {
  return &predictor->handles[index + (side == INPUTS ? 0 : predictor->counts[INPUTS])];
}

static void release(loaded_model *loaded) {
  if (atomic_fetch_sub(&loaded->references, 1) != 1) return;
  oar_model_destroy(loaded->model);
  PD_ConfigDestroy(loaded->config);
  free(loaded);
}

static PD_Predictor *create_on(loaded_model *loaded) {
  const size_t inputs = oar_model_input_count(loaded->model);
  const size_t outputs = oar_model_output_count(loaded->model);
  PD_Predictor *predictor = malloc(sizeof *predictor + (inputs + outputs) * sizeof(PD_Tensor));
  if (!pd_allocated(predictor)) return NULL;
  *predictor = (PD_Predictor){loaded, {inputs, outputs}};
  atomic_fetch_add(&loaded->references, 1);
  for (enum side side = INPUTS; side <= OUTPUTS; side++) {
    for (size_t i = 0; i < port_count(predictor, side); i++) {
      const oar_model_port port = port_at(predictor, side, i);
      PD_Tensor *handle = handle_at(predictor, side, i);
      *handle = (PD_Tensor){port.name, side == OUTPUTS, port.dtype, port.rank};
      for (int axis = 0; axis < port.rank; axis++) handle->dims[axis] = port.dims[axis];
    }
  }
  return predictor;
}

static oar_model *load(PD_Config *config) {
  oar_model *model = NULL;
  if (config->refusal) return pd_fail("%s", config->refusal);
  if (config->is_used) return pd_fail("the config was marked invalid");
  config->is_used = true;
  if (config->program) {
    oar_model_load_memory(config->program, config->program_size, config->params,
                          config->params_size, &config->options, &model, &pd_error);
    PD_ConfigSetModelBuffer(config, "", 0, NULL, 0); /* the model has its own copy */
  } else if (*pd_config_path(config)) {
    if (*PD_ConfigGetParamsFile(config)) config->options.params_path = config->params_path;
    oar_model_load(pd_config_path(config), &config->options, &model, &pd_error);
  } else {
    pd_fail("the config names no model");
  }
  return model;
}

PD_Predictor *PD_PredictorCreate(PD_Config *config) {
  loaded_model *loaded = config ? pd_allocated(malloc(sizeof *loaded)) : NULL;
  if (!loaded) {
    PD_ConfigDestroy(config);
    return NULL;
  }
  *loaded = (loaded_model){1, load(config), config};
  PD_Predictor *predictor = loaded->model ? create_on(loaded) : NULL;
  release(loaded);
  return predictor;
}

PD_Predictor *PD_PredictorClone(PD_Predictor *predictor) {
  return predictor ? create_on(predictor->loaded) : NULL;
}

void PD_PredictorDestroy(PD_Predictor *predictor) {
  if (!predictor) return;
  for (size_t i = 0; i < predictor->counts[INPUTS] + predictor->counts[OUTPUTS]; i++) {
    oar_tensor_release(predictor->handles[i].storage);
    PD_TwoDimArraySizeDestroy(predictor->handles[i].lod);
  }
  release(predictor->loaded);
  free(predictor);
}

static PD_OneDimArrayCstr *list_names(PD_Predictor *predictor, enum side side) {
  PD_OneDimArrayCstr *names = pd_array(port_count(predictor, side), sizeof(char *));
  for (size_t i = 0; names && i < names->size; i++) {
    if (!(names->data[i] = pd_allocated(strdup(port_at(predictor, side, i).name)))) {
      PD_OneDimArrayCstrDestroy(names);
      return NULL;
    }
  }
  return names;
}

static PD_IOInfos *list_infos(PD_Predictor *predictor, enum side side) {
  PD_IOInfos *infos = pd_array(port_count(predictor, side), sizeof(PD_IOInfo *));
  for (size_t i = 0; infos && i < infos->size; i++) {
    const oar_model_port port = port_at(predictor, side, i);
    PD_IOInfo *info = infos->io_info[i] = pd_allocated(calloc(1, sizeof *info));
    if (!info || !(info->name = pd_text(port.name)) ||
        !(info->shape = pd_array(port.rank > 0 ? port.rank : 0, sizeof(int64_t)))) {
      PD_IOInfosDestroy(infos);
      return NULL;
    }
    for (int axis = 0; axis < port.rank; axis++) info->shape->data[axis] = port.dims[axis];
    info->dtype = pd_data_type(port.dtype);
  }
  return infos;
}

static PD_Tensor *find_handle(PD_Predictor *predictor, enum side side, const char *name) {
  if (!predictor) return NULL;
  for (size_t i = 0; name && i < port_count(predictor, side); i++) {
    PD_Tensor *handle = handle_at(predictor, side, i);
    if (strcmp(handle->name, name) == 0) return handle;
  }
  return pd_fail("the model has no %s '%s'", side == INPUTS ? "input" : "output", name ? name : "");
}

size_t PD_PredictorGetInputNum(PD_Predictor *predictor) { return port_count(predictor, INPUTS); }
size_t PD_PredictorGetOutputNum(PD_Predictor *predictor) { return port_count(predictor, OUTPUTS); }

PD_OneDimArrayCstr *PD_PredictorGetInputNames(PD_Predictor *predictor) {
  return list_names(predictor, INPUTS);
}

PD_OneDimArrayCstr *PD_PredictorGetOutputNames(PD_Predictor *predictor) {
  return list_names(predictor, OUTPUTS);
}

PD_IOInfos *PD_PredictorGetInputInfos(PD_Predictor *predictor) {
  return list_infos(predictor, INPUTS);
}

PD_IOInfos *PD_PredictorGetOutputInfos(PD_Predictor *predictor) {
  return list_infos(predictor, OUTPUTS);
}

PD_Tensor *PD_PredictorGetInputHandle(PD_Predictor *predictor, const char *name) {
  return find_handle(predictor, INPUTS, name);
}

PD_Tensor *PD_PredictorGetOutputHandle(PD_Predictor *predictor, const char *name) {
  return find_handle(predictor, OUTPUTS, name);
}

static oar_tensor *take_input(PD_Tensor *handle) {
  const char *fault = handle->fault;
  handle->fault = NULL;
  if (!fault) return pd_tensor_value(handle);
  oar_tensor_release(handle->storage); /* so that no later run reads what it held before */
  handle->storage = NULL;
  return pd_fail("input '%s': %s", handle->name, fault);
}

PD_Bool PD_PredictorRun(PD_Predictor *predictor) {
  if (!predictor) return FALSE;
  const size_t inputs = predictor->counts[INPUTS], total = inputs + predictor->counts[OUTPUTS];
  for (size_t i = inputs; i < total; i++) pd_tensor_set_result(&predictor->handles[i], NULL);
  oar_tensor **values = pd_allocated(calloc(total + 1, sizeof *values));
  if (!values) return FALSE;
  bool ok = true;
  for (size_t i = 0; i < inputs; i++)
    ok &= (values[i] = take_input(&predictor->handles[i])) != NULL;
  ok = ok &&
       oar_model_run(predictor->loaded->model, values, values + inputs, NULL, &pd_error) == OAR_OK;
  for (size_t i = 0; i < inputs; i++) oar_tensor_release(values[i]);
  for (size_t i = inputs; ok && i < total; i++)
    pd_tensor_set_result(&predictor->handles[i], values[i]);
  free(values);
  return ok;
}

void PD_PredictorClearIntermediateTensor(PD_Predictor *predictor) {}

uint64_t PD_PredictorTryShrinkMemory(PD_Predictor *predictor) { return 0; }
