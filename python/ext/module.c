/* The module `oar._core`: the functions of every bind_<topic>.c. */
#include "ext.h"

#define ENTRY(bind) int bind(PyObject *module);
#include "python_bindings.inc"
#undef ENTRY

PyMODINIT_FUNC PyInit__core(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "oar._core", .m_size = -1};
  PyObject *module = PyModule_Create(&definition);
#define ENTRY(bind) \
  if (module && bind(module) < 0) Py_CLEAR(module);
#include "python_bindings.inc"
#undef ENTRY
  return module;
}
