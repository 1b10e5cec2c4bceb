/* Saving so that no failure or crash leaves a mix of old and new. */
#ifndef OAR_BASE_SAVE_H
#define OAR_BASE_SAVE_H

#include "base/sink.h"

/* Writes a file's content. The sink's own failures need no check here. */
typedef oar_status oar_file_writer(void *arg, oar_sink *sink, oar_error *err);

/* Writes a temporary file, syncs it, renames it to `path` and syncs the folder. It makes missing
 * folders, follows a link, keeps the mode, and clears what a killed save of this path left. Without
 * `replace`, an existing file is OAR_ALREADY_EXISTS. */
oar_status oar_save_file(const char *path, bool replace, oar_file_writer *writer, void *arg,
                         oar_error *err);
oar_status oar_save_bytes(const char *path, const void *data, size_t size, oar_error *err);

/* Writes and syncs a new file in place, for a folder that is staged and then committed whole. */
oar_status oar_create_file(const char *path, oar_file_writer *writer, void *arg, oar_error *err);

/* Fills the empty folder `staging`, and syncs all that it puts there. */
typedef oar_status oar_folder_writer(void *arg, const char *staging, oar_error *err);

/* Saves a folder as oar_save_file saves a file. With `replace`, a folder at `path` is swapped for
 * the new one in a single step, and then removed with all in it. */
oar_status oar_save_folder(const char *path, bool replace, oar_folder_writer *writer, void *arg,
                           oar_error *err);

/* Whether `name` is that of a file or folder which a save has yet to commit. */
bool oar_is_temporary_name(const char *name);
/* Clears, as far as it can, what killed saves of any path have left in the folder. */
void oar_folder_sweep(const char *folder);

/* 1 if `path` still names the open file, 0 if it does not, and -1 on failure. */
int oar_path_names_file(const char *path, int fd);

#endif
