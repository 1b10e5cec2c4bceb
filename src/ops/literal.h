/* Elements that a program spells out in attributes. */
#ifndef OAR_OPS_LITERAL_H
#define OAR_OPS_LITERAL_H

#include "graph/op.h"

/* Paddle has a list for each type, of which one is filled. */
typedef struct {
  oar_ints integers[3];
  oar_floats reals[4];
} oar_literal;

/* The attributes behind the field `literal` of `owner`. */
#define OAR_LITERAL_ATTRS(owner)                                     \
  OAR_ATTR_AS("bool_values", INTS, owner, literal.integers[0]),      \
      OAR_ATTR_AS("int32_values", INTS, owner, literal.integers[1]), \
      OAR_ATTR_AS("int64_values", INTS, owner, literal.integers[2]), \
      OAR_ATTR_AS("fp16_values", FLOATS, owner, literal.reals[0]),   \
      OAR_ATTR_AS("fp32_values", FLOATS, owner, literal.reals[1]),   \
      OAR_ATTR_AS("fp64_values", FLOATS, owner, literal.reals[2]),   \
      OAR_ATTR_AS("values", FLOATS, owner, literal.reals[3])

/* Gives the shape of `dims`, and checks that the literal fills it. */
oar_status oar_literal_shape(const oar_literal *literal, oar_ints dims, oar_shape *shape,
                             oar_error *err);
void oar_literal_store(const oar_literal *literal, oar_dtype dtype, void *target);

/* Room for one element of any type. */
typedef struct {
  double parts[2];
} oar_element;

oar_element oar_element_of(oar_scalar value, oar_dtype dtype);

#endif
