/* One turn of each_number.h. */
OAR_INLINE T TYPED(sum)(T a, T b) { return (T)((WRAPPING)a + (WRAPPING)b); }
OAR_INLINE T TYPED(difference)(T a, T b) { return (T)((WRAPPING)a - (WRAPPING)b); }
OAR_INLINE T TYPED(product)(T a, T b) { return (T)((WRAPPING)a * (WRAPPING)b); }

#if IS_REAL
OAR_INLINE bool TYPED(is_nan)(T a) { return isnan(a); }
#else
OAR_INLINE bool TYPED(is_nan)(T a) { return (void)a, false; }
#endif

/* Both give NaN if either number is. */
OAR_INLINE T TYPED(larger)(T a, T b) {
  const T picked = a > b ? a : b;
  return TYPED(is_nan)(a) ? a : picked;
}
OAR_INLINE T TYPED(smaller)(T a, T b) {
  const T picked = a < b ? a : b;
  return TYPED(is_nan)(a) ? a : picked;
}

#include TYPED_SOURCE

#undef SUFFIX
#undef T
#undef WRAPPING
#undef IS_REAL
