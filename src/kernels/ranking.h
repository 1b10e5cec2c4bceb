/* Picking the best of many scores. */
#ifndef OAR_KERNELS_RANKING_H
#define OAR_KERNELS_RANKING_H

#include <string.h>

#include "base/common.h"

typedef struct {
  uint32_t key, item;
} oar_ranked;

/* Higher scores get lower keys. */
static inline uint32_t oar_score_key(float score) {
  uint32_t bits;
  score += 0.0F; /* both zeros get one key */
  memcpy(&bits, &score, sizeof bits);
  return bits >> 31 ? bits : bits ^ INT32_MAX;
}

static inline float oar_key_score(uint32_t key) {
  const uint32_t bits = key >> 31 ? key : key ^ INT32_MAX;
  float score;
  memcpy(&score, &bits, sizeof score);
  return score;
}

/* Puts the `top` lowest keys first, in order, or all of them if `top` is negative, and gives their
 * number. Ties keep their order. `spare` has room for `count`, which is below 2^32. */
int64_t oar_rank(oar_ranked *entries, oar_ranked *spare, int64_t count, int64_t top);

#endif
