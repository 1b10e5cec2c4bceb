/* A loop's counter. */
#include "graph/call.h"
#include "tensor/cast.h"

typedef struct {
  double step;
} increment_attrs;

static const oar_attr_spec increment_specs[] = {
    OAR_ATTR(FLOAT, increment_attrs, step, .number = 1)};

static oar_status increment_infer(oar_call *call) {
  const oar_operand *x = oar_in(call, 0);
  if (oar_count(x) != 1) {
    return oar_reject(call, "X has shape %s, not one element", oar_shape_text(&x->shape).text);
  }
  oar_operand_like(oar_out(call, 0), x);
  return OAR_OK;
}

static oar_status increment_run(oar_call *call) {
  const double step = ((const increment_attrs *)call->attrs)->step;
  const oar_operand *x = oar_in(call, 0);
  void *out = oar_out(call, 0)->data;
  if (oar_dtype_is_float(x->dtype)) {
    oar_cast(&(double){oar_load_real(x->data, x->dtype, 0) + step}, OAR_F64, out, x->dtype, 1);
  } else {
    const uint64_t sum = (uint64_t)oar_load_integer(x->data, x->dtype, 0) +
                         (uint64_t)oar_load_integer(&step, OAR_F64, 0);
    oar_cast(&sum, OAR_U64, out, x->dtype, 1);
  }
  return OAR_OK;
}

OAR_OP_FAMILY(increment,
              {.name = "increment",
               .inputs = {{"X", .types = OAR_INDEX_TYPES | OAR_TYPE(OAR_F32) | OAR_TYPE(OAR_F64)}},
               .outputs = {{"Out"}},
               OAR_ATTRS(increment_attrs, increment_specs),
               .infer = increment_infer,
               .run = increment_run});
