/* What happens to a graph once, before its first run. */
#ifndef OAR_RUNTIME_COMPILE_H
#define OAR_RUNTIME_COMPILE_H

#include "graph/call.h"

/* Runs the passes, packs the constant weights, and frees those that only packing read. What a
 * device will run is not packed. Runs must use the precision that it settles on. */
oar_status oar_graph_compile(oar_graph *graph, const oar_team *team, oar_precision *precision,
                             oar_place place, oar_error *err);

#endif
