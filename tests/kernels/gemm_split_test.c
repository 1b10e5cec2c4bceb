/* The split product: on real tiles where the CPU has them, and on their twin everywhere else. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "kernels/amx.h"
#include "support/check.h"

/* As a share of the sum of the terms' magnitudes. Plain bfloat16 would need 100 times as much. */
#define TOLERANCE 0x1p-15

typedef struct {
  int64_t rows, depth, columns;
  float *a, *b, *c, *bias, *addend;
  void *memory;
  oar_packed packed;
  const oar_activation *activation;
} problem;

static float *random_floats(int64_t count) {
  float *values = malloc(count * sizeof(float));
  random_fill(values, count);
  return values;
}

static problem make_problem(int64_t rows, int64_t depth, int64_t columns) {
  const int64_t bytes =
      oar_round_up(oar_packed_bytes(depth, columns, OAR_PRODUCT_SPLIT_BF16), OAR_ALIGNMENT);
  return (problem){rows,
                   depth,
                   columns,
                   random_floats(rows * depth),
                   random_floats(depth * columns),
                   random_floats(rows * columns),
                   .memory = aligned_alloc(OAR_ALIGNMENT, bytes)};
}

static void free_problem(problem *p) {
  void *all[] = {p->a, p->b, p->c, p->bias, p->addend, p->memory};
  for (size_t i = 0; i < OAR_COUNT_OF(all); i++) free(all[i]);
}

static void pack(problem *p) {
  p->packed =
      oar_pack(NULL, p->memory, p->b, p->depth, p->columns, p->columns, 1, OAR_PRODUCT_SPLIT_BF16);
}

static void multiply_rows(const oar_team *team, problem *p, int64_t first, int64_t rows) {
  const int64_t n = p->columns;
  oar_matmul(
      team, &(oar_product){rows, p->a + first * p->depth, p->depth, &p->packed, p->c + first * n, n,
                           p->bias, p->addend ? p->addend + first * n : NULL, n, p->activation});
}

static double activate(const oar_activation *activation, double x) {
  if (!activation) return x;
  return activation->kind == OAR_ACT_CLAMP ? fmin(fmax(x, activation->a), activation->b) : tanh(x);
}

static void check_against_double(const problem *p) {
  for (int64_t i = 0; i < p->rows * p->columns; i++) {
    const int64_t m = i / p->columns, n = i % p->columns;
    double sum = (p->bias ? p->bias[n] : 0.0) + (p->addend ? p->addend[i] : 0.0), size = fabs(sum);
    for (int64_t k = 0; k < p->depth; k++) {
      const double term = (double)p->a[m * p->depth + k] * p->b[k * p->columns + n];
      sum += term;
      size += fabs(term);
    }
    const double expected = activate(p->activation, sum), actual = p->c[i];
    const bool right = isfinite(expected) ? fabs(actual - expected) <= TOLERANCE * size + 0x1p-140
                       : isnan(expected)  ? isnan(actual)
                                          : actual == expected;
    if (!right) {
      fail_msg("%ld x %ld x %ld: (%ld, %ld) is %g, not %g", (long)p->rows, (long)p->depth,
               (long)p->columns, (long)m, (long)n, actual, expected);
    }
  }
}

static void solve_and_check(problem *p, oar_product_kind expected_kind) {
  pack(p);
  assert_int_equal(p->packed.kind, expected_kind);
  multiply_rows(NULL, p, 0, p->rows);
  check_against_double(p);
  free_problem(p);
}

static const oar_activation clamp = {OAR_ACT_CLAMP, -0.5f, 1}, second_pass = {OAR_ACT_TANH};

static void any_shape_and_epilogue_is_right(void **state) {
  (void)state;
  for (int trial = 0; trial < 36; trial++) {
    problem p = make_problem(random_between(1, trial % 5 ? 40 : 110),
                             random_between(1, trial % 4 ? 70 : 600), random_between(1, 70));
    if (trial & 1) p.bias = random_floats(p.columns);
    if (trial & 2) p.addend = random_floats(p.rows * p.columns);
    p.activation = (const oar_activation *[]){NULL, &clamp, &second_pass}[trial % 3];
    solve_and_check(&p, OAR_PRODUCT_SPLIT_BF16);
  }
}

static void weights_beyond_the_cache_give_the_same_bits(void **state) {
  (void)state;
  enum { ROWS = 33, DEPTH = 288 };
  const int64_t columns = (int64_t)(oar_cpu_get()->l2_bytes / 4 / sizeof(float)) / DEPTH + 9;
  problem p = make_problem(ROWS, DEPTH, columns);
  float *in_parts = random_floats(ROWS * columns);
  pack(&p);
  multiply_rows(NULL, &p, 0, ROWS);
  oar_gemm_block block = {ROWS, .runs = {.outer = 1, .inner = 1, .length = DEPTH}, .b = &p.packed};
  for (int64_t row = 0; row < ROWS; row++) {
    block.a[row] = p.a + row * DEPTH;
    block.c[row] = in_parts + row * columns;
  }
  for (int part = 0; part < 3; part++) {
    oar_gemm_choose_columns(&block, part, 3);
    oar_gemm_multiply(&block);
  }
  assert_memory_equal(p.c, in_parts, ROWS * columns * sizeof(float));
  free(in_parts);
  free_problem(&p);
}

static void rows_in_runs_give_the_bits_of_adjacent_ones(void **state) {
  (void)state;
  enum { ROWS = 5, COLUMNS = 20, OUTER = 3, INNER = 2, GAP = 3 };
  for (int64_t length = 24; length <= 64; length += 20) {
    const int64_t inner_step = length + GAP, outer_step = INNER * inner_step + GAP;
    problem p = make_problem(ROWS, length * OUTER * INNER, COLUMNS);
    float *spread = random_floats(outer_step * OUTER * ROWS), c[ROWS * COLUMNS];
    pack(&p);
    multiply_rows(NULL, &p, 0, ROWS);
    for (int64_t run = 0; run < (int64_t)ROWS * OUTER * INNER; run++) {
      memcpy(spread + run / INNER * outer_step + run % INNER * inner_step, p.a + run * length,
             length * sizeof(float));
    }
    oar_gemm_block block = {ROWS, .runs = {OUTER, outer_step, INNER, inner_step, length},
                            .b = &p.packed, .end_column = COLUMNS};
    for (int64_t row = 0; row < ROWS; row++) {
      block.a[row] = spread + row * OUTER * outer_step;
      block.c[row] = c + row * COLUMNS;
    }
    oar_gemm_multiply(&block);
    assert_memory_equal(p.c, c, sizeof c);
    free(spread);
    free_problem(&p);
  }
}

/* Its depth takes two chunks, and only one of them is unusual in the first rows. */
static problem make_unusual_rows(void) {
  static const float lone[] = {INFINITY, -INFINITY, NAN, 3.4e38f, 1e-40f};
  static const float factors[] = {0, 1e-42f, 1e-36f, 1e-25f, 1e-16f, 1e13f, 1e20f, 1e35f};
  problem p = make_problem(37, 300, 35);
  for (int64_t i = 0; i < 10; i++) p.a[i * p.depth + (i % 2 ? 7 : 299)] = lone[i / 2];
  for (int64_t i = 0; i < 8 * p.depth; i++) p.a[12 * p.depth + i] *= factors[i / p.depth];
  p.b[7 * p.columns] = 0; /* which an infinity turns to NaN */
  return p;
}

static void unusual_rows_are_as_in_float32(void **state) {
  (void)state;
  problem p = make_unusual_rows();
  solve_and_check(&p, OAR_PRODUCT_SPLIT_BF16);
  p = make_unusual_rows();
  p.bias = random_floats(p.columns);
  p.addend = random_floats(p.rows * p.columns);
  p.addend[30 * p.columns] = INFINITY;
  p.activation = &second_pass;
  solve_and_check(&p, OAR_PRODUCT_SPLIT_BF16);
}

static void unusual_columns_are_as_in_float32(void **state) {
  (void)state;
  static const float factors[] = {0, 1e-42f, 1e-36f, 1e-20f, 1, 1e14f};
  problem p = make_problem(3, 50, 18);
  for (int64_t i = 0; i < p.depth * p.columns; i++) p.b[i] *= factors[i % OAR_COUNT_OF(factors)];
  solve_and_check(&p, OAR_PRODUCT_SPLIT_BF16);
  static const float unsplittable[] = {INFINITY, NAN, -1e30f};
  for (size_t i = 0; i < OAR_COUNT_OF(unsplittable); i++) {
    p = make_problem(3, 50, 18);
    p.b[17 + 9 * p.columns] = unsplittable[i];
    solve_and_check(&p, OAR_PRODUCT_F32);
  }
}

static void bits_depend_on_neither_other_rows_nor_threads(void **state) {
  (void)state;
  problem p = make_unusual_rows();
  const size_t bytes = p.rows * p.columns * sizeof(float);
  pack(&p);
  oar_team team;
  oar_team_acquire(&team, 2);
  multiply_rows(&team, &p, 0, p.rows);
  oar_team_release(&team);
  float *together = p.c;
  p.c = random_floats(p.rows * p.columns);
  for (int64_t row = 0; row < p.rows; row++) multiply_rows(NULL, &p, row, 1);
  assert_memory_equal(p.c, together, bytes);
  free(together);
  free_problem(&p);
}

static void do_nothing(const oar_gemm_block *block) { (void)block; }

static void lose_low_halves(const oar_gemm_block *block) {
  uint32_t *first_step = (uint32_t *)block->b->words + OAR_AMX_SIDE;
  for (int i = 0; i < OAR_AMX_WORDS; i++) first_step[OAR_AMX_WORDS + i] = 0;
  oar_gemm_split()->multiply_emulated(block);
}

static void the_self_test_tells_right_from_wrong(void **state) {
  (void)state;
  assert_true(oar_amx_self_test(oar_gemm_split()->multiply_emulated));
  assert_false(oar_amx_self_test(do_nothing));
  assert_false(oar_amx_self_test(lose_low_halves));
}

static void real_tiles_agree_with_their_twin_and_survive_fork(void **state) {
  (void)state;
  if (oar_amx() != OAR_AMX_REAL) skip();
  assert_string_equal(oar_cpu_isa(), "amx");
  problem p = make_problem(1, 100, 40);
  float emulated[40];
  pack(&p);
  multiply_rows(NULL, &p, 0, 1);
  oar_gemm_split()->multiply_emulated(
      &(oar_gemm_block){1,
                        {p.a},
                        .c = {emulated},
                        .runs = {.outer = 1, .inner = 1, .length = 100},
                        .b = &p.packed,
                        .end_column = 40});
  assert_floats_near(p.c, emulated, 40, 1e-6);
  free_problem(&p);
  const pid_t child = fork();
  if (child == 0) _exit(!oar_amx_self_test(oar_gemm_split()->multiply_real));
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_shape_and_epilogue_is_right),
      cmocka_unit_test(weights_beyond_the_cache_give_the_same_bits),
      cmocka_unit_test(rows_in_runs_give_the_bits_of_adjacent_ones),
      cmocka_unit_test(unusual_rows_are_as_in_float32),
      cmocka_unit_test(unusual_columns_are_as_in_float32),
      cmocka_unit_test(bits_depend_on_neither_other_rows_nor_threads),
      cmocka_unit_test(the_self_test_tells_right_from_wrong),
      cmocka_unit_test(real_tiles_agree_with_their_twin_and_survive_fork),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
