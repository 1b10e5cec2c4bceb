#include "kernels/amx.h"

#include <math.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

/* Below these, splitting A and storing the sums take as long as the float32 product. */
#define MIN_DEPTH 32
#define MIN_COLUMNS 24
#define MIN_WEIGHTS 2048

/* The tested product has whole and partial tiles in each direction. */
enum { TEST_ROWS = 40, TEST_DEPTH = 40, TEST_COLUMNS = 44 };
/* Thirty times the split's own error there, and a tenth of what a lost low half would cause. */
#define TEST_TOLERANCE 1e-3f

static void fill_with_noise(float *values, int count, uint32_t *state) {
  for (int i = 0; i < count; i++) {
    *state = *state * 1664525u + 1013904223u;
    values[i] = (float)(*state >> 8) * 0x1p-23f - 1;
  }
}

bool oar_amx_self_test(void (*multiply)(const oar_gemm_block *block)) {
  enum {
    STRIPS = (TEST_COLUMNS + OAR_AMX_SIDE - 1) / OAR_AMX_SIDE,
    PADDED_DEPTH = TEST_DEPTH + OAR_SPLIT_STEP,
  };
  _Alignas(OAR_ALIGNMENT) float memory[2 * PADDED_DEPTH * STRIPS * OAR_AMX_SIDE];
  float a[TEST_ROWS * TEST_DEPTH], b[TEST_DEPTH * TEST_COLUMNS];
  float actual[TEST_ROWS * TEST_COLUMNS] = {0}, expected[TEST_ROWS * TEST_COLUMNS];
  uint32_t state = 1;
  fill_with_noise(a, OAR_COUNT_OF(a), &state);
  fill_with_noise(b, OAR_COUNT_OF(b), &state);
  const oar_packed packed =
      oar_pack(NULL, memory, b, TEST_DEPTH, TEST_COLUMNS, TEST_COLUMNS, 1, OAR_PRODUCT_SPLIT_BF16);
  oar_gemm_block block = {.rows = TEST_ROWS,
                          .runs = {.outer = 1, .inner = 1, .length = TEST_DEPTH},
                          .b = &packed,
                          .end_column = TEST_COLUMNS};
  for (int64_t row = 0; row < TEST_ROWS; row++) {
    block.a[row] = a + row * TEST_DEPTH;
    block.c[row] = expected + row * TEST_COLUMNS;
  }
  oar_gemm()->multiply(&block, 0);
  for (int64_t row = 0; row < TEST_ROWS; row++) block.c[row] = actual + row * TEST_COLUMNS;
  multiply(&block);

  bool right = true;
  for (int i = 0; i < TEST_ROWS * TEST_COLUMNS; i++)
    right = right && fabsf(actual[i] - expected[i]) <= TEST_TOLERANCE;
  return right;
}

/* Without this, touching a tile raises SIGILL. It holds for all threads, and survives fork. Linux
 * refuses before 5.16, and while some thread has a signal stack too small for the tiles. */
static bool request_permission(void) {
#if defined(__x86_64__)
  enum { REQUEST_XCOMP_PERMISSION = 0x1023, XSTATE_TILE_DATA = 18 };
  return syscall(SYS_arch_prctl, (long)REQUEST_XCOMP_PERMISSION, (long)XSTATE_TILE_DATA) == 0;
#else
  return false;
#endif
}

static oar_amx_mode mode;

static void decide(void) {
  mode = oar_cpu_get()->amx;
  if (mode == OAR_AMX_REAL &&
      !(request_permission() && oar_amx_self_test(oar_gemm_split()->multiply_real)))
    mode = OAR_AMX_OFF;
}

oar_amx_mode oar_amx(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, decide);
  return mode;
}

bool oar_split_pays(int64_t depth, int64_t columns) {
  return depth >= MIN_DEPTH && columns >= MIN_COLUMNS &&
         oar_size_mul(depth, columns) >= MIN_WEIGHTS && oar_amx() != OAR_AMX_OFF;
}

const char *oar_cpu_isa(void) { return oar_isa_name(oar_cpu_get()->isa, oar_amx()); }
