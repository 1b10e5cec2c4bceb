/* Laying a segment's buffers out in one arena. */
#include <string.h>

#include "base/fence.h"
#include "base/memory.h"
#include "runtime/plan.h"

typedef struct {
  int64_t offset, end;
} gap;

/* All below `top` is in use but the gaps, which are in order and never touch it or each other. */
typedef struct {
  gap *gaps;
  size_t gap_count;
  int64_t top, extent;
} arena;

static int64_t room_for(const oar_buffer *buffer) {
  return oar_size_add(buffer->bytes, OAR_FENCE_BYTES + OAR_ALIGNMENT - 1) & -OAR_ALIGNMENT;
}

static void remove_gap(arena *state, gap *removed) {
  const gap *end = state->gaps + state->gap_count--;
  memmove(removed, removed + 1, (end - removed - 1) * sizeof(gap));
}

/* Takes the tightest gap that fits, or else goes on top. */
static void place(arena *state, oar_buffer *buffer) {
  const int64_t room = room_for(buffer);
  gap *best = NULL;
  for (gap *each = state->gaps; each < state->gaps + state->gap_count; each++) {
    const int64_t size = each->end - each->offset;
    if (size >= room && (!best || size < best->end - best->offset)) best = each;
  }
  int64_t *start = best ? &best->offset : &state->top;
  buffer->offset = *start;
  buffer->live = true;
  *start = oar_size_add(*start, room);
  if (best && best->offset == best->end) remove_gap(state, best);
  state->extent = oar_max(state->extent, state->top);
}

static size_t count_gaps_before(const arena *state, int64_t offset) {
  size_t low = 0;
  for (size_t high = state->gap_count; low < high;) {
    const size_t middle = (low + high) / 2;
    if (state->gaps[middle].offset < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static void retire(arena *state, oar_buffer *buffer, size_t step) {
  if (!buffer || !buffer->live || buffer->last_step != step) return;
  buffer->live = false;
  gap freed = {buffer->offset, oar_size_add(buffer->offset, room_for(buffer))};
  gap *next = state->gaps + count_gaps_before(state, freed.offset);
  if (next < state->gaps + state->gap_count && next->offset == freed.end) {
    freed.end = next->end;
    remove_gap(state, next);
  }
  if (next > state->gaps && next[-1].end == freed.offset) {
    freed.offset = (--next)->offset;
    remove_gap(state, next);
  }
  if (freed.end == state->top) {
    state->top = freed.offset;
    return;
  }
  memmove(next + 1, next, (state->gaps + state->gap_count++ - next) * sizeof(gap));
  *next = freed;
}

static void retire_step(arena *state, oar_step *step, size_t index) {
  for (size_t member = 0; member < step->count; member++) {
    const oar_node *node = step->calls[member].node;
    for (size_t i = 0; i < node->inputs.count; i++)
      retire(state, step->buffers[member].inputs[i], index);
    for (size_t i = 0; i < node->outputs.count; i++)
      retire(state, step->buffers[member].outputs[i], index);
  }
  retire(state, &step->scratch, index);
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

static bool take_over_input(const oar_step *step, size_t index, oar_buffer *output) {
  const oar_node *node = step->calls->node;
  if (step->fusion || !(node->op->flags & OAR_OP_IN_PLACE)) return false;
  for (size_t i = 0; i < node->inputs.count; i++) {
    oar_buffer *input = step->buffers->inputs[i];
    if (!input || !input->live || input->last_step != index || input->bytes != output->bytes ||
        !can_overwrite(step, input))
      continue;
    output->offset = input->offset;
    output->live = true;
    input->live = false;
    return true;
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
  arena state = {oar_zone_alloc_bulk(zone, find_lifetimes(segment), sizeof(gap))};
  if (!state.gaps) return -1;
  for (size_t index = 0; index < segment->step_count; index++) {
    oar_step *step = &segment->steps[index];
    const size_t last = step->count - 1;
    for (size_t i = 0; i < step->calls[last].node->outputs.count; i++) {
      oar_buffer *output = step->buffers[last].outputs[i];
      if (!output || output->written || output->form.on_device != on_device) continue;
      output->written = true;
      if (!output->escapes && !(i == 0 && take_over_input(step, index, output)))
        place(&state, output);
    }
    if (step->scratch.bytes && step->scratch.form.on_device == on_device)
      place(&state, &step->scratch);
    retire_step(&state, step, index);
  }
  return state.extent;
}
