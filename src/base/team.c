#include "base/team.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/float_mode.h"
#include "base/memory.h"

/* Long enough to bridge two calls from Python, and short enough to cost an idle process nothing. */
#define SPIN_SECONDS 300e-6

/* The pool's state word: the job's serial number, its team size, whether workers may still join it,
 * and how many are in it. A job waits only for those that joined, never for one that is asleep. */
#define JOINED_MASK 0xFFu
#define OPEN 0x100u
#define SIZE_SHIFT 9
#define SERIAL_SHIFT 17
_Static_assert(OAR_MAX_THREADS - 1 <= JOINED_MASK, "a team must fit the state word");

/* The indices that a thread starts on. Others steal from it once their own are done. */
typedef struct {
  alignas(OAR_ALIGNMENT) _Atomic int64_t next;
  int64_t end;
} share;

static struct {
  alignas(OAR_ALIGNMENT) _Atomic uint32_t state;
  oar_task *task;
  void *arg;
  alignas(
      OAR_ALIGNMENT) _Atomic uint32_t sleepers[OAR_MAX_THREADS / 32]; /* a bit for each worker */
  alignas(OAR_ALIGNMENT) atomic_bool borrowed;
  int workers;
  share shares[OAR_MAX_THREADS];
} pool;

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static int size_of(uint32_t state) { return (int)(state >> SIZE_SHIFT & JOINED_MASK) + 1; }

static void run_shares(int thread, int size) {
  for (int step = 0; step < size; step++) {
    share *from = &pool.shares[(thread + step) % size];
    while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
      const int64_t index = atomic_fetch_add_explicit(&from->next, 1, memory_order_relaxed);
      if (index < from->end) pool.task(pool.arg, index, thread);
    }
  }
}

/* Sleeps until a job wants this worker, unless the state has moved on from `state`. */
static void sleep_on(uint32_t state, int thread) {
  const uint32_t bit = 1u << thread % 32;
  atomic_fetch_or(&pool.sleepers[thread / 32], bit);
  syscall(SYS_futex, &pool.state, FUTEX_WAIT_BITSET_PRIVATE, state, NULL, NULL, bit);
  atomic_fetch_and(&pool.sleepers[thread / 32], ~bit);
}

static void wake(int size) {
  uint32_t wanted = 0;
  for (int first = 0; first < size; first += 32) {
    const uint32_t members = size - first >= 32 ? UINT32_MAX : (1u << (size - first)) - 1;
    wanted |= atomic_load(&pool.sleepers[first / 32]) & members;
  }
  if (wanted)
    syscall(SYS_futex, &pool.state, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, wanted);
}

/* Waits for an open job that wants this worker and is not `done`, joins it, and gives its state. */
static uint32_t join_next(int thread, uint32_t done) {
  double deadline = 0;
  for (unsigned spins = 1;; spins++) {
    uint32_t state = atomic_load_explicit(&pool.state, memory_order_relaxed);
    const bool fresh = state >> SERIAL_SHIFT != done >> SERIAL_SHIFT && thread < size_of(state);
    if (fresh && (state & OPEN)) {
      if (atomic_compare_exchange_weak(&pool.state, &state, state + 1)) return state;
      continue;
    }
    if (fresh) { /* Missed it, but more are likely to follow. */
      done = state;
      deadline = 0;
    }
    relax();
    if (spins % 64) continue;
    const double now = oar_seconds();
    if (deadline == 0) deadline = now + SPIN_SECONDS;
    if (now > deadline) sleep_on(state, thread);
  }
}

static void *work(void *own_share) {
  const int thread = (int)((share *)own_share - pool.shares);
  pthread_setname_np(pthread_self(), "oar-worker");
  for (uint32_t state = 0;;) {
    state = join_next(thread, state);
    run_shares(thread, size_of(state));
    atomic_fetch_sub_explicit(&pool.state, 1, memory_order_release);
  }
  return NULL;
}

/* The workers are gone in a forked child, and so is whoever had borrowed them. */
static void forget_workers(void) { memset(&pool, 0, sizeof pool); }

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* Workers inherit the default floating-point mode, and a mask that leaves signals to the host. */
static void start_workers(int wanted) {
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  for (pthread_t worker; pool.workers < wanted; pool.workers++) {
    if (pthread_create(&worker, NULL, work, &pool.shares[pool.workers + 1]) != 0) break;
    pthread_detach(worker);
  }
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

void oar_team_acquire(oar_team *team, int threads) {
  team->callers_mode = oar_float_mode_enter();
  team->size = 1;
  if (threads <= 1) return;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  if (atomic_exchange(&pool.borrowed, true)) return;
  const int wanted = (int)oar_min(threads, OAR_MAX_THREADS) - 1;
  if (pool.workers < wanted) start_workers(wanted);
  team->size = (int)oar_min(pool.workers, wanted) + 1;
  if (team->size == 1) atomic_store(&pool.borrowed, false);
}

void oar_team_release(oar_team *team) {
  if (team->size > 1) atomic_store(&pool.borrowed, false);
  oar_float_mode_leave(&team->callers_mode);
}

void oar_parallel_for(const oar_team *team, int64_t count, oar_task *task, void *arg) {
  const int size = team ? (int)oar_min(team->size, count) : 1;
  if (size <= 1) {
    for (int64_t index = 0; index < count; index++) task(arg, index, 0);
    return;
  }
  pool.task = task;
  pool.arg = arg;
  for (int thread = 0; thread < size; thread++) {
    atomic_store_explicit(&pool.shares[thread].next, count * thread / size, memory_order_relaxed);
    pool.shares[thread].end = count * (thread + 1) / size;
  }
  const uint32_t serial = (atomic_load(&pool.state) >> SERIAL_SHIFT) + 1;
  atomic_store(&pool.state, serial << SERIAL_SHIFT | (uint32_t)(size - 1) << SIZE_SHIFT | OPEN);
  wake(size);
  run_shares(0, size);
  atomic_fetch_and(&pool.state, ~OPEN);
  for (unsigned spins = 0; atomic_load(&pool.state) & JOINED_MASK; spins++) {
    /* After a long wait, the worker probably needs this CPU. */
    if (spins < 4096) {
      relax();
    } else {
      sched_yield();
    }
  }
}

typedef struct {
  int64_t count, grain;
  oar_range_task *task;
  void *arg;
} range_job;

static void run_range(void *arg, int64_t index, int thread) {
  const range_job *job = arg;
  const int64_t begin = index * job->grain;
  job->task(job->arg, begin, begin + oar_min(job->grain, job->count - begin), thread);
}

void oar_parallel_ranges(const oar_team *team, int64_t count, int64_t grain, oar_range_task *task,
                         void *arg) {
  range_job job = {count, grain, task, arg};
  oar_parallel_for(team, oar_ceil_div(count, grain), run_range, &job);
}
