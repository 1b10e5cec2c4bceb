#include "oar/model.h"

#include <string.h>

#include "base/memory.h"
#include "ops/registry.h"
#include "runtime/executor.h"
#include "runtime/model_source.h"
#include "runtime/placement.h"

struct oar_model {
  oar_executable *executable;
  const oar_graph *graph;
  oar_model_port *outputs; /* as declared, before passes replaced any */
  bool on_device;
};

static const oar_model_options default_options;

oar_status oar_precision_parse(const char *text, oar_precision *precision, oar_error *err) {
  static const char *const names[] = {[OAR_PRECISION_AUTO] = "auto",
                                      [OAR_PRECISION_EXACT] = "exact",
                                      [OAR_PRECISION_FAST] = "fast"};
  for (size_t i = 0; i < OAR_COUNT_OF(names); i++) {
    if (strcmp(text, names[i]) != 0) continue;
    *precision = (oar_precision)i;
    return OAR_OK;
  }
  return oar_fail(err, OAR_INVALID_ARGUMENT, "'%s' is not a precision: use auto, exact or fast",
                  text);
}

static oar_model_port port_of(const char *name, const oar_value *value) {
  return (oar_model_port){name, value->dtype, value->declared.rank, value->declared.dims};
}

/* Takes the graph. */
static oar_status create(oar_graph *graph, const oar_model_options *options, oar_model **model,
                         oar_error *err) {
  const oar_values *results = &graph->body.results;
  oar_model created = {.graph = graph,
                       .on_device = options->place.kind != OAR_PLACE_CPU,
                       .outputs = OAR_ZONE_NEW(&graph->zone, oar_model_port, results->count)};
  oar_model *handle = OAR_ZONE_NEW(&graph->zone, oar_model, 1);
  if (!created.outputs || !handle) {
    oar_graph_destroy(graph);
    return oar_fail_memory(err);
  }
  for (size_t i = 0; i < results->count; i++)
    created.outputs[i] = port_of(graph->output_names.items[i], results->items[i]);
  OAR_TRY(oar_executable_create(graph, options, &created.executable, err));
  *handle = created;
  *model = handle;
  return OAR_OK;
}

oar_status oar_model_load(const char *path, const oar_model_options *options, oar_model **model,
                          oar_error *err) {
  if (!options) options = &default_options;
  *model = NULL;
  oar_graph *graph;
  OAR_TRY(oar_graph_from_path(path, options, oar_registry_find, &graph, err));
  return oar_error_context(err, create(graph, options, model, err), "loading '%s'", path);
}

oar_status oar_model_load_memory(const void *program, size_t program_size, const void *params,
                                 size_t params_size, const oar_model_options *options,
                                 oar_model **model, oar_error *err) {
  if (!options) options = &default_options;
  *model = NULL;
  oar_graph *graph;
  OAR_TRY(oar_graph_from_memory(program, program_size, params, params_size, options,
                                oar_registry_find, &graph, err));
  return create(graph, options, model, err);
}

void oar_model_destroy(oar_model *model) {
  if (model) oar_executable_destroy(model->executable); /* the model lives in its graph's zone */
}

size_t oar_model_input_count(const oar_model *model) { return model->graph->body.args.count; }
size_t oar_model_output_count(const oar_model *model) { return model->graph->body.results.count; }

oar_model_port oar_model_input(const oar_model *model, size_t index) {
  if (index >= oar_model_input_count(model)) return (oar_model_port){0};
  const oar_value *value = model->graph->body.args.items[index];
  return port_of(value->name, value);
}

oar_model_port oar_model_output(const oar_model *model, size_t index) {
  return index < oar_model_output_count(model) ? model->outputs[index] : (oar_model_port){0};
}

oar_status oar_model_find_input(const oar_model *model, const char *name, size_t *index,
                                oar_error *err) {
  const oar_values *args = &model->graph->body.args;
  for (*index = 0; *index < args->count; ++*index) {
    if (strcmp(args->items[*index]->name, name) == 0) return OAR_OK;
  }
  oar_error_set(err, OAR_INVALID_ARGUMENT, "the model has no input '%s'; it has%s", name,
                args->count ? "" : " none");
  for (size_t i = 0; i < args->count; i++)
    oar_error_append(err, "%s '%s'", i ? "," : "", args->items[i]->name);
  return OAR_INVALID_ARGUMENT;
}

/* Operators without a kernel only rename their input, and those on sizes belong on the CPU. */
static void list_fallbacks(const oar_block *block,
                           void (*visit)(void *arg, const char *op, const char *output),
                           void *arg) {
  for (size_t position = 0; block && position < block->node_count; position++) {
    const oar_node *node = block->nodes[position];
    for (size_t i = 0; i < OAR_COUNT_OF(node->regions); i++)
      list_fallbacks(node->regions[i], visit, arg);
    if (!node->op->run || node->outputs.count == 0 || oar_node_suits_device(node)) continue;
    const oar_value *output = node->outputs.items->value;
    if (!output->sets_sizes || !oar_dtype_is_integer(output->dtype))
      visit(arg, node->op->name, output->name);
  }
}

void oar_model_list_fallbacks(const oar_model *model,
                              void (*visit)(void *arg, const char *op, const char *output),
                              void *arg) {
  if (model->on_device) list_fallbacks(&model->graph->body, visit, arg);
}

static oar_status check_input(const oar_value *declared, const oar_tensor *given, oar_error *err) {
  if (!given) return oar_fail(err, OAR_INVALID_ARGUMENT, "input '%s' is missing", declared->name);
  if (declared->dtype && given->dtype != declared->dtype) {
    return oar_fail(err, OAR_INVALID_ARGUMENT, "input '%s' must be %s, not %s", declared->name,
                    oar_dtype_name(declared->dtype), oar_dtype_name(given->dtype));
  }
  /* Paddle's releases disagree on whether a single number has rank 0 or 1. */
  const int rank = declared->declared.rank;
  const bool single = rank <= 1 && given->shape.rank <= 1 && oar_tensor_count(given) == 1;
  if (rank >= 0 && given->shape.rank != rank && !single) {
    return oar_fail(err, OAR_INVALID_ARGUMENT,
                    "input '%s' must have rank %d, like %s, not shape %s", declared->name, rank,
                    oar_shape_text(&declared->declared).text, oar_shape_text(&given->shape).text);
  }
  return OAR_OK;
}

/* A size that cannot work is found deep in the graph, so say what went in. */
static void describe_inputs(const oar_values *args, oar_tensor *const *inputs, oar_error *err) {
  for (size_t i = 0; i < args->count; i++) {
    oar_error_append(err, "%s input '%s' is %s", i ? "," : ";", args->items[i]->name,
                     oar_shape_text(&inputs[i]->shape).text);
  }
}

oar_status oar_model_run(const oar_model *model, oar_tensor *const *inputs, oar_tensor **outputs,
                         const oar_run_options *options, oar_error *err) {
  const oar_values *args = &model->graph->body.args;
  const size_t output_count = oar_model_output_count(model);
  for (size_t i = 0; i < output_count; i++) outputs[i] = NULL;
  for (size_t i = 0; i < args->count; i++) OAR_TRY(check_input(args->items[i], inputs[i], err));
  oar_status status = oar_executable_run(model->executable, inputs, outputs, NULL, options, err);
  if (status != OAR_OK && status != OAR_INTERRUPTED) describe_inputs(args, inputs, err);
  for (size_t i = 0; status == OAR_OK && i < output_count; i++) {
    if (outputs[i] && outputs[i]->dtype != OAR_TENSOR_ARRAY) continue;
    status = oar_fail(err, OAR_PRECONDITION_UNMET, "the run left no tensor in output '%s'",
                      model->outputs[i].name);
  }
  for (size_t i = 0; status != OAR_OK && i < output_count; i++) {
    oar_tensor_release(outputs[i]);
    outputs[i] = NULL;
  }
  return status;
}
