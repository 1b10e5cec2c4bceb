/* Describing a model without loading it. This works even if operators or weights are missing. */
#ifndef OAR_MODEL_INFO_H
#define OAR_MODEL_INFO_H

#include "oar/model.h"

OAR_BEGIN_DECLS

/* Operators go by their ProgramDesc names. A PIR one that Oar does not know is "pd_op.<name>". */
typedef struct {
  const char *type;
  size_t count;
  bool missing; /* Oar lacks it */
} oar_op_usage;

/* It owns all that it points to. */
typedef struct {
  const char *program_path;
  const char *params_path; /* a combined file or a folder; NULL if there is none */
  const char *format;      /* "ProgramDesc" or "PIR" */
  int64_t version; /* as the file gives it: 2006002 is Paddle 2.6.2, and PIR counts from 1 */

  size_t input_count, output_count;
  const oar_model_port *inputs, *outputs;
  size_t op_type_count;
  const oar_op_usage *ops; /* the most used first */
  /* As the program declares them. */
  size_t parameter_count;
  int64_t parameter_elements, parameter_bytes;

  /* Why the model cannot be loaded, one sentence for each cause. None means that it can. */
  size_t problem_count;
  const char *const *problems;
} oar_model_info;

/* `path` is as for oar_model_load. It fails only if no program can be read there. The parameter
 * files are checked, but their elements are not read. */
OAR_API oar_status oar_model_inspect(const char *path, oar_model_info **info, oar_error *err);

/* Accepts NULL. */
OAR_API void oar_model_info_destroy(oar_model_info *info);

OAR_END_DECLS

#endif
