/* oar inspect: decides what a path is, and describes it. */
#include <string.h>
#include <sys/stat.h>

#include "inspect_model.h"

/* A model is found from its parameter file too, but whoever names that file wants its tensors. */
static bool is_other_file(const char *path, const oar_model_info *info) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
         strcmp(path, info->program_path) != 0;
}

static int inspect(const cli_args *args) {
  const char *path = args->operands[0];
  const bool as_json = cli_flag(args, "json");
  oar_model_info *info = NULL;
  oar_error err;
  if (oar_model_inspect(path, &info, &err) != OAR_OK) return cli_report(&err);
  if (!is_other_file(path, info)) cli_inspect_model(info, as_json);
  oar_model_info_destroy(info);
  return CLI_OK;
}

const cli_command cli_inspect_command = {
    .name = "inspect",
    .summary = "Describe a model, a tensor file or a checkpoint folder",
    .operands = "PATH",
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"json", 0, NULL, "Print JSON"}},
    .details =
        "For a model it gives the inputs, outputs and operators, whether Oar can run it, and all\n"
        "that it lacks. A model that cannot run is no error here.",
    .examples =
        "  oar inspect det/\n"
        "  oar inspect model.pdparams --json\n",
    .run = inspect,
};
