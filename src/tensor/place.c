#include "oar/place.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

oar_status oar_place_parse(const char *text, oar_place *place, oar_error *err) {
  static const struct {
    const char *name;
    oar_place_kind kind;
  } names[] = {{"cpu", OAR_PLACE_CPU},
               {"xpu", OAR_PLACE_XPU},
               {"cuda", OAR_PLACE_CUDA},
               {"gpu", OAR_PLACE_CUDA}};
  const size_t length = strcspn(text, ":");
  const char *index = text[length] ? text + length + 1 : "0";
  const size_t digits = strspn(index, "0123456789");
  for (size_t i = 0; digits > 0 && digits < 6 && !index[digits] && i < OAR_COUNT_OF(names); i++) {
    if (strlen(names[i].name) == length && strncmp(text, names[i].name, length) == 0) {
      *place = (oar_place){names[i].kind, (int)strtol(index, NULL, 10)};
      return OAR_OK;
    }
  }
  return oar_fail(err, OAR_INVALID_ARGUMENT, "'%s' is not a place: use cpu, xpu:N or cuda:N", text);
}
