/* Keeping several processes in step, so that all of them succeed or all fail. */
#ifndef OAR_CHECKPOINT_RANKS_H
#define OAR_CHECKPOINT_RANKS_H

#include "base/error.h"
#include "oar/checkpoint.h"

/* What a rank brings to a barrier. With a failure, the text is its message. */
typedef struct {
  int64_t status, number;
  char text[1008];
} oar_note;

typedef struct {
  oar_ranks ranks;
  oar_note
      *notes; /* each rank's at the last barrier; made early, so no rank misses one for memory */
} oar_group;

oar_status oar_group_init(oar_group *group, oar_ranks ranks, oar_error *err);
void oar_group_clear(oar_group *group);

/* Waits for every rank, and gives all of them one status: the first failure, where any other comes
 * before damage. `err` must not be NULL. */
oar_status oar_group_agree(oar_group *group, oar_status status, int64_t number, const char *text,
                           oar_error *err);

#endif
