#include "base/cpu_quota.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/common.h"
#include "oar/system.h"

/* Reads the first two numbers of a file. One that is missing, or is "max", reads as 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
  char path[PATH_MAX + 32], text[64] = "";
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (file) {
    if (!fgets(text, sizeof text, file)) text[0] = '\0';
    fclose(file);
  }
  char *rest;
  numbers[0] = strtoll(text, &rest, 10);
  numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t quota_of_folder(const char *folder) {
  long long quota[2], period[2];
  read_numbers(folder, "cpu.max", quota);
  if (quota[0] > 0 && quota[1] > 0) return oar_ceil_div(quota[0], quota[1]);
  read_numbers(folder, "cpu.cfs_quota_us", quota);
  read_numbers(folder, "cpu.cfs_period_us", period);
  return quota[0] > 0 && period[0] > 0 ? oar_ceil_div(quota[0], period[0]) : INT_MAX;
}

int oar_cgroup_cpu_quota(const char *membership, const char *root) {
  FILE *file = fopen(membership, "re");
  if (!file) return INT_MAX;
  int64_t quota = INT_MAX;
  /* Each line is "id:controllers:path". Version 2 has no controllers, and mounts at the root. */
  for (char line[PATH_MAX], folder[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *rest = line;
    strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    if (!group || (*controllers && !strstr(controllers, "cpu"))) continue;
    snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group);
    for (char *end = folder + strlen(folder); end && end > folder + strlen(root);
         end = strrchr(folder, '/')) {
      *end = '\0';
      quota = oar_min(quota, quota_of_folder(folder));
    }
  }
  fclose(file);
  return (int)quota;
}

static int process_quota;

static void find_process_quota(void) {
  process_quota = oar_cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
}

int oar_cpu_count(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_process_quota);
  cpu_set_t allowed[8]; /* one holds only 1,024 CPUs */
  if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return 1;
  return (int)oar_min(CPU_COUNT_S(sizeof allowed, allowed), process_quota);
}
