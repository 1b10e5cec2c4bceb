/* The stack machine of pickle protocols 2 to 5. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "formats/pickle.h"

#define LONGEST_LINE 1024
/* Shorter strings are loaded as they pass, while they are in the cursor's buffer. */
#define LONGEST_EAGER_STRING 256
#define MOST_OPCODES (4 * (int64_t)OAR_MAX_STATE_VALUES)

typedef struct {
  oar_tree **items;
  size_t count, capacity;
} values;

typedef struct {
  oar_unpickler *from;
  oar_state *state;
  oar_error *err;
  values stack, memo;
  size_t *marks, mark_count, mark_capacity;
  int64_t opcode_offset;
} machine;

static oar_status malformed(const machine *m, const char *fault) {
  return oar_fail(m->err, OAR_DAMAGED, "the pickle is malformed at offset %" PRId64 ": %s",
                  m->opcode_offset, fault);
}

static oar_status push(machine *m, oar_tree *value) {
  values *stack = &m->stack;
  if (!value || !oar_reserve(&stack->items, &stack->capacity, stack->count + 1, sizeof value)) {
    return oar_fail_memory(m->err);
  }
  stack->items[stack->count++] = value;
  return OAR_OK;
}

static size_t floor_of(const machine *m) { return m->mark_count ? m->marks[m->mark_count - 1] : 0; }

static oar_status need(const machine *m, size_t count) {
  return m->stack.count - floor_of(m) >= count ? OAR_OK : malformed(m, "an operand is missing");
}

static oar_tree *top(const machine *m) { return m->stack.items[m->stack.count - 1]; }
static oar_tree *pop(machine *m) { return m->stack.items[--m->stack.count]; }

static oar_status push_mark(machine *m) {
  if (!oar_reserve(&m->marks, &m->mark_capacity, m->mark_count + 1, sizeof(size_t))) {
    return oar_fail_memory(m->err);
  }
  m->marks[m->mark_count++] = m->stack.count;
  return OAR_OK;
}

/* Gives the number of values above the mark. */
static oar_status pop_mark(machine *m, size_t *count) {
  if (m->mark_count == 0) return malformed(m, "a mark is missing");
  *count = m->stack.count - m->marks[--m->mark_count];
  return OAR_OK;
}

static oar_status move_into(machine *m, oar_tree *container, size_t count) {
  m->stack.count -= count;
  for (size_t i = 0; i < count; i++) {
    if (!oar_tree_push(m->state, container, m->stack.items[m->stack.count + i])) {
      return oar_fail_memory(m->err);
    }
  }
  return OAR_OK;
}

static oar_status collect(machine *m, oar_tree_kind kind, oar_tree_hint hint, size_t count) {
  OAR_TRY(need(m, count));
  oar_tree *container = oar_tree_with_hint(oar_tree_new(m->state, kind), hint);
  OAR_TRY(move_into(m, container, count));
  return push(m, container);
}

/* Moves the top `count` values into the container below them. */
static oar_status extend(machine *m, oar_tree_kind kind, size_t count) {
  OAR_TRY(need(m, count + 1));
  oar_tree *container = m->stack.items[m->stack.count - count - 1];
  if (container->kind == OAR_TREE_RECORD) {
    container = container->items[kind == OAR_TREE_DICT ? OAR_RECORD_ENTRIES : OAR_RECORD_ITEMS];
  } else if (container->kind != kind) {
    return malformed(m, "items are added to the wrong kind of value");
  }
  if (kind == OAR_TREE_DICT && count % 2) return malformed(m, "a key has no value");
  return move_into(m, container, count);
}

static oar_status read_number(machine *m, size_t size, uint64_t *number) {
  return oar_cursor_number(&m->from->cursor, size, number, m->err);
}

static oar_status read_line(machine *m, char *line) {
  for (size_t i = 0; i < LONGEST_LINE; i++) {
    OAR_TRY(oar_cursor_read(&m->from->cursor, &line[i], 1, m->err));
    if (line[i] != '\n') continue;
    line[i] = '\0';
    return OAR_OK;
  }
  return malformed(m, "a line is too long");
}

static oar_status read_string(machine *m, size_t width, oar_tree_kind kind,
                              oar_string_encoding encoding) {
  oar_cursor *cursor = &m->from->cursor;
  uint64_t size;
  OAR_TRY(read_number(m, width, &size));
  const int64_t offset = cursor->offset;
  OAR_TRY(oar_cursor_skip(cursor, size, m->err));
  OAR_TRY(push(m, oar_pickle_new_string(m->from, kind, offset, (int64_t)size, encoding)));
  return size <= LONGEST_EAGER_STRING ? oar_pickle_load_string(m->from, top(m)) : OAR_OK;
}

static oar_status read_integer(machine *m, size_t size, bool is_signed) {
  uint64_t number;
  OAR_TRY(read_number(m, size, &number));
  if (is_signed && size > 0 && size < 8 && number >> (8 * size - 1))
    number |= UINT64_MAX << 8 * size;
  return push(m, oar_tree_new_int(m->state, (int64_t)number));
}

static oar_status read_long(machine *m, size_t width) {
  uint64_t size;
  OAR_TRY(read_number(m, width, &size));
  if (size <= 8) return read_integer(m, size, true);
  m->from->cursor.offset -= (int64_t)width;
  return read_string(m, width, OAR_TREE_BIG_INT, OAR_STRING_PLAIN);
}

static oar_status read_decimal(machine *m) {
  char line[LONGEST_LINE], *end;
  OAR_TRY(read_line(m, line));
  errno = 0;
  const int64_t integer = strtoll(line, &end, 10);
  if (errno || end == line || *end) return malformed(m, "a number is not one");
  return push(m, oar_tree_new_int(m->state, integer));
}

static oar_status read_float(machine *m) {
  uint64_t bits;
  double real;
  OAR_TRY(read_number(m, 8, &bits));
  bits = __builtin_bswap64(bits);
  memcpy(&real, &bits, sizeof real);
  return push(m, oar_tree_new_float(m->state, real));
}

static oar_status remember(machine *m, uint64_t index) {
  values *memo = &m->memo;
  OAR_TRY(need(m, 1));
  /* Writers number what they remember in order, which bounds the memo by the file. */
  if (index > (uint64_t)m->opcode_offset) return malformed(m, "a memo index is too large");
  if (!oar_reserve(&memo->items, &memo->capacity, index + 1, sizeof(oar_tree *))) {
    return oar_fail_memory(m->err);
  }
  while (memo->count <= index) memo->items[memo->count++] = NULL;
  memo->items[index] = top(m);
  return OAR_OK;
}

static oar_status use_memo(machine *m, size_t width, bool is_put) {
  uint64_t index;
  OAR_TRY(read_number(m, width, &index));
  if (is_put) return remember(m, index);
  if (index >= m->memo.count || !m->memo.items[index])
    return malformed(m, "a memo entry is missing");
  return push(m, m->memo.items[index]);
}

static oar_status read_global(machine *m) {
  char module[LONGEST_LINE], name[LONGEST_LINE];
  OAR_TRY(read_line(m, module));
  OAR_TRY(read_line(m, name));
  return push(m, oar_pickle_new_global(m->from, module, name));
}

static oar_status stack_global(machine *m) {
  OAR_TRY(need(m, 2));
  oar_tree *name = pop(m), *module = pop(m);
  if (name->kind != OAR_TREE_TEXT || module->kind != OAR_TREE_TEXT) {
    return malformed(m, "a class's name is not text");
  }
  OAR_TRY(oar_pickle_load_string(m->from, module));
  OAR_TRY(oar_pickle_load_string(m->from, name));
  if (module->count + name->count > LONGEST_LINE) return malformed(m, "a class's name is too long");
  return push(m, oar_pickle_new_global(m->from, module->bytes, name->bytes));
}

static oar_status call(machine *m) {
  OAR_TRY(need(m, 2));
  oar_tree *args = pop(m), *callable = pop(m), *result;
  if (args->kind != OAR_TREE_TUPLE || callable->kind != OAR_TREE_RECORD) {
    return malformed(m, "a call lacks its callable or its arguments");
  }
  OAR_TRY(oar_pickle_call(m->from, callable, args, &result));
  return push(m, result);
}

/* Calls the value below the top `count`, with those as its arguments. */
static oar_status call_with(machine *m, size_t count) {
  OAR_TRY(collect(m, OAR_TREE_TUPLE, OAR_HINT_NONE, count));
  return call(m);
}

static oar_status persistent_id(machine *m) {
  OAR_TRY(need(m, 1));
  oar_tree *id = pop(m);
  OAR_TRY(push(m, oar_pickle_new_global(m->from, "pickle", "persistent_load")));
  OAR_TRY(push(m, id));
  return call_with(m, 1);
}

static oar_status build(machine *m) {
  OAR_TRY(need(m, 2));
  oar_tree *fields = pop(m);
  return oar_pickle_build(m->from, top(m), fields);
}

static oar_status step_to_mark(machine *m, oar_pickle_opcode opcode) {
  size_t count = 0;
  OAR_TRY(pop_mark(m, &count));
  switch (opcode) {
    case PICKLE_TUPLE: return collect(m, OAR_TREE_TUPLE, OAR_HINT_NONE, count);
    case PICKLE_FROZENSET: return collect(m, OAR_TREE_SET, OAR_HINT_FROZENSET, count);
    case PICKLE_APPENDS: return extend(m, OAR_TREE_LIST, count);
    case PICKLE_SETITEMS: return extend(m, OAR_TREE_DICT, count);
    case PICKLE_ADDITEMS: return extend(m, OAR_TREE_SET, count);
    case PICKLE_OBJ: return count ? call_with(m, count - 1) : malformed(m, "a class is missing");
    default: m->stack.count -= count; return OAR_OK;
  }
}

static oar_status step(machine *m, oar_pickle_opcode opcode) {
  oar_state *state = m->state;
  switch (opcode) {
    case PICKLE_PROTO: return oar_cursor_skip(&m->from->cursor, 1, m->err);
    case PICKLE_FRAME: return oar_cursor_skip(&m->from->cursor, 8, m->err);
    case PICKLE_READONLY_BUFFER: return OAR_OK;
    case PICKLE_MARK: return push_mark(m);
    case PICKLE_DUP: return need(m, 1) ? OAR_DAMAGED : push(m, top(m));
    case PICKLE_POP:
      OAR_TRY(need(m, 1));
      pop(m);
      return OAR_OK;

    case PICKLE_NONE: return push(m, oar_tree_new(state, OAR_TREE_NONE));
    case PICKLE_NEWTRUE: return push(m, oar_tree_new_bool(state, true));
    case PICKLE_NEWFALSE: return push(m, oar_tree_new_bool(state, false));
    case PICKLE_BININT1: return read_integer(m, 1, false);
    case PICKLE_BININT2: return read_integer(m, 2, false);
    case PICKLE_BININT: return read_integer(m, 4, true);
    case PICKLE_LONG1: return read_long(m, 1);
    case PICKLE_LONG4: return read_long(m, 4);
    case PICKLE_INT: return read_decimal(m);
    case PICKLE_BINFLOAT: return read_float(m);

    case PICKLE_SHORT_BINUNICODE: return read_string(m, 1, OAR_TREE_TEXT, OAR_STRING_PLAIN);
    case PICKLE_BINUNICODE: return read_string(m, 4, OAR_TREE_TEXT, OAR_STRING_PLAIN);
    case PICKLE_BINUNICODE8: return read_string(m, 8, OAR_TREE_TEXT, OAR_STRING_PLAIN);
    case PICKLE_SHORT_BINSTRING: return read_string(m, 1, OAR_TREE_TEXT, OAR_STRING_LATIN1_TEXT);
    case PICKLE_BINSTRING: return read_string(m, 4, OAR_TREE_TEXT, OAR_STRING_LATIN1_TEXT);
    case PICKLE_SHORT_BINBYTES: return read_string(m, 1, OAR_TREE_BYTES, OAR_STRING_PLAIN);
    case PICKLE_BINBYTES: return read_string(m, 4, OAR_TREE_BYTES, OAR_STRING_PLAIN);
    case PICKLE_BINBYTES8: return read_string(m, 8, OAR_TREE_BYTES, OAR_STRING_PLAIN);
    case PICKLE_BYTEARRAY8:
      OAR_TRY(read_string(m, 8, OAR_TREE_BYTES, OAR_STRING_PLAIN));
      oar_tree_with_hint(top(m), OAR_HINT_BYTEARRAY);
      return OAR_OK;

    case PICKLE_EMPTY_LIST: return push(m, oar_tree_new(state, OAR_TREE_LIST));
    case PICKLE_EMPTY_DICT: return push(m, oar_tree_new(state, OAR_TREE_DICT));
    case PICKLE_EMPTY_SET: return push(m, oar_tree_new(state, OAR_TREE_SET));
    case PICKLE_EMPTY_TUPLE: return push(m, oar_tree_new(state, OAR_TREE_TUPLE));
    case PICKLE_TUPLE1:
    case PICKLE_TUPLE2:
    case PICKLE_TUPLE3:
      return collect(m, OAR_TREE_TUPLE, OAR_HINT_NONE, opcode - PICKLE_TUPLE1 + 1);
    case PICKLE_APPEND: return extend(m, OAR_TREE_LIST, 1);
    case PICKLE_SETITEM: return extend(m, OAR_TREE_DICT, 2);
    case PICKLE_TUPLE:
    case PICKLE_FROZENSET:
    case PICKLE_APPENDS:
    case PICKLE_SETITEMS:
    case PICKLE_ADDITEMS:
    case PICKLE_OBJ:
    case PICKLE_POP_MARK: return step_to_mark(m, opcode);

    case PICKLE_MEMOIZE: return remember(m, m->memo.count);
    case PICKLE_BINPUT: return use_memo(m, 1, true);
    case PICKLE_LONG_BINPUT: return use_memo(m, 4, true);
    case PICKLE_BINGET: return use_memo(m, 1, false);
    case PICKLE_LONG_BINGET: return use_memo(m, 4, false);

    case PICKLE_GLOBAL: return read_global(m);
    case PICKLE_STACK_GLOBAL: return stack_global(m);
    case PICKLE_REDUCE:
    case PICKLE_NEWOBJ: return call(m);
    case PICKLE_NEWOBJ_EX: return call_with(m, 2);
    case PICKLE_BINPERSID: return persistent_id(m);
    case PICKLE_BUILD: return build(m);
    default: return malformed(m, "the opcode is unknown");
  }
}

static oar_status run(machine *m) {
  for (int64_t steps = 0; steps < MOST_OPCODES; steps++) {
    unsigned char opcode;
    m->opcode_offset = m->from->cursor.offset;
    OAR_TRY(oar_cursor_read(&m->from->cursor, &opcode, 1, m->err));
    if (opcode == PICKLE_STOP) {
      return m->stack.count == 1 && m->mark_count == 0 ? OAR_OK : malformed(m, "it stops early");
    }
    OAR_TRY(step(m, opcode));
  }
  return oar_fail(m->err, OAR_DAMAGED, "the pickle is past the limit of %d values",
                  OAR_MAX_STATE_VALUES);
}

/* ---- What a failed run leaves on the stack ---- */

/* Drops an array that was under construction, and gives its key. */
static const char *drop_unfinished(machine *m) {
  for (size_t i = 0; i < m->stack.count; i++) {
    const oar_tree *value = m->stack.items[i];
    if (value->kind != OAR_TREE_UNBUILT_ARRAY && !(value->mark >> OAR_MARK_CALLABLE_SHIFT))
      continue;
    m->stack.count = i;
    while (floor_of(m) > i) m->mark_count--;
    const bool keyed = i > floor_of(m) && top(m)->kind == OAR_TREE_TEXT;
    return keyed ? pop(m)->bytes : NULL;
  }
  return NULL;
}

static bool is_empty(const oar_tree *value, oar_tree_kind kind) {
  return value->kind == kind && value->count == 0;
}

/* Puts pending values into the containers that were waiting for them. */
static oar_status close_containers(machine *m) {
  /* Text at the top may be a key, or half of a class's name. */
  while (m->stack.count > floor_of(m) && top(m)->kind == OAR_TREE_TEXT) pop(m);
  for (;;) {
    oar_tree **end = m->stack.items + m->stack.count;
    const size_t count = m->stack.count - floor_of(m);
    if (count >= 3 && is_empty(end[-3], OAR_TREE_DICT) && end[-2]->kind == OAR_TREE_TEXT &&
        oar_kind_holds_items(end[-1]->kind)) {
      OAR_TRY(extend(m, OAR_TREE_DICT, 2)); /* a dict of one entry has no mark */
    } else if (count >= 2 && is_empty(end[-2], OAR_TREE_LIST) &&
               oar_kind_holds_items(end[-1]->kind)) {
      OAR_TRY(extend(m, OAR_TREE_LIST, 1));
    } else if (m->mark_count == 0) {
      return OAR_OK;
    } else {
      m->mark_count--;
      const int kind = need(m, count + 1) == OAR_OK ? end[-1 - (ptrdiff_t)count]->kind : 0;
      const size_t kept = kind == OAR_TREE_LIST ? count : kind == OAR_TREE_DICT ? count / 2 * 2 : 0;
      m->stack.count -= count - kept;
      if (kept) OAR_TRY(extend(m, kind, kept));
    }
  }
}

oar_status oar_pickle_run(oar_unpickler *from, oar_tree **root, const char **unfinished) {
  machine m = {from, from->state, from->err};
  oar_status status = run(&m);
  *root = status == OAR_OK ? top(&m) : NULL;
  *unfinished = NULL;
  if (status == OAR_DAMAGED && m.stack.count > 0) {
    *unfinished = drop_unfinished(&m);
    m.err = NULL;
    if (m.state->salvage && close_containers(&m) != OAR_OK) {
      status = oar_fail_memory(from->err);
    } else if (m.state->salvage && m.stack.count > 0 &&
               oar_kind_holds_items(m.stack.items[0]->kind)) {
      *root = m.stack.items[0];
    }
  }
  oar_free(m.stack.items);
  oar_free(m.memo.items);
  oar_free(m.marks);
  return status;
}
