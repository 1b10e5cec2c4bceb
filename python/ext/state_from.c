/* From Python objects to a state. */
#include "state.h"

/* Deeper keys are left out of an error's message. */
#define DEEPEST_KEY_NAMED 8
/* A container of this many values is converted once, however often it occurs. */
#define LEAST_REMEMBERED 256

typedef struct {
  oar_state *state;
  PyObject *ndarray, *generic, *ordered_dict, *record, *simplify;
  int depth;
  int64_t count;
  PyObject *remembered; /* address: (object, address of its tree, count) */
} converter;

static oar_tree *convert(converter *c, PyObject *object);

static oar_tree *made(oar_tree *tree) {
  if (!tree) py_fail(OAR_OUT_OF_MEMORY, "out of memory");
  return tree;
}

static bool is_a(PyObject *object, PyObject *type) {
  return PyObject_TypeCheck(object, (PyTypeObject *)type);
}

/* Takes `bytes`, which is NULL if making it raised. */
static oar_tree *take_bytes(converter *c, oar_tree_kind kind, PyObject *bytes) {
  if (!bytes) return NULL;
  oar_tree *tree = oar_tree_new_bytes(c->state, kind, PyBytes_AsString(bytes), PyBytes_Size(bytes));
  Py_DECREF(bytes);
  return made(tree);
}

static oar_tree *convert_int(converter *c, PyObject *object) {
  int overflow;
  const int64_t integer = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (!overflow) return made(oar_tree_new_int(c->state, integer));
  return take_bytes(c, OAR_TREE_BIG_INT, PyObject_CallFunctionObjArgs(c->simplify, object, NULL));
}

static oar_tree *convert_array(converter *c, PyObject *object, oar_tree_hint hint) {
  oar_tensor *tensor = py_tensor_from(object);
  if (!tensor) return NULL;
  oar_tree *tree = oar_tree_with_hint(oar_tree_new_tensor(c->state, tensor), hint);
  oar_tensor_release(tensor);
  return made(tree);
}

static bool add_item(converter *c, oar_tree *container, PyObject *item, Py_ssize_t position) {
  oar_error err;
  const bool is_entry = oar_tree_kind_of(container) == OAR_TREE_DICT;
  PyObject *key = is_entry ? PyTuple_GetItem(item, 0) : NULL;
  if (is_entry && (!key || !(item = PyTuple_GetItem(item, 1)))) return false;
  oar_tree *key_tree = key ? convert(c, key) : NULL;
  oar_tree *tree = key_tree || !key ? convert(c, item) : NULL;
  if (!tree) {
    if (c->depth > DEEPEST_KEY_NAMED) return false;
    return key ? py_error_context("at %R", key) : py_error_context("at %zd", position);
  }
  const oar_status status = key ? oar_tree_add(c->state, container, key_tree, tree, &err)
                                : oar_tree_append(c->state, container, tree, &err);
  return status == OAR_OK || py_raise(&err);
}

/* Takes `items`, a list of the converter's own, since converting may run code that changes the
 * container. A dict's items are pairs. */
static oar_tree *take_items(converter *c, oar_tree_kind kind, oar_tree_hint hint, PyObject *items) {
  if (!items) return NULL;
  oar_tree *tree = made(oar_tree_with_hint(oar_tree_new(c->state, kind), hint));
  if (tree && c->depth == OAR_MAX_NESTING) {
    py_fail(OAR_INVALID_ARGUMENT, "the state holds itself, or nests past the limit of %d levels",
            OAR_MAX_NESTING);
    tree = NULL;
  }
  c->depth++;
  for (Py_ssize_t i = 0; tree && i < PyList_Size(items); i++) {
    if (!add_item(c, tree, PyList_GetItem(items, i), i)) tree = NULL;
  }
  c->depth--;
  Py_DECREF(items);
  return tree;
}

static oar_tree *convert_other(converter *c, PyObject *object) {
  PyObject *simple = PyObject_CallFunctionObjArgs(c->simplify, object, NULL);
  if (!simple) return NULL;
  if (is_a(object, c->record)) return take_items(c, OAR_TREE_RECORD, OAR_HINT_NONE, simple);
  oar_tree *tree =
      is_a(simple, c->ndarray) ? convert_array(c, simple, OAR_HINT_NONE) : convert(c, simple);
  Py_DECREF(simple);
  return tree;
}

static oar_tree *convert_anew(converter *c, PyObject *object) {
  if (Py_IS_TYPE(object, (PyTypeObject *)c->ndarray))
    return convert_array(c, object, OAR_HINT_NONE);
  if (PyUnicode_Check(object)) {
    return take_bytes(c, OAR_TREE_TEXT,
                      PyUnicode_AsEncodedString(object, "utf-8", "surrogatepass"));
  }
  if (PyBytes_Check(object) || PyByteArray_Check(object)) {
    return oar_tree_with_hint(take_bytes(c, OAR_TREE_BYTES, PyBytes_FromObject(object)),
                              PyBytes_Check(object) ? OAR_HINT_NONE : OAR_HINT_BYTEARRAY);
  }
  /* Some of NumPy's scalars are also floats or complex numbers. */
  if (is_a(object, c->generic)) return convert_array(c, object, OAR_HINT_SCALAR);
  if (object == Py_None) return made(oar_tree_new(c->state, OAR_TREE_NONE));
  if (PyBool_Check(object)) return made(oar_tree_new_bool(c->state, object == Py_True));
  if (PyLong_Check(object)) return convert_int(c, object);
  if (PyFloat_Check(object)) return made(oar_tree_new_float(c->state, PyFloat_AsDouble(object)));
  if (PyComplex_Check(object)) {
    return take_items(
        c, OAR_TREE_COMPLEX, OAR_HINT_NONE,
        Py_BuildValue("[dd]", PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)));
  }
  if (PyDict_Check(object)) {
    const oar_tree_hint hint =
        is_a(object, c->ordered_dict) ? OAR_HINT_ORDERED_DICT : OAR_HINT_NONE;
    return take_items(c, OAR_TREE_DICT, hint, PyMapping_Items(object));
  }
  const oar_tree_kind kind = PyList_Check(object)     ? OAR_TREE_LIST
                             : PyTuple_Check(object)  ? OAR_TREE_TUPLE
                             : PyAnySet_Check(object) ? OAR_TREE_SET
                                                      : OAR_TREE_NONE;
  if (!kind) return convert_other(c, object);
  return take_items(c, kind, PyFrozenSet_Check(object) ? OAR_HINT_FROZENSET : OAR_HINT_NONE,
                    PySequence_List(object));
}

static PyObject *recall(converter *c, PyObject *object) {
  if (PyDict_Size(c->remembered) == 0) return NULL;
  PyObject *address = PyLong_FromVoidPtr(object);
  PyObject *known = address ? PyDict_GetItem(c->remembered, address) : NULL;
  Py_XDECREF(address);
  return known;
}

static bool remember(converter *c, PyObject *object, oar_tree *tree, long long count) {
  PyObject *address = PyLong_FromVoidPtr(object);
  PyObject *known = Py_BuildValue("ONL", object, PyLong_FromVoidPtr(tree), count);
  const bool done = address && known && PyDict_SetItem(c->remembered, address, known) == 0;
  Py_XDECREF(address);
  Py_XDECREF(known);
  return done;
}

static oar_tree *convert(converter *c, PyObject *object) {
  PyObject *known = recall(c, object);
  if (PyErr_Occurred()) return NULL;
  const int64_t before = c->count;
  c->count += known ? PyLong_AsLongLong(PyTuple_GetItem(known, 2)) : 1;
  if (c->count > OAR_MAX_STATE_VALUES) {
    py_fail(OAR_INVALID_ARGUMENT, "the state is past the limit of %d values", OAR_MAX_STATE_VALUES);
    return NULL;
  }
  if (known) return PyLong_AsVoidPtr(PyTuple_GetItem(known, 1));
  oar_tree *tree = convert_anew(c, object);
  const int64_t count = c->count - before;
  return tree && (count < LEAST_REMEMBERED || remember(c, object, tree, count)) ? tree : NULL;
}

oar_tree *py_tree_from(oar_state *state, PyObject *object) {
  converter c = {state, .remembered = PyDict_New()};
  if (!c.remembered) return NULL;
  PyObject *module = PyImport_ImportModule("oar._state");
  PyObject *hooks = module ? PyObject_GetAttrString(module, "HOOKS") : NULL;
  const bool ready = hooks && PyArg_ParseTuple(hooks, "OOOOO", &c.ndarray, &c.generic,
                                               &c.ordered_dict, &c.record, &c.simplify);
  oar_tree *tree = ready ? convert(&c, object) : NULL;
  Py_DECREF(c.remembered);
  Py_XDECREF(hooks);
  Py_XDECREF(module);
  return tree;
}

oar_state *py_state_from(PyObject *object) {
  oar_state *state;
  oar_error err;
  if (oar_state_create(&state, &err) != OAR_OK) return (oar_state *)py_raise(&err);
  oar_tree *root = py_tree_from(state, object);
  if (root && oar_state_set_root(state, root, &err) == OAR_OK) return state;
  oar_state_destroy(state);
  return NULL;
}
