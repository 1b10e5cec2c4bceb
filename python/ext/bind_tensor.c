/* oar/tensor.h. */
#include "ext.h"

/* tensor_check(array): raises unless the array and its LoD make a tensor. */
static PyObject *tensor_check(PyObject *Py_UNUSED(module), PyObject *array) {
  oar_tensor *tensor = py_tensor_from(array);
  if (!tensor) return NULL;
  oar_tensor_release(tensor);
  Py_RETURN_NONE;
}

/* tensor_copy(array, dtype): a dense copy in the library's memory, converted unless dtype is None.
 */
static PyObject *tensor_copy(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *array;
  oar_dtype dtype;
  if (!PyArg_ParseTuple(args, "OO&", &array, py_to_dtype, &dtype)) return NULL;
  oar_tensor *copy, *source = py_tensor_from(array);
  if (!source) return NULL;
  py_call call;
  py_call_begin(&call);
  const bool ok = py_call_end(&call, oar_tensor_copy(source, dtype, &copy, &call.error));
  oar_tensor_release(source);
  return ok ? py_array_take(copy) : NULL;
}

int bind_tensor(PyObject *module) {
  static PyMethodDef functions[] = {
      {"tensor_check", tensor_check, METH_O},
      {"tensor_copy", tensor_copy, METH_VARARGS},
      {0},
  };
  return PyModule_AddFunctions(module, functions);
}
