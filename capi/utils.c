/* Errors, and the arrays that calls return. */
#include <stdarg.h>

#include "capi.h"

_Thread_local oar_error pd_error;

const char *PD_OarLastError(void) { return pd_error.message; }

const char *PD_GetVersion(void) { return "version: 3.3.1\nruntime: Oar " OAR_VERSION "\n"; }

void *pd_fail(const char *format, ...) {
  va_list args;
  va_start(args, format);
  vsnprintf(pd_error.message, sizeof pd_error.message, format, args);
  va_end(args);
  return NULL;
}

void *pd_allocated(void *pointer) { return pointer ? pointer : pd_fail("out of memory"); }

/* The items follow the header in one block. */
void *pd_array(size_t count, size_t item_size) {
  struct header {
    size_t size;
    void *data;
  } header = {count};
  if (count > (SIZE_MAX - sizeof header) / item_size) return pd_allocated(NULL);
  char *block = pd_allocated(calloc(1, sizeof header + count * item_size));
  if (!block) return NULL;
  header.data = count ? block + sizeof header : NULL;
  return memcpy(block, &header, sizeof header);
}

PD_Cstr *pd_text(const char *text) {
  PD_Cstr *copy = pd_array(strlen(text) + 1, 1);
  if (copy) memcpy(copy->data, text, copy->size);
  return copy;
}

void PD_OneDimArrayInt32Destroy(PD_OneDimArrayInt32 *array) { free(array); }
void PD_OneDimArrayInt64Destroy(PD_OneDimArrayInt64 *array) { free(array); }
void PD_OneDimArraySizeDestroy(PD_OneDimArraySize *array) { free(array); }
void PD_CstrDestroy(PD_Cstr *text) { free(text); }

void PD_OneDimArrayCstrDestroy(PD_OneDimArrayCstr *array) {
  for (size_t i = 0; array && i < array->size; i++) free(array->data[i]);
  free(array);
}

void PD_TwoDimArraySizeDestroy(PD_TwoDimArraySize *array) {
  for (size_t i = 0; array && i < array->size; i++) free(array->data[i]);
  free(array);
}

void PD_IOInfoDestroy(PD_IOInfo *info) {
  if (!info) return;
  free(info->name);
  free(info->shape);
  free(info);
}

void PD_IOInfosDestroy(PD_IOInfos *infos) {
  for (size_t i = 0; infos && i < infos->size; i++) PD_IOInfoDestroy(infos->io_info[i]);
  free(infos);
}
