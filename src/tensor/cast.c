#include "tensor/cast.h"

#include <math.h>
#include <string.h>

#include "base/common.h"

/* Elements pass through a wide type, a block at a time, so n types need 2n loops and not n². */
#define BLOCK 256

/* A float narrower than float32. float8_e4m3fn has no infinity, and only one NaN of each sign. */
typedef struct {
  int exponent_bits, mantissa_bits;
  bool has_infinity;
} minifloat;

#define F8_E4M3 ((minifloat){4, 3, false})
#define F8_E5M2 ((minifloat){5, 2, true})
#define F16 ((minifloat){5, 10, true})
#define BF16 ((minifloat){8, 7, true})

#define DOUBLE_MANTISSA 52
#define DOUBLE_BIAS 1023

typedef union {
  double real;
  uint64_t bits;
} double_bits;

OAR_INLINE double power_of_two(int exponent) {
  return (double_bits){.bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_MANTISSA}.real;
}

OAR_INLINE double widen(minifloat format, uint32_t bits) {
  const int m = format.mantissa_bits, bias = (1 << (format.exponent_bits - 1)) - 1;
  const uint32_t sign = 1u << (format.exponent_bits + m), magnitude = bits & (sign - 1);
  const uint32_t exponent = magnitude >> m, mantissa = magnitude & ((1u << m) - 1);
  double value = (exponent ? mantissa | 1u << m : 2 * mantissa) * power_of_two(exponent - bias - m);
  if (format.has_infinity ? magnitude >= sign - (1u << m) : magnitude == sign - 1) {
    value = mantissa ? NAN : INFINITY;
  }
  return bits & sign ? -value : value;
}

OAR_INLINE uint32_t narrow(minifloat format, double value) {
  const int m = format.mantissa_bits, bias = (1 << (format.exponent_bits - 1)) - 1;
  const uint32_t sign_bit = 1u << (format.exponent_bits + m), sign = signbit(value) ? sign_bit : 0;
  const uint32_t overflow = format.has_infinity ? sign_bit - (1u << m) : sign_bit - 1;
  if (isnan(value)) return sign | overflow | 1u << (m - 1);
  const double_bits size = {fabs(value)};
  if (size.real < power_of_two(1 - bias)) {
    /* Adding a number whose last place is the subnormal step makes the hardware round. */
    const double_bits step = {power_of_two(1 - bias - m + DOUBLE_MANTISSA)};
    return sign | (uint32_t)((double_bits){size.real + step.real}.bits - step.bits);
  }
  const int dropped = DOUBLE_MANTISSA - m;
  const uint64_t half = ((uint64_t)1 << (dropped - 1)) - 1 + (size.bits >> dropped & 1);
  const uint64_t rounded = ((size.bits + half) >> dropped) - ((uint64_t)(DOUBLE_BIAS - bias) << m);
  return sign | (uint32_t)oar_min(rounded, overflow);
}

OAR_INLINE int64_t to_int64(double x) { return fabs(x) < 0x1p63 ? (int64_t)x : INT64_MIN; }

/* out[i] = expression, where x is the source's element i * step. */
#define CONVERT(from_type, step, to_type, expression)        \
  for (int64_t i = 0; i < count; i++) {                      \
    const from_type x = ((const from_type *)in)[i * (step)]; \
    ((to_type *)out)[i] = (to_type)(expression);             \
  }                                                          \
  break

static void load_integers(const void *in, oar_dtype from, void *out, int64_t count) {
  switch (from) {
    case OAR_BOOL: CONVERT(uint8_t, 1, int64_t, x != 0);
    case OAR_I8: CONVERT(int8_t, 1, int64_t, x);
    case OAR_I16: CONVERT(int16_t, 1, int64_t, x);
    case OAR_I32: CONVERT(int32_t, 1, int64_t, x);
    case OAR_U8: CONVERT(uint8_t, 1, int64_t, x);
    case OAR_U16: CONVERT(uint16_t, 1, int64_t, x);
    case OAR_U32: CONVERT(uint32_t, 1, int64_t, x);
    default: CONVERT(int64_t, 1, int64_t, x);
  }
}

static void store_integers(const void *in, void *out, oar_dtype to, int64_t count) {
  switch (to) {
    case OAR_BOOL: CONVERT(int64_t, 1, uint8_t, x != 0);
    case OAR_I8:
    case OAR_U8: CONVERT(int64_t, 1, uint8_t, x);
    case OAR_I16:
    case OAR_U16: CONVERT(int64_t, 1, uint16_t, x);
    case OAR_I32:
    case OAR_U32: CONVERT(int64_t, 1, uint32_t, x);
    default: CONVERT(int64_t, 1, int64_t, x);
  }
}

static void load_reals(const void *in, oar_dtype from, void *out, int64_t count) {
  switch (from) {
    case OAR_BOOL: CONVERT(uint8_t, 1, double, x != 0);
    case OAR_I8: CONVERT(int8_t, 1, double, x);
    case OAR_I16: CONVERT(int16_t, 1, double, x);
    case OAR_I32: CONVERT(int32_t, 1, double, x);
    case OAR_I64: CONVERT(int64_t, 1, double, x);
    case OAR_U8: CONVERT(uint8_t, 1, double, x);
    case OAR_U16: CONVERT(uint16_t, 1, double, x);
    case OAR_U32: CONVERT(uint32_t, 1, double, x);
    case OAR_U64: CONVERT(uint64_t, 1, double, x);
    case OAR_F8_E4M3: CONVERT(uint8_t, 1, double, widen(F8_E4M3, x));
    case OAR_F8_E5M2: CONVERT(uint8_t, 1, double, widen(F8_E5M2, x));
    case OAR_F16: CONVERT(uint16_t, 1, double, widen(F16, x));
    case OAR_BF16: CONVERT(uint16_t, 1, double, widen(BF16, x));
    case OAR_F32: CONVERT(float, 1, double, x);
    case OAR_C64: CONVERT(float, 2, double, x);
    case OAR_C128: CONVERT(double, 2, double, x);
    default: CONVERT(double, 1, double, x);
  }
}

static void store_reals(const void *in, void *out, oar_dtype to, int64_t count) {
  switch (to) {
    case OAR_BOOL: CONVERT(double, 1, uint8_t, x != 0);
    case OAR_I8:
    case OAR_U8: CONVERT(double, 1, uint8_t, to_int64(x));
    case OAR_I16:
    case OAR_U16: CONVERT(double, 1, uint16_t, to_int64(x));
    case OAR_I32: CONVERT(double, 1, int32_t, fabs(x) < 0x1p31 ? (int32_t)x : INT32_MIN);
    case OAR_U32: CONVERT(double, 1, uint32_t, to_int64(x));
    case OAR_I64: CONVERT(double, 1, int64_t, to_int64(x));
    case OAR_U64:
      CONVERT(double, 1, uint64_t, x >= 0 && x < 0x1p64 ? (uint64_t)x : (uint64_t)to_int64(x));
    case OAR_F8_E4M3: CONVERT(double, 1, uint8_t, narrow(F8_E4M3, x));
    case OAR_F8_E5M2: CONVERT(double, 1, uint8_t, narrow(F8_E5M2, x));
    case OAR_F16: CONVERT(double, 1, uint16_t, narrow(F16, x));
    case OAR_BF16: CONVERT(double, 1, uint16_t, narrow(BF16, x));
    case OAR_F32: CONVERT(double, 1, float, x);
    case OAR_C64: CONVERT(double, 1, float _Complex, x);
    case OAR_C128: CONVERT(double, 1, double _Complex, x);
    default: CONVERT(double, 1, double, x);
  }
}

/* A double has only 53 of an integer's 64 bits. Where a narrower float follows, what is dropped is
 * kept as one odd bit, so that only the second step rounds. */
static double to_odd_double(uint64_t magnitude) {
  const uint64_t low = magnitude >> (DOUBLE_MANTISSA + 1) ? 0x7FF : 0;
  return (double)((magnitude | ((magnitude & low) + low)) & ~low);
}

static void load_wide_integers(const void *in, oar_dtype from, void *out, int64_t count) {
  switch (from) {
    case OAR_U64: CONVERT(uint64_t, 1, double, to_odd_double(x));
    default: CONVERT(int64_t, 1, double, x < 0 ? -to_odd_double(-(uint64_t)x) : to_odd_double(x));
  }
}

static bool is_integral(oar_dtype dtype) {
  return dtype == OAR_BOOL || oar_dtype_is_integer(dtype);
}

void oar_cast(const void *source, oar_dtype from, void *target, oar_dtype to, int64_t count) {
  if (count == 0) return;
  if (from == to) {
    memmove(target, source, count * oar_dtype_size(to));
    return;
  }
  if (oar_dtype_is_complex(from) && oar_dtype_is_complex(to)) {
    from = from == OAR_C64 ? OAR_F32 : OAR_F64;
    to = to == OAR_C64 ? OAR_F32 : OAR_F64;
    count *= 2;
  }
  const bool rounds_twice = (from == OAR_I64 || from == OAR_U64) && to != OAR_F64 && to != OAR_C128;
  for (int64_t first = 0; first < count; first += BLOCK) {
    const void *in = (const char *)source + first * oar_dtype_size(from);
    void *out = (char *)target + first * oar_dtype_size(to);
    const int64_t size = oar_min(BLOCK, count - first);
    if (is_integral(from) && is_integral(to)) {
      int64_t wide[BLOCK];
      load_integers(in, from, wide, size);
      store_integers(wide, out, to, size);
    } else {
      double wide[BLOCK];
      (rounds_twice ? load_wide_integers : load_reals)(in, from, wide, size);
      store_reals(wide, out, to, size);
    }
  }
}

int64_t oar_load_integer(const void *data, oar_dtype dtype, int64_t index) {
  if (!is_integral(dtype)) return to_int64(oar_load_real(data, dtype, index));
  int64_t value;
  load_integers((const char *)data + index * oar_dtype_size(dtype), dtype, &value, 1);
  return value;
}

double oar_load_real(const void *data, oar_dtype dtype, int64_t index) {
  double value;
  load_reals((const char *)data + index * oar_dtype_size(dtype), dtype, &value, 1);
  return value;
}
