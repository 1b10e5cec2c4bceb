/* Which arithmetic a layer's product uses. */
#ifndef OAR_OPS_PRODUCT_KIND_H
#define OAR_OPS_PRODUCT_KIND_H

#include "graph/call.h"
#include "kernels/matmul.h"

/* For weights that are packed once. A coarser product is used only where it pays. */
oar_product_kind oar_product_kind_for(oar_precision precision, int64_t depth, int64_t columns);

#endif
