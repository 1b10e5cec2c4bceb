#include "base/float_mode.h"
#include "base/memory.h"
#include "graph/program_file.h"
#include "program_desc.pb-c.h"

/* The messages borrow the program's text and lists, and never change them. After a failed
 * allocation they are left unfinished, and are not packed. */
typedef struct {
  oar_zone zone;
  bool out_of_memory;
} writer;

static void *allocate(writer *w, size_t count, size_t size) {
  void *memory = oar_zone_alloc(&w->zone, count, size);
  if (!memory) w->out_of_memory = true;
  return memory;
}

static void *new_message(writer *w, const ProtobufCMessageDescriptor *descriptor) {
  void *message = allocate(w, 1, descriptor->sizeof_message);
  if (message) protobuf_c_message_init(descriptor, message);
  return message;
}

static Oar__Pb__LodTensor *write_tensor(writer *w, const oar_var_desc *var) {
  Oar__Pb__LodTensor *m = new_message(w, &oar__pb__lod_tensor__descriptor);
  Oar__Pb__Tensor *tensor = new_message(w, &oar__pb__tensor__descriptor);
  if (!m || !tensor) return NULL;
  tensor->dtype = oar_dtype_to_paddle(var->dtype ? var->dtype : OAR_F32);
  tensor->n_dims = (size_t)oar_max(var->shape.rank, 0);
  tensor->dims = (int64_t *)var->shape.dims;
  m->tensor = tensor;
  m->has_lod_level = true;
  m->lod_level = var->lod_level;
  return m;
}

static Oar__Pb__Var *write_var(writer *w, const oar_var_desc *var) {
  Oar__Pb__Var *m = new_message(w, &oar__pb__var__descriptor);
  Oar__Pb__VarType *type = new_message(w, &oar__pb__var_type__descriptor);
  Oar__Pb__LodTensor *tensor = write_tensor(w, var);
  if (!m || !type || !tensor) return NULL;
  type->kind = var->kind;
  if (var->kind == OAR_DESC_TENSOR) type->tensor = tensor;
  if (var->kind == OAR_DESC_TENSOR_ARRAY) type->tensor_array = tensor;
  if (var->kind == OAR_DESC_SELECTED_ROWS) type->selected_rows = tensor->tensor;
  m->name = (char *)var->name;
  m->type = type;
  m->has_persistable = true;
  m->persistable = var->persistable;
  m->has_need_check_feed = m->need_check_feed = var->need_check_feed;
  m->has_is_parameter = m->is_parameter = var->is_parameter;
  m->has_stop_gradient = m->stop_gradient = var->stop_gradient;
  return m;
}

static int32_t *narrow_ints(writer *w, const oar_attr_desc *attr) {
  int32_t *values = allocate(w, attr->count, sizeof *values);
  for (size_t i = 0; values && i < attr->count; i++) values[i] = (int32_t)attr->ints[i];
  return values;
}

static float *narrow_reals(writer *w, const oar_attr_desc *attr) {
  float *values = allocate(w, attr->count, sizeof *values);
  for (size_t i = 0; values && i < attr->count; i++) values[i] = (float)attr->reals[i];
  return values;
}

/* Integers that do not fit 32 bits take the wider kind. */
static oar_attr_desc_kind stored_kind(const oar_attr_desc *attr) {
  if (attr->kind != OAR_DESC_INT && attr->kind != OAR_DESC_INTS) return attr->kind;
  for (size_t i = 0; i < attr->count; i++) {
    if (attr->ints[i] == (int32_t)attr->ints[i]) continue;
    return attr->kind == OAR_DESC_INT ? OAR_DESC_LONG : OAR_DESC_LONGS;
  }
  return attr->kind;
}

static Oar__Pb__Attr *write_attr(writer *w, const oar_attr_desc *attr) {
  Oar__Pb__Attr *m = new_message(w, &oar__pb__attr__descriptor);
  if (!m) return NULL;
  const size_t count = attr->count;
  const bool any = count > 0;
  const int64_t integer = any && attr->ints ? attr->ints[0] : 0;
  const double real = any && attr->reals ? attr->reals[0] : 0;
  char **texts = (char **)attr->strings;
  m->name = (char *)attr->name;
  m->kind = stored_kind(attr);
  switch ((oar_attr_desc_kind)m->kind) {
    case OAR_DESC_INT: m->has_int32_value = any, m->int32_value = (int32_t)integer; break;
    case OAR_DESC_LONG: m->has_int64_value = any, m->int64_value = integer; break;
    case OAR_DESC_BOOLEAN: m->has_bool_value = any, m->bool_value = integer != 0; break;
    case OAR_DESC_BLOCK: m->has_block = any, m->block = (int32_t)integer; break;
    case OAR_DESC_FLOAT: m->has_float_value = any, m->float_value = (float)real; break;
    case OAR_DESC_FLOAT64: m->has_double_value = any, m->double_value = real; break;
    case OAR_DESC_STRING: m->text = any ? texts[0] : NULL; break;
    case OAR_DESC_VAR: m->var = any ? texts[0] : NULL; break;
    case OAR_DESC_INTS: m->n_int32s = count, m->int32s = narrow_ints(w, attr); break;
    case OAR_DESC_BOOLEANS: m->n_bools = count, m->bools = narrow_ints(w, attr); break;
    case OAR_DESC_BLOCKS: m->n_blocks = count, m->blocks = narrow_ints(w, attr); break;
    case OAR_DESC_LONGS: m->n_int64s = count, m->int64s = (int64_t *)attr->ints; break;
    case OAR_DESC_FLOATS: m->n_floats = count, m->floats = narrow_reals(w, attr); break;
    case OAR_DESC_FLOAT64S: m->n_doubles = count, m->doubles = (double *)attr->reals; break;
    case OAR_DESC_STRINGS: m->n_texts = count, m->texts = texts; break;
    case OAR_DESC_VARS: m->n_vars = count, m->vars = texts; break;
  }
  return m;
}

static Oar__Pb__Slot **write_slots(writer *w, const oar_slot_descs *slots) {
  Oar__Pb__Slot **messages = allocate(w, slots->count, sizeof(Oar__Pb__Slot *));
  for (size_t i = 0; messages && i < slots->count; i++) {
    Oar__Pb__Slot *m = messages[i] = new_message(w, &oar__pb__slot__descriptor);
    if (!m) return NULL;
    m->name = (char *)slots->items[i].name;
    m->n_vars = slots->items[i].vars.count;
    m->vars = (char **)slots->items[i].vars.items;
  }
  return messages;
}

static Oar__Pb__Op *write_op(writer *w, const oar_op_desc *op) {
  Oar__Pb__Op *m = new_message(w, &oar__pb__op__descriptor);
  if (!m) return NULL;
  m->type = (char *)op->type;
  m->n_inputs = op->inputs.count;
  m->inputs = write_slots(w, &op->inputs);
  m->n_outputs = op->outputs.count;
  m->outputs = write_slots(w, &op->outputs);
  m->n_attrs = op->attr_count;
  m->attrs = allocate(w, op->attr_count, sizeof(Oar__Pb__Attr *));
  for (size_t i = 0; m->attrs && i < m->n_attrs; i++) m->attrs[i] = write_attr(w, &op->attrs[i]);
  return m;
}

static Oar__Pb__Block *write_block(writer *w, const oar_block_desc *block) {
  Oar__Pb__Block *m = new_message(w, &oar__pb__block__descriptor);
  if (!m) return NULL;
  m->index = (int32_t)block->index;
  m->parent = block->parent ? (int32_t)block->parent->index : -1;
  m->n_vars = block->var_count;
  m->vars = allocate(w, block->var_count, sizeof(Oar__Pb__Var *));
  for (size_t i = 0; m->vars && i < m->n_vars; i++) m->vars[i] = write_var(w, block->vars[i]);
  m->n_ops = block->op_count;
  m->ops = allocate(w, block->op_count, sizeof(Oar__Pb__Op *));
  for (size_t i = 0; m->ops && i < m->n_ops; i++) m->ops[i] = write_op(w, block->ops[i]);
  return m;
}

static oar_status check_types(const oar_program *program, oar_error *err) {
  for (size_t b = 0; b < program->block_count; b++) {
    for (size_t i = 0; i < program->blocks[b]->var_count; i++) {
      const oar_var_desc *var = program->blocks[b]->vars[i];
      if (!var->dtype || oar_dtype_to_paddle(var->dtype) >= 0) continue;
      return oar_fail(err, OAR_INVALID_ARGUMENT, "variable '%s' is %s, which Paddle lacks",
                      var->name, oar_dtype_name(var->dtype));
    }
  }
  return OAR_OK;
}

oar_status oar_program_encode(const oar_program *program, void **bytes, size_t *size,
                              oar_error *err) {
  OAR_USE_DEFAULT_FLOAT_MODE();
  *bytes = NULL;
  OAR_TRY(check_types(program, err));
  writer w = {0};
  Oar__Pb__Program m = OAR__PB__PROGRAM__INIT;
  Oar__Pb__Version version = OAR__PB__VERSION__INIT;
  Oar__Pb__OpVersions op_versions = OAR__PB__OP_VERSIONS__INIT;
  /* Every release accepts version 0. The map, though empty, tells readers that the operators behave
   * as from Paddle 2.0, and that their values are in lists by type. */
  version.has_number = true;
  m.version = &version;
  if (!program->origin.lacks_op_versions) m.op_versions = &op_versions;
  m.n_blocks = program->block_count;
  m.blocks = allocate(&w, m.n_blocks, sizeof(Oar__Pb__Block *));
  for (size_t b = 0; m.blocks && b < m.n_blocks; b++) {
    m.blocks[b] = write_block(&w, program->blocks[b]);
  }
  if (!w.out_of_memory) *bytes = oar_malloc(oar__pb__program__get_packed_size(&m));
  if (*bytes) *size = oar__pb__program__pack(&m, *bytes);
  oar_zone_clear(&w.zone);
  return *bytes ? OAR_OK : oar_fail_memory(err);
}
