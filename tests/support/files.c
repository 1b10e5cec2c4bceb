#include "support/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/memory.h"
#include "support/check.h"
#include "support/disk.h"

char files_folder[256];

int files_setup(void **unused) {
  (void)unused;
  const char *base = getenv("TMPDIR");
  snprintf(files_folder, sizeof files_folder, "%s/oar-test-XXXXXX", base ? base : "/tmp");
  return mkdtemp(files_folder) ? 0 : -1;
}

int files_teardown(void **unused) {
  (void)unused;
  disk_reset();
  oar_memory_set_gate(NULL);
  return oar_path_remove(files_folder, NULL) == OAR_OK ? 0 : -1;
}

files_path files_join(const char *folder, const char *name) {
  files_path path;
  snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
  return path;
}

size_t files_count_entries(const char *folder) {
  oar_listing listing;
  assert_ok(oar_folder_list(folder, &listing, &test_error));
  const size_t count = listing.count;
  oar_listing_clear(&listing);
  return count;
}

static oar_tree *new_tensor(oar_state *state, oar_dtype dtype, int rank, bool with_lod,
                            int version) {
  oar_tensor *tensor;
  assert_ok(oar_tensor_create(dtype, rank, (int64_t[]){3, 5}, &tensor, &test_error));
  unsigned char *bytes = oar_tensor_data(tensor);
  for (size_t i = 0; i < oar_tensor_bytes(tensor); i++) bytes[i] = 37 * i + version + 1;
  const oar_lod_level level = {3, (int64_t[]){0, 1, 3}};
  assert_ok(oar_tensor_set_lod(tensor, &level, with_lod, &test_error));
  oar_tree *tree = oar_tree_new_tensor(state, tensor);
  oar_tensor_release(tensor);
  return tree;
}

static void add(oar_state *state, oar_tree *dict, const char *key, oar_tree *item) {
  assert_ok(oar_tree_add(state, dict, oar_tree_new_text(state, key), item, &test_error));
}

oar_state *files_sample_state(oar_file_format format, int version) {
  oar_state *state;
  assert_ok(oar_state_create(&state, &test_error));
  oar_tree *root = oar_state_root(state);
  const bool with_lod = format == OAR_FORMAT_SAFETENSORS || format == OAR_FORMAT_STREAM ||
                        format == OAR_FORMAT_COMBINED || format == OAR_FORMAT_PERSISTABLES;
  oar_tree *matrix = new_tensor(state, OAR_F32, 2, with_lod, version);
  oar_tree *vector = new_tensor(state, OAR_I64, 1, false, version);
  if (format == OAR_FORMAT_NPY || format == OAR_FORMAT_STREAM) {
    assert_ok(oar_state_set_root(state, matrix, &test_error));
  } else if (format == OAR_FORMAT_SELECTED_ROWS) {
    add(state, root, "rows", vector);
    add(state, root, "height", oar_tree_new_int(state, 100 + version));
    add(state, root, "value", matrix);
  } else {
    const bool numbered = format == OAR_FORMAT_COMBINED;
    add(state, root, numbered ? "0" : "layer/weight", matrix);
    add(state, root, numbered ? "1" : "rows", vector);
    add(state, root, numbered ? "2" : "scale", new_tensor(state, OAR_F16, 0, false, version));
  }
  if (format == OAR_FORMAT_SAFETENSORS || format == OAR_FORMAT_PICKLE) {
    oar_tree *list = oar_tree_new(state, OAR_TREE_LIST);
    oar_tree *items[] = {oar_tree_new_int(state, -version),
                         oar_tree_new_float(state, 0.5),
                         oar_tree_new_text(state, "\"quoted\"\n"),
                         oar_tree_new(state, OAR_TREE_TUPLE),
                         oar_tree_new_bytes(state, OAR_TREE_BYTES, "\0\xff", 2),
                         new_tensor(state, OAR_BF16, 1, false, version)};
    for (size_t i = 0; i < OAR_COUNT_OF(items); i++) {
      assert_ok(oar_tree_append(state, list, items[i], &test_error));
    }
    add(state, root, "optimizer", list);
  }
  return state;
}

static bool same_tensor(const oar_tree *a, const oar_tree *b) {
  const oar_tensor_entry x = oar_tree_describe(a), y = oar_tree_describe(b);
  bool same = x.dtype == y.dtype && x.rank == y.rank && x.lod_levels == y.lod_levels &&
              memcmp(x.dims, y.dims, x.rank * sizeof(int64_t)) == 0;
  for (size_t i = 0; same && i < x.lod_levels; i++) {
    same = x.lod[i].count == y.lod[i].count &&
           memcmp(x.lod[i].offsets, y.lod[i].offsets, x.lod[i].count * sizeof(int64_t)) == 0;
  }
  oar_tensor *first, *second;
  assert_ok(oar_tree_read(a, &first, &test_error));
  assert_ok(oar_tree_read(b, &second, &test_error));
  same = same && memcmp(oar_tensor_data(first), oar_tensor_data(second), x.bytes) == 0;
  oar_tensor_release(first);
  oar_tensor_release(second);
  return same;
}

static bool same_tree(const oar_tree *a, const oar_tree *b) {
  size_t a_size, b_size;
  const char *a_bytes = oar_tree_bytes(a, &a_size), *b_bytes = oar_tree_bytes(b, &b_size);
  bool same = oar_tree_kind_of(a) == oar_tree_kind_of(b) &&
              oar_tree_count(a) == oar_tree_count(b) && oar_tree_int(a) == oar_tree_int(b) &&
              oar_tree_float(a) == oar_tree_float(b) && a_size == b_size &&
              (!a_size || memcmp(a_bytes, b_bytes, a_size) == 0);
  if (same && oar_tree_kind_of(a) == OAR_TREE_TENSOR) return same_tensor(a, b);
  for (size_t i = 0; same && i < oar_tree_count(a); i++) {
    same = same_tree(oar_tree_key(a, i), oar_tree_key(b, i)) &&
           same_tree(oar_tree_item(a, i), oar_tree_item(b, i));
  }
  return same;
}

bool files_same_state(const oar_state *a, const oar_state *b) {
  return same_tree(oar_state_root(a), oar_state_root(b));
}
