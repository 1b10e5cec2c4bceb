/* What the operators on LoD sequences share. */
#ifndef OAR_OPS_SEQUENCES_H
#define OAR_OPS_SEQUENCES_H

#include "graph/call.h"

#define OAR_REAL_TYPES (OAR_TYPE(OAR_F32) | OAR_TYPE(OAR_F64))

/* Sequence i is the rows [offsets[i], offsets[i + 1]). */
typedef struct {
  int64_t count;
  const int64_t *offsets;
} oar_sequences;

static inline oar_sequences oar_level_sequences(oar_lod_level level) {
  return (oar_sequences){(int64_t)level.count - 1, level.offsets};
}
static inline int64_t oar_sequence_length(oar_sequences sequences, int64_t index) {
  return sequences.offsets[index + 1] - sequences.offsets[index];
}
int64_t oar_longest_sequence(oar_sequences sequences);

/* The innermost level of an input's LoD, checked against its rows. `slot` names it in errors. */
oar_status oar_sequences_of(oar_call *call, const oar_operand *in, const char *slot,
                            oar_sequences *sequences);
/* The same, for an operand that has been checked. */
static inline oar_sequences oar_checked_sequences(const oar_operand *operand) {
  return oar_level_sequences(operand->lod.levels[operand->lod.count - 1]);
}

/* Adds an innermost level of `count` sequences to an output's LoD. The offsets start as zeros. */
oar_status oar_append_lod_level(oar_call *call, oar_operand *out, int64_t count, int64_t **offsets);

/* Checks that an index tensor holds `count` lengths from 0 to `limit`. `longest` may be NULL. */
oar_status oar_check_lengths(oar_call *call, const oar_operand *lengths, int64_t count,
                             int64_t limit, int64_t *longest);

/* Refuses an input, if it is present, unless it has this type and this many elements. */
oar_status oar_expect_elements(oar_call *call, const oar_operand *in, const char *slot,
                               oar_dtype dtype, int64_t count);

static inline int64_t oar_row_bytes(const oar_operand *operand) {
  return oar_shape_product(&operand->shape, 1, operand->shape.rank) *
         (int64_t)oar_dtype_size(operand->dtype);
}
static inline char *oar_row(const oar_operand *operand, int64_t row) {
  return (char *)operand->data + row * oar_row_bytes(operand);
}

/* Fills `copies` neighbouring places of `bytes` with the same content. */
void oar_repeat_bytes(void *target, const void *source, int64_t bytes, int64_t copies);

/* Spreads `count` sequences over the threads. `bytes` is what they touch in all. */
typedef void oar_sequence_task(const oar_call *call, int64_t index, int thread);
void oar_for_each_sequence(const oar_call *call, int64_t count, int64_t bytes,
                           oar_sequence_task *task);

/* Elements of float32 or float64 memory, for loops that serve both. */
static inline double oar_real_at(const void *data, oar_dtype dtype, int64_t index) {
  return dtype == OAR_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
}
static inline void oar_set_real(void *data, oar_dtype dtype, int64_t index, double value) {
  if (dtype == OAR_F32) {
    ((float *)data)[index] = (float)value;
  } else {
    ((double *)data)[index] = value;
  }
}

#endif
