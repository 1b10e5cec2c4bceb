/* States as Python objects and back. A result of NULL has set a Python exception. */
#ifndef OAR_PYTHON_STATE_H
#define OAR_PYTHON_STATE_H

#include "ext.h"

/* A state whose tensors borrow the memory of the object's arrays. The caller owns it. */
oar_state *py_state_from(PyObject *object);
/* The same for one more value of `state`. */
oar_tree *py_tree_from(oar_state *state, PyObject *object);

/* The object that a value stands for. Its arrays share the memory of tensors that are loaded, and
 * any others are read now. */
PyObject *py_object_of(const oar_tree *tree);

#endif
