/* lod_reset: X with the LoD of Y, or with a level whose offsets are Y's elements or target_lod. */
#include "ops/sequences.h"
#include "tensor/cast.h"

enum { X, Y };

typedef struct {
  oar_ints target_lod;
  bool append;
} reset_attrs;

static oar_status add_level(oar_call *call, const void *source, oar_dtype dtype, int64_t count) {
  oar_operand *out = oar_out(call, 0);
  if (count < 2) return oar_reject(call, "the new LoD needs at least two offsets");
  if (!((const reset_attrs *)call->attrs)->append) out->lod = (oar_lod){0};
  int64_t *offsets;
  OAR_TRY(oar_append_lod_level(call, out, count - 1, &offsets));
  oar_cast(source, dtype, offsets, OAR_I64, count);
  return OAR_OK;
}

static oar_status reset_infer(oar_call *call) {
  const oar_ints target = ((const reset_attrs *)call->attrs)->target_lod;
  const oar_operand *x = oar_in(call, X), *y = oar_in(call, Y);
  if (x->shape.rank == 0) return oar_reject(call, "X has no rows");
  oar_operand *out = oar_out(call, 0);
  oar_operand_like(out, x);
  out->alias = x;
  if (!y) {
    OAR_TRY(add_level(call, target.items, OAR_I64, (int64_t)target.count));
  } else if (y->lod.count > 0) {
    out->lod = y->lod;
  } else if (oar_dtype_is_integer(y->dtype)) {
    OAR_TRY(add_level(call, y->data, y->dtype, oar_count(y)));
  } else {
    return oar_reject(call, "Y has neither LoD nor integer offsets");
  }
  return oar_lod_check(out->lod, x->shape.dims[0], call->err);
}

static const oar_attr_spec reset_specs[] = {
    OAR_ATTR(INTS, reset_attrs, target_lod, .required = false),
    OAR_ATTR(BOOL, reset_attrs, append, .number = false),
};

OAR_OP_FAMILY(lod_reset, {
                             .name = "lod_reset",
                             .inputs = {{"X"}, {"Y", OAR_SLOT_OPTIONAL | OAR_SLOT_SIZES}},
                             .outputs = {{"Out"}},
                             OAR_ATTRS(reset_attrs, reset_specs),
                             .infer = reset_infer,
                         });
