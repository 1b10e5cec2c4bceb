#include "ops/fusions.h"

#include <string.h>

const oar_fusion *oar_fusion_find(const char *name) {
  static const oar_fusion *const fusions[] = {&oar_fusion_attention, &oar_fusion_conv_chain,
                                              &oar_fusion_product_softmax};
  for (size_t i = 0; i < OAR_COUNT_OF(fusions); i++) {
    if (strcmp(fusions[i]->name, name) == 0) return fusions[i];
  }
  return NULL;
}
