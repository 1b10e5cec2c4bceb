#include "runtime/executor.h"

#include "base/memory.h"
#include "graph/scope.h"
#include "kernels/copy.h"
#include "oar/system.h"
#include "runtime/block.h"
#include "runtime/compile.h"
#include "runtime/images.h"
#include "runtime/placement.h"

/* More runs than this may be in flight, but their contexts are not kept. */
#define KEPT_CONTEXTS 64

struct oar_executable {
  oar_graph *graph;
  int threads;
  oar_precision precision;
  size_t memory_limit;
  oar_placement *placement; /* NULL on the CPU */
  /* Taken and put back by exchange. With no lock, a fork can never find one held. */
  oar_context *_Atomic idle[KEPT_CONTEXTS];
};

static oar_status make_ready(oar_executable *self, oar_place place, oar_error *err) {
  oar_device *device = NULL;
  if (place.kind != OAR_PLACE_CPU) OAR_TRY(oar_device_open(place, &device, err));
  oar_team team;
  oar_team_acquire(&team, self->threads);
  const oar_status status = oar_graph_compile(self->graph, &team, &self->precision, place, err);
  oar_team_release(&team);
  if (status != OAR_OK || !device) return status;
  return oar_placement_create(self->graph, device, &self->placement, err);
}

oar_status oar_executable_create(oar_graph *graph, const oar_model_options *options,
                                 oar_executable **executable, oar_error *err) {
  oar_executable *created = oar_calloc(1, sizeof *created);
  *executable = NULL;
  if (!created) {
    oar_graph_destroy(graph);
    return oar_fail_memory(err);
  }
  created->graph = graph;
  created->threads =
      (int)oar_min(options->threads > 0 ? options->threads : OAR_MAX_THREADS, oar_cpu_count());
  created->precision = options->precision;
  created->memory_limit = options->memory_limit;

  const oar_status status = make_ready(created, options->place, err);
  if (status == OAR_OK) {
    *executable = created;
  } else {
    oar_executable_destroy(created);
  }
  return status;
}

void oar_executable_destroy(oar_executable *executable) {
  if (!executable) return;
  for (size_t i = 0; i < KEPT_CONTEXTS; i++) oar_context_destroy(executable->idle[i]);
  oar_placement_destroy(executable->placement);
  oar_graph_destroy(executable->graph);
  oar_free(executable);
}

const oar_graph *oar_executable_graph(const oar_executable *executable) {
  return executable->graph;
}

static oar_context *borrow_context(oar_executable *executable) {
  for (size_t i = 0; i < KEPT_CONTEXTS; i++) {
    oar_context *context = atomic_exchange(&executable->idle[i], NULL);
    if (context) return context;
  }
  return oar_context_create(executable->graph);
}

static void return_context(oar_executable *executable, oar_context *context) {
  for (size_t i = 0; context && i < KEPT_CONTEXTS; i++)
    context = atomic_exchange(&executable->idle[i], context);
  oar_context_destroy(context);
}

/* Gives false unless kernels could step through the tensor by whole, aligned elements. */
static bool find_element_strides(const oar_tensor *tensor, int64_t *strides) {
  const int64_t size = (int64_t)oar_dtype_size(tensor->dtype);
  bool whole = !tensor->byte_swapped && (uintptr_t)tensor->data % size == 0;
  for (int axis = 0; axis < tensor->shape.rank; axis++) {
    whole &= tensor->strides[axis] % size == 0;
    strides[axis] = tensor->strides[axis] / size;
  }
  return whole;
}

static bool is_channels_last(const oar_shape *shape, const int64_t *strides) {
  if (shape->rank < 3) return false;
  int64_t wanted[OAR_MAX_RANK];
  oar_operand_strides(&(oar_operand){.layout = OAR_CHANNELS_LAST, .shape = *shape}, wanted);
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] > 1 && strides[axis] != wanted[axis]) return false;
  }
  return true;
}

/* A picture that was transposed from HWC is already channels last, and needs no copy. */
static oar_status bind_argument(oar_context *context, const oar_value *value, oar_tensor *tensor) {
  int64_t strides[OAR_MAX_RANK], dense_strides[OAR_MAX_RANK];
  const oar_placement *placement = context->placement;
  if (tensor && tensor->download &&
      !(placement && oar_place_equal(tensor->place, oar_device_place(placement->device)))) {
    oar_context_set(context, value, (oar_held){oar_tensor_retain(tensor)});
    return oar_context_densify(context, value);
  }
  const bool dense = !tensor || tensor->dense;
  const bool whole = !dense && find_element_strides(tensor, strides);
  if (dense || (whole && is_channels_last(&tensor->shape, strides))) {
    oar_context_set(context, value,
                    (oar_held){oar_tensor_retain(tensor), dense ? OAR_DENSE : OAR_CHANNELS_LAST});
    return OAR_OK;
  }
  oar_tensor *copy;
  OAR_TRY(oar_context_allocate(context, tensor->dtype, &tensor->shape, &copy));
  oar_context_set(context, value, (oar_held){copy});
  if (whole) {
    oar_shape_strides(&copy->shape, dense_strides);
    oar_copy_strided(context->team, copy->shape.rank, copy->shape.dims, oar_dtype_size(copy->dtype),
                     tensor->data, strides, copy->data, dense_strides);
  } else {
    oar_tensor_read(tensor, 0, oar_tensor_count(tensor), copy->data);
  }
  return oar_lod_copy(tensor->lod, &copy->lod, context->err);
}

/* Replaces a result that is an input, a constant or another result by a copy. */
static oar_status make_exclusive(oar_context *context, oar_tensor **result) {
  oar_tensor *shared = *result;
  if (!shared || shared->dtype == OAR_TENSOR_ARRAY || oar_tensor_is_exclusive(shared))
    return OAR_OK;
  OAR_TRY(oar_context_reserve(context, (int64_t)oar_tensor_bytes(shared), 0));
  const oar_status status = oar_tensor_copy(shared, OAR_NO_DTYPE, result, context->err);
  oar_tensor_release(shared);
  return status;
}

/* A variable that the run left as it was keeps its tensor, which a user may be sharing. */
static void drop_if_unchanged(oar_scope *scope, const char *name, oar_tensor **result) {
  oar_tensor *held = oar_scope_read(scope, name);
  if (held == *result) {
    oar_tensor_release(*result);
    *result = NULL;
  }
  oar_tensor_release(held);
}

static oar_status run_body(oar_context *context, const oar_graph *graph, oar_tensor *const *inputs,
                           oar_tensor **outputs) {
  const oar_block *body = &graph->body;
  for (size_t i = 0; i < body->args.count; i++)
    OAR_TRY(bind_argument(context, body->args.items[i], inputs[i]));
  size_t done;
  OAR_TRY(oar_run_by_image(context, graph, &done));
  OAR_TRY(oar_block_run_nodes(context, body, done, body->node_count));
  for (size_t i = 0; i < body->results.count; i++) {
    if (!context->scope || oar_context_get(context, body->results.items[i]).layout != OAR_DENSE)
      OAR_TRY(oar_context_densify(context, body->results.items[i]));
    outputs[i] = oar_tensor_retain(oar_context_get(context, body->results.items[i]).tensor);
  }
  oar_block_leave(context, body);
  for (size_t i = graph->fetch_count; context->scope && i < body->results.count; i++)
    drop_if_unchanged(context->scope, graph->output_names.items[i], &outputs[i]);
  for (size_t i = 0; i < body->results.count; i++) OAR_TRY(make_exclusive(context, &outputs[i]));
  return OAR_OK;
}

oar_status oar_executable_run(oar_executable *executable, oar_tensor *const *inputs,
                              oar_tensor **outputs, struct oar_scope *scope,
                              const oar_run_options *options, oar_error *err) {
  const oar_block *body = &executable->graph->body;
  for (size_t i = 0; i < body->results.count; i++) outputs[i] = NULL;
  oar_context *context = borrow_context(executable);
  if (!context) return oar_fail_memory(err);
  oar_team team;
  oar_team_acquire(&team, executable->threads);
  context->body = body;
  context->team = &team;
  context->precision = executable->precision;
  context->memory_limit = executable->memory_limit;
  context->held_bytes = 0;
  context->scope = scope;
  context->options = options ? *options : (oar_run_options){0};
  context->err = err;
  context->placement = executable->placement;

  oar_status status = run_body(context, executable->graph, inputs, outputs);
  status = oar_context_wait(context, status);
  oar_team_release(&team);
  if (status != OAR_OK) {
    oar_context_forget_values(context);
    for (size_t i = 0; i < body->results.count; i++) {
      oar_tensor_release(outputs[i]);
      outputs[i] = NULL;
    }
  }
  return_context(executable, context);
  return status;
}
