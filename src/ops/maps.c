#include "ops/maps.h"

oar_status oar_maps_init(oar_call *call, oar_maps *maps, oar_operand *x, int rank, int format) {
  const oar_shape *shape = &x->shape;
  if (shape->rank != rank + 2) {
    return oar_reject(call, "the input is %s, but must have %d axes", oar_shape_text(shape).text,
                      rank + 2);
  }
  const bool named_last = format % 2 == 1;
  if (named_last) x->layout = OAR_DENSE;
  *maps =
      (oar_maps){rank, named_last ? 1 : 2, shape->dims[0], shape->dims[named_last ? rank + 1 : 1]};
  for (int axis = 0; axis < OAR_MAP_AXES; axis++) {
    const int index = axis - (OAR_MAP_AXES - rank);
    maps->in[axis] = maps->out[axis] = index < 0 ? 1 : shape->dims[maps->first_axis + index];
  }
  if (!named_last && x->layout == OAR_DENSE) {
    maps->images *= maps->channels;
    maps->channels = 1;
  }
  return OAR_OK;
}

oar_status oar_maps_output(oar_call *call, const oar_maps *maps, const oar_operand *x,
                           oar_operand *out) {
  oar_operand_like(out, x);
  for (int index = 0; index < maps->rank; index++) {
    out->shape.dims[maps->first_axis + index] = maps->out[OAR_MAP_AXES - maps->rank + index];
  }
  OAR_TRY(oar_shape_check(&out->shape, out->dtype, call->err));
  if (oar_count(x) == 0 && oar_count(out) > 0) {
    return oar_reject(call, "the input is %s, which has no pixels", oar_shape_text(&x->shape).text);
  }
  return OAR_OK;
}
