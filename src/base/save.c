#include "base/save.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

/* Each target has numbered slots for temporary files, which their owners keep locked. A save finds
 * what dead ones left by trying the slots, so its time does not grow with the folder. */
#define TEMPORARY_PREFIX ".oar-tmp-"
#define SLOTS_SWEPT 16
#define MOST_SLOTS 4096

typedef struct {
  bool is_folder;
  char *target, *parent;
  bool replacing;
  struct stat old; /* of the target, if replacing */
  char *temporary;
  int fd;
} staged;

bool oar_is_temporary_name(const char *name) {
  return strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0;
}

int oar_path_names_file(const char *path, int fd) {
  struct stat named, held;
  if (oar_fs()->lstat(path, &named) != 0) return errno == ENOENT ? 0 : -1;
  if (oar_fs()->fstat(fd, &held) != 0) return -1;
  return named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

/* Clears the slot if its owner is gone, and tells whether anything was in it. */
static bool sweep(const char *slot) {
  /* NFS locks only a file that is open for writing, which a folder cannot be. */
  int fd = oar_fs_open(slot, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
  if (fd < 0 && errno != ENOENT) fd = oar_fs_open(slot, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
  if (fd < 0) return false;
  if (oar_fs_lock(fd, false) && oar_path_names_file(slot, fd) == 1) oar_path_remove(slot, NULL);
  oar_fs_close(&fd);
  return true;
}

void oar_folder_sweep(const char *folder) {
  oar_listing listing;
  oar_folder_list(folder, &listing, NULL);
  for (size_t i = 0; i < listing.count; i++) {
    if (!oar_is_temporary_name(listing.names[i])) continue;
    char *slot = oar_path_join(folder, listing.names[i]);
    if (slot) sweep(slot);
    oar_free(slot);
  }
  oar_listing_clear(&listing);
}

/* Leaves `save->fd` at -1 if another save has the slot. */
static oar_status claim(staged *save, const char *slot, oar_error *err) {
  /* What replaces a private file is private from its first byte. */
  const mode_t mask = save->replacing ? 0700 : 0777;
  const int made = save->is_folder ? oar_fs()->mkdir(slot, mask)
                                   : oar_fs_open(slot, O_RDWR | O_CREAT | O_EXCL, mask & 0666);
  if (made < 0) {
    if (errno == EEXIST) return OAR_OK;
    return oar_fail_errno(err, errno, "cannot create a file in '%s'", save->parent);
  }
  save->fd = save->is_folder ? oar_fs_open(slot, O_RDONLY | O_DIRECTORY, 0) : made;
  int owned = save->fd < 0 && errno == ENOENT ? 0 : -1;
  if (save->fd >= 0) {
    /* Until it is locked a sweep may take it. Where locks do not work, no sweep can. */
    owned = oar_fs_lock(save->fd, false) || errno != EWOULDBLOCK
                ? oar_path_names_file(slot, save->fd)
                : 0;
  }
  const oar_status status =
      owned < 0 ? oar_fail_errno(err, errno, "cannot use '%s'", slot) : OAR_OK;
  if (owned < 0) oar_path_remove(slot, NULL);
  if (owned != 1) oar_fs_close(&save->fd);
  return status;
}

static oar_status find_slot(staged *save, oar_error *err) {
  const char *name = oar_path_base(save->target);
  const uint64_t hash = XXH3_64bits(name, strlen(name));
  for (int index = 0; index < MOST_SLOTS; index++) {
    char *slot = oar_format("%s/" TEMPORARY_PREFIX "%016" PRIx64 "-%d", save->parent, hash, index);
    if (!slot) return oar_fail_memory(err);
    const bool was_used = sweep(slot);
    const oar_status status = save->temporary ? OAR_OK : claim(save, slot, err);
    if (save->fd >= 0 && !save->temporary) {
      save->temporary = slot;
    } else {
      oar_free(slot);
    }
    if (status != OAR_OK) return status;
    if (save->temporary && !was_used && index + 1 >= SLOTS_SWEPT) break;
  }
  if (save->temporary) return OAR_OK;
  return oar_fail(err, OAR_UNAVAILABLE, "%d other saves of it are under way", MOST_SLOTS);
}

static oar_status begin(staged *save, const char *path, bool replace, oar_error *err) {
  size_t length = strlen(path);
  while (save->is_folder && length > 1 && path[length - 1] == '/') length--;
  char *trimmed = oar_format("%.*s", (int)length, path);
  const oar_status status =
      trimmed ? oar_path_follow(trimmed, &save->target, err) : oar_fail_memory(err);
  oar_free(trimmed);
  if (status != OAR_OK) return status;
  if (!oar_path_stays_inside(oar_path_base(save->target))) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "the path does not end in a name");
  }
  save->replacing = oar_fs()->stat(save->target, &save->old) == 0;
  if (!save->replacing && errno != ENOENT) return oar_fail_errno(err, errno, "cannot reach it");
  if (save->replacing && !replace) return oar_fail(err, OAR_ALREADY_EXISTS, "it already exists");
  if (save->replacing && (save->old.st_mode & S_IFMT) != (save->is_folder ? S_IFDIR : S_IFREG)) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "it exists and is not a %s",
                    save->is_folder ? "folder" : "regular file");
  }
  save->parent = oar_path_parent(save->target);
  if (!save->parent) return oar_fail_memory(err);
  if (!save->replacing) OAR_TRY(oar_folder_create(save->parent, err));
  return find_slot(save, err);
}

static oar_status keep_access(const staged *save, oar_error *err) {
  /* Only root may give a file away, and only a member may give it to a group. */
  if (oar_fs()->fchown(save->fd, save->old.st_uid, save->old.st_gid) != 0) {
    oar_fs()->fchown(save->fd, (uid_t)-1, save->old.st_gid);
  }
  /* File systems without modes, such as FAT, refuse with EPERM. */
  if (oar_fs()->fchmod(save->fd, save->old.st_mode & 07777) == 0 || errno == EPERM) return OAR_OK;
  return oar_fail_errno(err, errno, "cannot keep its mode");
}

/* A failed sync is never tried again: the system may have dropped the data and forgotten. */
static oar_status sync_file(int fd, oar_error *err) {
  return oar_fs()->fsync(fd) == 0 ? OAR_OK : oar_fail_errno(err, errno, "cannot sync");
}

static oar_status commit(staged *save, bool replace, oar_error *err) {
  if (save->replacing) OAR_TRY(keep_access(save, err));
  OAR_TRY(save->is_folder ? oar_folder_sync(save->temporary, err) : sync_file(save->fd, err));
  const bool swapping = save->is_folder && save->replacing;
  if (!swapping) {
    OAR_TRY(oar_path_rename(save->temporary, save->target, replace, err));
  } else if (oar_fs()->rename(save->temporary, save->target, RENAME_EXCHANGE) != 0) {
    return oar_fail_errno(err, errno, "cannot swap it for the new folder");
  }
  const oar_status status = oar_folder_sync(save->parent, err);
  /* The old folder now lies in the slot, unlocked. It goes only once the swap is durable. */
  if (swapping && status == OAR_OK) sweep(save->temporary);
  oar_free(save->temporary);
  save->temporary = NULL;
  return status;
}

static oar_status finish(staged *save, oar_status status, const char *path, oar_error *err) {
  if (save->temporary) oar_path_remove(save->temporary, NULL);
  oar_fs_close(&save->fd);
  oar_free(save->temporary);
  oar_free(save->target);
  oar_free(save->parent);
  return oar_error_context(err, status, "saving '%s'", path);
}

static oar_status fill(int fd, oar_file_writer *writer, void *arg, oar_error *err) {
  oar_sink sink = {.is_file = true, .fd = fd};
  oar_status status = writer(arg, &sink, err);
  if (status == OAR_OK) {
    oar_sink_flush(&sink);
    status = oar_sink_status(&sink, err);
  }
  oar_sink_clear(&sink);
  return status;
}

oar_status oar_save_file(const char *path, bool replace, oar_file_writer *writer, void *arg,
                         oar_error *err) {
  staged save = {.fd = -1};
  oar_status status = begin(&save, path, replace, err);
  if (status == OAR_OK) status = fill(save.fd, writer, arg, err);
  if (status == OAR_OK) status = commit(&save, replace, err);
  return finish(&save, status, path, err);
}

static oar_status write_bytes(void *arg, oar_sink *sink, oar_error *err) {
  const struct iovec *bytes = arg;
  oar_sink_write(sink, bytes->iov_base, bytes->iov_len);
  return oar_sink_status(sink, err);
}

oar_status oar_save_bytes(const char *path, const void *data, size_t size, oar_error *err) {
  return oar_save_file(path, true, write_bytes, &(struct iovec){(void *)data, size}, err);
}

oar_status oar_create_file(const char *path, oar_file_writer *writer, void *arg, oar_error *err) {
  int fd = oar_fs_open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (fd < 0) return oar_fail_errno(err, errno, "cannot create '%s'", path);
  oar_status status = fill(fd, writer, arg, err);
  if (status == OAR_OK) status = sync_file(fd, err);
  oar_fs_close(&fd);
  return oar_error_context(err, status, "writing '%s'", path);
}

oar_status oar_save_folder(const char *path, bool replace, oar_folder_writer *writer, void *arg,
                           oar_error *err) {
  staged save = {.is_folder = true, .fd = -1};
  oar_status status = begin(&save, path, replace, err);
  if (status == OAR_OK) status = writer(arg, save.temporary, err);
  if (status == OAR_OK) status = commit(&save, replace, err);
  return finish(&save, status, path, err);
}
