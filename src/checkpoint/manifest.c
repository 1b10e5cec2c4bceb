/* The manifest ties a step's files together. It has the checksum of each one's header, which in
 * turn has those of the data, so a file from any other save is noticed. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "base/save.h"
#include "checkpoint/step.h"
#include "formats/safetensors.h"

typedef struct {
  char digits[OAR_CHECKSUM_DIGITS + 1];
} header_checksum;

static oar_status read_header_checksum(const oar_source *source, header_checksum *checksum,
                                       oar_error *err) {
  char start[sizeof OAR_HEADER_START - 1 + OAR_CHECKSUM_DIGITS];
  *checksum = (header_checksum){0};
  OAR_TRY(oar_source_read(source, sizeof(uint64_t), start, sizeof start, err));
  if (memcmp(start, OAR_HEADER_START, strlen(OAR_HEADER_START)) != 0) {
    return oar_fail(err, OAR_DAMAGED, "it does not start as Oar's files do");
  }
  memcpy(checksum->digits, start + strlen(OAR_HEADER_START), OAR_CHECKSUM_DIGITS);
  return OAR_OK;
}

static oar_status check_identity(const oar_source *source, const oar_tree *listed, oar_error *err) {
  const int64_t size = oar_tree_int(oar_tree_item(listed, 0));
  if (listed && size != source->size) {
    return oar_fail(err, OAR_DAMAGED, "it has %" PRId64 " bytes, and was saved with %" PRId64,
                    source->size, size);
  }
  header_checksum checksum;
  OAR_TRY(read_header_checksum(source, &checksum, err));
  if (!listed || oar_tree_is_text(oar_tree_item(listed, 1), checksum.digits)) return OAR_OK;
  return oar_fail(err, OAR_DAMAGED, "it is not the file that the manifest lists");
}

static oar_status open_listed(oar_state *state, const char *file, const oar_tree *listed,
                              oar_tree **root, oar_error *err) {
  oar_origin *origin;
  oar_status status = oar_origin_open(state, file, &origin, err);
  if (status != OAR_OK) return status == OAR_NOT_FOUND ? oar_as_damage(status, err) : status;
  oar_reader reader = {state, origin};
  status = check_identity(&origin->source, listed, err);
  if (status == OAR_OK) status = oar_safetensors_format.read(&reader, err);
  *root = reader.root;
  return oar_error_context(err, status, "reading '%s'", file);
}

oar_status oar_step_file_open(oar_state *state, const char *path, const char *name,
                              const oar_manifest *manifest, oar_tree **root, oar_error *err) {
  const oar_tree *listed = manifest ? oar_map_get(&manifest->files, name) : NULL;
  if (manifest && !listed) {
    return oar_fail(err, OAR_DAMAGED, "the manifest of '%s' does not list '%s'", path, name);
  }
  char *file = oar_path_join(path, name);
  const oar_status status =
      file ? open_listed(state, file, listed, root, err) : oar_fail_memory(err);
  oar_free(file);
  return status;
}

oar_status oar_step_file_write(const char *staging, const char *name, const oar_state *state,
                               oar_progress progress, oar_error *err) {
  const oar_save_options options = {OAR_FORMAT_SAFETENSORS, .progress = progress};
  char *file = oar_path_join(staging, name);
  if (!file) return oar_fail_memory(err);
  oar_writer writer;
  oar_status status = oar_writer_init(&writer, state, &options, err);
  if (status == OAR_OK) status = oar_create_file(file, oar_writer_write, &writer, err);
  oar_writer_clear(&writer);
  oar_free(file);
  return status;
}

static oar_status parse(oar_manifest *manifest, const oar_tree *root, oar_error *err) {
  const int64_t version = oar_tree_int(oar_tree_get(root, "version"));
  if (version > OAR_LAYOUT_VERSION) {
    return oar_fail(err, OAR_UNIMPLEMENTED,
                    "its layout has version %" PRId64 ", so it needs a newer Oar", version);
  }
  const int64_t ranks = oar_tree_int(oar_tree_get(root, "ranks"));
  const oar_tree *metric = oar_tree_get(root, "metric"), *files = oar_tree_get(root, "files");
  if (version < 1 || ranks < 1 || ranks > INT_MAX || oar_tree_kind_of(files) != OAR_TREE_DICT) {
    return oar_fail(err, OAR_DAMAGED, "its manifest is malformed");
  }
  manifest->ranks = (int)ranks;
  manifest->has_metric = oar_tree_kind_of(metric) == OAR_TREE_FLOAT;
  manifest->metric = oar_tree_float(metric);
  for (size_t i = 0; i < oar_tree_count(files); i++) {
    const char *name = oar_tree_bytes(oar_tree_key(files, i), NULL);
    if (!name || strchr(name, '/')) {
      return oar_fail(err, OAR_DAMAGED, "its manifest lists a file outside it");
    }
    if (!oar_map_put(&manifest->files, name, oar_tree_item(files, i))) return oar_fail_memory(err);
  }
  return OAR_OK;
}

oar_status oar_manifest_read(oar_manifest *manifest, const char *path, oar_error *err) {
  *manifest = (oar_manifest){0};
  oar_tree *root = NULL;
  OAR_TRY(oar_state_create(&manifest->state, err));
  OAR_TRY(oar_step_file_open(manifest->state, path, OAR_MANIFEST_FILE, NULL, &root, err));
  return oar_error_context(err, parse(manifest, root, err), "reading '%s'", path);
}

static oar_status put(oar_state *state, oar_tree *dict, const char *key, oar_tree *item,
                      oar_error *err) {
  return oar_tree_add(state, dict, oar_tree_new_text(state, key), item, err);
}

static oar_status list_file(oar_state *state, oar_tree *files, const char *file, oar_error *err) {
  oar_source source;
  header_checksum checksum;
  OAR_TRY(oar_source_open(file, &source, err));
  const oar_status status = read_header_checksum(&source, &checksum, err);
  const int64_t size = source.size;
  oar_source_close(&source);
  OAR_TRY(oar_error_context(err, status, "reading '%s'", file));
  oar_tree *identity = oar_tree_new(state, OAR_TREE_LIST);
  OAR_TRY(oar_tree_append(state, identity, oar_tree_new_int(state, size), err));
  OAR_TRY(oar_tree_append(state, identity, oar_tree_new_text(state, checksum.digits), err));
  return put(state, files, oar_path_base(file), identity, err);
}

oar_status oar_manifest_create(oar_manifest *manifest, const char *staging, int64_t step, int ranks,
                               const oar_step_options *options, oar_error *err) {
  *manifest = (oar_manifest){0};
  OAR_TRY(oar_state_create(&manifest->state, err));
  oar_state *state = manifest->state;
  oar_tree *root = state->root, *files = oar_tree_new(state, OAR_TREE_DICT);
  OAR_TRY(put(state, root, "version", oar_tree_new_int(state, OAR_LAYOUT_VERSION), err));
  OAR_TRY(put(state, root, "step", oar_tree_new_int(state, step), err));
  OAR_TRY(put(state, root, "ranks", oar_tree_new_int(state, ranks), err));
  if (options->has_metric) {
    OAR_TRY(put(state, root, "metric", oar_tree_new_float(state, options->metric), err));
  }
  OAR_TRY(put(state, root, "files", files, err));
  oar_listing listing;
  oar_status status = oar_folder_list(staging, &listing, err);
  for (size_t i = 0; status == OAR_OK && i < listing.count; i++) {
    if (!oar_is_step_file(listing.names[i])) continue;
    char *file = oar_path_join(staging, listing.names[i]);
    status = file ? list_file(state, files, file, err) : oar_fail_memory(err);
    oar_free(file);
  }
  oar_listing_clear(&listing);
  return status == OAR_OK ? parse(manifest, root, err) : status;
}

void oar_manifest_clear(oar_manifest *manifest) {
  oar_map_clear(&manifest->files);
  oar_state_destroy(manifest->state);
  *manifest = (oar_manifest){0};
}
