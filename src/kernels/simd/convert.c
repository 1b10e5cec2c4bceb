#include "kernels/convert.h"

#include "kernels/simd/vec.h"

#define LANES_OF(type) type __attribute__((vector_size(sizeof(type) * VEC_LANES)))
#define AS(type, x) __builtin_convertvector(x, LANES_OF(type))

/* `expression` gives lanes of any type from the source's lanes, x. */
#define CONVERSION(name, from, to, expression)                           \
  static int64_t name(const void *source, void *target, int64_t count) { \
    int64_t done = 0;                                                    \
    for (; done + VEC_LANES <= count; done += VEC_LANES) {               \
      LANES_OF(from) x;                                                  \
      memcpy(&x, (const char *)source + done * sizeof(from), sizeof x);  \
      const LANES_OF(to) y = AS(to, expression);                         \
      memcpy((char *)target + done * sizeof(to), &y, sizeof y);          \
    }                                                                    \
    return done;                                                         \
  }

/* Bytes widen a step at a time: GCC takes a longer step lane by lane. */
#define WIDEN(x) AS(int32_t, AS(int16_t, x))
#define TRUTH(mask) AS(int16_t, -(mask))

OAR_INLINE ivec pick(ivec mask, ivec yes, ivec no) { return (mask & yes) | (~mask & no); }

/* What an integer of that limit cannot hold, NaN included, becomes its lowest value. */
OAR_INLINE vec within(vec x, float limit) {
  return vec_select(vec_abs(x) < limit, x, vec_splat(-limit));
}

OAR_INLINE vec widen_f16(ivec bits) {
  const ivec size = bits & 0x7fff;
  ivec wide = pick(size < 0x400, (ivec)(AS(float, size) * 0x1p-24f), (size << 13) + (112 << 23));
  wide = pick(size >= 0x7c00, 0x7f800000 | ((size > 0x7c00) & 0x400000), wide);
  return (vec)((uvec)wide | (uvec)(bits ^ size) << 16);
}

/* Drops the low bits of magnitudes, rounding to nearest even. */
OAR_INLINE ivec round_off(ivec size, int bits) {
  return (ivec)(((uvec)size + ((1u << (bits - 1)) - 1) + ((uvec)size >> bits & 1)) >> bits);
}

OAR_INLINE ivec narrow_f16(vec x) {
  const ivec size = (ivec)vec_abs(x), zero = {0};
  /* The last place of 0.5 is the subnormal step, so the addition rounds to it. */
  const ivec subnormal = (ivec)(vec_abs(x) + 0.5f) - 0x3f000000;
  ivec narrow = pick(size < 113 << 23, subnormal, round_off(size, 13) - (112 << 10));
  narrow = pick(size > 0x7f800000, zero + 0x7e00, pick(narrow > 0x7c00, zero + 0x7c00, narrow));
  return narrow | ((ivec)x >> 16 & 0x8000);
}

OAR_INLINE ivec narrow_bf16(vec x) {
  const ivec size = (ivec)vec_abs(x);
  return pick(size > 0x7f800000, (ivec){0} + 0x7fc0, round_off(size, 16)) |
         ((ivec)x >> 16 & 0x8000);
}

CONVERSION(bool_to_f32, uint8_t, float, -(WIDEN(x) != 0))
CONVERSION(u8_to_f32, uint8_t, float, WIDEN(x))
CONVERSION(i8_to_f32, int8_t, float, WIDEN(x))
CONVERSION(i32_to_f32, int32_t, float, x)
CONVERSION(i64_to_f32, int64_t, float, AS(double, x))
CONVERSION(f16_to_f32, uint16_t, float, widen_f16(AS(int32_t, x)))
CONVERSION(bf16_to_f32, uint16_t, float, (vec)(AS(uint32_t, x) << 16))
CONVERSION(f64_to_f32, double, float, x)
CONVERSION(f32_to_bool, float, uint8_t, TRUTH(x != 0))
CONVERSION(f32_to_i32, float, int32_t, within(x, 0x1p31f))
CONVERSION(f32_to_i64, float, int64_t, within(x, 0x1p63f))
CONVERSION(f32_to_f16, float, uint16_t, narrow_f16(x))
CONVERSION(f32_to_bf16, float, uint16_t, narrow_bf16(x))
CONVERSION(f32_to_f64, float, double, x)
CONVERSION(bool_to_i32, uint8_t, int32_t, -(WIDEN(x) != 0))
CONVERSION(bool_to_i64, uint8_t, int64_t, -(WIDEN(x) != 0))
CONVERSION(i32_to_bool, int32_t, uint8_t, TRUTH(x != 0))
CONVERSION(i64_to_bool, uint64_t, uint8_t, TRUTH(AS(uint32_t, x | x >> 32) != 0))
CONVERSION(i32_to_i64, int32_t, int64_t, x)
CONVERSION(i64_to_i32, int64_t, int32_t, x)

#define ENTRY(name) .name = (name)
OAR_DEFINE_KERNELS(convert) = {
    ENTRY(bool_to_f32), ENTRY(u8_to_f32),   ENTRY(i8_to_f32),   ENTRY(i32_to_f32),
    ENTRY(i64_to_f32),  ENTRY(f16_to_f32),  ENTRY(bf16_to_f32), ENTRY(f64_to_f32),
    ENTRY(f32_to_bool), ENTRY(f32_to_i32),  ENTRY(f32_to_i64),  ENTRY(f32_to_f16),
    ENTRY(f32_to_bf16), ENTRY(f32_to_f64),  ENTRY(bool_to_i32), ENTRY(bool_to_i64),
    ENTRY(i32_to_bool), ENTRY(i64_to_bool), ENTRY(i32_to_i64),  ENTRY(i64_to_i32),
};
