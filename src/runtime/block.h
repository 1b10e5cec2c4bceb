/* Running a block: its segments, the nodes between them, and control flow. */
#ifndef OAR_RUNTIME_BLOCK_H
#define OAR_RUNTIME_BLOCK_H

#include "runtime/context.h"

/* The block's arguments must be set. Afterwards its results are, until oar_block_leave. */
oar_status oar_block_run_nodes(oar_context *context, const oar_block *block, size_t begin,
                               size_t end);
static inline oar_status oar_block_run(oar_context *context, const oar_block *block) {
  return oar_block_run_nodes(context, block, 0, block->node_count);
}
void oar_block_leave(oar_context *context, const oar_block *block);

#endif
