/* sequence_concat: sequence i of the result joins sequence i of every input. */
#include <inttypes.h>
#include <string.h>

#include "ops/sequences.h"

static oar_status concat_infer(oar_call *call) {
  const oar_operands parts = oar_ins(call, 0);
  if (parts.count == 0) return oar_reject(call, "X is an empty list");
  const oar_operand *first = &parts.items[0];
  oar_operand *out = oar_out(call, 0);
  oar_sequences sequences;
  OAR_TRY(oar_sequences_of(call, first, "X", &sequences));
  const int64_t count = sequences.count;
  *out = (oar_operand){.dtype = first->dtype, .shape = first->shape};
  int64_t *offsets;
  OAR_TRY(oar_append_lod_level(call, out, count, &offsets));

  for (size_t p = 0; p < parts.count; p++) {
    const oar_operand *part = &parts.items[p];
    OAR_TRY(oar_sequences_of(call, part, "X", &sequences));
    out->shape.dims[0] = part->shape.dims[0];
    if (part->dtype != out->dtype || !oar_shape_equal(&part->shape, &out->shape)) {
      return oar_reject(call, "the rows of %s %s and %s %s differ", oar_dtype_name(first->dtype),
                        oar_shape_text(&first->shape).text, oar_dtype_name(part->dtype),
                        oar_shape_text(&part->shape).text);
    }
    if (sequences.count != count) {
      return oar_reject(call, "the inputs have %" PRId64 " and %" PRId64 " sequences", count,
                        sequences.count);
    }
    for (int64_t i = 1; i <= count; i++) {
      offsets[i] = oar_size_add(offsets[i], sequences.offsets[i]);
    }
  }
  out->shape.dims[0] = offsets[count];
  return OAR_OK;
}

static void concat_sequence(const oar_call *call, int64_t index, int thread) {
  (void)thread;
  const oar_operands parts = oar_ins(call, 0);
  const oar_operand *out = oar_out(call, 0);
  char *target = oar_row(out, oar_checked_sequences(out).offsets[index]);
  for (size_t p = 0; p < parts.count; p++) {
    const oar_sequences sequences = oar_checked_sequences(&parts.items[p]);
    const int64_t bytes = oar_sequence_length(sequences, index) * oar_row_bytes(out);
    if (bytes > 0) memcpy(target, oar_row(&parts.items[p], sequences.offsets[index]), bytes);
    target += bytes;
  }
}

static oar_status concat_run(oar_call *call) {
  const oar_operand *out = oar_out(call, 0);
  oar_for_each_sequence(call, oar_checked_sequences(out).count, oar_bytes(out), concat_sequence);
  return OAR_OK;
}

OAR_OP_FAMILY(sequence_concat, {
                                   .name = "sequence_concat",
                                   .inputs = {{"X", OAR_SLOT_LIST}},
                                   .outputs = {{"Out"}},
                                   .infer = concat_infer,
                                   .run = concat_run,
                               });
