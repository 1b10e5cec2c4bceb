/* Consecutive stages, run tile by tile so that what passes between them stays in the L2 cache. */
#ifndef OAR_KERNELS_CHAIN_H
#define OAR_KERNELS_CHAIN_H

#include "kernels/stage.h"

#define OAR_CHAIN_MAX_STAGES 8

typedef struct {
  size_t count; /* of stages */
  int64_t images, tile_height, tile_width, channel_parts;
  int64_t buffer_floats[2], scratch_floats; /* of one thread */
  double cycles;
} oar_chain;

/* Cuts stages, none of them empty, into chains and chooses their tiles, by a cost model. `chains`
 * needs room for one for each stage that is not a spread. Gives their number. */
size_t oar_chains_plan(const oar_stage *stages, size_t count, int64_t images, const oar_team *team,
                       oar_chain *chains);

int64_t oar_chain_thread_bytes(const oar_chain *chain);

/* Thread t works at scratch + t * thread_bytes. */
void oar_chain_run(const oar_team *team, const oar_chain *chain, const oar_stage *stages,
                   const oar_pixels *in, const oar_pixels *out, void *scratch,
                   int64_t thread_bytes);

#endif
