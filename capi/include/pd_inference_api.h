/* Paddle's C inference API, on Oar. Link with -lpaddle_inference_c. */
#ifndef PD_INFERENCE_API_H
#define PD_INFERENCE_API_H

#include "pd_config.h"
#include "pd_predictor.h"
#include "pd_tensor.h"
#include "pd_utils.h"

#endif
