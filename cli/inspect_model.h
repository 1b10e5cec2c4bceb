/* What `oar inspect` says of a model. */
#ifndef OAR_CLI_INSPECT_MODEL_H
#define OAR_CLI_INSPECT_MODEL_H

#include "cli.h"

/* With a device, it also loads the model there, and says what falls back. Gives the exit code. */
int cli_inspect_model(const oar_model_info *info, oar_place place, bool as_json);

#endif
