#include "ops/generator.h"

#include <errno.h>
#include <unistd.h>

enum { WORDS = OAR_GENERATOR_WORDS, HALF = WORDS / 2 };

oar_status oar_generator_init(oar_generator *generator, int64_t seed, oar_error *err) {
  uint64_t word = (uint64_t)seed;
  if (seed == 0 && getentropy(&word, sizeof word) != 0)
    return oar_fail_errno(err, errno, "drawing a seed");
  for (int i = 0; i < WORDS; i++) {
    generator->state[i] = word;
    word = 6364136223846793005u * (word ^ word >> 62) + i + 1;
  }
  generator->used = WORDS;
  return OAR_OK;
}

OAR_INLINE uint64_t mix(uint64_t word, uint64_t next) {
  const uint64_t low_bits = 0x7fffffff;
  return ((word & ~low_bits) | (next & low_bits)) >> 1 ^ (-(next & 1) & 0xb5026f5aa96619e9);
}

void oar_generator_twist(oar_generator *generator) {
  uint64_t *state = generator->state;
  for (int i = 0; i < HALF; i++) state[i] = state[i + HALF] ^ mix(state[i], state[i + 1]);
  for (int i = HALF; i < WORDS - 1; i++) state[i] = state[i - HALF] ^ mix(state[i], state[i + 1]);
  state[WORDS - 1] = state[HALF - 1] ^ mix(state[WORDS - 1], state[0]);
  generator->used = 0;
}
