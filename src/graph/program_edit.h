/* Copying between programs, beneath the public calls that build and clone them. */
#ifndef OAR_GRAPH_PROGRAM_EDIT_H
#define OAR_GRAPH_PROGRAM_EDIT_H

#include "graph/program.h"

/* These give NULL only when out of memory, and then leave the block's operators as they were. */
oar_op_desc *oar_block_desc_copy_op(oar_program *program, oar_block_desc *block,
                                    const oar_op_desc *op);
oar_var_desc *oar_block_desc_copy_var(oar_program *program, oar_block_desc *block,
                                      const oar_var_desc *var);

/* Refuses a user's description that has a NULL where a name or values must be. */
oar_status oar_op_desc_check(const oar_op_desc *op, oar_error *err);

oar_status oar_program_find_block(const oar_program *program, size_t index, oar_block_desc **block,
                                  oar_error *err);

/* Whether a tensor's shape is one that the variable's declaration allows. */
bool oar_var_desc_allows(const oar_var_desc *var, const oar_shape *shape);

#endif
