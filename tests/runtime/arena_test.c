/* Arena plans, checked by playing them: each buffer is stamped as it is written, and must still
 * bear its stamp whenever it is read. */
#include <string.h>

#include "base/fence.h"
#include "base/memory.h"
#include "runtime/plan.h"
#include "support/check.h"

enum { MOST_STEPS = 40, MOST_BYTES = 1000, INPUTS = 2, OUTPUTS = 2 };

static const oar_op apart = {"apart"}, in_place = {"in_place", .flags = OAR_OP_IN_PLACE};

typedef struct {
  oar_node node;
  oar_call call;
  oar_operand operands[INPUTS + OUTPUTS];
  oar_buffer made[OUTPUTS], *inputs[INPUTS], *outputs[OUTPUTS];
  oar_call_buffers buffers;
} step_parts;

static step_parts parts[MOST_STEPS];
static oar_step steps[MOST_STEPS];

static step_parts *add_step(size_t index, const oar_op *op, size_t outputs, int64_t bytes) {
  step_parts *p = &parts[index];
  *p = (step_parts){{op, .inputs.count = INPUTS, .outputs.count = outputs}};
  p->call = (oar_call){&p->node, .inputs = p->operands, .outputs = p->operands + INPUTS};
  p->buffers = (oar_call_buffers){p->inputs, p->outputs};
  for (size_t i = 0; i < outputs; i++) {
    p->made[i].bytes = bytes;
    p->outputs[i] = &p->made[i];
  }
  steps[index] = (oar_step){&p->call, &p->buffers, 1};
  return p;
}

static int64_t plan(size_t count) {
  oar_zone zone = {0};
  const int64_t bytes = oar_plan_arena(&(oar_segment){steps, count}, false, &zone);
  oar_zone_clear(&zone);
  return bytes;
}

static const oar_buffer *stamps[MOST_STEPS * (OUTPUTS + 1) * (MOST_BYTES + OAR_ALIGNMENT)];

static void stamp(const oar_buffer *buffer, int64_t arena_bytes) {
  if (!buffer || buffer->escapes) return;
  assert_int_equal(buffer->offset % OAR_ALIGNMENT, 0);
  assert_in_range(buffer->offset + buffer->bytes, buffer->bytes, arena_bytes);
  for (int64_t i = 0; i < buffer->bytes; i++) stamps[buffer->offset + i] = buffer;
}

static bool is_intact(const oar_buffer *buffer) {
  for (int64_t i = 0; buffer && !buffer->escapes && i < buffer->bytes; i++) {
    if (stamps[buffer->offset + i] != buffer) return false;
  }
  return true;
}

/* Gives whether the step wrote over an input. */
static bool play(size_t index, int64_t arena_bytes) {
  const step_parts *p = &parts[index];
  bool overwrote = false;
  for (size_t i = 0; i < INPUTS; i++) assert_true(is_intact(p->inputs[i]));
  for (size_t i = 0; i < OUTPUTS; i++) stamp(p->outputs[i], arena_bytes);
  stamp(&steps[index].scratch, arena_bytes);
  for (size_t i = 0; i < OUTPUTS; i++) assert_true(is_intact(p->outputs[i]));
  for (size_t i = 0; i < INPUTS; i++) {
    if (is_intact(p->inputs[i])) continue;
    overwrote = true;
    assert_ptr_equal(p->node.op, &in_place);
    assert_int_equal(p->inputs[i]->offset, p->made->offset);
    assert_int_equal(p->inputs[i]->bytes, p->made->bytes);
    assert_int_equal(p->operands[i].layout, p->call.outputs->layout);
  }
  return overwrote;
}

static void no_buffer_is_overwritten_before_its_last_reader(void **state) {
  (void)state;
  int overwrites = 0;
  for (int trial = 0; trial < 200; trial++) {
    const size_t count = random_between(1, MOST_STEPS);
    for (size_t index = 0; index < count; index++) {
      step_parts *p =
          add_step(index, random_between(0, 1) ? &in_place : &apart, random_between(1, OUTPUTS),
                   random_between(0, 1) ? 200 : random_between(1, MOST_BYTES));
      p->made->escapes = random_between(0, 9) == 0;
      steps[index].scratch.bytes = random_between(0, 1) * random_between(1, MOST_BYTES);
      for (size_t i = 0; index && i < INPUTS; i++) {
        const size_t back = random_between(1, oar_min(index, random_between(0, 3) ? 2 : 99));
        p->inputs[i] = parts[index - back].outputs[random_between(0, 3) == 0];
        p->operands[i].layout = random_between(0, 4) ? OAR_DENSE : OAR_CHANNELS_LAST;
      }
    }
    const int64_t arena_bytes = plan(count);
    for (size_t index = 0; index < count; index++) overwrites += play(index, arena_bytes);
  }
  assert_true(overwrites > 50);
}

static int64_t plan_straight_run(const oar_op *op, int64_t bytes) {
  for (size_t index = 0; index < MOST_STEPS; index++)
    add_step(index, op, 1, bytes)->inputs[0] = index ? parts[index - 1].made : NULL;
  return plan(MOST_STEPS);
}

static void a_straight_run_takes_two_buffers_or_one(void **state) {
  (void)state;
  assert_int_equal(plan_straight_run(&apart, 640 - OAR_FENCE_BYTES), 1280);
  assert_int_equal(plan_straight_run(&in_place, 640 - OAR_FENCE_BYTES), 640);
}

static void an_impossible_arena_saturates(void **state) {
  (void)state;
  assert_true(plan_straight_run(&apart, INT64_MAX / 3 * 2) > INT64_MAX - OAR_ALIGNMENT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(no_buffer_is_overwritten_before_its_last_reader),
      cmocka_unit_test(a_straight_run_takes_two_buffers_or_one),
      cmocka_unit_test(an_impossible_arena_saturates),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
