/* The one executor: a graph, made ready once and then run from any number of threads. */
#ifndef OAR_RUNTIME_EXECUTOR_H
#define OAR_RUNTIME_EXECUTOR_H

#include "graph/call.h"

typedef struct oar_executable oar_executable;

/* Optimises the graph and packs its constant weights. It takes the graph, even on failure. Of the
 * options it reads the threads, place, precision and memory limit. */
oar_status oar_executable_create(oar_graph *graph, const oar_model_options *options,
                                 oar_executable **executable, oar_error *err);
void oar_executable_destroy(oar_executable *executable);

const oar_graph *oar_executable_graph(const oar_executable *executable);

/* Takes a borrowed tensor for each of the body's arguments, and gives an owned one, which shares
 * memory with nothing, for each result. In both, NULL is a value that is not set. Weights packed
 * from an input are kept for as long as its version stays the same. `scope` and `options` may be
 * NULL. With a scope, inputs and results may be on a device. */
oar_status oar_executable_run(oar_executable *executable, oar_tensor *const *inputs,
                              oar_tensor **outputs, struct oar_scope *scope,
                              const oar_run_options *options, oar_error *err);

#endif
