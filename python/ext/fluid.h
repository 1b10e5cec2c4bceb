/* What bind_scope.c and bind_program.c share. Scopes and programs are capsules. */
#ifndef OAR_PYTHON_FLUID_H
#define OAR_PYTHON_FLUID_H

#include "ext.h"

/* A converter for "O&", which borrows from the capsule. */
int py_to_scope(PyObject *capsule, void *scope);

/* A visitor that appends each name to the Python list `list`. Check PyErr_Occurred afterwards. */
void py_append_name(void *list, const char *name);

/* None if `status` is OAR_OK. Otherwise it raises. */
PyObject *py_none_or_raise(oar_status status, const oar_error *err);

/* An operator from (type, inputs, outputs, attrs). Slots are lists of (name, variables), and each
 * attribute is (name, kind, values). It lasts until Py_XDECREF(owner), which is due even on
 * failure.
 */
typedef struct {
  oar_op_desc desc;
  PyObject *owner;
} py_op;
bool py_op_from(PyObject *tuple, py_op *op);
PyObject *py_op_tuple(const oar_op_desc *op);

#endif
