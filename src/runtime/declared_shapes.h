/* The shapes that an operator's outputs are declared with, worked out by its own shape rule. */
#ifndef OAR_RUNTIME_DECLARED_SHAPES_H
#define OAR_RUNTIME_DECLARED_SHAPES_H

#include "graph/graph.h"
#include "graph/program.h"

/* `graph` is `op` lowered alone, for a scope, and `block` declares its variables. Sets the type,
 * shape and LoD level of each of `outputs`, one for each result, or else a rank of -1. It fails
 * only where the inputs have no free size, since otherwise some size may yet make them fit. */
oar_status oar_infer_declarations(const oar_graph *graph, const oar_op_desc *op,
                                  const oar_block_desc *block, oar_var_desc *outputs,
                                  oar_error *err);

#endif
