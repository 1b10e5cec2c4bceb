/* Prints docs/operators.md from the registry. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/registry.h"

static int by_name(const void *a, const void *b) {
  return strcmp((*(const oar_op *const *)a)->name, (*(const oar_op *const *)b)->name);
}

static void print_slots(const oar_slot *slots) {
  const char *separator = " ";
  for (const oar_slot *slot = slots; slot < slots + OAR_MAX_SLOTS && slot->name; slot++) {
    if (slot->flags & OAR_SLOT_IGNORED) continue;
    printf("%s%s%s", separator, slot->name,
           slot->flags & OAR_SLOT_LIST       ? "[]"
           : slot->flags & OAR_SLOT_OPTIONAL ? "?"
                                             : "");
    separator = ", ";
  }
  fputs(" |", stdout);
}

int main(void) {
  size_t count = 0;
  while (oar_registry_builtin(count)) count++;
  const oar_op **ops = calloc(count, sizeof *ops);
  if (!ops) return 1;
  for (size_t i = 0; i < count; i++) ops[i] = oar_registry_builtin(i);
  qsort(ops, count, sizeof *ops, by_name);

  printf(
      "# Operators\n\n"
      "`make docs` writes this page from the registry, which has %zu operators. They go by their\n"
      "ProgramDesc names, to which the reader maps those of PIR. `oar inspect MODEL` lists any "
      "that a\n"
      "model needs and Oar lacks.\n\n"
      "A slot marked `?` is optional, and one marked `[]` takes a list. A slot in brackets after "
      "an\n"
      "attribute may supply its value at run time.\n\n"
      "| Operator | Inputs | Outputs | Attributes |\n|---|---|---|---|\n",
      count);
  for (size_t i = 0; i < count; i++) {
    printf("| `%s` |", ops[i]->name);
    print_slots(ops[i]->inputs);
    print_slots(ops[i]->outputs);
    for (size_t j = 0; j < ops[i]->attr_count; j++) {
      const oar_attr_spec *attr = &ops[i]->attrs[j];
      printf("%s %s", j ? "," : "", attr->name);
      for (size_t k = 0; k < OAR_COUNT_OF(attr->tensors) && attr->tensors[k]; k++) {
        printf("%s%s", k ? ", " : " (", attr->tensors[k]);
      }
      if (attr->tensors[0]) putchar(')');
    }
    puts(" |");
  }
  free(ops);
  return 0;
}
