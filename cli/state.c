/* A state's plain values and its damage, for people and for scripts. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"

/* Names are for reading, so a long key is cut. */
#define LONGEST_KEY 200

static void write_real(FILE *out, double real) {
  char text[32];
  for (int digits = 15; digits <= 17; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, real);
    if (strtod(text, NULL) == real) break;
  }
  fprintf(out, "%s%s", text, strpbrk(text, ".en") ? "" : ".0");
}

static void write_value(FILE *out, const oar_tree *value) {
  size_t size;
  const unsigned char *bytes = (const void *)oar_tree_bytes(value, &size);
  const oar_tree_kind kind = oar_tree_kind_of(value);
  switch (kind) {
    case OAR_TREE_NONE: fputs("None", out); break;
    case OAR_TREE_BOOL: fputs(oar_tree_int(value) ? "True" : "False", out); break;
    case OAR_TREE_INT: fprintf(out, "%" PRId64, oar_tree_int(value)); break;
    case OAR_TREE_FLOAT: write_real(out, oar_tree_float(value)); break;
    case OAR_TREE_TENSOR: fputs("<tensor>", out); break;
    case OAR_TREE_BIG_INT:
      /* In two's complement, less the bytes that only repeat the sign. */
      while (size > 1 && bytes[size - 1] == (bytes[size - 2] & 0x80 ? 0xFF : 0)) size--;
      fputs("0x", out);
      while (size-- > 0) fprintf(out, "%02x", bytes[size]);
      break;
    case OAR_TREE_TEXT:
    case OAR_TREE_BYTES:
      fputs(kind == OAR_TREE_TEXT ? "'" : "b'", out);
      for (size_t i = 0; i < size; i++) {
        const bool plain =
            bytes[i] && bytes[i] != '\\' && (kind == OAR_TREE_TEXT || bytes[i] < 0x80);
        fprintf(out, plain ? "%c" : "\\x%02x", bytes[i]);
      }
      fputs("'", out);
      break;
    case OAR_TREE_RECORD:
      fprintf(out, "<record of %s>", oar_tree_bytes(oar_tree_item(value, OAR_RECORD_NAME), NULL));
      break;
    default:
      fputs(kind == OAR_TREE_LIST      ? "["
            : kind == OAR_TREE_DICT    ? "{"
            : kind == OAR_TREE_SET     ? "set("
            : kind == OAR_TREE_COMPLEX ? "complex("
                                       : "(",
            out);
      for (size_t i = 0; i < oar_tree_count(value); i++) {
        if (i) fputs(", ", out);
        write_value(out, oar_tree_item(value, i));
      }
      fputs(kind == OAR_TREE_LIST ? "]" : kind == OAR_TREE_DICT ? "}" : ")", out);
  }
}

char *cli_value_text(const oar_tree *value) {
  char *text = NULL;
  size_t size;
  FILE *out = cli_allocated(open_memstream(&text, &size));
  write_value(out, value);
  return cli_allocated(fclose(out) == 0 ? text : NULL);
}

/* A set has no order, so its members are named by what they are. */
static char *name_within(const char *parent, const oar_tree *container, size_t index) {
  const bool is_set = oar_tree_kind_of(container) == OAR_TREE_SET;
  const oar_tree *key = is_set ? oar_tree_item(container, index) : oar_tree_key(container, index);
  const char *slash = *parent ? "/" : "";
  char *name, *text = key && oar_tree_kind_of(key) != OAR_TREE_TEXT ? cli_value_text(key) : NULL;
  const int length = key ? asprintf(&name, "%s%s%.*s", parent, slash, LONGEST_KEY,
                                    text ? text : oar_tree_bytes(key, NULL))
                         : asprintf(&name, "%s%s%zu", parent, slash, index);
  free(text);
  return cli_allocated(length < 0 ? NULL : name);
}

static void add_leaf(cli_leaves *leaves, const char *name, const oar_tree *value) {
  if (leaves->count == leaves->capacity) {
    leaves->capacity = 2 * leaves->capacity + 16;
    leaves->items = cli_allocated(reallocarray(leaves->items, leaves->capacity, sizeof(cli_leaf)));
  }
  leaves->items[leaves->count++] = (cli_leaf){cli_allocated(strdup(*name ? name : "value")), value};
}

static void collect(cli_leaves *leaves, const char *name, const oar_tree *value) {
  const oar_tree_kind kind = oar_tree_kind_of(value);
  const size_t count = oar_tree_count(value);
  if (kind == OAR_TREE_TENSOR) return;
  if (count == 0 || kind == OAR_TREE_COMPLEX || kind == OAR_TREE_RECORD)
    add_leaf(leaves, name, value);
  for (size_t i = kind == OAR_TREE_RECORD; i < count && kind != OAR_TREE_COMPLEX; i++) {
    const oar_tree *item = oar_tree_item(value, i);
    if (kind == OAR_TREE_RECORD) {
      const bool is_atom =
          oar_tree_kind_of(item) != OAR_TREE_NONE && oar_tree_kind_of(item) < OAR_TREE_LIST;
      if (is_atom || oar_tree_count(item)) collect(leaves, name, item);
      continue;
    }
    char *inner = name_within(name, value, i);
    collect(leaves, inner, item);
    free(inner);
  }
}

cli_leaves cli_plain_values(const oar_state *state) {
  cli_leaves leaves = {0};
  const oar_tree *root = oar_state_root(state);
  if (oar_tree_kind_of(root) != OAR_TREE_DICT || oar_tree_count(root)) collect(&leaves, "", root);
  return leaves;
}

void cli_leaves_free(cli_leaves *leaves) {
  for (size_t i = 0; i < leaves->count; i++) free(leaves->items[i].name);
  free(leaves->items);
  *leaves = (cli_leaves){0};
}

void cli_print_damage(FILE *stream, const oar_state *state) {
  size_t count;
  const oar_damage *damage = oar_state_damage(state, &count);
  for (size_t i = 0; i < count; i++) {
    if (damage[i].name) {
      cli_print(stream, "  tensor '%s': %s\n", damage[i].name, damage[i].reason);
    } else {
      cli_print(stream, "  %s\n", damage[i].reason);
    }
  }
}

json_object *cli_json_damage(const oar_state *state) {
  size_t count;
  const oar_damage *damage = oar_state_damage(state, &count);
  json_object *list = json_object_new_array();
  for (size_t i = 0; i < count; i++) {
    json_object *item = json_object_new_object();
    json_object_object_add(item, "name", cli_json_text(damage[i].name));
    json_object_object_add(item, "reason", cli_json_text(damage[i].reason));
    json_object_array_add(list, item);
  }
  return list;
}
