/* Files that are cut, flipped and scrambled. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/source.h"
#include "support/check.h"
#include "support/disk.h"
#include "support/files.h"

static oar_tensor *saved_sample(oar_file_format format, oar_state **state) {
  oar_tensor *file;
  *state = files_sample_state(format, 1);
  assert_ok(oar_save_memory(*state, &(oar_save_options){format}, &file, &test_error));
  return file;
}

/* Each tensor that salvaging gives is right. Gives how many there are. */
static size_t salvage(const void *bytes, size_t size, oar_state *original) {
  oar_state *state;
  const oar_tensor_entry *entries;
  size_t count, damaged;
  if (oar_load_memory(bytes, size, &(oar_load_options){.salvage = true}, &state, NULL)) return 0;
  assert_ok(oar_state_tensors(state, &entries, &count, &test_error));
  oar_state_damage(state, &damaged);
  assert_true(damaged > 0);
  for (size_t i = 0; i < count; i++) {
    oar_tensor *found, *expected;
    assert_ok(oar_state_get_tensor(state, entries[i].name, &found, &test_error));
    assert_ok(oar_state_get_tensor(original, entries[i].name, &expected, &test_error));
    assert_int_equal(oar_tensor_bytes(found), oar_tensor_bytes(expected));
    assert_memory_equal(oar_tensor_data(found), oar_tensor_data(expected), entries[i].bytes);
    oar_tensor_release(found);
    oar_tensor_release(expected);
  }
  oar_state_destroy(state);
  return count;
}

static void every_cut_is_an_error_with_an_offset(void **unused) {
  (void)unused;
  for (oar_file_format format = 1; format < OAR_FORMAT_PERSISTABLES; format++) {
    oar_state *original, *state;
    oar_tensor *file = saved_sample(format, &original);
    size_t between_tensors = 0, most_salvaged = 0;
    for (size_t size = 0; size < oar_tensor_bytes(file); size++) {
      const oar_status status =
          oar_load_memory(oar_tensor_data(file), size, NULL, &state, &test_error);
      oar_state_destroy(state);
      if (status == OAR_OK && format == OAR_FORMAT_COMBINED) {
        between_tensors++;
        continue;
      }
      assert_fails(status, OAR_DAMAGED, "offset");
      most_salvaged = oar_max(most_salvaged, salvage(oar_tensor_data(file), size, original));
    }
    assert_int_equal(between_tensors, format == OAR_FORMAT_COMBINED ? 2 : 0);
    const oar_tensor_entry *entries;
    size_t count;
    assert_ok(oar_state_tensors(original, &entries, &count, &test_error));
    assert_true(most_salvaged + 1 >= count);
    oar_tensor_release(file);
    oar_state_destroy(original);
  }
}

static void every_flipped_bit_is_caught_where_there_are_checksums(void **unused) {
  (void)unused;
  const oar_file_format formats[] = {OAR_FORMAT_SAFETENSORS, OAR_FORMAT_NPZ};
  for (size_t i = 0; i < OAR_COUNT_OF(formats); i++) {
    oar_state *original, *state;
    oar_tensor *file = saved_sample(formats[i], &original);
    unsigned char *bytes = oar_tensor_data(file);
    const size_t size = oar_tensor_bytes(file);
    for (size_t bit = 0; bit < 8 * size; bit++) {
      bytes[bit / 8] ^= 1 << bit % 8;
      const oar_status status = oar_load_memory(bytes, size, NULL, &state, &test_error);
      if (formats[i] == OAR_FORMAT_NPZ && status == OAR_OK) {
        assert_true(files_same_state(state, original)); /* a zip's dates have no checksum */
      } else {
        assert_fails(status, OAR_DAMAGED, "");
        salvage(bytes, size, original);
      }
      oar_state_destroy(state);
      bytes[bit / 8] ^= 1 << bit % 8;
    }
    oar_tensor_release(file);
    oar_state_destroy(original);
  }
}

/* The sanitizers are the judge here. What loads must also save, or be refused. */
static void scramble(const unsigned char *original, size_t size, int rounds) {
  unsigned char *bytes = malloc(size);
  for (int round = 0; round < rounds; round++) {
    memcpy(bytes, original, size);
    for (int64_t edits = random_between(1, 3); edits > 0; edits--) {
      const int64_t at = random_between(0, (int64_t)size - 1),
                    from = random_between(0, (int64_t)size - 1);
      const int64_t run = oar_min(random_between(1, 12), (int64_t)size - oar_max(at, from));
      switch (random_between(0, 3)) {
        case 0: bytes[at] = random_between(0, 255); break;
        case 1: bytes[at] = original[from]; break;
        case 2: memset(bytes + at, round % 2 ? 0xFF : '9', run); break;
        default: memcpy(bytes + at, original + from, run);
      }
    }
    oar_state *state;
    oar_tensor *saved = NULL;
    const oar_status status = oar_load_memory(
        bytes, size, &(oar_load_options){.salvage = round % 4 < 2}, &state, &test_error);
    if (status != OAR_OK && status != OAR_UNIMPLEMENTED) assert_fails(status, OAR_DAMAGED, "");
    if (state) oar_save_memory(state, &(oar_save_options){1 + round % 3}, &saved, NULL);
    oar_tensor_release(saved);
    oar_state_destroy(state);
  }
  free(bytes);
}

static void scrambled_files_do_no_harm(void **unused) {
  (void)unused;
  const char *asked = getenv("OAR_FUZZ_ROUNDS");
  const int rounds = asked ? atoi(asked) : 1500;
  for (oar_file_format format = 1; format < OAR_FORMAT_PERSISTABLES; format++) {
    oar_state *original;
    oar_tensor *file = saved_sample(format, &original);
    scramble(oar_tensor_data(file), oar_tensor_bytes(file), rounds);
    oar_tensor_release(file);
    oar_state_destroy(original);
  }
  glob_t samples;
  assert_int_equal(glob(SAMPLES_FOLDER "/*.*", 0, NULL, &samples), 0);
  for (size_t i = 0; i < samples.gl_pathc; i++) {
    char *bytes;
    size_t size;
    assert_ok(oar_read_file(samples.gl_pathv[i], 1 << 20, &bytes, &size, &test_error));
    scramble((unsigned char *)bytes, size, rounds);
    oar_free(bytes);
  }
  globfree(&samples);
}

static void one_tensor_is_read_without_the_rest(void **unused) {
  (void)unused;
  enum { MIB = 1 << 20 };
  const oar_file_format formats[] = {OAR_FORMAT_SAFETENSORS, OAR_FORMAT_PICKLE, OAR_FORMAT_NPZ,
                                     OAR_FORMAT_COMBINED, OAR_FORMAT_NAMED};
  oar_state *state, *opened;
  oar_tensor *tensor, *read;
  assert_ok(oar_state_create(&state, &test_error));
  assert_ok(oar_tensor_create(OAR_F32, 2, (int64_t[]){768, 1024}, &tensor, &test_error));
  random_fill(oar_tensor_data(tensor), oar_tensor_count(tensor));
  for (char name[] = "0"; name[0] < '4'; name[0]++) {
    assert_ok(oar_state_add_tensor(state, name, tensor, &test_error));
  }
  for (size_t i = 0; i < OAR_COUNT_OF(formats); i++) {
    assert_ok(oar_save(state, files_at("file"), &(oar_save_options){formats[i]}, &test_error));
    disk_fail_call(-1, DISK_IO_ERROR);
    assert_ok(oar_open(files_at("file"), NULL, &opened, &test_error));
    assert_in_range(disk_bytes_read(), 1, MIB / 8);
    assert_ok(oar_state_get_tensor(opened, "2", &read, &test_error));
    assert_in_range(disk_bytes_read(), 3 * MIB, 3 * MIB + MIB / 8);
    assert_memory_equal(oar_tensor_data(read), oar_tensor_data(tensor), 3 * MIB);
    oar_tensor_release(read);

    disk_fail_call(-1, DISK_IO_ERROR);
    const oar_tree *stored = oar_tree_get(oar_state_root(opened), "1");
    assert_ok(oar_tree_read_rows(stored, 300, 2, &read, &test_error));
    assert_memory_equal(oar_tensor_data(read), (float *)oar_tensor_data(tensor) + 300 * 1024, 8192);
    if (formats[i] != OAR_FORMAT_NPZ) assert_in_range(disk_bytes_read(), 8192, MIB);
    oar_tensor_release(read);
    assert_fails(oar_tree_read_rows(stored, 767, 2, &read, &test_error), OAR_OUT_OF_RANGE, "768");
    oar_state_destroy(opened);
  }
  oar_tensor_release(tensor);
  oar_state_destroy(state);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_cut_is_an_error_with_an_offset),
      cmocka_unit_test(every_flipped_bit_is_caught_where_there_are_checksums),
      cmocka_unit_test(scrambled_files_do_no_harm),
      files_test(one_tensor_is_read_without_the_rest),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
