/* Descriptions of operators, to and from Python. */
#include "fluid.h"

/* Takes `object`, which is NULL if making it raised, and keeps it as long as the operator. */
static bool keep(py_op *op, PyObject *object) {
  const bool kept = object && PyList_Append(op->owner, object) == 0;
  Py_XDECREF(object);
  return kept;
}

static void *allocate(py_op *op, Py_ssize_t count, size_t size) {
  PyObject *memory = PyByteArray_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)size);
  return keep(op, memory) ? PyByteArray_AsString(memory) : NULL;
}

static bool read_name(py_op *op, PyObject *object, const char **name) {
  PyObject *bytes;
  if (!py_to_bytes(object, &bytes) || !keep(op, bytes)) return false;
  *name = PyBytes_AsString(bytes);
  return true;
}

static bool read_names(py_op *op, PyObject *sequence, oar_strings *names) {
  py_strings strings;
  if (!py_strings_from(sequence, &strings) || !keep(op, strings.owner)) return false;
  *names = (oar_strings){strings.count, strings.items};
  return true;
}

static bool read_slots(py_op *op, PyObject *list, oar_slot_descs *slots) {
  const Py_ssize_t count = PyList_Size(list);
  *slots = (oar_slot_descs){count, allocate(op, count, sizeof(oar_slot_desc))};
  if (!slots->items) return false;
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *name, *vars;
    if (!PyArg_ParseTuple(PyList_GetItem(list, i), "OO", &name, &vars) ||
        !read_name(op, name, &slots->items[i].name) ||
        !read_names(op, vars, &slots->items[i].vars)) {
      return false;
    }
  }
  return true;
}

static bool read_values(py_op *op, PyObject *values, oar_attr_desc *attr) {
  const Py_ssize_t count = PyList_Size(values);
  attr->count = count;
  if (attr->kind == OAR_DESC_STRING && count == 1 && PyBytes_Check(PyList_GetItem(values, 0))) {
    PyObject *bytes = PyList_GetItem(values, 0);
    const char **strings = allocate(op, 1, sizeof *strings);
    if (!strings || !keep(op, Py_NewRef(bytes))) return false;
    strings[0] = PyBytes_AsString(bytes);
    attr->strings = strings;
    attr->byte_count = PyBytes_Size(bytes);
    return true;
  }
  if (oar_attr_desc_is_text(attr->kind)) {
    oar_strings strings;
    if (!read_names(op, values, &strings)) return false;
    attr->strings = strings.items;
    return true;
  }
  void *numbers = allocate(op, count, sizeof(int64_t));
  if (!numbers) return false;
  if (oar_attr_desc_is_real(attr->kind)) {
    double *reals = numbers;
    for (Py_ssize_t i = 0; i < count; i++) reals[i] = PyFloat_AsDouble(PyList_GetItem(values, i));
    attr->reals = reals;
  } else {
    int64_t *ints = numbers;
    for (Py_ssize_t i = 0; i < count; i++) ints[i] = PyLong_AsLongLong(PyList_GetItem(values, i));
    attr->ints = ints;
  }
  if (!PyErr_Occurred()) return true;
  return py_fail(OAR_INVALID_ARGUMENT, "attribute '%s' does not fit in 64 bits", attr->name);
}

bool py_op_from(PyObject *tuple, py_op *op) {
  PyObject *type, *inputs, *outputs, *attrs;
  *op = (py_op){.owner = PyList_New(0)};
  oar_op_desc *desc = &op->desc;
  if (!op->owner ||
      !PyArg_ParseTuple(tuple, "OO!O!O!", &type, &PyList_Type, &inputs, &PyList_Type, &outputs,
                        &PyList_Type, &attrs) ||
      !read_name(op, type, &desc->type) || !read_slots(op, inputs, &desc->inputs) ||
      !read_slots(op, outputs, &desc->outputs)) {
    return false;
  }
  const Py_ssize_t count = PyList_Size(attrs);
  desc->attr_count = count;
  desc->attrs = allocate(op, count, sizeof(oar_attr_desc));
  if (!desc->attrs) return false;
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *name, *values;
    int kind;
    if (!PyArg_ParseTuple(PyList_GetItem(attrs, i), "OiO!", &name, &kind, &PyList_Type, &values)) {
      return false;
    }
    oar_attr_desc *attr = &desc->attrs[i];
    *attr = (oar_attr_desc){.kind = kind};
    if (!read_name(op, name, &attr->name) || !read_values(op, values, attr)) return false;
  }
  return true;
}

static PyObject *value_at(const oar_attr_desc *attr, size_t index) {
  if (attr->byte_count) {
    return PyBytes_FromStringAndSize(attr->strings[0], (Py_ssize_t)attr->byte_count);
  }
  if (oar_attr_desc_is_text(attr->kind)) return py_text(attr->strings[index]);
  if (oar_attr_desc_is_real(attr->kind)) return PyFloat_FromDouble(attr->reals[index]);
  return PyLong_FromLongLong(attr->ints[index]);
}

/* Takes `item`. On failure the list is dropped, and becomes NULL. */
static void append(PyObject **list, PyObject *item) {
  if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
  Py_XDECREF(item);
}

static PyObject *value_list(const oar_attr_desc *attr) {
  PyObject *list = PyList_New(0);
  for (size_t i = 0; list && i < attr->count; i++) append(&list, value_at(attr, i));
  return list;
}

static PyObject *slot_list(oar_slot_descs slots) {
  PyObject *list = PyList_New(0);
  for (size_t i = 0; list && i < slots.count; i++) {
    const oar_strings vars = slots.items[i].vars;
    const oar_attr_desc names = {.kind = OAR_DESC_VARS, .count = vars.count, .strings = vars.items};
    append(&list, Py_BuildValue("NN", py_text(slots.items[i].name), value_list(&names)));
  }
  return list;
}

PyObject *py_op_tuple(const oar_op_desc *op) {
  PyObject *attrs = PyList_New(0);
  for (size_t i = 0; attrs && i < op->attr_count; i++) {
    const oar_attr_desc *attr = &op->attrs[i];
    append(&attrs, Py_BuildValue("NiN", py_text(attr->name), (int)attr->kind, value_list(attr)));
  }
  if (!attrs) return NULL;
  return Py_BuildValue("NNNN", py_text(op->type), slot_list(op->inputs), slot_list(op->outputs),
                       attrs);
}
