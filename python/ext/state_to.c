/* From a state to Python objects. */
#include "state.h"

/* Shorter strings are made again rather than looked up. */
#define LONGEST_UNSHARED_STRING 64

typedef struct {
  PyObject *module; /* oar._state */
  PyObject *made;   /* by address, so that a value held twice is one object */
} converter;

static PyObject *convert(converter *c, const oar_tree *tree);

static PyObject *make_text(const char *bytes, size_t size) {
  PyObject *text = PyUnicode_DecodeUTF8(bytes, size, "surrogatepass");
  if (text) return text;
  PyErr_Clear(); /* the name of a file need not be UTF-8 */
  return PyUnicode_DecodeUTF8(bytes, size, "surrogateescape");
}

static PyObject *make_array(const oar_tree *tree) {
  oar_tensor *tensor;
  const oar_tensor_entry entry = oar_tree_describe(tree);
  py_call call;
  if (entry.in_memory) {
    if (oar_tree_read(tree, &tensor, &call.error) != OAR_OK) return py_raise(&call.error);
  } else {
    py_call_begin(&call);
    if (!py_call_end(&call, oar_tree_read(tree, &tensor, &call.error))) return NULL;
  }
  PyObject *array = py_array_take(tensor);
  if (!array || oar_tree_hint_of(tree) != OAR_HINT_SCALAR) return array;
  PyObject *scalar = PyObject_CallMethod(array, "__getitem__", "(())");
  Py_DECREF(array);
  return scalar;
}

static PyObject *unhashable(void) {
  if (!PyErr_ExceptionMatches(PyExc_TypeError)) return NULL;
  return py_fail(OAR_DAMAGED, "a key, or a member of a set, is of a type that cannot be one");
}

static PyObject *make_dict(converter *c, const oar_tree *tree) {
  PyObject *dict = oar_tree_hint_of(tree) == OAR_HINT_ORDERED_DICT
                       ? PyObject_CallMethod(c->module, "OrderedDict", NULL)
                       : PyDict_New();
  for (size_t i = 0; dict && i < oar_tree_count(tree); i++) {
    PyObject *key = convert(c, oar_tree_key(tree, i));
    PyObject *item = key ? convert(c, oar_tree_item(tree, i)) : NULL;
    if (!item || (PyObject_SetItem(dict, key, item) < 0 && !unhashable())) Py_CLEAR(dict);
    Py_XDECREF(key);
    Py_XDECREF(item);
  }
  return dict;
}

static PyObject *make_sequence(converter *c, const oar_tree *tree) {
  PyObject *items = PyTuple_New(oar_tree_count(tree));
  for (size_t i = 0; items && i < oar_tree_count(tree); i++) {
    PyObject *item = convert(c, oar_tree_item(tree, i));
    if (!item || PyTuple_SetItem(items, i, item) < 0) Py_CLEAR(items);
  }
  const oar_tree_kind kind = oar_tree_kind_of(tree);
  if (!items || kind == OAR_TREE_TUPLE) return items;
  PyObject *object;
  if (kind == OAR_TREE_LIST) {
    object = PySequence_List(items);
  } else if (kind == OAR_TREE_RECORD) {
    object = PyObject_CallMethod(c->module, "Record", "O", items); /* a lone tuple is spread */
  } else {
    object =
        oar_tree_hint_of(tree) == OAR_HINT_FROZENSET ? PyFrozenSet_New(items) : PySet_New(items);
    if (!object) unhashable();
  }
  Py_DECREF(items);
  return object;
}

static PyObject *make(converter *c, const oar_tree *tree) {
  size_t size;
  const char *bytes = oar_tree_bytes(tree, &size);
  switch (oar_tree_kind_of(tree)) {
    case OAR_TREE_NONE: Py_RETURN_NONE;
    case OAR_TREE_BOOL: return PyBool_FromLong(oar_tree_int(tree));
    case OAR_TREE_INT: return PyLong_FromLongLong(oar_tree_int(tree));
    case OAR_TREE_FLOAT: return PyFloat_FromDouble(oar_tree_float(tree));
    case OAR_TREE_COMPLEX:
      return PyComplex_FromDoubles(oar_tree_float(oar_tree_item(tree, 0)),
                                   oar_tree_float(oar_tree_item(tree, 1)));
    case OAR_TREE_TEXT: return make_text(bytes, size);
    case OAR_TREE_BYTES:
      return oar_tree_hint_of(tree) == OAR_HINT_BYTEARRAY
                 ? PyByteArray_FromStringAndSize(bytes, size)
                 : PyBytes_FromStringAndSize(bytes, size);
    case OAR_TREE_BIG_INT: return PyObject_CallMethod(c->module, "big_int", "y#", bytes, size);
    case OAR_TREE_TENSOR: return make_array(tree);
    case OAR_TREE_DICT: return make_dict(c, tree);
    default: return make_sequence(c, tree);
  }
}

static PyObject *convert(converter *c, const oar_tree *tree) {
  size_t size;
  const bool is_short = oar_tree_bytes(tree, &size) && size <= LONGEST_UNSHARED_STRING;
  if (!oar_tree_may_be_shared(tree) || is_short || oar_tree_kind_of(tree) <= OAR_TREE_FLOAT)
    return make(c, tree);
  PyObject *address = PyLong_FromVoidPtr((void *)tree);
  if (!address) return NULL;
  PyObject *object = Py_XNewRef(PyDict_GetItem(c->made, address));
  if (!object) {
    object = make(c, tree);
    if (object && PyDict_SetItem(c->made, address, object) < 0) Py_CLEAR(object);
  }
  Py_DECREF(address);
  return object;
}

PyObject *py_object_of(const oar_tree *tree) {
  converter c = {PyImport_ImportModule("oar._state"), NULL};
  PyObject *object = c.module && (c.made = PyDict_New()) ? convert(&c, tree) : NULL;
  Py_XDECREF(c.made);
  Py_XDECREF(c.module);
  return object;
}
