#include "base/team.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/cpu.h"
#include "support/check.h"

#define MOST_INDICES 300
#define PATIENCE_SECONDS 30

/* Plain counters, so that the thread sanitizer checks the pool's ordering. */
typedef struct {
  int visits[MOST_INDICES], threads[MOST_INDICES];
} tally;

static void visit(void *arg, int64_t index, int thread) {
  tally *seen = arg;
  seen->visits[index]++;
  seen->threads[index] = thread;
}

static bool visits_each_once(const oar_team *team, int count) {
  tally seen = {0};
  oar_parallel_for(team, count, visit, &seen);
  for (int i = 0; i < MOST_INDICES; i++) {
    if (seen.visits[i] != (i < count) || seen.threads[i] >= (team ? team->size : 1)) return false;
  }
  return true;
}

/* Each index waits for all the others, so it ends early only if every member takes one. */
typedef struct {
  int size;
  atomic_int arrived, stranded, odd_modes;
} meeting;

static void meet(void *arg, int64_t index, int thread) {
  (void)index, (void)thread;
  meeting *all = arg;
  all->odd_modes += fegetround() != FE_TONEAREST;
  all->arrived++;
  const double deadline = oar_seconds() + PATIENCE_SECONDS;
  while (all->arrived < all->size && oar_seconds() < deadline) usleep(50);
  all->stranded += all->arrived < all->size;
}

static bool all_take_part(int size) {
  oar_team team;
  oar_team_acquire(&team, size);
  meeting all = {size};
  oar_parallel_for(&team, size, meet, &all);
  oar_team_release(&team);
  return all.arrived == size && !all.stranded && !all.odd_modes;
}

/* It runs first, so that the workers start under the odd mode. */
static void tasks_run_in_the_default_mode_and_the_caller_keeps_its_own(void **state) {
  (void)state;
  fesetround(FE_UPWARD);
  const bool met = all_take_part(1) && all_take_part(3);
  const int mode = fegetround();
  fesetround(FE_TONEAREST);
  assert_true(met);
  assert_int_equal(mode, FE_UPWARD);
}

static void each_index_runs_once(void **state) {
  (void)state;
  assert_true(visits_each_once(NULL, 7));
  for (int size = 0; size <= 5; size++) {
    oar_team team;
    oar_team_acquire(&team, size);
    assert_int_equal(team.size, oar_max(size, 1));
    for (int count = 0; count < MOST_INDICES; count += 1 + count / 10)
      assert_true(visits_each_once(&team, count));
    oar_team_release(&team);
  }
}

static void visit_range(void *arg, int64_t begin, int64_t end, int thread) {
  (void)thread;
  ((int64_t *)arg)[begin] = end;
}

static void ranges_are_cut_by_the_grain_alone(void **state) {
  (void)state;
  oar_team team;
  oar_team_acquire(&team, 3);
  int64_t ends[10] = {0};
  oar_parallel_ranges(&team, 10, 4, visit_range, ends);
  oar_parallel_ranges(&team, 0, 4, visit_range, NULL);
  oar_team_release(&team);
  assert_memory_equal(ends, ((int64_t[10]){[0] = 4, [4] = 8, [8] = 10}), sizeof ends);
}

static void a_busy_pool_gives_a_team_of_one(void **state) {
  (void)state;
  oar_team first, second;
  oar_team_acquire(&first, 2);
  for (int i = 0; i < 2; i++) {
    oar_team_acquire(&second, 2);
    assert_int_equal(second.size, 1);
    oar_team_release(&second);
  }
  oar_team_release(&first);
  assert_true(all_take_part(2));
}

static void *borrow_often(void *failures) {
  for (int i = 0; i < 300; i++) {
    oar_team team;
    oar_team_acquire(&team, 1 + i % 4);
    *(atomic_int *)failures += !visits_each_once(&team, i);
    oar_team_release(&team);
  }
  return NULL;
}

static void callers_contend_for_the_pool(void **state) {
  (void)state;
  pthread_t callers[4];
  atomic_int failures = 0;
  for (size_t i = 0; i < OAR_COUNT_OF(callers); i++)
    assert_int_equal(pthread_create(&callers[i], NULL, borrow_often, &failures), 0);
  for (size_t i = 0; i < OAR_COUNT_OF(callers); i++) pthread_join(callers[i], NULL);
  assert_int_equal(failures, 0);
}

/* Past 32, workers share the bits by which they are woken. */
static void idle_workers_sleep_and_wake_again(void **state) {
  (void)state;
  assert_true(all_take_part(35));
  usleep(100000);
  const clock_t start = clock();
  usleep(200000);
  assert_true(clock() - start < CLOCKS_PER_SEC / 50);
  assert_true(all_take_part(2) && all_take_part(35));
}

static void a_child_forked_while_the_pool_is_busy_gets_a_new_one(void **state) {
  (void)state;
#ifdef __SANITIZE_THREAD__
  skip(); /* it cannot follow threads that start after a fork */
#endif
  oar_team team;
  oar_team_acquire(&team, 3);
  const pid_t child = fork();
  if (child == 0) _exit(!all_take_part(3));
  oar_team_release(&team);
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tasks_run_in_the_default_mode_and_the_caller_keeps_its_own),
      cmocka_unit_test(each_index_runs_once),
      cmocka_unit_test(ranges_are_cut_by_the_grain_alone),
      cmocka_unit_test(a_busy_pool_gives_a_team_of_one),
      cmocka_unit_test(callers_contend_for_the_pool),
      cmocka_unit_test(idle_workers_sleep_and_wake_again),
      cmocka_unit_test(a_child_forked_while_the_pool_is_busy_gets_a_new_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
