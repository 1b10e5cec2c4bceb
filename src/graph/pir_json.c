#include "graph/pir_json.h"

#include <math.h>
#include <string.h>

json_object *oar_pir_member(json_object *object, const char *key) {
  json_object *member = NULL;
  json_object_object_get_ex(object, key, &member);
  return member;
}

size_t oar_pir_length(json_object *list) {
  return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

json_object *oar_pir_item(json_object *list, size_t index) {
  return index < oar_pir_length(list) ? json_object_array_get_idx(list, index) : NULL;
}

const char *oar_pir_text(json_object *string) {
  return json_object_is_type(string, json_type_string) ? json_object_get_string(string) : "";
}

json_object *oar_pir_attr_payload(json_object *attrs, const char *name) {
  for (size_t i = 0; i < oar_pir_length(attrs); i++) {
    json_object *attr = oar_pir_item(attrs, i);
    if (strcmp(oar_pir_text(oar_pir_member(attr, "N")), name) != 0) continue;
    return oar_pir_member(oar_pir_member(attr, "AT"), "D");
  }
  return NULL;
}

static oar_dtype element_type(json_object *type) {
  static const struct {
    const char *tag;
    oar_dtype dtype;
  } types[] = {
      {"0.t_f32", OAR_F32},        {"0.t_i64", OAR_I64},
      {"0.t_i32", OAR_I32},        {"0.t_bool", OAR_BOOL},
      {"0.t_i8", OAR_I8},          {"0.t_ui8", OAR_U8},
      {"0.t_i16", OAR_I16},        {"0.t_index", OAR_I64},
      {"0.t_f16", OAR_F16},        {"0.t_bf16", OAR_BF16},
      {"0.t_f64", OAR_F64},        {"0.t_c64", OAR_C64},
      {"0.t_c128", OAR_C128},      {"0.t_f8e4m3fn", OAR_F8_E4M3},
      {"0.t_f8e5m2", OAR_F8_E5M2},
  };
  const char *tag = oar_pir_tag(type);
  for (size_t i = 0; i < OAR_COUNT_OF(types); i++) {
    if (strcmp(tag, types[i].tag) == 0) return types[i].dtype;
  }
  return OAR_NO_DTYPE;
}

oar_status oar_pir_read_type(json_object *type, oar_var_desc *var, oar_error *err) {
  json_object *fields = oar_pir_member(type, "D");
  var->dtype = element_type(oar_pir_item(fields, 0));
  if (oar_pir_has_tag(type, "1.t_dense_tensor_array")) var->kind = OAR_DESC_TENSOR_ARRAY;
  if (oar_pir_has_tag(type, "1.t_selected_rows")) var->kind = OAR_DESC_SELECTED_ROWS;
  if (!oar_pir_has_tag(type, "0.t_dtensor")) return OAR_OK;

  json_object *dims = oar_pir_item(fields, 1);
  const size_t rank = oar_pir_length(dims);
  if (rank > OAR_MAX_RANK) {
    return oar_fail(err, OAR_UNIMPLEMENTED, "'%s' has %zu axes, and the most is %d", var->name,
                    rank, OAR_MAX_RANK);
  }
  var->shape.rank = (int)rank;
  for (size_t axis = 0; axis < rank; axis++) {
    var->shape.dims[axis] = json_object_get_int64(oar_pir_item(dims, axis));
  }
  return OAR_OK;
}

typedef enum { ATOM_UNKNOWN, ATOM_BOOL, ATOM_INT, ATOM_FLOAT, ATOM_DOUBLE, ATOM_TEXT } atom_kind;

typedef struct {
  atom_kind kind;
  int64_t integer;
  double real;
  const char *text;
} atom;

static atom integer_atom(atom_kind kind, int64_t value) {
  return (atom){kind, value, (double)value};
}

static atom number_atom(json_object *number) {
  switch (json_object_get_type(number)) {
    case json_type_boolean: return integer_atom(ATOM_BOOL, json_object_get_boolean(number));
    case json_type_int: return integer_atom(ATOM_INT, json_object_get_int64(number));
    case json_type_double: return (atom){ATOM_DOUBLE, .real = json_object_get_double(number)};
    default: return (atom){0};
  }
}

/* JSON has no infinity or NaN, so those are spelled out under another key. */
static atom real_atom(json_object *value, atom_kind kind) {
  const atom number = number_atom(oar_pir_member(value, "D"));
  if (number.kind) return (atom){kind, .real = number.real};
  const char *name = oar_pir_text(oar_pir_member(value, "VD"));
  if (strcmp(name, "NaN") == 0) return (atom){kind, .real = NAN};
  if (strcmp(name, "INF") == 0) return (atom){kind, .real = INFINITY};
  return strcmp(name, "-INF") == 0 ? (atom){kind, .real = -INFINITY} : number;
}

/* `*expected` tells a malformed value from one of a kind that is not needed. */
static atom read_atom(json_object *value, bool *expected) {
  json_object *payload = oar_pir_member(value, "D");
  *expected = true;
  if (oar_pir_has_tag(value, "0.a_i32") || oar_pir_has_tag(value, "0.a_i64") ||
      oar_pir_has_tag(value, "0.a_bool") || oar_pir_has_tag(value, "0.a_index")) {
    return number_atom(payload);
  }
  if (oar_pir_has_tag(value, "0.a_f32")) return real_atom(value, ATOM_FLOAT);
  if (oar_pir_has_tag(value, "0.a_f64")) return real_atom(value, ATOM_DOUBLE);
  if (oar_pir_has_tag(value, "0.a_str") || oar_pir_has_tag(value, "1.a_layout")) {
    return (atom){ATOM_TEXT, .text = oar_pir_text(payload)};
  }
  if (oar_pir_has_tag(value, "1.a_dtype")) {
    return integer_atom(ATOM_INT, oar_dtype_to_paddle(oar_dtype_from_name(oar_pir_text(payload))));
  }
  if (oar_pir_has_tag(value, "1.a_scalar")) {
    return number_atom(oar_pir_length(payload) == 2 ? oar_pir_item(payload, 1) : NULL);
  }
  *expected = oar_pir_has_tag(value, "0.a_c64") || oar_pir_has_tag(value, "0.a_c128");
  return (atom){0};
}

oar_status oar_pir_read_attr(json_object *value, oar_zone *zone, oar_attr_desc *attr, bool *known,
                             oar_error *err) {
  static const oar_attr_desc_kind kinds[][2] = {
      [ATOM_UNKNOWN] = {OAR_DESC_INT, OAR_DESC_INTS},
      [ATOM_BOOL] = {OAR_DESC_BOOLEAN, OAR_DESC_BOOLEANS},
      [ATOM_INT] = {OAR_DESC_INT, OAR_DESC_INTS},
      [ATOM_FLOAT] = {OAR_DESC_FLOAT, OAR_DESC_FLOATS},
      [ATOM_DOUBLE] = {OAR_DESC_FLOAT64, OAR_DESC_FLOAT64S},
      [ATOM_TEXT] = {OAR_DESC_STRING, OAR_DESC_STRINGS},
  };
  json_object *payload = oar_pir_member(value, "D");
  const bool is_plain_list = oar_pir_has_tag(value, "1.a_intarray");
  const bool is_list = is_plain_list || oar_pir_has_tag(value, "0.a_array");
  const size_t count = is_list ? oar_pir_length(payload) : 1;
  int64_t *ints = OAR_ZONE_NEW(zone, int64_t, count);
  double *reals = OAR_ZONE_NEW(zone, double, count);
  const char **texts = OAR_ZONE_NEW(zone, const char *, count);
  if (!ints || !reals || !texts) return oar_fail_memory(err);

  atom_kind widest = ATOM_UNKNOWN;
  *known = true;
  for (size_t i = 0; i < count; i++) {
    json_object *item = is_list ? oar_pir_item(payload, i) : value;
    const atom one = is_plain_list ? number_atom(item) : read_atom(item, known);
    if (!*known) return OAR_OK;
    if (!one.kind || (i > 0 && (one.kind == ATOM_TEXT) != (widest == ATOM_TEXT))) {
      return oar_fail(err, OAR_DAMAGED,
                      "attribute '%s' is not a real number, text or a list of them", attr->name);
    }
    if (one.kind > widest) widest = one.kind;
    ints[i] = one.integer;
    reals[i] = one.real;
    texts[i] = one.text;
  }
  *attr = (oar_attr_desc){attr->name, kinds[widest][is_list], count, ints, reals, texts};
  return OAR_OK;
}
