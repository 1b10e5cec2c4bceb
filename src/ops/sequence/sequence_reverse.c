/* sequence_reverse: the rows of each sequence in the opposite order. */
#include <string.h>

#include "ops/sequences.h"

static oar_status reverse_infer(oar_call *call) {
  oar_operand_like(oar_out(call, 0), oar_in(call, 0));
  return oar_sequences_of(call, oar_in(call, 0), "X", call->plan);
}

static void reverse_sequence(const oar_call *call, int64_t index, int thread) {
  (void)thread;
  const oar_sequences *sequences = call->plan;
  const char *source = oar_in(call, 0)->data;
  char *target = oar_out(call, 0)->data;
  const int64_t bytes = oar_row_bytes(oar_in(call, 0));
  const int64_t begin = sequences->offsets[index], end = sequences->offsets[index + 1];
  for (int64_t row = begin; row < end; row++) {
    memcpy(target + row * bytes, source + (begin + end - 1 - row) * bytes, bytes);
  }
}

static oar_status reverse_run(oar_call *call) {
  const oar_sequences *sequences = call->plan;
  oar_for_each_sequence(call, sequences->count, oar_bytes(oar_in(call, 0)), reverse_sequence);
  return OAR_OK;
}

OAR_OP_FAMILY(sequence_reverse, {
                                    .name = "sequence_reverse",
                                    .inputs = {{"X"}},
                                    .outputs = {{"Y"}},
                                    .plan_size = sizeof(oar_sequences),
                                    .infer = reverse_infer,
                                    .run = reverse_run,
                                });
