/* Where the time of several runs went, by step and by operator. */
#ifndef OAR_CLI_PROFILE_H
#define OAR_CLI_PROFILE_H

#include "cli.h"

/* Rows in the order in which they first ran. */
typedef struct {
  struct cli_profile_row *rows;
  size_t count, capacity;
  json_object *positions; /* a row's key -> its index */
} cli_profile_rows;

/* It starts zeroed, and the caller counts the runs. */
typedef struct {
  cli_profile_rows steps, operators;
  int runs;
} cli_profile;

/* The `profile` callback of oar_run_options, whose `arg` is a cli_profile. The turns of a loop add
 * up in one row for each step.
 */
void cli_profile_record(void *arg, const oar_step_profile *step);
/* Both give the mean of the runs. Nothing is recorded after either. */
void cli_profile_print(cli_profile *profile);
void cli_profile_add_json(cli_profile *profile, json_object *object);
void cli_profile_free(cli_profile *profile);

#endif
