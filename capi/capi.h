/* The objects behind Paddle's C inference API. */
#ifndef OAR_CAPI_CAPI_H
#define OAR_CAPI_CAPI_H

#include <stdlib.h>
#include <string.h>

#include "oar/oar.h"
#include "pd_inference_api.h"

struct PD_Config {
  char *model_dir, *program_path, *params_path;
  char *program, *params;
  size_t program_size, params_size;
  oar_model_options options;
  int32_t pool_mb;
  unsigned switches;
  bool is_used;
  const char *refusal; /* why no predictor can be made of it, or NULL */
};

/* The program file if one is set, or else the folder, or "". */
const char *pd_config_path(PD_Config *config);

/* A handle is the predictor's own record of the input or output. */
struct PD_Tensor {
  const char *name;
  bool is_output;
  oar_dtype dtype;
  int rank;
  int64_t dims[OAR_MAX_RANK];
  oar_tensor *storage;     /* an output's value, or bytes that hold an input's and never shrink */
  PD_TwoDimArraySize *lod; /* an input's */
  const char *fault;       /* why the next run must fail, or NULL */
};

/* A tensor over the handle's present value, which the caller owns. NULL on failure. */
oar_tensor *pd_tensor_value(PD_Tensor *tensor);
/* Makes `value`, which it takes and which may be NULL, the output's value. */
void pd_tensor_set_result(PD_Tensor *tensor, oar_tensor *value);
PD_DataType pd_data_type(oar_dtype dtype);

/* What PD_OarLastError reads. */
extern _Thread_local oar_error pd_error;
/* Records a failure and gives NULL. */
void *pd_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Gives `pointer`, and records a failure if it is NULL. */
void *pd_allocated(void *pointer);

/* Makes any of the structures of pd_types.h that are a size and a pointer, with zeroed items. */
void *pd_array(size_t count, size_t item_size);
PD_Cstr *pd_text(const char *text);

#endif
