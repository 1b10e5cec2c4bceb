#include "base/cpu_quota.h"

#include <sched.h>
#include <string.h>

#include "base/fs.h"
#include "base/save.h"
#include "oar/system.h"
#include "support/check.h"
#include "support/files.h"

static void put(const char *folder, const char *name, const char *text) {
  assert_ok(oar_folder_create(files_at(folder), &test_error));
  assert_ok(
      oar_save_bytes(files_join(files_at(folder), name).text, text, strlen(text), &test_error));
}

static int quota_of(const char *membership) {
  put("proc", "cgroup", membership);
  return oar_cgroup_cpu_quota(files_at("proc/cgroup"), files_at("sys"));
}

static void the_tightest_ancestor_counts_rounded_up(void **state) {
  (void)state;
  put("sys/pod/box:1", "cpu.max", "max 100000\n");
  assert_int_equal(quota_of("0::/pod/box:1\n"), INT_MAX);
  put("sys/pod/box:1", "cpu.max", "800000 100000\n");
  assert_int_equal(quota_of("0::/pod/box:1\n"), 8);
  put("sys/pod", "cpu.max", "250000 100000\n");
  assert_int_equal(quota_of("0::/pod/box:1\n"), 3);
  assert_int_equal(quota_of("0::/other\n"), INT_MAX);
}

static void a_container_sees_its_group_as_the_root(void **state) {
  (void)state;
  put("sys", "cpu.max", "5000 100000\n");
  assert_int_equal(quota_of("0::/\n"), 1);
  assert_int_equal(quota_of("0::/docker/hidden"), 1);
}

static void version_one_has_a_folder_for_each_controller(void **state) {
  (void)state;
  const char *membership = "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n0::/\n";
  put("sys/cpu,cpuacct", "cpu.cfs_period_us", "50000\n");
  put("sys/cpu,cpuacct", "cpu.cfs_quota_us", "-1\n");
  assert_int_equal(quota_of(membership), INT_MAX);
  put("sys/cpu,cpuacct", "cpu.cfs_quota_us", "200000\n");
  assert_int_equal(quota_of(membership), 4);
}

static void what_cannot_be_read_is_no_quota(void **state) {
  (void)state;
  assert_int_equal(oar_cgroup_cpu_quota(files_at("none"), files_at("sys")), INT_MAX);
  put("sys", "cpu.max", "100000 0\n");
  assert_int_equal(quota_of("\nnonsense\n1:cpu\n0::/\n"), INT_MAX);
}

static void the_count_follows_the_affinity(void **state) {
  (void)state;
  cpu_set_t allowed, one;
  assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  assert_in_range(oar_cpu_count(), 1, CPU_COUNT(&allowed));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(oar_cpu_count(), 1);
  assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      files_test(the_tightest_ancestor_counts_rounded_up),
      files_test(a_container_sees_its_group_as_the_root),
      files_test(version_one_has_a_folder_for_each_controller),
      files_test(what_cannot_be_read_is_no_quota),
      cmocka_unit_test(the_count_follows_the_affinity),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
