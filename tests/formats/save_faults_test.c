/* Saves and loads in every format, with each file call and allocation failed in turn, and with the
 * power cut after each call. */
#include <fcntl.h>
#include <string.h>

#include "base/memory.h"
#include "base/save.h"
#include "support/check.h"
#include "support/disk.h"
#include "support/files.h"

#define EACH_FORMAT(format) \
  for (oar_file_format format = 1; (format) < OAR_FORMAT_COUNT; (format)++)

typedef struct {
  oar_save_options options;
  oar_state *old, *new; /* `old` is NULL where nothing was saved before */
  const char *name;
  int olds_seen, news_seen;
} saving;

static saving begin_saving(oar_file_format format, bool replacing) {
  return (saving){{format},
                  replacing ? files_sample_state(format, 1) : NULL,
                  files_sample_state(format, 2),
                  replacing ? "state" : "made/on/the/way"};
}

static void put_back_old(const saving *s) {
  disk_calm();
  assert_ok(oar_path_remove(files_at("made"), &test_error));
  assert_ok(oar_path_remove(files_at("state"), &test_error));
  if (s->old) assert_ok(oar_save(s->old, files_at(s->name), &s->options, &test_error));
}

static void end_saving(const saving *s) {
  oar_state_destroy(s->old);
  oar_state_destroy(s->new);
}

static bool holds_new(const saving *s, const char *folder) {
  oar_state *loaded;
  oar_error err;
  const oar_status status = oar_load(files_join(folder, s->name).text, NULL, &loaded, &err);
  if (status == OAR_NOT_FOUND && !s->old) return false;
  if (status != OAR_OK) fail_msg("%s", err.message);
  const bool is_new = files_same_state(loaded, s->new);
  assert_true(is_new || (s->old && files_same_state(loaded, s->old)));
  oar_state_destroy(loaded);
  return is_new;
}

static size_t count_temporaries(const saving *s, const char *folder) {
  char *parent = oar_path_parent(files_join(folder, s->name).text);
  oar_listing listing;
  size_t count = 0;
  oar_folder_list(parent, &listing, NULL);
  for (size_t i = 0; i < listing.count; i++) count += oar_is_temporary_name(listing.names[i]);
  oar_listing_clear(&listing);
  oar_free(parent);
  return count;
}

static void expect_old_or_new(void *arg, const char *image) {
  saving *s = arg;
  ++*(holds_new(s, image) ? &s->news_seen : &s->olds_seen);
}

static void expect_new(void *s, const char *image) { assert_true(holds_new(s, image)); }

static void expect_next_save_clears(void *arg, const char *image) {
  const saving *s = arg;
  expect_old_or_new(arg, image);
  if (count_temporaries(s, image) == 0) return;
  assert_ok(oar_save(s->new, files_join(image, s->name).text, &s->options, &test_error));
  assert_int_equal(count_temporaries(s, image), 0);
}

static void a_crash_after_any_call_leaves_old_or_new(void **unused) {
  (void)unused;
  EACH_FORMAT(format) {
    for (int replacing = 0; replacing < 2; replacing++) {
      saving s = begin_saving(format, replacing);
      put_back_old(&s);
      disk_watch(files_folder, expect_next_save_clears, &s);
      assert_ok(oar_save(s.new, files_at(s.name), &s.options, &test_error));
      disk_crash_now(expect_new, &s);
      disk_calm();
      assert_true(s.olds_seen >= 9 && s.news_seen >= 5);
      end_saving(&s);
    }
  }
}

static void count_empty(void *count, const char *image) {
  struct stat info;
  *(int *)count += stat(files_join(image, "file").text, &info) != 0 || info.st_size == 0;
}

static void the_simulated_crash_loses_what_was_not_synced(void **unused) {
  (void)unused;
  int lost = 0;
  disk_watch(files_folder, NULL, NULL);
  disk_fail_call(-1, DISK_IO_ERROR);
  int fd = oar_fs_open(files_at("file"), O_WRONLY | O_CREAT, 0666);
  assert_int_equal(oar_fs()->pwrite(fd, "data", 4, 0), 4);
  disk_crash_now(count_empty, &lost);
  assert_int_equal(lost, 2);
  assert_int_equal(oar_fs()->fsync(fd), 0);
  disk_crash_now(count_empty, &lost);
  assert_int_equal(lost, 3);
  assert_ok(oar_folder_sync(files_folder, &test_error));
  disk_crash_now(count_empty, &lost);
  assert_int_equal(lost, 3);
  oar_fs_close(&fd);
}

/* Gives the call that failed, or NULL once the save makes fewer calls than that. */
static const char *save_with_fault(saving *s, long index, disk_fault fault) {
  put_back_old(s);
  disk_watch(files_folder, NULL, NULL);
  disk_fail_call(index, fault);
  oar_error err;
  const oar_status status = oar_save(s->new, files_at(s->name), &s->options, &err);
  const char *call = disk_failed_call();
  disk_crash_now(status == OAR_OK ? expect_new : expect_old_or_new, s);
  disk_calm();
  const bool is_error = fault == DISK_NO_SPACE || fault == DISK_IO_ERROR;
  if (status == OAR_OK) {
    assert_false(call && is_error && (!strcmp(call, "pwrite") || !strcmp(call, "fsync")));
  } else {
    assert_true(call && is_error);
    assert_int_equal(status, OAR_EXTERNAL);
    assert_non_null(strstr(err.message, s->name));
    assert_non_null(strstr(err.message, fault == DISK_NO_SPACE ? "No space left" : "Input/output"));
  }
  /* An old folder is kept until the swap is known to be durable, and then for as long as removing
   * it fails. The next save clears it. */
  if (s->options.format == OAR_FORMAT_PERSISTABLES && s->old && holds_new(s, files_folder)) {
    assert_ok(oar_save(s->new, files_at(s->name), &s->options, &test_error));
  }
  assert_int_equal(count_temporaries(s, files_folder), 0);
  return call;
}

static void a_failed_call_leaves_old_or_new_and_no_temporary(void **unused) {
  (void)unused;
  EACH_FORMAT(format) {
    /* One routine saves them all, so only the first format has every variation. */
    const bool thorough = format == OAR_FORMAT_SAFETENSORS;
    for (int replacing = !thorough; replacing < 2; replacing++) {
      saving s = begin_saving(format, replacing);
      for (disk_fault fault = 0; fault < (thorough ? DISK_FAULT_COUNT : 1); fault++) {
        long index = 0;
        while (save_with_fault(&s, index, fault)) index++;
        assert_true(index > 10);
      }
      end_saving(&s);
    }
  }
}

static void a_large_save_survives_each_failed_write(void **unused) {
  (void)unused;
  saving s = begin_saving(OAR_FORMAT_SAFETENSORS, true);
  oar_tensor *large;
  assert_ok(oar_tensor_create(OAR_F32, 1, (int64_t[]){1100000}, &large, &test_error));
  random_fill(oar_tensor_data(large), oar_tensor_count(large));
  assert_ok(oar_state_add_tensor(s.new, "large", large, &test_error));
  oar_tensor_release(large);
  for (long index = 24; save_with_fault(&s, index, index % 3); index++) continue;
  end_saving(&s);
}

static void a_failed_read_is_an_error_or_harmless(void **unused) {
  (void)unused;
  EACH_FORMAT(format) {
    saving s = begin_saving(format, true);
    put_back_old(&s);
    for (disk_fault fault = DISK_IO_ERROR; fault < DISK_FAULT_COUNT; fault++) {
      for (long index = 0; index == 0 || disk_failed_call(); index++) {
        oar_state *loaded;
        disk_fail_call(index, fault);
        const oar_status status = oar_load(files_at(s.name), NULL, &loaded, &test_error);
        disk_calm();
        assert_true(status == OAR_OK ? files_same_state(loaded, s.old) : fault == DISK_IO_ERROR);
        oar_state_destroy(loaded);
      }
    }
    end_saving(&s);
  }
}

static long allocations_left;

static bool allow(size_t bytes) {
  (void)bytes;
  return allocations_left-- != 0;
}

static void any_allocation_may_fail(void **unused) {
  (void)unused;
  EACH_FORMAT(format) {
    saving s = begin_saving(format, true);
    put_back_old(&s);
    allocations_left = -1;
    for (long index = 0; allocations_left < 0; index++) {
      oar_state *opened = NULL, *loaded = NULL;
      const files_path path = files_join(files_folder, s.name);
      allocations_left = index;
      oar_memory_set_gate(allow);
      oar_status status = oar_open(path.text, NULL, &opened, &test_error);
      if (status == OAR_OK) status = oar_save(opened, path.text, &s.options, &test_error);
      if (status == OAR_OK) status = oar_load(path.text, NULL, &loaded, &test_error);
      oar_memory_set_gate(NULL);
      if (status != OAR_OK) assert_fails(status, OAR_OUT_OF_MEMORY, "memory");
      if (loaded) assert_true(files_same_state(loaded, s.old));
      assert_false(holds_new(&s, files_folder));
      oar_state_destroy(opened);
      oar_state_destroy(loaded);
    }
    end_saving(&s);
  }
}

static bool stop_at_once(void *arg, int64_t done, int64_t total) {
  (void)arg;
  assert_true(done <= total);
  return false;
}

static void a_save_can_be_stopped_or_told_not_to_replace(void **unused) {
  (void)unused;
  EACH_FORMAT(format) {
    saving s = begin_saving(format, true);
    put_back_old(&s);
    const oar_save_options stopped = {format, .progress = {stop_at_once}};
    assert_fails(oar_save(s.new, files_at(s.name), &stopped, &test_error), OAR_INTERRUPTED,
                 "state");
    const oar_save_options careful = {format, .keep_existing = true};
    assert_fails(oar_save(s.new, files_at(s.name), &careful, &test_error), OAR_ALREADY_EXISTS,
                 "state");
    assert_false(holds_new(&s, files_folder));
    assert_int_equal(files_count_entries(files_folder), 1);
    end_saving(&s);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      files_test(the_simulated_crash_loses_what_was_not_synced),
      files_test(a_crash_after_any_call_leaves_old_or_new),
      files_test(a_failed_call_leaves_old_or_new_and_no_temporary),
      files_test(a_large_save_survives_each_failed_write),
      files_test(a_failed_read_is_an_error_or_harmless),
      files_test(any_allocation_may_fail),
      files_test(a_save_can_be_stopped_or_told_not_to_replace),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
