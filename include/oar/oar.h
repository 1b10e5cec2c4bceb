/* The whole public API. */
#ifndef OAR_OAR_H
#define OAR_OAR_H

#include "oar/checkpoint.h"
#include "oar/custom_op.h"
#include "oar/error.h"
#include "oar/file.h"
#include "oar/model.h"
#include "oar/model_info.h"
#include "oar/place.h"
#include "oar/program.h"
#include "oar/scope.h"
#include "oar/state.h"
#include "oar/system.h"
#include "oar/tensor.h"

#endif
