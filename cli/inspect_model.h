/* What `oar inspect` says of a model. */
#ifndef OAR_CLI_INSPECT_MODEL_H
#define OAR_CLI_INSPECT_MODEL_H

#include "cli.h"

void cli_inspect_model(const oar_model_info *info, bool as_json);

#endif
