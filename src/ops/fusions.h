/* The kernels that run groups of nodes. Passes find the groups. */
#ifndef OAR_OPS_FUSIONS_H
#define OAR_OPS_FUSIONS_H

#include "graph/call.h"

extern const oar_fusion oar_fusion_attention, oar_fusion_conv_chain, oar_fusion_product_softmax;

const oar_fusion *oar_fusion_find(const char *name);

/* As kernels take it: NULL if it does nothing. */
static inline const oar_activation *oar_call_epilogue(const oar_call *call) {
  return oar_activation_is_identity(&call->node->epilogue) ? NULL : &call->node->epilogue;
}

#endif
