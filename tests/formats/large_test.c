/* Sizes past 4 GiB, and the memory that a save takes. Runs of zeros are left as holes, so the files
 * take no room. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/fs.h"
#include "support/check.h"
#include "support/files.h"

#define ROWS 4100
#define ROW_BYTES (1 << 20)

static ssize_t write_sparsely(int fd, const void *data, size_t size, off_t offset) {
  const char *bytes = data;
  const bool is_zero = size >= 4096 && !bytes[0] && !bytes[size - 1];
  return is_zero ? (ssize_t)size : oar_system_file_calls.pwrite(fd, data, size, offset);
}

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void a_tensor_and_a_file_pass_4_gib(void **unused) {
  (void)unused;
  const size_t bytes = (size_t)ROWS * ROW_BYTES;
  char *data =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_ptr_not_equal(data, MAP_FAILED);  // NOLINT(performance-no-int-to-ptr)
  data[bytes - 1] = 42;
  oar_tensor *large, *last, *read;
  oar_state *state, *opened;
  assert_ok(oar_tensor_wrap(OAR_U8, 2, (int64_t[]){ROWS, ROW_BYTES}, &(oar_borrowed_memory){data},
                            &large, &test_error));
  assert_ok(oar_tensor_wrap(OAR_U8, 0, NULL, &(oar_borrowed_memory){data + bytes - 1}, &last,
                            &test_error));
  assert_ok(oar_state_create(&state, &test_error));
  assert_ok(oar_state_add_tensor(state, "0", large, &test_error));
  assert_ok(oar_state_add_tensor(state, "1", last, &test_error));

  oar_file_calls sparse = oar_system_file_calls;
  sparse.pwrite = write_sparsely;
  oar_fs_set(&sparse);
  const long before = peak_kib();
  const oar_file_format formats[] = {OAR_FORMAT_SAFETENSORS, OAR_FORMAT_PICKLE, OAR_FORMAT_NPZ,
                                     OAR_FORMAT_COMBINED};
  for (size_t i = 0; i < OAR_COUNT_OF(formats); i++) {
    assert_ok(oar_save(state, files_at("file"), &(oar_save_options){formats[i]}, &test_error));
    assert_ok(oar_open(files_at("file"), NULL, &opened, &test_error));
    const oar_tree *stored = oar_tree_get(oar_state_root(opened), "0");
    assert_int_equal(oar_tree_describe(stored).bytes, bytes);
    assert_ok(oar_state_get_tensor(opened, "1", &read, &test_error));
    assert_int_equal(*(char *)oar_tensor_data(read), 42);
    oar_tensor_release(read);
    if (formats[i] != OAR_FORMAT_NPZ) { /* whose members are read whole */
      assert_ok(oar_tree_read_rows(stored, ROWS - 1, 1, &read, &test_error));
      assert_memory_equal(oar_tensor_data(read), data + bytes - ROW_BYTES, ROW_BYTES);
      oar_tensor_release(read);
    }
    oar_state_destroy(opened);
  }
  assert_in_range(peak_kib() - before, 0, 64 << 10);
  oar_state_destroy(state);
  oar_tensor_release(large);
  oar_tensor_release(last);
  munmap(data, bytes);
}

int main(void) {
  const struct CMUnitTest tests[] = {files_test(a_tensor_and_a_file_pass_4_gib)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
