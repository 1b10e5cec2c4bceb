/* The lock that writers of one folder take turns at. The system frees a killed owner's. */
#ifndef OAR_CHECKPOINT_LOCK_H
#define OAR_CHECKPOINT_LOCK_H

#include "base/error.h"
#include "oar/file.h"

typedef struct {
  char *path;
  int fd; /* -1 unless it is held or being waited for */
} oar_folder_lock;

oar_status oar_folder_lock_init(oar_folder_lock *lock, const char *folder, oar_error *err);
void oar_folder_lock_clear(oar_folder_lock *lock);

/* Waits for as long as `progress` allows. */
oar_status oar_folder_lock_take(oar_folder_lock *lock, oar_progress progress, oar_error *err);
/* Does nothing unless it is held. */
void oar_folder_lock_release(oar_folder_lock *lock);

#endif
