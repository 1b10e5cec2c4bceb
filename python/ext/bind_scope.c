/* oar/scope.h, and running one operator on a scope. Each function takes the scope first. */
#include "fluid.h"

#define SCOPE "oar_scope"

static void release_scope(PyObject *capsule) {
  oar_scope_release(PyCapsule_GetPointer(capsule, SCOPE));
}

int py_to_scope(PyObject *capsule, void *scope) {
  return (*(oar_scope **)scope = PyCapsule_GetPointer(capsule, SCOPE)) != NULL;
}

void py_append_name(void *list, const char *name) {
  PyObject *text = PyErr_Occurred() ? NULL : py_text(name);
  if (text) PyList_Append(list, text);
  Py_XDECREF(text);
}

PyObject *py_none_or_raise(oar_status status, const oar_error *err) {
  return status == OAR_OK ? Py_NewRef(Py_None) : py_raise(err);
}

/* Takes the caller's reference. */
static PyObject *scope_capsule(oar_scope *scope) {
  PyObject *capsule = PyCapsule_New(scope, SCOPE, release_scope);
  if (!capsule) oar_scope_release(scope);
  return capsule;
}

/* scope_create(parent), where the parent may be None. */
static PyObject *scope_create(PyObject *Py_UNUSED(module), PyObject *capsule) {
  oar_scope *parent = NULL, *scope;
  oar_error err;
  if (capsule != Py_None && !py_to_scope(capsule, &parent)) return NULL;
  return oar_scope_create(parent, &scope, &err) == OAR_OK ? scope_capsule(scope) : py_raise(&err);
}

static PyObject *scope_list(PyObject *Py_UNUSED(module), PyObject *capsule) {
  oar_scope *scope;
  oar_error err;
  PyObject *names = py_to_scope(capsule, &scope) ? PyList_New(0) : NULL;
  if (!names) return NULL;
  if (oar_scope_list(scope, py_append_name, names, &err) != OAR_OK) py_raise(&err);
  if (PyErr_Occurred()) Py_CLEAR(names);
  return names;
}

/* The rest take (scope, name), and the setters a value after them. */
typedef PyObject *variable_function(oar_scope *scope, const char *name, PyObject *value);

static PyObject *with_variable(PyObject *args, variable_function *function) {
  oar_scope *scope;
  PyObject *name, *value = Py_None;
  if (!PyArg_ParseTuple(args, "O&O&|O", py_to_scope, &scope, py_to_bytes, &name, &value)) {
    return NULL;
  }
  PyObject *result = function(scope, PyBytes_AsString(name), value);
  Py_DECREF(name);
  return result;
}

static PyObject *find(oar_scope *scope, const char *name, PyObject *Py_UNUSED(value)) {
  oar_scope *owner = oar_scope_find(scope, name);
  return owner ? scope_capsule(oar_scope_retain(owner)) : Py_NewRef(Py_None);
}

static PyObject *holds(oar_scope *scope, const char *name, PyObject *Py_UNUSED(value)) {
  return PyLong_FromLong(oar_scope_holds(scope, name));
}

static PyObject *declare(oar_scope *scope, const char *name, PyObject *Py_UNUSED(value)) {
  oar_error err;
  return py_none_or_raise(oar_scope_declare(scope, name, &err), &err);
}

static PyObject *erase(oar_scope *scope, const char *name, PyObject *Py_UNUSED(value)) {
  oar_scope_erase(scope, name);
  Py_RETURN_NONE;
}

/* A copy in the library's own memory, which it knows that nobody else can change. */
static oar_tensor *copy_of(PyObject *array) {
  oar_tensor *copy = NULL, *source = py_tensor_from(array);
  oar_error err;
  if (source && oar_tensor_copy(source, OAR_NO_DTYPE, &copy, &err) != OAR_OK) py_raise(&err);
  oar_tensor_release(source);
  return copy;
}

static PyObject *set_tensor(oar_scope *scope, const char *name, PyObject *array) {
  oar_error err;
  oar_tensor *tensor = copy_of(array);
  if (!tensor) return NULL;
  const oar_status status = oar_scope_set_tensor(scope, name, tensor, &err);
  oar_tensor_release(tensor);
  return py_none_or_raise(status, &err);
}

/* An array over the variable's own memory. */
static PyObject *get_tensor(oar_scope *scope, const char *name, PyObject *Py_UNUSED(value)) {
  oar_tensor *tensor;
  oar_error err;
  if (oar_scope_get_tensor(scope, name, &tensor, &err) != OAR_OK) return py_raise(&err);
  return py_array_take(tensor);
}

static PyObject *place(oar_scope *scope, const char *name, PyObject *Py_UNUSED(value)) {
  return py_place(oar_scope_place(scope, name));
}

static PyObject *move(oar_scope *scope, const char *name, PyObject *text) {
  oar_place target;
  if (!py_to_place(text, &target)) return NULL;
  py_call call;
  py_call_begin(&call);
  return py_call_end(&call, oar_scope_move(scope, name, target, &call.error)) ? Py_NewRef(Py_None)
                                                                              : NULL;
}

static PyObject *set_string(oar_scope *scope, const char *name, PyObject *value) {
  char *bytes;
  Py_ssize_t size;
  oar_error err;
  if (PyBytes_AsStringAndSize(value, &bytes, &size) < 0) return NULL;
  return py_none_or_raise(oar_scope_set_string(scope, name, bytes, size, &err), &err);
}

static PyObject *get_string(oar_scope *scope, const char *name, PyObject *Py_UNUSED(value)) {
  oar_tensor *string;
  oar_error err;
  if (oar_scope_get_string(scope, name, &string, &err) != OAR_OK) return py_raise(&err);
  PyObject *bytes = PyBytes_FromStringAndSize(oar_tensor_data(string), oar_tensor_count(string));
  oar_tensor_release(string);
  return bytes;
}

/* Takes a list of arrays, with None for an item that was never written. */
static PyObject *set_array(oar_scope *scope, const char *name, PyObject *list) {
  const Py_ssize_t count = PyList_Size(list);
  if (count < 0) return NULL;
  oar_tensor **items = PyMem_Calloc(count + 1, sizeof(oar_tensor *));
  if (!items) return py_fail(OAR_OUT_OF_MEMORY, "out of memory");
  bool copied = true;
  for (Py_ssize_t i = 0; copied && i < count; i++) {
    PyObject *item = PyList_GetItem(list, i);
    if (item == Py_None) continue;
    items[i] = item ? copy_of(item) : NULL;
    copied = items[i] != NULL;
  }
  oar_error err;
  PyObject *result =
      copied ? py_none_or_raise(oar_scope_set_array(scope, name, items, count, &err), &err) : NULL;
  for (Py_ssize_t i = 0; i < count; i++) oar_tensor_release(items[i]);
  PyMem_Free((void *)items);
  return result;
}

static PyObject *get_array(oar_scope *scope, const char *name, PyObject *Py_UNUSED(value)) {
  size_t count;
  oar_error err;
  if (oar_scope_get_array_length(scope, name, &count, &err) != OAR_OK) return py_raise(&err);
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++) {
    oar_tensor *tensor;
    PyObject *item = NULL;
    if (oar_scope_get_array_item(scope, name, i, &tensor, &err) == OAR_OK) {
      item = tensor ? py_array_take(tensor) : Py_NewRef(Py_None);
    } else {
      py_raise(&err);
    }
    if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0) Py_CLEAR(list);
  }
  return list;
}

#define VARIABLE_FUNCTIONS(EACH) \
  EACH(find)                     \
  EACH(holds)                    \
  EACH(declare)                  \
  EACH(erase)                    \
  EACH(set_tensor)               \
  EACH(get_tensor)               \
  EACH(set_string)               \
  EACH(get_string)               \
  EACH(set_array)                \
  EACH(get_array) EACH(place) EACH(move)

#define DEFINE(function)                                                           \
  static PyObject *scope_##function(PyObject *Py_UNUSED(module), PyObject *args) { \
    return with_variable(args, function);                                          \
  }
VARIABLE_FUNCTIONS(DEFINE)

/* scope_run_op(scope, op, place) */
static PyObject *scope_run_op(PyObject *Py_UNUSED(module), PyObject *args) {
  oar_scope *scope;
  PyObject *tuple;
  oar_place where;
  if (!PyArg_ParseTuple(args, "O&O!O&", py_to_scope, &scope, &PyTuple_Type, &tuple, py_to_place,
                        &where)) {
    return NULL;
  }
  py_op op;
  bool ok = py_op_from(tuple, &op);
  if (ok) {
    py_call call;
    py_call_begin(&call);
    ok = py_call_end(&call, oar_op_run(&op.desc, scope, where, &call.error));
  }
  Py_XDECREF(op.owner);
  return ok ? Py_NewRef(Py_None) : NULL;
}

int bind_scope(PyObject *module) {
#define ROW(function) {"scope_" #function, scope_##function, METH_VARARGS},
  static PyMethodDef functions[] = {
      {"scope_create", scope_create, METH_O},
      {"scope_list", scope_list, METH_O},
      {"scope_run_op", scope_run_op, METH_VARARGS},
      VARIABLE_FUNCTIONS(ROW){0},
  };
  return PyModule_AddFunctions(module, functions);
}
