#include "checkpoint/ranks.h"

#include <string.h>

#include "base/memory.h"

oar_status oar_group_init(oar_group *group, oar_ranks ranks, oar_error *err) {
  if (ranks.size == 0) ranks.size = 1;
  if (ranks.rank < 0 || ranks.rank >= ranks.size) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "there is no rank %d of %d", ranks.rank, ranks.size);
  }
  if (ranks.size > 1 && !ranks.barrier) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "%d ranks need a barrier", ranks.size);
  }
  *group = (oar_group){ranks, oar_calloc(ranks.size, sizeof(oar_note))};
  return group->notes ? OAR_OK : oar_fail_memory(err);
}

void oar_group_clear(oar_group *group) {
  oar_free(group->notes);
  *group = (oar_group){0};
}

oar_status oar_group_agree(oar_group *group, oar_status status, int64_t number, const char *text,
                           oar_error *err) {
  const oar_ranks *ranks = &group->ranks;
  oar_note mine = {status, number};
  if (status != OAR_OK) text = err->message;
  memcpy(mine.text, text, strnlen(text, sizeof mine.text - 1));
  if (ranks->size == 1) {
    *group->notes = mine;
    return status;
  }
  if (!ranks->barrier(ranks->arg, &mine, group->notes, sizeof mine)) {
    return oar_fail(err, OAR_UNAVAILABLE, "rank %d has lost touch with the others", ranks->rank);
  }
  int worst = 0;
  for (int rank = 1; rank < ranks->size; rank++) {
    const int64_t held = group->notes[worst].status, next = group->notes[rank].status;
    if (next != OAR_OK && (held == OAR_OK || (held == OAR_DAMAGED && next != held))) worst = rank;
  }
  const oar_note *note = &group->notes[worst];
  if (note->status == status) return status;
  return oar_fail(err, (oar_status)note->status, "on rank %d: %s", worst, note->text);
}
