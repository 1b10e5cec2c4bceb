#include "checkpoint/step.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"
#include "base/save.h"

#define REMOVED_PREFIX ".oar-removed-"

bool oar_is_step_file(const char *name) {
  return strcmp(name, OAR_MANIFEST_FILE) == 0 ||
         fnmatch(OAR_STEP_FILE("state-[0-9]*"), name, 0) == 0 ||
         fnmatch(OAR_STEP_FILE("tensor-[0-9]*"), name, 0) == 0;
}

oar_status oar_is_step(const char *path, bool *is, oar_error *err) {
  OAR_TRY(oar_folder_has(path, OAR_MANIFEST_FILE, is, err));
  return *is ? OAR_OK : oar_folder_has(path, OAR_STEP_FILE("state-0"), is, err);
}

oar_status oar_steps_list(const char *folder, oar_numbers *steps, oar_error *err) {
  return oar_numbered_list(folder, "", oar_is_step, steps, err);
}

static oar_status finish_removal(const char *removed, const char *home, oar_error *err) {
  oar_listing listing;
  oar_status status = oar_folder_list(removed, &listing, err);
  for (size_t i = 0; status == OAR_OK && i < listing.count; i++) {
    if (!oar_is_step_file(listing.names[i])) continue;
    char *file = oar_path_join(removed, listing.names[i]);
    status = file ? oar_path_remove(file, err) : oar_fail_memory(err);
    oar_free(file);
  }
  oar_listing_clear(&listing);
  if (status != OAR_OK || oar_fs()->rmdir(removed) == 0) return status;
  if (errno != ENOTEMPTY) return oar_fail_errno(err, errno, "cannot remove '%s'", removed);
  /* Half of a step must not come back under its name. */
  OAR_TRY(oar_folder_sync(removed, err));
  return oar_path_rename(removed, home, false, err);
}

static oar_status remove_named(const char *folder, const char *name, bool is_listed,
                               oar_error *err) {
  char *home = oar_path_join(folder, name);
  char *removed = oar_format("%s/" REMOVED_PREFIX "%s", folder, name);
  oar_status status = home && removed ? OAR_OK : oar_fail_memory(err);
  if (status == OAR_OK && is_listed) status = oar_path_rename(home, removed, false, err);
  if (status == OAR_OK) status = oar_folder_sync(folder, err);
  if (status == OAR_OK) status = finish_removal(removed, home, err);
  oar_free(removed);
  oar_free(home);
  return status;
}

oar_status oar_step_remove(const char *folder, const char *name, oar_error *err) {
  return remove_named(folder, name, true, err);
}

void oar_steps_sweep(const char *folder) {
  oar_folder_sweep(folder);
  oar_listing listing;
  oar_folder_list(folder, &listing, NULL);
  for (size_t i = 0; i < listing.count; i++) {
    if (strncmp(listing.names[i], REMOVED_PREFIX, strlen(REMOVED_PREFIX)) != 0) continue;
    const char *name = listing.names[i] + strlen(REMOVED_PREFIX);
    if (oar_path_stays_inside(name)) remove_named(folder, name, false, NULL);
  }
  oar_listing_clear(&listing);
}
