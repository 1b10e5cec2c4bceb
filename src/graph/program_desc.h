/* The reader of Paddle's ProgramDesc, a protobuf message. */
#ifndef OAR_GRAPH_PROGRAM_DESC_H
#define OAR_GRAPH_PROGRAM_DESC_H

#include "graph/program.h"

bool oar_program_desc_recognise(const void *start, size_t size);

/* Fills an empty program. */
oar_status oar_program_desc_read(const void *bytes, size_t size, oar_program *program,
                                 oar_error *err);

/* Renames the attribute "values" of assign_value and set_value, which Paddle 2.5 introduced, to the
 * list for the operator's data type. */
void oar_op_desc_name_values_by_type(oar_op_desc *op);

#endif
