/* Loops that run at one core's limits. roofline.py compiles them for the CPU that it runs on. */
#include <stdint.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif

/* Enough independent sums to hide the latency of a multiply-add, and few enough for registers. */
#if defined(__aarch64__)
#define SUMS 24
#else
#define SUMS 12
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));

/* Gives the floating-point operations done. */
double multiply_add(int64_t rounds) {
  volatile float unknown = 0.5f;
  const vec half = unknown - (vec){0};
  vec sums[SUMS];
  _Pragma("GCC unroll 24") for (int i = 0; i < SUMS; i++) sums[i] = half + unknown * (float)i;
  for (int64_t round = 0; round < rounds; round++) {
    _Pragma("GCC unroll 24") for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * half + half;
  }
  volatile vec kept;
  _Pragma("GCC unroll 24") for (int i = 0; i < SUMS; i++) kept = sums[i];
  (void)kept;
  return 2.0 * LANES * SUMS * (double)rounds;
}

/* Reads one half of an aligned buffer and writes the other, as a layer would. Gives the bytes. */
double read_and_write(int64_t rounds, void *buffer, int64_t bytes) {
  const int64_t count = bytes / 2 / (int64_t)sizeof(vec);
  const vec *from = buffer;
  volatile vec *to = (vec *)buffer + count;
  for (int64_t round = 0; round < rounds; round++) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) to[i] = from[i];
  }
  return 2.0 * sizeof(vec) * (double)count * (double)rounds;
}
