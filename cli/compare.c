#include "compare.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#define BLOCK_ELEMENTS 8192

static const char *element_at(const oar_tensor *tensor, int64_t position) {
  return (const char *)oar_tensor_data(tensor) +
         position * oar_dtype_size(oar_tensor_dtype(tensor));
}

static oar_status widen(const oar_tensor *tensor, int64_t first, int64_t count, oar_tensor **wide,
                        oar_error *err) {
  const oar_borrowed_memory memory = {(void *)element_at(tensor, first)};
  oar_tensor *block;
  oar_status status = oar_tensor_wrap(oar_tensor_dtype(tensor), 1, &count, &memory, &block, err);
  if (status == OAR_OK) status = oar_tensor_copy(block, OAR_C128, wide, err);
  oar_tensor_release(block);
  return status;
}

static double part_gap(double a, double b) {
  if (a == b || (isnan(a) && isnan(b))) return 0;
  return isnan(a) || isnan(b) ? INFINITY : fabs(a - b);
}

/* Doubles cannot tell large 64-bit integers apart. */
static double integer_gap(const oar_tensor *a, const oar_tensor *b, int64_t position) {
  const uint64_t bias = oar_tensor_dtype(a) == OAR_I64 ? UINT64_C(1) << 63 : 0;
  const uint64_t x = *(const uint64_t *)element_at(a, position) ^ bias;
  const uint64_t y = *(const uint64_t *)element_at(b, position) ^ bias;
  return (double)(x > y ? x - y : y - x);
}

oar_status cli_compare(const oar_tensor *a, const oar_tensor *b, cli_tolerance tolerance,
                       cli_distance *distance, oar_error *err) {
  const oar_dtype dtype = oar_tensor_dtype(a);
  const bool same_type = dtype == oar_tensor_dtype(b);
  const bool wide_integers = same_type && (dtype == OAR_I64 || dtype == OAR_U64);
  const int64_t total = oar_tensor_count(a);
  oar_status status = OAR_OK;
  *distance = (cli_distance){0};
  for (int64_t first = 0; status == OAR_OK && first < total; first += BLOCK_ELEMENTS) {
    const int64_t count = total - first < BLOCK_ELEMENTS ? total - first : BLOCK_ELEMENTS;
    if (same_type &&
        !memcmp(element_at(a, first), element_at(b, first), count * oar_dtype_size(dtype))) {
      continue;
    }
    oar_tensor *wide_a = NULL, *wide_b = NULL;
    status = widen(a, first, count, &wide_a, err);
    if (status == OAR_OK) status = widen(b, first, count, &wide_b, err);
    const double complex *x = wide_a ? oar_tensor_data(wide_a) : NULL;
    const double complex *y = wide_b ? oar_tensor_data(wide_b) : NULL;
    for (int64_t i = 0; x && y && i < count; i++) {
      double gap =
          wide_integers ? integer_gap(a, b, first + i) : part_gap(creal(x[i]), creal(y[i]));
      if (cimag(x[i]) != cimag(y[i])) gap = hypot(gap, part_gap(cimag(x[i]), cimag(y[i])));
      const double allowed =
          tolerance.absolute + (tolerance.relative ? tolerance.relative * cabs(y[i]) : 0);
      if (gap == 0 || (isfinite(gap) && gap <= allowed)) continue;
      distance->count++;
      if (gap <= distance->largest) continue;
      distance->largest = gap;
      distance->position = first + i;
    }
    oar_tensor_release(wide_a);
    oar_tensor_release(wide_b);
  }
  return status;
}
