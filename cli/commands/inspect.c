/* oar inspect: decides what a path is, and describes it. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "files.h"
#include "inspect_model.h"

static bool is_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* In the checkpoints of Paddle's trainer, this name is a folder of variables. */
static bool has_model_folder(const char *path) {
  char inner[PATH_MAX];
  struct stat info;
  snprintf(inner, sizeof inner, "%s/__model__", path);
  return stat(inner, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Whether failing to read a program at `path` is the thing to report. */
static bool was_meant_as_model(const char *path, oar_status status) {
  if (!is_file(path)) return status != OAR_NOT_FOUND && !has_model_folder(path);
  const char *name = basename(path), *suffix = strrchr(name, '.');
  return strcmp(name, "__model__") == 0 ||
         (suffix && (strcmp(suffix, ".pdmodel") == 0 || strcmp(suffix, ".json") == 0));
}

static int inspect(const cli_args *args) {
  const char *path = args->operands[0];
  const bool as_json = cli_flag(args, "json");
  oar_model_info *info = NULL;
  oar_error err;
  oar_place place = {0};
  if (cli_value(args, "place") && oar_place_parse(cli_value(args, "place"), &place, &err) != OAR_OK)
    return cli_usage_error(args, "%s", err.message);
  const oar_status status = oar_model_inspect(path, &info, &err);
  if (status != OAR_OK && cli_has_steps(path)) return cli_survey_steps(path, false, as_json);
  if (status != OAR_OK && was_meant_as_model(path, status)) return cli_report(&err);
  /* A model is found from its parameter file too, but whoever names that wants its tensors. */
  const bool is_model =
      status == OAR_OK && (!is_file(path) || strcmp(path, info->program_path) == 0);
  const int code = is_model ? cli_inspect_model(info, place, as_json) : CLI_OK;
  oar_model_info_destroy(info);
  return is_model ? code : cli_inspect_tensors(path, as_json);
}

const cli_command cli_inspect_command = {
    .name = "inspect",
    .summary = "Describe a model, a tensor file or a checkpoint folder",
    .operands = "PATH",
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"json", 0, NULL, "Print JSON"},
                {"place", 0, "PLACE",
                 "List the operators that this device would leave to the CPU"}},
    .details =
        "For a model it gives the inputs, outputs and operators, whether Oar can run it, and all\n"
        "that it lacks. A model that cannot run is no error here.",
    .examples =
        "  oar inspect det/\n"
        "  oar inspect model.pdparams --json\n",
    .run = inspect,
};
