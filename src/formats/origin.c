#include "formats/origin.h"

#include <errno.h>

#include "formats/state.h"

static oar_origin *add_origin(oar_state *state, const char *path) {
  oar_origin *origin = OAR_ZONE_NEW(&state->zone, oar_origin, 1);
  if (!origin || !(origin->path = oar_zone_strdup(&state->zone, path))) return NULL;
  origin->next = state->origins;
  return state->origins = origin;
}

oar_status oar_origin_open(oar_state *state, const char *path, oar_origin **origin,
                           oar_error *err) {
  struct stat info;
  oar_origin *made = *origin = add_origin(state, path);
  if (!made) return oar_fail_memory(err);
  OAR_TRY(oar_source_open(path, &made->source, err));
  if (oar_fs()->fstat(made->source.fd, &info) != 0) {
    return oar_fail_errno(err, errno, "cannot open '%s'", path);
  }
  made->size = made->source.size;
  made->inode = info.st_ino;
  made->modified = info.st_mtim;
  return OAR_OK;
}

oar_origin *oar_origin_of_memory(oar_state *state, const void *bytes, size_t size) {
  oar_origin *origin = add_origin(state, "<memory>");
  if (!origin) return NULL;
  origin->source = oar_source_of_memory(bytes, size);
  origin->size = (int64_t)size;
  return origin;
}

void oar_origin_let_go(oar_origin *origin) {
  oar_source_close(&origin->source);
  origin->let_go = true;
}

oar_status oar_origin_begin(const oar_origin *origin, oar_source *source, oar_error *err) {
  *source = origin->source;
  return origin->let_go ? oar_source_open(origin->path, source, err) : OAR_OK;
}

static oar_status check_unchanged(const oar_origin *origin, int fd, oar_error *err) {
  struct stat info;
  if (oar_fs()->fstat(fd, &info) != 0) return oar_fail_errno(err, errno, "cannot read");
  if (info.st_ino == origin->inode && info.st_size == origin->size &&
      info.st_mtim.tv_sec == origin->modified.tv_sec &&
      info.st_mtim.tv_nsec == origin->modified.tv_nsec) {
    return OAR_OK;
  }
  return oar_fail(err, OAR_PRECONDITION_UNMET, "the file has changed since it was opened");
}

oar_status oar_origin_end(const oar_origin *origin, oar_source *source, oar_status status,
                          oar_error *err) {
  if (status == OAR_OK && source->is_file) status = check_unchanged(origin, source->fd, err);
  if (origin->let_go) oar_source_close(source);
  return status;
}
