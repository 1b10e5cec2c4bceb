/* Tensors as NumPy arrays and back, with no copy. Everything goes through the buffer protocol, so
 * one build serves every NumPy release. */
#include "ext.h"

/* Set by the first conversion, so that importing Oar does not import NumPy. */
static struct {
  PyObject *ndarray, *tensor_class, *as_array, *dtype_name, *lod_name;
  PyObject *codes; /* numpy.dtype -> oar_dtype, negated for the other byte order */
  PyTypeObject *memory_class;
  PyObject *dtypes[OAR_DTYPE_COUNT];
} cached;

/* The base object of an array whose elements are a tensor's. */
typedef struct {
  PyObject head;
  oar_tensor *tensor;
} tensor_memory;

static int memory_get_buffer(PyObject *self, Py_buffer *view, int flags) {
  const oar_tensor *tensor = ((tensor_memory *)self)->tensor;
  return PyBuffer_FillInfo(view, self, oar_tensor_data(tensor), oar_tensor_bytes(tensor), 0, flags);
}

static void memory_dealloc(PyObject *self) {
  oar_tensor_release(((tensor_memory *)self)->tensor);
  PyObject_Free(self);
  Py_DECREF(cached.memory_class);
}

static PyObject *import_from(const char *module_name, const char *name) {
  PyObject *module = PyImport_ImportModule(module_name);
  PyObject *value = module ? PyObject_GetAttrString(module, name) : NULL;
  Py_XDECREF(module);
  return value;
}

static bool import_numpy(void) {
  static PyType_Slot slots[] = {
      {Py_bf_getbuffer, memory_get_buffer}, {Py_tp_dealloc, memory_dealloc}, {0}};
  static PyType_Spec spec = {"oar._core.TensorMemory", sizeof(tensor_memory), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  if (cached.memory_class) return true;
  /* An import lets other threads in, and one of them may finish first. */
  return (cached.ndarray = import_from("numpy", "ndarray")) &&
         (cached.tensor_class = import_from("oar._tensor", "Tensor")) &&
         (cached.as_array = import_from("oar._tensor", "as_array")) &&
         (cached.memory_class ||
          ((cached.dtype_name = PyUnicode_InternFromString("dtype")) &&
           (cached.lod_name = PyUnicode_InternFromString("lod")) && (cached.codes = PyDict_New()) &&
           (cached.memory_class = (PyTypeObject *)PyType_FromSpec(&spec))));
}

PyObject *py_numpy_dtype(oar_dtype dtype) {
  if (!cached.dtypes[dtype]) {
    PyObject *find = import_from("oar._tensor", "numpy_dtype");
    cached.dtypes[dtype] = find ? PyObject_CallFunction(find, "s", oar_dtype_name(dtype)) : NULL;
    Py_XDECREF(find);
  }
  return Py_XNewRef(cached.dtypes[dtype]);
}

/* Gives the value for `cached.codes`, or 0. */
static long learn_dtype(PyObject *dtype) {
  PyObject *name = PyObject_GetAttrString(dtype, "name");
  const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
  long code = text ? oar_dtype_from_name(text) : OAR_NO_DTYPE;
  /* Some short names are NumPy's own for another type. */
  if (code && strcmp(text, oar_dtype_name(code)) != 0) code = OAR_NO_DTYPE;
  Py_XDECREF(name);
  if (!code) {
    py_fail_type("a tensor cannot hold elements of type %S", dtype);
    return 0;
  }
  PyObject *native = PyObject_GetAttrString(dtype, "isnative");
  if (native == Py_False) code = -code;
  PyObject *value = native ? PyLong_FromLong(code) : NULL;
  if (!value || PyDict_SetItem(cached.codes, dtype, value) < 0) code = 0;
  Py_XDECREF(value);
  Py_XDECREF(native);
  return code;
}

static long dtype_code(PyObject *array) {
  PyObject *dtype = PyObject_GetAttr(array, cached.dtype_name);
  if (!dtype) return 0;
  PyObject *known = PyDict_GetItem(cached.codes, dtype);
  const long code = known ? PyLong_AsLong(known) : learn_dtype(dtype);
  Py_DECREF(dtype);
  return code;
}

static void release_array(void *array) {
  if (!Py_IsInitialized()) return;
  const PyGILState_STATE gil = PyGILState_Ensure();
  Py_DECREF(array);
  PyGILState_Release(gil);
}

static oar_tensor *wrap_array(PyObject *array) {
  Py_buffer view;
  const long code = dtype_code(array);
  /* No format is asked for, since NumPy has none for the types of ml_dtypes. */
  if (!code || PyObject_GetBuffer(array, &view, PyBUF_STRIDES) < 0) return NULL;
  int64_t dims[OAR_MAX_RANK], strides[OAR_MAX_RANK];
  for (int axis = 0; axis < view.ndim && axis < OAR_MAX_RANK; axis++) {
    dims[axis] = view.shape[axis];
    strides[axis] = view.strides[axis];
  }
  const oar_borrowed_memory memory = {view.buf, strides, code < 0, release_array, array};
  oar_tensor *tensor;
  oar_error err;
  if (oar_tensor_wrap(labs(code), view.ndim, dims, &memory, &tensor, &err) == OAR_OK) {
    Py_INCREF(array);
  } else {
    py_raise(&err);
  }
  PyBuffer_Release(&view);
  return tensor;
}

oar_tensor *py_tensor_from(PyObject *object) {
  if (!import_numpy()) return NULL;
  if (Py_IS_TYPE(object, (PyTypeObject *)cached.ndarray)) return wrap_array(object);
  PyObject *array = PyObject_CallFunctionObjArgs(cached.as_array, object, NULL);
  if (!array) return NULL;
  oar_tensor *tensor = wrap_array(array);
  if (tensor && PyObject_TypeCheck(array, (PyTypeObject *)cached.tensor_class)) {
    PyObject *lod = PyObject_GetAttr(array, cached.lod_name);
    if (!lod || !py_set_lod(tensor, lod)) {
      oar_tensor_release(tensor);
      tensor = NULL;
    }
    Py_XDECREF(lod);
  }
  Py_DECREF(array);
  return tensor;
}

/* Takes `array`. */
static PyObject *attach_lod(PyObject *array, const oar_tensor *tensor) {
  PyObject *view = PyObject_CallMethod(array, "view", "O", cached.tensor_class);
  PyObject *lod = view ? py_lod(tensor) : NULL;
  if (!lod || PyObject_SetAttr(view, cached.lod_name, lod) < 0) Py_CLEAR(view);
  Py_XDECREF(lod);
  Py_DECREF(array);
  return view;
}

PyObject *py_array_take(oar_tensor *tensor) {
  tensor_memory *memory = import_numpy() ? PyObject_New(tensor_memory, cached.memory_class) : NULL;
  if (!memory) {
    oar_tensor_release(tensor);
    return NULL;
  }
  memory->tensor = tensor;
  PyObject *dtype = py_numpy_dtype(oar_tensor_dtype(tensor));
  PyObject *shape = dtype ? py_dims(oar_tensor_rank(tensor), oar_tensor_dims(tensor)) : NULL;
  PyObject *array =
      shape ? PyObject_CallFunctionObjArgs(cached.ndarray, shape, dtype, memory, NULL) : NULL;
  if (array && oar_tensor_lod_levels(tensor)) array = attach_lod(array, tensor);
  Py_XDECREF(shape);
  Py_XDECREF(dtype);
  Py_DECREF(memory);
  return array;
}

PyObject *py_lod(const oar_tensor *tensor) {
  PyObject *lod = PyList_New(oar_tensor_lod_levels(tensor));
  for (size_t i = 0; lod && i < oar_tensor_lod_levels(tensor); i++) {
    const oar_lod_level level = oar_tensor_lod(tensor, i);
    PyObject *offsets = PyList_New(level.count);
    for (size_t j = 0; offsets && j < level.count; j++) {
      PyObject *offset = PyLong_FromLongLong(level.offsets[j]);
      if (!offset || PyList_SetItem(offsets, j, offset) < 0) Py_CLEAR(offsets);
    }
    if (!offsets || PyList_SetItem(lod, i, offsets) < 0) Py_CLEAR(lod);
  }
  return lod;
}

/* The caller frees the offsets, whatever the result. */
static bool read_level(PyObject *sequence, oar_lod_level *level) {
  PyObject *items = PySequence_Tuple(sequence);
  if (!items) return false;
  int64_t *offsets = PyMem_Calloc(PyTuple_Size(items), sizeof *offsets);
  *level = (oar_lod_level){PyTuple_Size(items), offsets};
  bool ok = offsets != NULL;
  for (size_t i = 0; ok && i < level->count; i++) {
    offsets[i] = PyLong_AsLongLong(PyTuple_GetItem(items, i));
    ok = offsets[i] != -1 || !PyErr_Occurred();
  }
  Py_DECREF(items);
  return ok;
}

bool py_set_lod(oar_tensor *tensor, PyObject *lod) {
  oar_lod_level levels[OAR_MAX_LOD_LEVELS] = {0};
  oar_error err;
  PyObject *items = PySequence_Tuple(lod);
  const Py_ssize_t count = items ? PyTuple_Size(items) : 0;
  bool ok = items && count <= OAR_MAX_LOD_LEVELS;
  for (Py_ssize_t i = 0; ok && i < count; i++) {
    ok = read_level(PyTuple_GetItem(items, i), &levels[i]);
  }
  if (!ok) {
    py_fail(OAR_INVALID_ARGUMENT, "LoD is a list of up to %d lists of offsets, such as [[0, 3, 7]]",
            OAR_MAX_LOD_LEVELS);
  } else if (oar_tensor_set_lod(tensor, levels, count, &err) != OAR_OK) {
    ok = py_raise(&err);
  }
  for (int i = 0; i < OAR_MAX_LOD_LEVELS; i++) PyMem_Free((void *)levels[i].offsets);
  Py_XDECREF(items);
  return ok;
}
