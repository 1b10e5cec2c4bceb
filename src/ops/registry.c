#include "ops/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MAX_BUILTINS 1024

#define ENTRY(stem) extern const oar_op_family oar_ops_##stem;
#include "op_families.inc"
#undef ENTRY

static const oar_op_family *const families[] = {
#define ENTRY(stem) &oar_ops_##stem,
#include "op_families.inc"  // NOLINT(readability-duplicate-include)
#undef ENTRY
    NULL};

/* Sorted by name, and static so that finding an operator cannot fail. */
static const oar_op *builtins[MAX_BUILTINS];
static size_t builtin_count;

/* A list that only grows at its head needs no lock, and so is safe across fork. */
typedef struct added_op {
  const oar_op *op;
  struct added_op *next;
} added_op;
static added_op *_Atomic added;

static int compare_with_name(const void *name, const void *op) {
  return strcmp(name, (*(const oar_op *const *)op)->name);
}

static int compare_ops(const void *a, const void *b) {
  return compare_with_name((*(const oar_op *const *)a)->name, b);
}

static void sort_builtins(void) {
  for (const oar_op_family *const *family = families; *family; family++) {
    for (size_t i = 0; i < (*family)->count && builtin_count < MAX_BUILTINS; i++) {
      builtins[builtin_count++] = &(*family)->ops[i];
    }
  }
  qsort(builtins, builtin_count, sizeof *builtins, compare_ops);
}

static size_t count_builtins(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, sort_builtins);
  return builtin_count;
}

const oar_op *oar_registry_builtin(size_t index) {
  return index < count_builtins() ? builtins[index] : NULL;
}

const oar_op *oar_registry_find(const char *name) {
  const oar_op *const *builtin =
      bsearch(name, builtins, count_builtins(), sizeof *builtins, compare_with_name);
  if (builtin) return *builtin;
  for (const added_op *entry = atomic_load(&added); entry; entry = entry->next) {
    if (strcmp(entry->op->name, name) == 0) return entry->op;
  }
  return NULL;
}

oar_status oar_registry_add(const oar_op *op, oar_error *err) {
  added_op *entry = oar_malloc(sizeof *entry);
  if (!entry) return oar_fail_memory(err);
  *entry = (added_op){op, atomic_load(&added)};
  do {
    if (oar_registry_find(op->name)) {
      oar_free(entry);
      return oar_fail(err, OAR_ALREADY_EXISTS, "operator '%s' is already registered", op->name);
    }
  } while (!atomic_compare_exchange_strong(&added, &entry->next, entry));
  return OAR_OK;
}
