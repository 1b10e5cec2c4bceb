/* Laying a segment's buffers out in one arena. */
#include <string.h>

#include "base/memory.h"
#include "runtime/plan.h"

/* The buffers in use, by offset. */
typedef struct {
  oar_buffer **live;
  size_t count;
  int64_t extent;
} arena;

static int64_t end_of(const oar_buffer *buffer) {
  return oar_size_add(oar_size_add(buffer->offset, buffer->bytes), OAR_ALIGNMENT - 1) &
         -OAR_ALIGNMENT;
}

/* Takes the tightest gap that fits, or else goes after the last buffer. */
static void place(arena *state, oar_buffer *buffer) {
  size_t best = state->count;
  int64_t best_gap = INT64_MAX;
  for (size_t i = 0; i < state->count; i++) {
    const int64_t gap = state->live[i]->offset - (i ? end_of(state->live[i - 1]) : 0);
    if (gap >= buffer->bytes && gap < best_gap) {
      best = i;
      best_gap = gap;
    }
  }
  buffer->offset = best ? end_of(state->live[best - 1]) : 0;
  memmove(state->live + best + 1, state->live + best, (state->count++ - best) * sizeof buffer);
  state->live[best] = buffer;
  state->extent = oar_max(state->extent, end_of(buffer));
}

static void retire(arena *state, size_t step) {
  size_t kept = 0;
  for (size_t i = 0; i < state->count; i++) {
    if (state->live[i]->last_step > step) state->live[kept++] = state->live[i];
  }
  state->count = kept;
}

/* Whether every input in `buffer` is read at just the element that is being written. */
static bool can_overwrite(const oar_step *step, const oar_buffer *buffer) {
  const oar_call *call = step->calls;
  for (size_t i = 0; i < call->node->inputs.count; i++) {
    const oar_operand *in = &call->inputs[i], *out = call->outputs;
    if (step->buffers->inputs[i] == buffer &&
        (in->layout != out->layout || !oar_shape_equal(&in->shape, &out->shape)))
      return false;
  }
  return true;
}

static bool take_over_input(arena *state, const oar_step *step, size_t index, oar_buffer *output) {
  const oar_node *node = step->calls->node;
  if (step->fusion || !(node->op->flags & OAR_OP_IN_PLACE)) return false;
  for (size_t i = 0; i < node->inputs.count; i++) {
    const oar_buffer *input = step->buffers->inputs[i];
    if (!input || input->last_step != index || input->bytes != output->bytes ||
        !can_overwrite(step, input))
      continue;
    for (size_t position = 0; position < state->count; position++) {
      if (state->live[position] != input) continue;
      output->offset = input->offset;
      state->live[position] = output;
      return true;
    }
  }
  return false;
}

/* Gives the most buffers that there can be. */
static size_t find_lifetimes(const oar_segment *segment) {
  size_t count = 0;
  for (size_t index = 0; index < segment->step_count; index++) {
    oar_step *step = &segment->steps[index];
    step->scratch.last_step = index;
    for (size_t member = 0; member < step->count; member++) {
      const oar_node *node = step->calls[member].node;
      for (size_t i = 0; i < node->inputs.count; i++) {
        if (step->buffers[member].inputs[i]) step->buffers[member].inputs[i]->last_step = index;
      }
      for (size_t i = 0; i < node->outputs.count; i++) {
        if (step->buffers[member].outputs[i]) step->buffers[member].outputs[i]->last_step = index;
      }
      count += node->outputs.count + 1;
    }
  }
  return count;
}

int64_t oar_plan_arena(const oar_segment *segment, bool on_device, oar_zone *zone) {
  arena state = {oar_zone_alloc_bulk(zone, find_lifetimes(segment), sizeof(oar_buffer *))};
  if (!state.live) return -1;
  for (size_t index = 0; index < segment->step_count; index++) {
    oar_step *step = &segment->steps[index];
    const size_t last = step->count - 1;
    for (size_t i = 0; i < step->calls[last].node->outputs.count; i++) {
      oar_buffer *output = step->buffers[last].outputs[i];
      if (!output || output->written || output->form.on_device != on_device) continue;
      output->written = true;
      if (!output->escapes && !(i == 0 && take_over_input(&state, step, index, output)))
        place(&state, output);
    }
    if (step->scratch.bytes && step->scratch.form.on_device == on_device)
      place(&state, &step->scratch);
    retire(&state, index);
  }
  return state.extent;
}
