/* A file table that fails calls and cuts the power, over the real file system. */
#ifndef OAR_TESTS_SUPPORT_DISK_H
#define OAR_TESTS_SUPPORT_DISK_H

#include <stdbool.h>

typedef enum {
  DISK_NO_SPACE,
  DISK_IO_ERROR,
  DISK_SHORT_TRANSFER, /* a read or write moves only half; any other call works */
  DISK_SIGNAL,         /* an open, lock, read or write gives EINTR; any other call works */
  DISK_FAULT_COUNT,
} disk_fault;

/* Makes file call number `index`, from 0, meet the fault. A negative index only counts calls. */
void disk_fail_call(long index, disk_fault fault);
/* The name of the call that met it, or NULL if there were fewer calls. */
const char *disk_failed_call(void);
long disk_bytes_read(void);

/* `image` is a folder that holds what the watched one would after a crash. The check may use the
 * library on it freely, and change it. */
typedef void disk_check(void *arg, const char *image);

/* Takes what is in `folder` now as durable. After each call that changes it, `check` is given what
 * three crashes would leave: a kill, which loses nothing; a power cut that loses unsynced contents;
 * and one that loses unsynced names too. `check` may be NULL. It combines with a failed call. */
void disk_watch(const char *folder, disk_check *check, void *arg);
/* Gives `check` those three now. */
void disk_crash_now(disk_check *check, void *arg);

/* Ends the fault and the watch, and keeps this table, whose syncs cost nothing. */
void disk_calm(void);
/* Brings back the system's table. */
void disk_reset(void);

#endif
