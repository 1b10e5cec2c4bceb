/* A straight run of convolutions, residual additions and channel scales, as chains of stages. What
 * passes from one chain to the next lies in scratch memory. */
#include <string.h>

#include "ops/convolution.h"
#include "ops/fusions.h"

typedef struct {
  const oar_operand *input;
  size_t stage_count, chain_count;
  oar_stage *stages;
  const oar_operand **sides; /* by stage: its addend or its scales, if it has any */
  oar_chain *chains;
  int64_t between[2]; /* where in the scratch the chains' outputs go, in turn */
} run_plan;

static bool is_stored_channels_last(const oar_operand *map) {
  return map->dtype == OAR_F32 && map->shape.rank == 4 &&
         (map->layout == OAR_CHANNELS_LAST || oar_layouts_coincide(&map->shape));
}

static const oar_activation *epilogue_of(const oar_call *call) {
  return oar_activation_is_identity(&call->node->epilogue) ? NULL : &call->node->epilogue;
}

static bool add_convolution(run_plan *plan, const oar_call *call) {
  const oar_conv_plan *conv = call->plan;
  if (!call->prepared || conv->stage_count == 0 || oar_count(call->outputs) == 0) return false;
  memcpy(plan->stages + plan->stage_count, conv->stages, conv->stage_count * sizeof(oar_stage));
  oar_stage_set_weights(&plan->stages[plan->stage_count], call->prepared);
  plan->stage_count += conv->stage_count;
  return true;
}

static bool add_addend(run_plan *plan, const oar_call *call, const oar_operand *map,
                       const oar_operand *addend) {
  if (!is_stored_channels_last(addend) || !oar_shape_equal(&map->shape, &addend->shape))
    return false;
  oar_stage *stage = &plan->stages[plan->stage_count - 1];
  plan->sides[plan->stage_count - 1] = addend;
  stage->activation = epilogue_of(call);
  return stage->kind != OAR_STAGE_DEPTHWISE;
}

static bool add_scale(run_plan *plan, const oar_call *call, const oar_operand *map,
                      const oar_operand *scales) {
  const int64_t *dims = map->shape.dims;
  if (!is_stored_channels_last(map) || oar_count(map) == 0 ||
      !oar_shape_equal(&scales->shape, &OAR_SHAPE(dims[0], dims[1], 1, 1)))
    return false;
  plan->sides[plan->stage_count] = scales;
  plan->stages[plan->stage_count] = (oar_stage){
      OAR_STAGE_SCALE, {dims[2], dims[2], 1, 1, 1},    {dims[3], dims[3], 1, 1, 1}, dims[1],
      dims[1],         .activation = epilogue_of(call)};
  oar_stage_set_costs(&plan->stages[plan->stage_count++]);
  return true;
}

static bool add_call(run_plan *plan, const oar_call *call, const oar_call *previous) {
  const oar_node *node = call->node;
  const bool is_convolution = node->op->prepare;
  bool second = false;
  if (!is_convolution) {
    second = previous ? node->inputs.items[1].value->producer == previous->node
                      : oar_count(&call->inputs[1]) > oar_count(&call->inputs[0]);
  }
  const oar_operand *map = &call->inputs[second], *side = &call->inputs[!second];
  if (!previous) plan->input = map;
  if (!is_stored_channels_last(call->outputs)) return false;
  if (is_convolution) return add_convolution(plan, call);
  return strcmp(node->op->name, "elementwise_add") == 0 ? add_addend(plan, call, map, side)
                                                        : add_scale(plan, call, map, side);
}

static bool accept(oar_call *calls, size_t count, void *memory) {
  run_plan *plan = memory;
  oar_call *last = &calls[count - 1];
  plan->stages = oar_zone_alloc_bulk(last->zone, 2 * count, sizeof(oar_stage));
  plan->sides = OAR_ZONE_NEW(last->zone, const oar_operand *, 2 * count);
  plan->chains = oar_zone_alloc_bulk(last->zone, count, sizeof(oar_chain));
  if (!plan->stages || !plan->sides || !plan->chains) return false;
  for (size_t i = 0; i < count; i++) {
    if (!add_call(plan, &calls[i], i ? &calls[i - 1] : NULL)) return false;
  }
  const int64_t images = plan->input->shape.dims[0];
  int64_t between_floats[2] = {0};
  last->scratch_bytes = last->thread_scratch_bytes = 0;
  plan->chain_count =
      oar_chains_plan(plan->stages, plan->stage_count, images, last->team, plan->chains);
  for (size_t i = 0, done = 0; i < plan->chain_count; i++) {
    const oar_chain *chain = &plan->chains[i];
    last->thread_scratch_bytes = oar_max(last->thread_scratch_bytes, oar_chain_thread_bytes(chain));
    done += chain->count;
    const oar_stage *end = &plan->stages[done - 1];
    int64_t *floats = &between_floats[i % 2];
    if (done < plan->stage_count)
      *floats = oar_max(*floats, images * end->y.out * end->x.out * end->out_channels);
  }
  for (size_t i = 0; i < 2; i++)
    plan->between[i] = oar_scratch_add(&last->scratch_bytes, between_floats[i], sizeof(float));
  return true;
}

static oar_status run(oar_call *calls, size_t count, void *memory) {
  const run_plan *plan = memory;
  const oar_call *last = &calls[count - 1];
  for (size_t i = 0; i < plan->stage_count; i++) {
    oar_stage *stage = &plan->stages[i];
    if (stage->kind == OAR_STAGE_SCALE) {
      stage->factors = plan->sides[i]->data;
    } else if (plan->sides[i]) {
      stage->addend =
          oar_pixels_packed(plan->sides[i]->data, oar_stage_output(stage), stage->out_channels);
    }
  }
  oar_pixels in = oar_pixels_of(plan->input, false, 0);
  const oar_stage *stages = plan->stages;
  for (size_t i = 0; i < plan->chain_count; stages += plan->chains[i++].count) {
    const oar_stage *end = &stages[plan->chains[i].count - 1];
    float *data = i + 1 == plan->chain_count ? last->outputs->data
                                             : oar_scratch_at(last, plan->between[i % 2]);
    const oar_pixels out = oar_pixels_packed(data, oar_stage_output(end), end->out_channels);
    oar_chain_run(last->team, &plan->chains[i], stages, &in, &out, last->thread_scratch,
                  last->thread_scratch_bytes);
    in = out;
  }
  return OAR_OK;
}

const oar_fusion oar_fusion_conv_chain = {"conv_chain", sizeof(run_plan), accept, run};
