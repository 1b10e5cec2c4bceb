/* Lowering: from a program's named variables to a graph's single-assignment values. */
#ifndef OAR_GRAPH_LOWER_H
#define OAR_GRAPH_LOWER_H

#include "graph/graph.h"
#include "graph/program.h"

typedef struct {
  oar_op_finder *find_op;
  /* The graph's first arguments and results. The program's own feed and fetch operators are
   * skipped; oar_program_feeds and oar_program_fetches list their variables. */
  oar_strings feeds, fetches;
  /* From a persistable variable's name to its oar_tensor, which becomes a constant. May be NULL. */
  const oar_map *parameters;
  /* Lowers for a scope. Any other variable that is read before it is written becomes a further
   * argument, named after it. Each variable that is written, and is persistable or undeclared,
   * becomes a further result. An argument that the scope lacks is one that is never set. */
  bool in_scope;
} oar_lower_options;

/* Checks every operator against its schema. If operators are missing, the error is
 * OAR_UNIMPLEMENTED and lists them all. The graph is analysed, and does not refer to the program.
 */
oar_status oar_program_lower(const oar_program *program, const oar_lower_options *options,
                             oar_graph **graph, oar_error *err);

/* Gives that error alone, which costs little. */
oar_status oar_program_check_ops(const oar_program *program, oar_op_finder *find_op,
                                 oar_error *err);

/* Whether lowering can handle an operator of this type. */
bool oar_can_lower(const char *type, oar_op_finder *find_op);

#endif
