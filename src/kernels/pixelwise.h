/* The inner loops of the stages that work pixel by pixel. */
#ifndef OAR_KERNELS_PIXELWISE_H
#define OAR_KERNELS_PIXELWISE_H

#include "kernels/dispatch.h"
#include "kernels/stage.h"

typedef struct {
  oar_stage_kernel *scale, *add, *join;
} oar_pixelwise_kernels;
OAR_DECLARE_KERNELS(pixelwise);

#endif
