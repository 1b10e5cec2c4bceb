#include <string.h>

#include "graph/program_desc.h"
#include "graph/program_file.h"
#include "program_desc.pb-c.h"

enum { ATTR_SCALAR = 16, ATTR_SCALARS = 17 };
enum { SCALAR_BOOLEAN = 1, SCALAR_LONG = 2, SCALAR_FLOAT64 = 3 };

#define FIRST_VERSION_WITH_0D 2005000

typedef struct {
  oar_program *program;
  oar_zone scratch; /* the parsed messages */
  bool out_of_memory;
  bool has_0d; /* a tensor declared with no sizes is 0-d, and not of unknown rank */
  oar_error *err;
} reader;

static void *allocate(void *arg, size_t bytes) {
  reader *r = arg;
  void *memory = oar_zone_alloc(&r->scratch, 1, bytes);
  if (!memory) r->out_of_memory = true;
  return memory;
}

static void keep(void *arg, void *memory) { (void)arg, (void)memory; }

static oar_status read_var(reader *r, oar_block_desc *block, const Oar__Pb__Var *message) {
  oar_var_desc *var = oar_block_desc_declare(r->program, block, message->name);
  if (!var) return oar_fail_memory(r->err);
  const Oar__Pb__VarType *type = message->type;
  var->kind = type->kind;
  var->persistable = message->persistable;
  var->is_parameter = message->is_parameter;
  var->stop_gradient = message->stop_gradient;
  var->need_check_feed = message->need_check_feed;

  const Oar__Pb__LodTensor *lod_tensor = type->tensor ? type->tensor : type->tensor_array;
  const Oar__Pb__Tensor *tensor = lod_tensor ? lod_tensor->tensor : type->selected_rows;
  if (!tensor) return OAR_OK;
  var->dtype = oar_dtype_from_paddle(tensor->dtype);
  var->lod_level = lod_tensor ? lod_tensor->lod_level : 0;
  if (tensor->n_dims == 0 && !r->has_0d) return OAR_OK;
  const oar_status status =
      oar_shape_init(&var->shape, (int64_t)tensor->n_dims, tensor->dims, r->err);
  return oar_error_context(r->err, status, "variable '%s'", var->name);
}

/* These convert a list to the types of oar_attr_desc. A failure shows in `out_of_memory`. */
static void take_ints(reader *r, oar_attr_desc *attr, const int32_t *values, size_t count) {
  int64_t *ints = allocate(r, count * sizeof *ints);
  for (size_t i = 0; ints && i < count; i++) ints[i] = values[i];
  attr->ints = ints;
  attr->count = count;
}

static void take_floats(reader *r, oar_attr_desc *attr, const float *values, size_t count) {
  double *reals = allocate(r, count * sizeof *reals);
  for (size_t i = 0; reals && i < count; i++) reals[i] = values[i];
  attr->reals = reals;
  attr->count = count;
}

static void take_texts(oar_attr_desc *attr, char *const *texts, size_t count) {
  attr->strings = (const char *const *)texts;
  attr->count = count;
}

static oar_status take_scalars(reader *r, oar_attr_desc *attr, Oar__Pb__Scalar *const *scalars,
                               size_t count, bool is_list) {
  int64_t *ints = allocate(r, count * sizeof *ints);
  double *reals = allocate(r, count * sizeof *reals);
  if (!ints || !reals) return oar_fail_memory(r->err);
  bool all_integers = true;
  for (size_t i = 0; i < count; i++) {
    const Oar__Pb__Scalar *scalar = scalars[i];
    if (scalar->kind == SCALAR_BOOLEAN || scalar->kind == SCALAR_LONG) {
      ints[i] = scalar->kind == SCALAR_LONG ? scalar->integer : scalar->truth;
      reals[i] = (double)ints[i];
    } else if (scalar->kind == SCALAR_FLOAT64 || (scalar->pair && scalar->pair->imaginary == 0)) {
      reals[i] = scalar->kind == SCALAR_FLOAT64 ? scalar->real : scalar->pair->real;
      all_integers = false;
    } else {
      return oar_fail(r->err, OAR_UNIMPLEMENTED, "attribute '%s' is a complex number", attr->name);
    }
  }
  const oar_attr_desc_kind kinds[2][2] = {{OAR_DESC_FLOAT64, OAR_DESC_FLOAT64S},
                                          {OAR_DESC_LONG, OAR_DESC_LONGS}};
  *attr = (oar_attr_desc){attr->name, kinds[all_integers][is_list], count, ints, reals};
  return OAR_OK;
}

static oar_status read_attr(reader *r, oar_op_desc *op, const Oar__Pb__Attr *m) {
  oar_attr_desc attr = {m->name, m->kind, 1, &m->int64_value, &m->double_value};
  switch (m->kind) {
    case OAR_DESC_LONG:
    case OAR_DESC_FLOAT64: break;
    case OAR_DESC_INT: take_ints(r, &attr, &m->int32_value, 1); break;
    case OAR_DESC_BOOLEAN: take_ints(r, &attr, &m->bool_value, 1); break;
    case OAR_DESC_BLOCK: take_ints(r, &attr, &m->block, 1); break;
    case OAR_DESC_INTS: take_ints(r, &attr, m->int32s, m->n_int32s); break;
    case OAR_DESC_BOOLEANS: take_ints(r, &attr, m->bools, m->n_bools); break;
    case OAR_DESC_BLOCKS: take_ints(r, &attr, m->blocks, m->n_blocks); break;
    case OAR_DESC_FLOAT: take_floats(r, &attr, &m->float_value, 1); break;
    case OAR_DESC_FLOATS: take_floats(r, &attr, m->floats, m->n_floats); break;
    case OAR_DESC_LONGS: attr.ints = m->int64s, attr.count = m->n_int64s; break;
    case OAR_DESC_FLOAT64S: attr.reals = m->doubles, attr.count = m->n_doubles; break;
    case OAR_DESC_STRING: take_texts(&attr, &m->text, m->text != NULL); break;
    case OAR_DESC_STRINGS: take_texts(&attr, m->texts, m->n_texts); break;
    case OAR_DESC_VAR: take_texts(&attr, &m->var, m->var != NULL); break;
    case OAR_DESC_VARS: take_texts(&attr, m->vars, m->n_vars); break;
    case ATTR_SCALAR: OAR_TRY(take_scalars(r, &attr, &m->scalar, m->scalar != NULL, false)); break;
    case ATTR_SCALARS: OAR_TRY(take_scalars(r, &attr, m->scalars, m->n_scalars, true)); break;
    default:
      return oar_fail(r->err, OAR_UNIMPLEMENTED, "attribute '%s' has the unknown type %d", m->name,
                      m->kind);
  }
  if (r->out_of_memory || !oar_op_desc_set_attr(r->program, op, &attr)) {
    return oar_fail_memory(r->err);
  }
  return OAR_OK;
}

static bool read_slots(reader *r, oar_slot_descs *slots, Oar__Pb__Slot *const *messages,
                       size_t count) {
  for (size_t i = 0; i < count; i++) {
    const oar_strings vars = {messages[i]->n_vars, (const char *const *)messages[i]->vars};
    if (!oar_slot_descs_set(r->program, slots, messages[i]->name, vars)) return false;
  }
  return true;
}

void oar_op_desc_name_values_by_type(oar_op_desc *op) {
  static const char *const names[OAR_DTYPE_COUNT] = {
      [OAR_BOOL] = "bool_values", [OAR_I8] = "int32_values",  [OAR_U8] = "int32_values",
      [OAR_I16] = "int32_values", [OAR_I32] = "int32_values", [OAR_I64] = "int64_values",
      [OAR_F64] = "fp64_values",
  };
  if (strcmp(op->type, "assign_value") != 0 && strcmp(op->type, "set_value") != 0) return;
  oar_attr_desc *values = oar_op_desc_find_attr(op, "values");
  if (!values || values->count == 0) return;
  const char *name = names[oar_dtype_from_paddle(oar_op_desc_int(op, "dtype", -1))];
  if (!name) name = "fp32_values";
  oar_attr_desc *stale = oar_op_desc_find_attr(op, name);
  values->name = name;
  if (stale) *stale = op->attrs[--op->attr_count];
}

/* Spells out where Paddle 1.x computes differently from the operators' defaults. */
static bool mark_behaviour_of_1x(reader *r, oar_op_desc *op) {
  static const struct {
    const char *type, *attr;
  } differences[] = {
      {"elementwise_floordiv", "truncate"},
      {"elementwise_mod", "truncate"},
      {"pool2d", "count_overhang"},
      {"pool3d", "count_overhang"},
  };
  for (size_t i = 0; i < OAR_COUNT_OF(differences); i++) {
    const char *attr = differences[i].attr;
    if (strcmp(op->type, differences[i].type) == 0 && !oar_op_desc_find_attr(op, attr)) {
      return oar_op_desc_set_int(r->program, op, attr, OAR_DESC_BOOLEAN, true);
    }
  }
  return true;
}

static oar_status read_op(reader *r, oar_block_desc *block, const Oar__Pb__Op *message) {
  OAR_TRY(
      oar_op_desc_check_size(message->n_inputs + message->n_outputs + message->n_attrs, r->err));
  oar_op_desc *op = oar_block_desc_append(r->program, block, message->type);
  if (!op || !read_slots(r, &op->inputs, message->inputs, message->n_inputs) ||
      !read_slots(r, &op->outputs, message->outputs, message->n_outputs)) {
    return oar_fail_memory(r->err);
  }
  for (size_t i = 0; i < message->n_attrs; i++) {
    /* The Python stack that built the operator is most of a file's bytes, and has no effect. */
    if (strcmp(message->attrs[i]->name, "op_callstack") == 0) continue;
    OAR_TRY(read_attr(r, op, message->attrs[i]));
  }
  oar_op_desc_name_values_by_type(op);
  if (r->program->origin.lacks_op_versions && !mark_behaviour_of_1x(r, op)) {
    return oar_fail_memory(r->err);
  }
  return OAR_OK;
}

static oar_status add_sub_block(reader *r, const Oar__Pb__Block *message) {
  oar_program *program = r->program;
  if (message->parent < 0 || (size_t)message->parent >= program->block_count) {
    return oar_fail(r->err, OAR_DAMAGED, "block %zu has the parent %d", program->block_count,
                    message->parent);
  }
  oar_block_desc *parent = program->blocks[message->parent];
  OAR_TRY(oar_block_desc_check_depth(parent, r->err));
  return oar_program_new_block(program, parent) ? OAR_OK : oar_fail_memory(r->err);
}

static oar_status read_program(reader *r, const Oar__Pb__Program *message) {
  if (r->out_of_memory) return oar_fail_memory(r->err);
  if (!message || message->n_blocks == 0) {
    return oar_fail(r->err, OAR_DAMAGED, "the ProgramDesc is cut short or corrupt");
  }
  const int64_t version = message->version ? message->version->number : 0;
  r->program->origin = (oar_program_origin){"ProgramDesc", version, !message->op_versions};
  r->has_0d = message->op_versions && (version == 0 || version >= FIRST_VERSION_WITH_0D);

  for (size_t b = 0; b < message->n_blocks; b++) {
    const Oar__Pb__Block *source = message->blocks[b];
    if (b > 0) OAR_TRY(add_sub_block(r, source));
    oar_block_desc *block = r->program->blocks[b];
    for (size_t i = 0; i < source->n_vars; i++) OAR_TRY(read_var(r, block, source->vars[i]));
    for (size_t i = 0; i < source->n_ops; i++) {
      OAR_TRY(oar_error_context(r->err, read_op(r, block, source->ops[i]), "operator '%s'",
                                source->ops[i]->type));
    }
  }
  return OAR_OK;
}

/* A file starts with the tag and length of its first block, and then that block's index, 0. */
bool oar_program_desc_recognise(const void *start, size_t size) {
  const unsigned char *bytes = start;
  size_t length_end = 1;
  while (length_end < size && length_end < 5 && bytes[length_end] & 0x80) length_end++;
  return size > length_end + 2 && bytes[0] == 0x0A && bytes[length_end + 1] == 0x08 &&
         bytes[length_end + 2] == 0;
}

oar_status oar_program_desc_read(const void *bytes, size_t size, oar_program *program,
                                 oar_error *err) {
  reader r = {.program = program, .err = err};
  ProtobufCAllocator allocator = {allocate, keep, &r};
  const oar_status status = read_program(&r, oar__pb__program__unpack(&allocator, size, bytes));
  oar_zone_clear(&r.scratch);
  return status;
}
