/* The kernels that run groups of nodes. Passes find the groups. */
#ifndef OAR_OPS_FUSIONS_H
#define OAR_OPS_FUSIONS_H

#include "graph/call.h"

extern const oar_fusion oar_fusion_attention, oar_fusion_conv_chain, oar_fusion_product_softmax;

const oar_fusion *oar_fusion_find(const char *name);

#endif
