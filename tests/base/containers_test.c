/* Zones, maps and error messages. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/zone.h"
#include "support/check.h"

static bool refuse(size_t bytes) {
  (void)bytes;
  return false;
}

static void a_zone_gives_aligned_memory_that_never_overlaps(void **state) {
  (void)state;
  enum { COUNT = 200 };
  oar_zone zone = {0};
  unsigned char *blocks[COUNT];
  size_t sizes[COUNT];
  for (int i = 0; i < COUNT; i++) {
    sizes[i] = i == 150 ? 9 << 20 : random_between(0, i % 10 ? 50 : 20000);
    blocks[i] = (i % 2 ? oar_zone_alloc : oar_zone_alloc_bulk)(&zone, sizes[i], 1);
    assert_non_null(blocks[i]);
    assert_int_equal((uintptr_t)blocks[i] % (i % 2 ? _Alignof(max_align_t) : OAR_ALIGNMENT), 0);
    memset(blocks[i], i, sizes[i]);
  }
  for (int i = 0; i < COUNT; i++)
    assert_true(!sizes[i] || (blocks[i][0] == i && blocks[i][sizes[i] - 1] == i));
  oar_zone_clear(&zone);
}

static void a_reset_zone_repeats_a_job_in_zeroed_memory_without_allocating(void **state) {
  (void)state;
  static const char zeros[9000];
  oar_zone zone = {0};
  memset(oar_zone_alloc(&zone, sizeof zeros, 1), 1, sizeof zeros);
  oar_zone_reset(&zone);
  oar_memory_set_gate(refuse);
  const char *again = oar_zone_alloc(&zone, sizeof zeros, 1), *more = oar_zone_strdup(&zone, "x");
  oar_memory_set_gate(NULL);
  assert_memory_equal(again, zeros, sizeof zeros);
  assert_null(more);
  oar_zone_clear(&zone);
}

static void a_zone_refuses_overflow_and_what_passes_its_limit(void **state) {
  (void)state;
  oar_zone zone = {0};
  assert_null(oar_zone_alloc(&zone, SIZE_MAX / 2 + 2, 2));
  assert_null(oar_zone_alloc_bulk(&zone, SIZE_MAX - 8, 1));
  zone.limit = 100;
  assert_non_null(oar_zone_alloc(&zone, 60, 1));
  assert_null(oar_zone_alloc(&zone, 43, 1));
  assert_int_equal(zone.excess, 3);
  assert_non_null(oar_zone_alloc(&zone, 40, 1));
  oar_zone_clear(&zone);
}

static void a_zone_array_keeps_its_items_as_it_grows(void **state) {
  (void)state;
  oar_zone zone = {0};
  size_t *items = NULL;
  for (size_t count = 0; count < 1000; count++) {
    assert_true(oar_zone_grow(&zone, &items, count, sizeof *items));
    items[count] = count;
    assert_non_null(oar_zone_strdup(&zone, "a neighbour"));
  }
  for (size_t i = 0; i < 1000; i++) assert_int_equal(items[i], i);
  oar_zone_clear(&zone);
}

static void a_map_agrees_with_an_array(void **state) {
  (void)state;
  enum { KEYS = 200 };
  static char keys[KEYS][12];
  void *expected[KEYS] = {0};
  oar_map map = {0};
  for (int i = 1; i < KEYS; i++) snprintf(keys[i], sizeof keys[i], "%d", i);
  for (int step = 0; step < 3000; step++) {
    const int64_t i = random_between(0, KEYS - 1);
    expected[i] = random_between(0, 2) && step ? keys[step % KEYS] : NULL;
    if (expected[i]) assert_true(oar_map_put(&map, keys[i], expected[i]));
    if (!expected[i]) oar_map_remove(&map, keys[i]);
    size_t count = 0;
    for (int k = 0; k < KEYS; k++) {
      assert_ptr_equal(oar_map_get(&map, keys[k]), expected[k]);
      count += expected[k] != NULL;
    }
    assert_int_equal(map.count, count);
  }
  oar_map_clear(&map);
}

static void context_goes_before_the_cause(void **state) {
  (void)state;
  const oar_status status = oar_fail_errno(&test_error, ENOENT, "opening '%s'", "%s");
  assert_ok(oar_error_context(&test_error, OAR_OK, "nothing"));
  assert_int_equal(oar_error_context(&test_error, status, "step %d", 2), OAR_NOT_FOUND);
  assert_string_equal(test_error.message, "step 2: opening '%s': No such file or directory");
  assert_int_equal(oar_error_context(NULL, oar_fail_errno(NULL, EPERM, "x"), "y"),
                   OAR_PERMISSION_DENIED);
}

static void a_long_message_is_cut_and_says_so(void **state) {
  (void)state;
  oar_error_set(&test_error, OAR_DAMAGED, "%*s", (int)sizeof test_error.message, "x");
  oar_error_append(&test_error, "more");
  assert_fails(oar_error_context(&test_error, OAR_DAMAGED, "outer"), OAR_DAMAGED, "outer: ");
  assert_string_equal(test_error.message + sizeof test_error.message - sizeof "...", "...");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_zone_gives_aligned_memory_that_never_overlaps),
      cmocka_unit_test(a_reset_zone_repeats_a_job_in_zeroed_memory_without_allocating),
      cmocka_unit_test(a_zone_refuses_overflow_and_what_passes_its_limit),
      cmocka_unit_test(a_zone_array_keeps_its_items_as_it_grows),
      cmocka_unit_test(a_map_agrees_with_an_array),
      cmocka_unit_test(context_goes_before_the_cause),
      cmocka_unit_test(a_long_message_is_cut_and_says_so),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
