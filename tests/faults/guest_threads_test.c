/* The library leaves its host's process as it found it, and works whatever state that is in. */
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "oar/oar.h"
#include "support/check.h"
#include "support/files.h"

static uint64_t digest_of(oar_tensor *tensor, uint64_t seed) {
  seed = XXH3_64bits_withSeed(oar_tensor_data(tensor), oar_tensor_bytes(tensor), seed);
  oar_tensor_release(tensor);
  return seed;
}

static uint64_t load_and_run(void) {
  oar_model *model;
  oar_state *sample;
  oar_tensor *input, *outputs[2];
  assert_ok(oar_model_load(EXAMPLES "/digits", NULL, &model, &test_error));
  assert_ok(oar_load(EXAMPLES "/digits/sample.npy", NULL, &sample, &test_error));
  assert_ok(oar_state_get_tensor(sample, "tensor", &input, &test_error));
  assert_ok(oar_model_run(model, &input, outputs, NULL, &test_error));
  oar_model_destroy(model);
  oar_state_destroy(sample);
  return digest_of(input, digest_of(outputs[0], digest_of(outputs[1], 0)));
}

/* Converting these rounds, overflows, underflows and meets NaN. */
static uint64_t convert_and_save(void) {
  static const double values[] = {0.1, -0.1, 1e300, 1e-42, 65520, 1e-7, __builtin_nan("")};
  static const oar_dtype types[] = {OAR_F32, OAR_F16, OAR_BF16, OAR_F8_E4M3, OAR_I32};
  oar_tensor *tensor, *result;
  oar_state *state;
  uint64_t digest = 0;
  assert_ok(oar_tensor_create(OAR_F64, 1, (int64_t[]){7}, &tensor, &test_error));
  memcpy(oar_tensor_data(tensor), values, sizeof values);
  assert_ok(oar_state_create(&state, &test_error));
  assert_ok(oar_state_add_tensor(state, "w", tensor, &test_error));
  assert_ok(oar_tree_add(state, oar_state_root(state), oar_tree_new_text(state, "rate"),
                         oar_tree_new_float(state, 0.1), &test_error));
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    assert_ok(oar_tensor_copy(tensor, types[i], &result, &test_error));
    digest = digest_of(result, digest);
    if (types[i] == OAR_I32) continue;
    const oar_save_options options = {OAR_FORMAT_SAFETENSORS, types[i]};
    assert_ok(oar_save_memory(state, &options, &result, &test_error));
    digest = digest_of(result, digest);
  }
  assert_ok(oar_save(state, files_at("state.safetensors"), NULL, &test_error));
  oar_state_destroy(state);
  return digest_of(tensor, digest);
}

static uint64_t run_an_operator(void) {
  oar_scope *scope;
  oar_tensor *result;
  const oar_op_desc fill = {"fill_constant",
                            {0},
                            OAR_SLOTS(OAR_SLOT("Out", "y")),
                            OAR_WITH(OAR_INTS_ATTR("shape", 3), OAR_INT_ATTR("dtype", 6),
                                     OAR_STRING_ATTR("str_value", "0.3"))};
  assert_ok(oar_scope_create(NULL, &scope, &test_error));
  assert_ok(oar_op_run(&fill, scope, (oar_place){0}, &test_error));
  assert_ok(oar_scope_get_tensor(scope, "y", &result, &test_error));
  oar_scope_release(scope);
  return digest_of(result, 0);
}

static uint64_t (*const uses[])(void) = {load_and_run, convert_and_save, run_an_operator};
enum { USES = sizeof uses / sizeof *uses };

static void *use_everything(void *unused) {
  for (int i = 0; i < USES; i++) uses[i]();
  return unused;
}

typedef struct {
  void (*handlers[NSIG])(int);
  bool blocked[NSIG];
  uint64_t environment;
  char folder[PATH_MAX];
  size_t descriptors;
} host;

static void observe(host *seen) {
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0) seen->handlers[number] = action.sa_handler;
    seen->blocked[number] = sigismember(&mask, number) == 1;
  }
  for (char **entry = environ; *entry; entry++)
    seen->environment = XXH3_64bits_withSeed(*entry, strlen(*entry), seen->environment);
  assert_non_null(getcwd(seen->folder, sizeof seen->folder));
  seen->descriptors = files_count_entries("/proc/self/fd");
}

static void signals_environment_and_descriptors_stay(void **unused) {
  static host before, after;
  observe(&before);
  use_everything(unused);
  observe(&after);
  assert_memory_equal(&before, &after, sizeof before);
}

#if defined(__x86_64__)
#define FLUSH_TO_ZERO 0x8040
#define control_bits() (__builtin_ia32_stmxcsr() & ~(unsigned)0x3F)
#define set_control_bits(bits) __builtin_ia32_ldmxcsr(bits)
#else
#include <fpu_control.h>
#define FLUSH_TO_ZERO (1 << 24)
static unsigned control_bits(void) {
  fpu_control_t bits;
  _FPU_GETCW(bits);
  return bits;
}
#define set_control_bits(bits) _FPU_SETCW((fpu_control_t)(bits))
#endif

static void the_floating_point_mode_stays_and_has_no_effect(void **unused) {
  (void)unused;
  for (int i = 0; i < USES; i++) {
    const uint64_t expected = uses[i]();
    fenv_t usual;
    fegetenv(&usual);
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    set_control_bits(control_bits() | FLUSH_TO_ZERO);
    const unsigned odd = control_bits();
    const uint64_t digest = uses[i]();
    const unsigned left = control_bits();
    fesetenv(&usual);
    assert_int_equal(left, odd);
    assert_int_equal(digest, expected);
  }
}

static void use_from_new_threads(int count) {
  for (pthread_t thread; count-- > 0;) {
    assert_int_equal(pthread_create(&thread, NULL, use_everything, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
  }
}

/* LeakSanitizer would miss what stays reachable. The sanitizers keep no figures for mallinfo2. */
size_t __sanitizer_get_current_allocated_bytes(void)  // NOLINT(bugprone-reserved-identifier)
    __attribute__((weak));

static size_t heap_in_use(void) {
  if (__sanitizer_get_current_allocated_bytes) return __sanitizer_get_current_allocated_bytes();
  return mallinfo2().uordblks;
}

static void short_lived_models_and_threads_leave_nothing(void **unused) {
  (void)unused;
  enum { THREADS = 40, SMALLEST_BLOCK = 16 };
  use_from_new_threads(3);
  const size_t heap = heap_in_use(), threads = files_count_entries("/proc/self/task");
  const size_t descriptors = files_count_entries("/proc/self/fd");
  use_from_new_threads(THREADS);
  assert_in_range(heap_in_use(), 1, heap + THREADS * SMALLEST_BLOCK - 1);
  assert_in_range(files_count_entries("/proc/self/task"), 1, threads + 1); /* one may be ending */
  assert_int_equal(files_count_entries("/proc/self/fd"), descriptors);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      files_test(signals_environment_and_descriptors_stay),
      files_test(the_floating_point_mode_stays_and_has_no_effect),
      files_test(short_lived_models_and_threads_leave_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
