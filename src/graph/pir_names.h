/* How each PIR operator is written as one of the registry's. */
#ifndef OAR_GRAPH_PIR_NAMES_H
#define OAR_GRAPH_PIR_NAMES_H

#include "base/common.h"

/* The last three fields are lists of words.
 *   operands  In order: an input slot; "@name" for an attribute; "-" for one with no effect.
 *             The in-place variant changes the first, or the one marked "&". An operator whose
 *             first is marked is always in place.
 *   results   In order: an output slot, or "-". Those beyond the list are not computed.
 *   attrs     "old>new" renames, and others keep their names. "name=value" sets one to "true" or
 *             "false", or with "$" to the element type of the first result. */
typedef struct {
  const char *name;
  const char *type; /* NULL if it is the same */
  const char *operands, *results, *attrs;
} oar_pir_mapping;

/* In no particular order; NULL past the last. */
const oar_pir_mapping *oar_pir_mapping_at(size_t index);

#endif
