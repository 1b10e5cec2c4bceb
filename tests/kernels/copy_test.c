#include "kernels/copy.h"

#include <stdlib.h>
#include <string.h>

#include "support/check.h"

enum { MAX_RANK = 4 };

typedef struct {
  int64_t strides[MAX_RANK], offset, extent;
} side;

/* Axes in a random order, some with gaps, some backward and, in a source, some repeated. */
static side random_side(int rank, const int64_t *dims, bool is_source) {
  int order[MAX_RANK] = {0, 1, 2, 3};
  for (int i = 1; i < rank; i++) {
    const int other = (int)random_between(0, i), axis = order[i];
    order[i] = order[other];
    order[other] = axis;
  }
  side made = {.extent = 1};
  for (int i = 0; i < rank; i++) {
    const int axis = order[i];
    const int64_t kind = random_between(0, 11);
    if (kind == 0 && is_source) continue;
    const int64_t stride = made.extent * (kind == 1 ? 2 : 1) + (kind == 2);
    made.strides[axis] = kind == 3 ? -stride : stride;
    if (kind == 3) made.offset += stride * (dims[axis] - 1);
    made.extent += stride * (dims[axis] - 1);
  }
  return made;
}

/* The buffers end where the elements do, so the address sanitizer sees any access beyond. */
static void check_copy(const oar_team *team, int rank, const int64_t *dims, size_t size) {
  const side from = random_side(rank, dims, true), to = random_side(rank, dims, false);
  char *source = malloc(from.extent * size);
  char *actual = calloc(to.extent, size), *expected = calloc(to.extent, size);
  for (size_t i = 0; i < from.extent * size; i++) source[i] = (char)(i * 2654435761u >> 13);
  int64_t count = 1;
  for (int axis = 0; axis < rank; axis++) count *= dims[axis];
  for (int64_t i = 0; i < count; i++) {
    int64_t read = from.offset, write = to.offset, rest = i;
    for (int axis = 0; axis < rank; rest /= dims[axis++]) {
      read += rest % dims[axis] * from.strides[axis];
      write += rest % dims[axis] * to.strides[axis];
    }
    memcpy(expected + write * size, source + read * size, size);
  }
  oar_copy_strided(team, rank, dims, size, source + from.offset * size, from.strides,
                   actual + to.offset * size, to.strides);
  assert_int_equal(memcmp(actual, expected, to.extent * size), 0);
  free(source);
  free(actual);
  free(expected);
}

static size_t random_size(void) { return random_between(0, 1) ? 4 : 1 << random_between(0, 4); }

static void small_copies_match_a_plain_loop(void **state) {
  (void)state;
  for (int round = 0; round < 3000; round++) {
    const int rank = (int)random_between(0, MAX_RANK);
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
      dims[axis] = random_between(1, axis < 2 && random_between(0, 2) ? 40 : 4);
    check_copy(NULL, rank, dims, random_size());
  }
}

static void tiled_copies_match_on_threads(void **state) {
  (void)state;
  static const int64_t shapes[][3] = {{1, 1, 70001}, {2, 3, 9001}, {3, 131, 150},
                                      {1, 4, 10007}, {90, 2, 301}, {17, 700, 5}};
  oar_team team;
  oar_team_acquire(&team, 3);
  for (size_t round = 0; round < 12 * OAR_COUNT_OF(shapes); round++)
    check_copy(&team, 3, shapes[round % OAR_COUNT_OF(shapes)], random_size());
  oar_team_release(&team);
}

static void an_empty_copy_touches_nothing(void **state) {
  (void)state;
  const int64_t dims[] = {3, 0}, strides[] = {1, 1};
  char target[] = "abc";
  oar_copy_strided(NULL, 2, dims, 1, NULL, strides, target, strides);
  assert_string_equal(target, "abc");
}

static void gather_moves_items_of_any_size(void **state) {
  (void)state;
  static char source[3 * 1100], target[3 * 1100];
  for (size_t i = 0; i < sizeof source; i++) source[i] = (char)random_between(1, 127);
  for (int64_t bytes = 1; bytes <= 1100; bytes++) {
    memset(target, 0, sizeof target);
    oar_copy()->gather(source, bytes, (const int64_t[]){2, 0}, 2, target, bytes);
    assert_memory_equal(target, source + 2 * bytes, bytes);
    assert_memory_equal(target + bytes, source, bytes);
    assert_int_equal(target[2 * bytes], 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_copies_match_a_plain_loop),
      cmocka_unit_test(tiled_copies_match_on_threads),
      cmocka_unit_test(an_empty_copy_touches_nothing),
      cmocka_unit_test(gather_moves_items_of_any_size),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
