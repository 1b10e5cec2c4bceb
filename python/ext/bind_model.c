/* oar/model.h. A model is a capsule. */
#include "ext.h"

#define MODEL "oar_model"

static void destroy_model(PyObject *capsule) {
  oar_model_destroy(PyCapsule_GetPointer(capsule, MODEL));
}

static int to_model(PyObject *capsule, void *model) {
  return (*(oar_model **)model = PyCapsule_GetPointer(capsule, MODEL)) != NULL;
}

static int to_precision(PyObject *object, void *precision) {
  PyObject *text;
  oar_error err;
  if (!py_to_bytes(object, &text)) return 0;
  const oar_status status = oar_precision_parse(PyBytes_AsString(text), precision, &err);
  Py_DECREF(text);
  if (status != OAR_OK) py_raise(&err);
  return status == OAR_OK;
}

/* model_load(in_memory, program, params, threads, place, precision, memory_limit, outputs).
 * `program` and `params` are contents or paths. Empty `params` and `outputs` are the defaults. */
static PyObject *model_load(PyObject *Py_UNUSED(module), PyObject *args) {
  int in_memory;
  const char *program, *params;
  Py_ssize_t program_size, params_size, memory_limit;
  PyObject *output_names;
  oar_model_options options = {0};
  py_strings outputs;
  if (!PyArg_ParseTuple(args, "py#y#iO&O&nO", &in_memory, &program, &program_size, &params,
                        &params_size, &options.threads, py_to_place, &options.place, to_precision,
                        &options.precision, &memory_limit, &output_names) ||
      !py_strings_from(output_names, &outputs)) {
    return NULL;
  }
  options.memory_limit = memory_limit;
  options.params_path = !in_memory && params_size ? params : NULL;
  options.outputs = outputs.count ? outputs.items : NULL;
  options.output_count = outputs.count;

  oar_model *model = NULL;
  py_call call;
  py_call_begin(&call);
  const oar_status status = in_memory
                                ? oar_model_load_memory(program, program_size, params, params_size,
                                                        &options, &model, &call.error)
                                : oar_model_load(program, &options, &model, &call.error);
  PyObject *capsule =
      py_call_end(&call, status) ? PyCapsule_New(model, MODEL, destroy_model) : NULL;
  if (!capsule && status == OAR_OK) oar_model_destroy(model);
  Py_DECREF(outputs.owner);
  return capsule;
}

static PyObject *port_list(const oar_model *model, size_t count,
                           oar_model_port (*port_at)(const oar_model *, size_t)) {
  PyObject *list = PyList_New(count);
  for (size_t i = 0; list && i < count; i++) {
    const oar_model_port port = port_at(model, i);
    PyObject *item =
        Py_BuildValue("NzN", py_text(port.name), port.dtype ? oar_dtype_name(port.dtype) : NULL,
                      port.rank < 0 ? Py_NewRef(Py_None) : py_dims(port.rank, port.dims));
    if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
  }
  return list;
}

/* model_ports(model): the inputs and the outputs, each a list of (name, dtype, shape). */
static PyObject *model_ports(PyObject *Py_UNUSED(module), PyObject *capsule) {
  oar_model *model;
  if (!to_model(capsule, &model)) return NULL;
  return Py_BuildValue("NN", port_list(model, oar_model_input_count(model), oar_model_input),
                       port_list(model, oar_model_output_count(model), oar_model_output));
}

typedef struct {
  py_call call; /* first, so that py_call_interrupted takes the same argument */
  PyObject *steps;
} run_state;

static void record_step(void *arg, const oar_step_profile *step) {
  const PyGILState_STATE gil = PyGILState_Ensure();
  if (!PyErr_Occurred()) {
    PyObject *row =
        Py_BuildValue("NNNNddd", py_text(step->op), py_text(step->output), py_text(step->shapes),
                      py_place(step->place), step->seconds, step->flops, step->bytes);
    if (row) PyList_Append(((run_state *)arg)->steps, row);
    Py_XDECREF(row);
  }
  PyGILState_Release(gil);
}

static bool wrap_inputs(const oar_model *model, PyObject *arrays, oar_tensor **inputs) {
  for (size_t i = 0; i < oar_model_input_count(model); i++) {
    PyObject *array = PyList_GetItem(arrays, i);
    if (!array || !(inputs[i] = py_tensor_from(array))) {
      return py_error_context("input '%s'", oar_model_input(model, i).name);
    }
  }
  return true;
}

/* model_run(model, inputs, steps): the outputs, as a list. Unless `steps` is None, it is a list
 * that gains a row for each kernel. */
static PyObject *model_run(PyObject *Py_UNUSED(module), PyObject *args) {
  oar_model *model;
  PyObject *arrays, *results = NULL;
  run_state state;
  if (!PyArg_ParseTuple(args, "O&O!O", to_model, &model, &PyList_Type, &arrays, &state.steps)) {
    return NULL;
  }
  const size_t input_count = oar_model_input_count(model);
  const size_t output_count = oar_model_output_count(model);
  oar_tensor **inputs = PyMem_Calloc(input_count + output_count, sizeof *inputs);
  if (!inputs) return py_fail(OAR_OUT_OF_MEMORY, "out of memory");
  oar_tensor **outputs = inputs + input_count;

  if (wrap_inputs(model, arrays, inputs)) {
    const oar_run_options options = {.profile = state.steps == Py_None ? NULL : record_step,
                                     .interrupted = py_call_interrupted,
                                     .arg = &state};
    py_call_begin(&state.call);
    const oar_status status = oar_model_run(model, inputs, outputs, &options, &state.call.error);
    if (py_call_end(&state.call, status)) results = PyList_New(output_count);
    for (size_t i = 0; status == OAR_OK && i < output_count; i++) {
      PyObject *array = results ? py_array_take(oar_tensor_retain(outputs[i])) : NULL;
      if (!array || PyList_SetItem(results, i, array) < 0) Py_CLEAR(results);
      oar_tensor_release(outputs[i]);
    }
  }
  for (size_t i = 0; i < input_count; i++) oar_tensor_release(inputs[i]);
  PyMem_Free(inputs);
  return results;
}

int bind_model(PyObject *module) {
  static PyMethodDef functions[] = {
      {"model_load", model_load, METH_VARARGS},
      {"model_ports", model_ports, METH_O},
      {"model_run", model_run, METH_VARARGS},
      {0},
  };
  return PyModule_AddFunctions(module, functions);
}
