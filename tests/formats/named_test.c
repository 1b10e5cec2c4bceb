/* The named-tensor file through the public API, in the steps of Paddle's save_load_util_test. */
#include <stdio.h>
#include <string.h>

#include "oar/oar.h"
#include "support/check.h"
#include "support/files.h"

static const oar_save_options named = {OAR_FORMAT_NAMED};

static oar_tensor *random_matrix(int64_t rows, int64_t columns) {
  oar_tensor *tensor;
  assert_ok(oar_tensor_create(OAR_F32, 2, (int64_t[]){rows, columns}, &tensor, &test_error));
  random_fill(oar_tensor_data(tensor), rows * columns);
  return tensor;
}

static void save_pair(const char *path, oar_tensor *t1, oar_tensor *t2) {
  oar_state *state;
  assert_ok(oar_state_create(&state, &test_error));
  assert_ok(oar_state_add_tensor(state, "t2", t2, &test_error));
  assert_ok(oar_state_add_tensor(state, "t1", t1, &test_error));
  assert_ok(oar_save(state, path, &named, &test_error));
  oar_state_destroy(state);
}

static void assert_holds(oar_state *state, const char *name, const oar_tensor *expected) {
  oar_tensor *found;
  assert_ok(oar_state_get_tensor(state, name, &found, &test_error));
  assert_int_equal(oar_tensor_dtype(found), OAR_F32);
  assert_int_equal(oar_tensor_rank(found), 2);
  assert_memory_equal(oar_tensor_dims(found), oar_tensor_dims(expected), 2 * sizeof(int64_t));
  assert_ptr_not_equal(oar_tensor_data(found), oar_tensor_data(expected));
  assert_true(memcmp(oar_tensor_data(found), oar_tensor_data(expected), oar_tensor_bytes(found)) ==
              0);
  oar_tensor_release(found);
}

static void two_tensors_come_back_from_a_file_of_paddles_layout(void **unused) {
  (void)unused;
  oar_tensor *t1 = random_matrix(1000, 1000), *t2 = random_matrix(5000, 1000), *absent;
  save_pair(files_at("new/folder/test_1"), t1, t2);

  oar_state *loaded;
  assert_ok(oar_load(files_at("new/folder/test_1"), NULL, &loaded, &test_error));
  assert_int_equal(oar_state_format(loaded), OAR_FORMAT_NAMED);
  assert_int_equal(oar_tree_count(oar_state_root(loaded)), 2);
  assert_holds(loaded, "t1", t1);
  assert_holds(loaded, "t2", t2);
  assert_fails(oar_state_get_tensor(loaded, "t3", &absent, &test_error), OAR_NOT_FOUND,
               "'t1', 't2'");

  static const char zeros[256], first_record[] =
                                    "TNUM\2\0\0\0\0\0\0\0"
                                    "NAME\2\0\0\0\0\0\0\0t1"
                                    "\0\0\0\0\x08\0\0\0"
                                    "\x08\x05\x10\xE8\x07\x10\xE8\x07";
  char start[sizeof zeros + sizeof first_record - 1];
  FILE *file = fopen(files_at("new/folder/test_1"), "rb");
  assert_int_equal(fread(start, 1, sizeof start, file), sizeof start);
  assert_memory_equal(start, zeros, sizeof zeros);
  assert_memory_equal(start + sizeof zeros, first_record, sizeof first_record - 1);
  fseek(file, 0, SEEK_END);
  assert_int_equal(ftell(file), 24000328);
  fclose(file);

  oar_state_destroy(loaded);
  oar_tensor_release(t1);
  oar_tensor_release(t2);
}

static void overwrite(const char *path, long offset, const char *bytes) {
  FILE *file = fopen(path, "r+b");
  fseek(file, offset, SEEK_SET);
  fputs(bytes, file);
  fclose(file);
}

static void files_are_read_by_paddles_rules(void **unused) {
  (void)unused;
  const long second_record = 268 + 28 + 24;
  const files_path path = files_join(files_folder, "file");
  oar_tensor *t1 = random_matrix(2, 3), *t2 = random_matrix(1, 4);
  oar_state *loaded;
  assert_fails(oar_load(path.text, NULL, &loaded, &test_error), OAR_NOT_FOUND, path.text);
  save_pair(path.text, t1, t2);

  /* The reserve may hold anything, the last record of a name counts, and more bytes may follow. */
  overwrite(path.text, 0, "\x80\x04 a pickle would start so");
  overwrite(path.text, second_record + 12, "t1");
  overwrite(path.text, second_record + 28 + 16, "more");
  assert_ok(oar_load(path.text, NULL, &loaded, &test_error));
  assert_int_equal(oar_tree_count(oar_state_root(loaded)), 1);
  assert_holds(loaded, "t1", t2);
  oar_state_destroy(loaded);

  overwrite(path.text, second_record, "name");
  assert_fails(oar_load(path.text, NULL, &loaded, &test_error), OAR_DAMAGED,
               "no name at offset 320");
  oar_tensor_release(t1);
  oar_tensor_release(t2);
}

static void lod_is_refused_rather_than_dropped(void **unused) {
  (void)unused;
  oar_state *state = files_sample_state(OAR_FORMAT_COMBINED, 0);
  assert_fails(oar_save(state, files_at("file"), &named, &test_error), OAR_INVALID_ARGUMENT, "LoD");
  assert_int_equal(files_count_entries(files_folder), 0);
  oar_state_destroy(state);
}

static void a_name_given_twice_is_refused_in_every_format(void **unused) {
  (void)unused;
  oar_state *state = files_sample_state(OAR_FORMAT_NAMED, 0);
  oar_tensor *again = random_matrix(1, 1);
  assert_ok(oar_state_add_tensor(state, "rows", again, &test_error));
  for (oar_file_format format = 1; format < OAR_FORMAT_COUNT; format++) {
    assert_fails(oar_save(state, files_at("file"), &(oar_save_options){format}, &test_error),
                 OAR_INVALID_ARGUMENT, "saving");
  }
  oar_tensor_release(again);
  oar_state_destroy(state);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      files_test(two_tensors_come_back_from_a_file_of_paddles_layout),
      files_test(files_are_read_by_paddles_rules),
      files_test(a_name_given_twice_is_refused_in_every_format),
      files_test(lod_is_refused_rather_than_dropped),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
