/* The PIR reader's table of values. */
#include <inttypes.h>
#include <stdio.h>

#include "graph/pir_reader.h"

typedef struct {
  int64_t number;
  char text[24];
} value_id;

/* A block's arguments have their ids under another key. */
static value_id id_of(json_object *entry) {
  json_object *number = oar_pir_member(entry, "%");
  value_id id = {json_object_get_int64(number ? number : oar_pir_member(entry, "#"))};
  (void)snprintf(id.text, sizeof id.text, "%" PRId64, id.number);
  return id;
}

oar_status oar_pir_find(oar_pir_reader *r, json_object *operand, oar_pir_value **value) {
  const value_id id = id_of(operand);
  *value = oar_map_get(&r->values, id.text);
  if (*value || id.number == 0) return OAR_OK;
  return oar_fail(r->err, OAR_DAMAGED, "it reads value %s, which nothing has defined", id.text);
}

oar_status oar_pir_define(oar_pir_reader *r, json_object *result, oar_pir_value *value) {
  const value_id id = id_of(result);
  if (id.number == 0) return OAR_OK;
  if (oar_map_get(&r->values, id.text)) {
    return oar_fail(r->err, OAR_DAMAGED, "value %s is defined twice", id.text);
  }
  const char *key = oar_zone_strdup(&r->zone, id.text);
  return key && oar_map_put(&r->values, key, value) ? OAR_OK : oar_fail_memory(r->err);
}

static oar_status declare_one(oar_pir_reader *r, json_object *type, const char *name,
                              oar_pir_value **value) {
  *value = OAR_ZONE_NEW(&r->zone, oar_pir_value, 1);
  oar_var_desc *var = oar_block_desc_declare(r->program, r->block, name);
  if (!*value || !var) return oar_fail_memory(r->err);
  **value = (oar_pir_value){var, .block = r->block};
  return oar_pir_read_type(type, var, r->err);
}

oar_status oar_pir_declare(oar_pir_reader *r, json_object *result, const char *stem,
                           oar_pir_value **value) {
  const value_id id = id_of(result);
  json_object *type = oar_pir_member(result, "TT");
  char name[128];
  *value = NULL;
  if (id.number == 0) return OAR_OK;
  if (!oar_pir_has_tag(type, "0.t_vec")) {
    (void)snprintf(name, sizeof name, "%.64s:%s", stem, id.text);
    OAR_TRY(declare_one(r, type, name, value));
    return oar_pir_define(r, result, *value);
  }

  json_object *types = oar_pir_member(type, "D");
  oar_pir_value *list = *value = OAR_ZONE_NEW(&r->zone, oar_pir_value, 1);
  oar_pir_value **items = OAR_ZONE_NEW(&r->zone, oar_pir_value *, oar_pir_length(types));
  if (!list || !items) return oar_fail_memory(r->err);
  *list = (oar_pir_value){.count = oar_pir_length(types), items};
  for (size_t i = 0; i < list->count; i++) {
    (void)snprintf(name, sizeof name, "%.64s:%s.%zu", stem, id.text, i);
    OAR_TRY(declare_one(r, oar_pir_item(types, i), name, &items[i]));
  }
  return oar_pir_define(r, result, list);
}

oar_status oar_pir_append(oar_pir_reader *r, oar_block_desc *block, const oar_op_desc *op) {
  oar_op_desc *added = oar_block_desc_append(r->program, block, op->type);
  if (!added) return oar_fail_memory(r->err);
  *added = (oar_op_desc){added->type, op->inputs, op->outputs, op->attr_count, op->attrs};
  return OAR_OK;
}

oar_status oar_pir_use(oar_pir_reader *r, oar_pir_value *value, oar_strings *names) {
  const size_t count = value->var ? 1 : value->count;
  const char **items = OAR_ZONE_NEW(&r->zone, const char *, count);
  if (!items) return oar_fail_memory(r->err);
  for (size_t i = 0; i < count; i++) {
    oar_pir_value *item = value->var ? value : value->items[i];
    if (item->pending) OAR_TRY(oar_pir_append(r, item->block, item->pending));
    item->pending = NULL;
    items[i] = item->var->name;
  }
  *names = (oar_strings){count, items};
  return OAR_OK;
}
