#include "support/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "support/check.h"

/* A file or folder, with what it held when it was last synced. */
typedef struct node {
  ino_t inode;
  int fd; /* held, so that the inode is never reused */
  bool is_folder;
  char *content;
  size_t size;
  oar_listing names;
  struct node **children;
  struct node *next;
} node;

typedef enum { KILL, LOSE_CONTENTS, LOSE_NAMES, CRASH_COUNT } crash;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool inside; /* the table's own work, and the checks, see the real disk */
static struct {
  long calls, fault_at, bytes_read;
  disk_fault fault;
  const char *failed;
  char folder[PATH_MAX];
  node *nodes, *root;
  disk_check *check;
  void *arg;
} disk = {.fault_at = -1};

/* ---- What is durable ---- */

typedef struct {
  char text[PATH_MAX];
} path_text;

static path_text path_of(int fd, const char *name) {
  path_text path;
  snprintf(path.text, sizeof path.text, "/proc/self/fd/%d%s%s", fd, *name ? "/" : "", name);
  return path;
}

static node *node_at(const char *path) {
  struct stat info;
  assert_int_equal(stat(path, &info), 0);
  node *found = disk.nodes;
  while (found && found->inode != info.st_ino) found = found->next;
  if (found) return found;
  found = malloc(sizeof *found);
  *found = (node){info.st_ino, open(path, O_RDONLY | O_CLOEXEC), S_ISDIR(info.st_mode),
                  .next = disk.nodes};
  return disk.nodes = found;
}

static void forget(node *held) {
  free(held->content);
  free(held->children);
  oar_listing_clear(&held->names);
}

static node read_live(const node *live) {
  node now = {.fd = live->fd};
  if (live->is_folder) {
    assert_ok(oar_folder_list(path_of(live->fd, "").text, &now.names, &test_error));
    now.children = calloc(now.names.count + 1, sizeof(node *));
    for (size_t i = 0; i < now.names.count; i++) {
      now.children[i] = node_at(path_of(live->fd, now.names.names[i]).text);
    }
  } else {
    now.size = lseek(live->fd, 0, SEEK_END);
    now.content = malloc(now.size + 1);
    assert_int_equal(pread(live->fd, now.content, now.size, 0), now.size);
  }
  return now;
}

static void make_durable(node *held, bool with_children) {
  const node now = read_live(held);
  forget(held);
  held->content = now.content;
  held->size = now.size;
  held->names = now.names;
  held->children = now.children;
  for (size_t i = 0; with_children && i < now.names.count; i++) make_durable(now.children[i], true);
}

static void write_image(const node *held, const char *path, crash kind) {
  const bool is_live = kind == KILL || (kind == LOSE_CONTENTS && held->is_folder);
  node seen = is_live ? read_live(held) : *held;
  if (held->is_folder) {
    assert_int_equal(mkdir(path, 0777), 0);
    for (size_t i = 0; i < seen.names.count; i++) {
      char child[PATH_MAX];
      snprintf(child, sizeof child, "%s/%s", path, seen.names.names[i]);
      write_image(seen.children[i], child, kind);
    }
  } else {
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (seen.size) assert_int_equal(write(fd, seen.content, seen.size), seen.size);
    close(fd);
  }
  if (is_live) forget(&seen);
}

void disk_crash_now(disk_check *check, void *arg) {
  const bool was_inside = inside;
  char image[PATH_MAX + 8];
  snprintf(image, sizeof image, "%s.image", disk.folder);
  inside = true;
  for (crash kind = KILL; kind < CRASH_COUNT; kind++) {
    write_image(disk.root, image, kind);
    check(arg, image);
    assert_ok(oar_path_remove(image, &test_error));
  }
  inside = was_inside;
}

/* ---- The table ---- */

typedef enum { OTHER, RESTARTS, TRANSFERS } call_kind;

/* Gives the fault that this call meets, or DISK_FAULT_COUNT. It sets errno to suit. */
static disk_fault begin_call(const char *name, call_kind kind) {
  static const int numbers[] = {
      [DISK_NO_SPACE] = ENOSPC, [DISK_IO_ERROR] = EIO, [DISK_SIGNAL] = EINTR};
  if (inside) return DISK_FAULT_COUNT;
  pthread_mutex_lock(&lock);
  const bool due = disk.calls++ == disk.fault_at;
  if (due) disk.failed = name;
  pthread_mutex_unlock(&lock);
  if (!due || (disk.fault == DISK_SHORT_TRANSFER && kind != TRANSFERS) ||
      (disk.fault == DISK_SIGNAL && kind == OTHER)) {
    return DISK_FAULT_COUNT;
  }
  errno = numbers[disk.fault];
  return disk.fault;
}

static bool fails(const char *name, call_kind kind) {
  return begin_call(name, kind) != DISK_FAULT_COUNT;
}

/* Follows a call that may have changed the folder, or synced `synced_fd`. */
static ssize_t changed(ssize_t result, int synced_fd) {
  if (inside || !disk.root || result < 0) return result;
  inside = true;
  pthread_mutex_lock(&lock);
  if (synced_fd >= 0) make_durable(node_at(path_of(synced_fd, "").text), false);
  pthread_mutex_unlock(&lock);
  if (disk.check) disk_crash_now(disk.check, disk.arg);
  inside = false;
  return result;
}

#define REAL(name) oar_system_file_calls.name
#define WRAP(type, name, kind, parameters, ...) \
  static type faulty_##name parameters { return fails(#name, kind) ? -1 : REAL(name)(__VA_ARGS__); }
#define WRAP_CHANGE(name, parameters, ...)                                       \
  static int faulty_##name parameters {                                          \
    return fails(#name, OTHER) ? -1 : (int)changed(REAL(name)(__VA_ARGS__), -1); \
  }

WRAP(int, sync_file_range, OTHER, (int fd, off_t at, off_t size, unsigned how), fd, at, size, how)
WRAP(int, posix_fadvise, OTHER, (int fd, off_t at, off_t size, int advice), fd, at, size, advice)
WRAP(int, flock, RESTARTS, (int fd, int operation), fd, operation)
WRAP(int, fchmod, OTHER, (int fd, mode_t mode), fd, mode)
WRAP(int, fchown, OTHER, (int fd, uid_t owner, gid_t group), fd, owner, group)
WRAP(int, fstat, OTHER, (int fd, struct stat *info), fd, info)
WRAP(int, stat, OTHER, (const char *path, struct stat *info), path, info)
WRAP(int, lstat, OTHER, (const char *path, struct stat *info), path, info)
WRAP(ssize_t, readlink, OTHER, (const char *path, char *target, size_t size), path, target, size)
WRAP(ssize_t, getdents64, OTHER, (int fd, void *entries, size_t size), fd, entries, size)
WRAP_CHANGE(rename, (const char *from, const char *to, unsigned flags), from, to, flags)
WRAP_CHANGE(link, (const char *from, const char *to), from, to)
WRAP_CHANGE(unlink, (const char *path), path)
WRAP_CHANGE(mkdir, (const char *path, mode_t mode), path, mode)
WRAP_CHANGE(rmdir, (const char *path), path)

static int faulty_open(const char *path, int flags, mode_t mode) {
  if (fails("open", RESTARTS)) return -1;
  const int fd = REAL(open)(path, flags, mode);
  return flags & (O_CREAT | O_TRUNC) ? (int)changed(fd, -1) : fd;
}

/* As on Linux, the descriptor is gone even if the call fails. */
static int faulty_close(int fd) {
  const int result = REAL(close)(fd);
  return fails("close", OTHER) ? -1 : result;
}

/* Durability is only simulated, since thousands of real syncs would take minutes. */
static int faulty_fsync(int fd) { return fails("fsync", OTHER) ? -1 : (int)changed(0, fd); }

static ssize_t faulty_pwrite(int fd, const void *data, size_t size, off_t offset) {
  const disk_fault fault = begin_call("pwrite", TRANSFERS);
  if (fault != DISK_FAULT_COUNT && fault != DISK_SHORT_TRANSFER) return -1;
  return changed(
      REAL(pwrite)(fd, data, fault == DISK_SHORT_TRANSFER ? (size + 1) / 2 : size, offset), -1);
}

static ssize_t faulty_preadv(int fd, const struct iovec *parts, int count, off_t offset) {
  const disk_fault fault = begin_call("preadv", TRANSFERS);
  if (fault != DISK_FAULT_COUNT && fault != DISK_SHORT_TRANSFER) return -1;
  const ssize_t got = REAL(preadv)(fd, parts, count, offset);
  if (got > 0 && !inside) __atomic_fetch_add(&disk.bytes_read, got, __ATOMIC_RELAXED);
  return fault == DISK_SHORT_TRANSFER && got > 0 ? (got + 1) / 2 : got;
}

#define ENTRY(name) .name = faulty_##name
static const oar_file_calls table = {
    ENTRY(open),   ENTRY(close),  ENTRY(preadv), ENTRY(pwrite),     ENTRY(sync_file_range),
    ENTRY(fsync),  ENTRY(flock),  ENTRY(fchmod), ENTRY(fchown),     ENTRY(posix_fadvise),
    ENTRY(fstat),  ENTRY(stat),   ENTRY(lstat),  ENTRY(getdents64), ENTRY(readlink),
    ENTRY(rename), ENTRY(unlink), ENTRY(link),   ENTRY(mkdir),      ENTRY(rmdir),
};

void disk_fail_call(long index, disk_fault fault) {
  disk.calls = disk.bytes_read = 0;
  disk.fault_at = index;
  disk.fault = fault;
  disk.failed = NULL;
  oar_fs_set(&table);
}

const char *disk_failed_call(void) { return disk.failed; }
long disk_bytes_read(void) { return disk.bytes_read; }

void disk_watch(const char *folder, disk_check *check, void *arg) {
  snprintf(disk.folder, sizeof disk.folder, "%s", folder);
  inside = true;
  disk.root = node_at(folder);
  make_durable(disk.root, true);
  inside = false;
  disk.check = check;
  disk.arg = arg;
  oar_fs_set(&table);
}

void disk_calm(void) {
  oar_fs_set(&table);
  for (node *held; (held = disk.nodes); free(held)) {
    disk.nodes = held->next;
    forget(held);
    close(held->fd);
  }
  inside = false;
  disk.root = NULL;
  disk.fault_at = -1;
}

void disk_reset(void) {
  disk_calm();
  oar_fs_set(NULL);
}
