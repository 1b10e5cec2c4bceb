/* The CPU time that control groups allow this process. */
#ifndef OAR_BASE_CPU_QUOTA_H
#define OAR_BASE_CPU_QUOTA_H

/* The tightest quota of the process's groups and their ancestors, in whole CPUs rounded up, or
 * INT_MAX if there is none. `membership` is /proc/self/cgroup, and `root` is /sys/fs/cgroup. */
int oar_cgroup_cpu_quota(const char *membership, const char *root);

#endif
