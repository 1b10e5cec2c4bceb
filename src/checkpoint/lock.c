/* The lock is on a file, since NFS cannot lock a folder. Its owner removes that file last. */
#include "checkpoint/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

#include "base/memory.h"
#include "base/save.h"
#include "formats/elements.h"

#define POLL_NANOSECONDS 2000000

oar_status oar_folder_lock_init(oar_folder_lock *lock, const char *folder, oar_error *err) {
  *lock = (oar_folder_lock){oar_path_join(folder, ".oar-lock"), -1};
  return lock->path ? OAR_OK : oar_fail_memory(err);
}

void oar_folder_lock_clear(oar_folder_lock *lock) {
  oar_free(lock->path);
  lock->path = NULL;
}

/* 1 if it is now held, 0 if it is another's, and -1 on failure. */
static int try_lock(oar_folder_lock *lock) {
  lock->fd = oar_fs_open(lock->path, O_RDWR | O_CREAT | O_NOFOLLOW, 0666);
  if (lock->fd < 0) return -1;
  if (!oar_fs_lock(lock->fd, false)) return errno == EWOULDBLOCK ? 0 : -1;
  return oar_path_names_file(lock->path, lock->fd);
}

oar_status oar_folder_lock_take(oar_folder_lock *lock, oar_progress progress, oar_error *err) {
  for (int held; (held = try_lock(lock)) != 1;) {
    const int failure = errno;
    oar_fs_close(&lock->fd);
    if (held < 0) return oar_fail_errno(err, failure, "cannot lock '%s'", lock->path);
    OAR_TRY(oar_meter_advance(&(oar_meter){progress}, 0, err));
    nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
  }
  return OAR_OK;
}

void oar_folder_lock_release(oar_folder_lock *lock) {
  const int fd = lock->fd;
  if (fd < 0) return;
  oar_fs()->unlink(lock->path);
  /* Forgotten first, so that a fork now does not close a number that has been reused. */
  lock->fd = -1;
  oar_fs()->flock(fd, LOCK_UN);
  oar_fs()->close(fd);
}
