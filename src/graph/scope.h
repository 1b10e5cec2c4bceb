/* What the executor and operators need of a scope, beyond the public calls. */
#ifndef OAR_GRAPH_SCOPE_H
#define OAR_GRAPH_SCOPE_H

#include "oar/scope.h"
#include "tensor/tensor.h"

/* Retains the tensor or tensor array of a variable, to be read and not changed; NULL if it holds
 * neither. A tensor that only the scope can reach is given a version, which it keeps until the
 * scope hands it to a user. It may be on a device. */
oar_tensor *oar_scope_read(oar_scope *scope, const char *name);

/* Stores a tensor or tensor array that an operator made, and takes the caller's reference even on
 * failure. Variables never share memory, so a tensor that something else can reach is copied. */
oar_status oar_scope_write(oar_scope *scope, const char *name, oar_tensor *value, oar_error *err);

#endif
