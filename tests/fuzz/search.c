/* What libFuzzer calls, and what the targets' mutators share. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"
#include "fuzz/fuzz.h"

static const uint8_t *input;
static size_t input_size;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  input = data;
  input_size = size;
  oar_memory_set_gate(fuzz_is_small);
  fuzz_target(data, size);
  return 0;
}

/* UBSan calls this once for each place, and goes on. The input is kept as libFuzzer keeps others.
 */
void __ubsan_on_report(void);  // NOLINT(bugprone-reserved-identifier)
void __ubsan_on_report(void) {
  char name[32];
  snprintf(name, sizeof name, "undefined-%016" PRIx64, XXH3_64bits(input, input_size));
  FILE *file = fopen(name, "wbe");
  if (!file) return;
  fwrite(input, 1, input_size, file);
  fclose(file);
}

static unsigned state;

void fuzz_seed(unsigned seed) { state = seed; }

size_t fuzz_below(size_t count) { return count ? (size_t)rand_r(&state) % count : 0; }

int64_t fuzz_integer(int64_t old) {
  static const int powers[] = {4, 6, 8, 16, 24, 30, 31, 32, 40, 61, 62, 63};
  const uint64_t nudge = (uint64_t)fuzz_below(3) - 1;
  const uint64_t edge = ((uint64_t)1 << powers[fuzz_below(OAR_COUNT_OF(powers))]) + nudge;
  switch (fuzz_below(6)) {
    case 0: return (int64_t)((uint64_t)old + nudge);
    case 1: return (int64_t)edge;
    case 2: return (int64_t)-edge;
    case 3: return (int64_t)fuzz_below(70);
    default: return (int64_t)fuzz_below(8) - 2;
  }
}

double fuzz_real(double old) {
  const double edges[] = {0, NAN, INFINITY, 1e-40, 1e-9, 0.5, 3e9, 1e19, 3e38, 1e300, old, old * 2};
  if (fuzz_below(3) == 0) return (double)fuzz_integer(0);
  return edges[fuzz_below(OAR_COUNT_OF(edges))] * (fuzz_below(3) ? 1 : -1);
}

size_t fuzz_take(oar_sink *sink, uint8_t *data, size_t size, size_t capacity) {
  if (!sink->failure && sink->size > 0 && (size_t)sink->size <= capacity) {
    size = sink->size;
    memcpy(data, sink->buffer, size);
  }
  oar_sink_clear(sink);
  return size;
}

size_t fuzz_mutate_number(uint8_t *data, size_t size, size_t capacity) {
  size_t start = fuzz_below(size);
  while (start < size && !isdigit(data[start])) start++;
  size_t end = start;
  while (end < size && isdigit(data[end])) end++;
  while (start > 0 && (isdigit(data[start - 1]) || data[start - 1] == '-')) start--;
  oar_sink sink = {0};
  oar_sink_write(&sink, data, start);
  oar_sink_printf(&sink, "%" PRId64, fuzz_integer(0));
  oar_sink_write(&sink, data + end, size - end);
  return fuzz_take(&sink, data, size, capacity);
}
