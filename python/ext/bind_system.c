/* oar/system.h. */
#include "ext.h"

static PyObject *version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  return py_text(oar_version());
}

static PyObject *cpu_isa(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  return py_text(oar_cpu_isa());
}

static PyObject *cpu_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  return PyLong_FromLong(oar_cpu_count());
}

int bind_system(PyObject *module) {
  static PyMethodDef functions[] = {
      {"version", version, METH_NOARGS, "The version of the library."},
      {"cpu_isa", cpu_isa, METH_NOARGS, "The instruction set in use, which OAR_ISA caps."},
      {"cpu_count", cpu_count, METH_NOARGS, "The CPUs that affinity and the cgroup allow."},
      {0},
  };
  return PyModule_AddFunctions(module, functions);
}
