/* Running a block: its segments, the nodes between them, and control flow. */
#ifndef OAR_RUNTIME_BLOCK_H
#define OAR_RUNTIME_BLOCK_H

#include "runtime/context.h"

/* The block's arguments must be set. Afterwards its results are, until oar_block_leave. */
oar_status oar_block_run(oar_context *context, const oar_block *block);
void oar_block_leave(oar_context *context, const oar_block *block);

#endif
