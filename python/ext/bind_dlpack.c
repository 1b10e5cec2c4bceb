/* DLPack capsules. NumPy's own support lacks bfloat16 and float8, and makes what it takes from an
 * older producer read-only. The structures are DLPack's ABI, version 1. */
#include "ext.h"

typedef struct {
  void *data;
  int32_t device_type, device_id, rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *dims, *strides; /* strides count elements, and NULL is row-major */
  uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
  dl_tensor tensor;
  void *context;
  void (*deleter)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct dl_versioned *self);
  uint64_t flags;
  dl_tensor tensor;
} dl_versioned;

#define FLAG_READ_ONLY 1

static dl_tensor *tensor_of(PyObject *capsule, bool *read_only) {
  *read_only = false;
  if (PyCapsule_IsValid(capsule, "dltensor")) {
    return &((dl_legacy *)PyCapsule_GetPointer(capsule, "dltensor"))->tensor;
  }
  dl_versioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
  if (!managed || managed->major != 1) {
    py_fail_type("this is not an unused capsule of DLPack 0 or 1");
    return NULL;
  }
  *read_only = managed->flags & FLAG_READ_ONLY;
  return &managed->tensor;
}

/* dlpack_describe(capsule): address, read-only, device type, type code, bits, shape and strides.
 * The capsule stays unused, so it keeps the memory alive and frees it when it goes. */
static PyObject *dlpack_describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
  bool read_only;
  const dl_tensor *tensor = tensor_of(capsule, &read_only);
  if (!tensor) return NULL;
  return Py_BuildValue(
      "KNiiiNN", (unsigned long long)(uintptr_t)tensor->data + tensor->byte_offset,
      PyBool_FromLong(read_only), tensor->device_type, tensor->lanes == 1 ? tensor->code : -1,
      tensor->bits, py_dims(tensor->rank, tensor->dims),
      tensor->strides ? py_dims(tensor->rank, tensor->strides) : Py_NewRef(Py_None));
}

/* dlpack_set_code(capsule, code): gives the elements another type of the same width. */
static PyObject *dlpack_set_code(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *capsule;
  unsigned char code;
  bool read_only;
  if (!PyArg_ParseTuple(args, "Ob", &capsule, &code)) return NULL;
  dl_tensor *tensor = tensor_of(capsule, &read_only);
  if (!tensor) return NULL;
  tensor->code = code;
  Py_RETURN_NONE;
}

int bind_dlpack(PyObject *module) {
  static PyMethodDef functions[] = {
      {"dlpack_describe", dlpack_describe, METH_O},
      {"dlpack_set_code", dlpack_set_code, METH_VARARGS},
      {0},
  };
  return PyModule_AddFunctions(module, functions);
}
