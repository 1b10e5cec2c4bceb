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

static PyObject *has_device(PyObject *Py_UNUSED(module), PyObject *text) {
  oar_place place;
  oar_device_info info;
  if (!py_to_place(text, &place)) return NULL;
  return PyBool_FromLong(oar_device_describe(place, &info, NULL) == OAR_OK);
}

int bind_system(PyObject *module) {
  static PyMethodDef functions[] = {
      {"version", version, METH_NOARGS, "The version of the library."},
      {"cpu_isa", cpu_isa, METH_NOARGS, "The instruction set in use, which OAR_ISA caps."},
      {"cpu_count", cpu_count, METH_NOARGS, "The CPUs that affinity and the cgroup allow."},
      {"has_device", has_device, METH_O, "Whether a place is a device that is there."},
      {0},
  };
  return PyModule_AddFunctions(module, functions);
}
