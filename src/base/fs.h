/* The file system. Every file call of the library goes through one table, so that tests can fail
 * any of them, or cut the power after it. */
#ifndef OAR_BASE_FS_H
#define OAR_BASE_FS_H

#include <sys/stat.h>
#include <sys/uio.h>

#include "base/error.h"

/* Each is the system call of that name, and fails as it does, through errno. */
typedef struct {
  int (*open)(const char *path, int flags, mode_t mode);
  int (*close)(int fd);
  ssize_t (*preadv)(int fd, const struct iovec *parts, int count, off_t offset);
  ssize_t (*pwrite)(int fd, const void *data, size_t size, off_t offset);
  int (*sync_file_range)(int fd, off_t offset, off_t size, unsigned flags);
  int (*posix_fadvise)(int fd, off_t offset, off_t size, int advice);
  int (*fsync)(int fd);
  int (*flock)(int fd, int operation);
  int (*fchmod)(int fd, mode_t mode);
  int (*fchown)(int fd, uid_t owner, gid_t group);
  int (*fstat)(int fd, struct stat *info);
  int (*stat)(const char *path, struct stat *info);
  int (*lstat)(const char *path, struct stat *info);
  ssize_t (*readlink)(const char *path, char *target, size_t size);
  ssize_t (*getdents64)(int fd, void *entries, size_t size);
  int (*rename)(const char *from, const char *to, unsigned flags); /* renameat2's flags */
  int (*link)(const char *from, const char *to);
  int (*unlink)(const char *path);
  int (*mkdir)(const char *path, mode_t mode);
  int (*rmdir)(const char *path);
} oar_file_calls;

extern const oar_file_calls oar_system_file_calls;

/* The table in use. Setting NULL brings back the system's. */
const oar_file_calls *oar_fs(void);
void oar_fs_set(const oar_file_calls *calls);

/* Opens with O_CLOEXEC, and again after a signal. Gives -1 and sets errno on failure. */
int oar_fs_open(const char *path, int flags, mode_t mode);
/* Closes `*fd` unless it is -1, and sets it to -1. */
void oar_fs_close(int *fd);
/* Takes the exclusive lock of an open file or folder. False means that errno says why not:
 * EWOULDBLOCK if another holds it and `wait` is false. */
bool oar_fs_lock(int fd, bool wait);

typedef enum {
  OAR_PATH_ABSENT = 0,
  OAR_PATH_FILE,
  OAR_PATH_FOLDER,
  OAR_PATH_OTHER,
} oar_path_kind;

/* Follows links. A path that is not there is no error. */
oar_status oar_path_find(const char *path, oar_path_kind *kind, oar_error *err);

/* Each gives a heap string, or NULL when out of memory. The parent of "a" is ".". */
char *oar_path_join(const char *folder, const char *name);
char *oar_path_parent(const char *path);
/* What follows the last slash, borrowed. */
const char *oar_path_base(const char *path);
/* Whether `name`, joined to a folder, is the one spelling of a path inside it: it has no empty,
 * "." or ".." part. */
bool oar_path_stays_inside(const char *name);
/* Follows the links at the end of `path`, even to a file that is not there yet. */
oar_status oar_path_follow(const char *path, char **target, oar_error *err);

/* Without `replace`, an existing `to` is OAR_ALREADY_EXISTS. */
oar_status oar_path_rename(const char *from, const char *to, bool replace, oar_error *err);
/* Removes a file, or a folder with all in it. It follows no link. Absence is no error. */
oar_status oar_path_remove(const char *path, oar_error *err);

/* Makes the folder and its missing parents, durably. One that is there is no error. */
oar_status oar_folder_create(const char *path, oar_error *err);
/* Makes the folder's entries durable. */
oar_status oar_folder_sync(const char *path, oar_error *err);

typedef struct {
  char **names; /* in byte order, without "." and ".." */
  size_t count, capacity;
} oar_listing;

oar_status oar_folder_list(const char *path, oar_listing *listing, oar_error *err);
void oar_listing_clear(oar_listing *listing);

#endif
