/* A graph on a device: which nodes have kernels there, and the constants that those read. */
#ifndef OAR_RUNTIME_PLACEMENT_H
#define OAR_RUNTIME_PLACEMENT_H

#include "ops/offload.h"

typedef struct {
  oar_tensor *uploaded; /* a constant's copy on the device */
  oar_tensor *arranged; /* for a node's first output: the node's weight, in its kernel's order */
  bool is_result;       /* of the graph */
} oar_placed_value;

typedef struct oar_placement {
  oar_device *device;
  size_t count;
  oar_placed_value values[]; /* by id */
} oar_placement;

/* Uploads the constants of a compiled graph. */
oar_status oar_placement_create(const oar_graph *graph, oar_device *device,
                                oar_placement **placement, oar_error *err);
void oar_placement_destroy(oar_placement *placement);

/* Whether a device would run the node, as far as its attributes and declared types tell. */
bool oar_node_suits_device(const oar_node *node);

/* Whether the node's device kernel reads the elements of this input on the device. */
bool oar_reads_on_device(const oar_node *node, const oar_port *port);

/* The port that `arrange` is about. */
size_t oar_first_weight(const oar_node *node);

#endif
