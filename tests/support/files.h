/* A scratch folder, and states to save in it. */
#ifndef OAR_TESTS_SUPPORT_FILES_H
#define OAR_TESTS_SUPPORT_FILES_H

#include <limits.h>

#include "oar/file.h"

/* A test that runs with an empty folder at `files_folder`, which is removed afterwards. */
#define files_test(test) cmocka_unit_test_setup_teardown(test, files_setup, files_teardown)
int files_setup(void **unused);
int files_teardown(void **unused);
extern char files_folder[256];

typedef struct {
  char text[PATH_MAX];
} files_path;
files_path files_join(const char *folder, const char *name);
/* A path in the scratch folder, which lasts as long as the enclosing statement. */
#define files_at(name) files_join(files_folder, name).text

size_t files_count_entries(const char *folder);

/* A small state with as much variety as the format holds. Its elements depend on `version`. */
oar_state *files_sample_state(oar_file_format format, int version);
/* Whether every tensor and plain value is the same. Both states must be readable. */
bool files_same_state(const oar_state *a, const oar_state *b);

#endif
