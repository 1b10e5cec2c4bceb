/* The kernels of reduce.c for one type; see each_number.h. `how` is a constant wherever a function
 * is inline, so each loop has one operation. */

typedef T TYPED(vector) __attribute__((vector_size(sizeof(vec))));
typedef T TYPED(unaligned) __attribute__((vector_size(sizeof(vec)), aligned(sizeof(T)), may_alias));
#define VECTOR TYPED(vector)
#define LOAD(from) ((VECTOR) * (const TYPED(unaligned) *)(from))
#define STORE(to, x) (*(TYPED(unaligned) *)(to) = (x))

OAR_INLINE T TYPED(combine)(oar_reduction how, T a, T b) {
  switch (how) {
    case OAR_SUM: return TYPED(sum)(a, b);
    case OAR_PRODUCT: return TYPED(product)(a, b);
    case OAR_LARGEST: return TYPED(larger)(a, b);
    default: return TYPED(smaller)(a, b);
  }
}

OAR_INLINE VECTOR TYPED(combine_vectors)(oar_reduction how, VECTOR a, VECTOR b) {
  typedef WRAPPING wrapping __attribute__((vector_size(sizeof(vec))));
  if (how == OAR_SUM) return (VECTOR)((wrapping)a + (wrapping)b);
  if (how == OAR_PRODUCT) return (VECTOR)((wrapping)a * (wrapping)b);
  ivec keep = how == OAR_LARGEST ? (ivec)(a > b) : (ivec)(a < b);
#if IS_REAL
  keep |= (ivec)(a != a); /* NOLINT(misc-redundant-expression) */
#endif
  return (VECTOR)vec_select(keep, (vec)a, (vec)b);
}

/* Four vectors `step` apart. Trees keep the chain of dependent operations, and its error, short. */
OAR_INLINE VECTOR TYPED(combine_four)(oar_reduction how, const T *in, int64_t step) {
  return TYPED(combine_vectors)(
      how, TYPED(combine_vectors)(how, LOAD(in), LOAD(in + step)),
      TYPED(combine_vectors)(how, LOAD(in + 2 * step), LOAD(in + 3 * step)));
}

OAR_INLINE T TYPED(combine_lanes)(oar_reduction how, VECTOR x) {
  if (VEC_LANES > 8) x = TYPED(combine_vectors)(how, x, (VECTOR)VEC_ROTATE((vec)x, 8));
  if (VEC_LANES > 4) x = TYPED(combine_vectors)(how, x, (VECTOR)VEC_ROTATE((vec)x, 4));
  x = TYPED(combine_vectors)(how, x, (VECTOR)VEC_ROTATE((vec)x, 2));
  T result = x[0];
  VEC_UNROLL for (size_t i = 1; i < 8 / sizeof(T); i++) result = TYPED(combine)(how, result, x[i]);
  return result;
}

OAR_INLINE T TYPED(reduce_run)(oar_reduction how, const T *in, int64_t size) {
  T result = in[0];
  int64_t i = 1;
  if (size >= LANES) {
    VECTOR lanes = LOAD(in);
    for (i = LANES; i + 4 * LANES <= size; i += 4 * LANES) {
      lanes = TYPED(combine_vectors)(how, lanes, TYPED(combine_four)(how, in + i, LANES));
    }
    for (; i + LANES <= size; i += LANES) lanes = TYPED(combine_vectors)(how, lanes, LOAD(in + i));
    result = TYPED(combine_lanes)(how, lanes);
  }
  for (; i < size; i++) result = TYPED(combine)(how, result, in[i]);
  return result;
}

OAR_INLINE void TYPED(reduce_down)(oar_reduction how, oar_columns at, const T *in, T *out) {
  const int64_t whole = at.width - at.width % LANES;
  for (int64_t i = 0; i < whole; i += LANES) STORE(out + i, LOAD(in + i));
  for (int64_t row = 1, rows; whole && row < at.size; row += rows) {
    const T *from = in + row * at.stride;
    rows = row + 4 <= at.size ? 4 : 1;
    for (int64_t i = 0; i < whole; i += LANES) {
      const VECTOR next =
          rows == 4 ? TYPED(combine_four)(how, from + i, at.stride) : LOAD(from + i);
      STORE(out + i, TYPED(combine_vectors)(how, LOAD(out + i), next));
    }
  }
  if (whole && whole < at.width) { /* one more vector, which overlaps the others */
    const T *from = in + at.width - LANES;
    VECTOR last = LOAD(from);
    for (int64_t row = 1; row < at.size; row++) {
      last = TYPED(combine_vectors)(how, last, LOAD(from + row * at.stride));
    }
    STORE(out + at.width - LANES, last);
  }
  for (int64_t i = 0; !whole && i < at.width; i++) {
    T result = in[i];
    int64_t row = 1;
    for (; row + 2 <= at.size; row += 2) {
      const T *from = in + row * at.stride + i;
      result = TYPED(combine)(how, result, TYPED(combine)(how, from[0], from[at.stride]));
    }
    if (row < at.size) result = TYPED(combine)(how, result, in[row * at.stride + i]);
    out[i] = result;
  }
}

OAR_INLINE void TYPED(reduce_blocks)(oar_reduction how, oar_columns at, const T *in, T *out) {
  if (at.stride == 1) {
    for (int64_t b = 0; b < at.count; b++)
      out[b] = TYPED(reduce_run)(how, in + b * at.size, at.size);
    return;
  }
  for (int64_t b = 0; b < at.count; b++) {
    TYPED(reduce_down)(how, at, in + b * at.size * at.stride, out + b * at.stride);
  }
}

static void TYPED(reduce)(oar_reduction how, oar_columns at, const void *in, void *out) {
  switch (how) {
    case OAR_SUM: TYPED(reduce_blocks)(OAR_SUM, at, in, out); break;
    case OAR_PRODUCT: TYPED(reduce_blocks)(OAR_PRODUCT, at, in, out); break;
    case OAR_LARGEST: TYPED(reduce_blocks)(OAR_LARGEST, at, in, out); break;
    case OAR_SMALLEST: TYPED(reduce_blocks)(OAR_SMALLEST, at, in, out); break;
  }
}

OAR_INLINE bool TYPED(matches)(T x, T extreme) { return (x == extreme) | TYPED(is_nan)(x); }

/* Finds the extreme of each stretch by vectors, then searches only the stretch that won. */
static int64_t TYPED(locate_in_run)(oar_reduction how, const T *in, int64_t size) {
  const int64_t stretch = 16 * LANES;
  int64_t first = 0;
  T best = in[0];
  for (int64_t i = 0; i < size && !TYPED(is_nan)(best); i += stretch) {
    const int64_t length = oar_min(stretch, size - i);
    const T own = how == OAR_LARGEST ? TYPED(reduce_run)(OAR_LARGEST, in + i, length)
                                     : TYPED(reduce_run)(OAR_SMALLEST, in + i, length);
    if (!(how == OAR_LARGEST ? own <= best : own >= best)) best = own, first = i;
  }
  while (first < size - 1 && !TYPED(matches)(in[first], best)) first++;
  return first;
}

static void TYPED(locate)(oar_reduction how, oar_columns at, const void *data, int64_t *positions) {
  for (int64_t b = 0; b < at.count; b++) {
    const T *in = (const T *)data + b * at.size * at.stride;
    int64_t *out = positions + b * at.stride;
    if (at.stride == 1) {
      *out = TYPED(locate_in_run)(how, in, at.size);
      continue;
    }
    T best[OAR_REDUCE_MAX_WIDTH];
    TYPED(reduce)(how, (oar_columns){1, at.size, at.stride, at.width}, in, best);
    EACH(i, at.width) out[i] = at.size - 1;
    for (int64_t row = at.size - 2; row >= 0; row--) {
      const T *from = in + row * at.stride;
      EACH(i, at.width) out[i] ^= (out[i] ^ row) & -(int64_t)TYPED(matches)(from[i], best[i]);
    }
  }
}

OAR_INLINE void TYPED(scan_block)(oar_reduction how, bool exclusive, int64_t step, oar_columns at,
                                  const T *in, T *out) {
  EACH(i, at.width) out[i] = exclusive ? how == OAR_PRODUCT : in[i];
  T running = out[0];
  for (int64_t row = 1; row < at.size; row++) {
    const T *from = in + (row - exclusive) * step;
    T *to = out + row * step;
    if (at.width == 1) {
      *to = running = TYPED(combine)(how, running, *from);
    } else {
      EACH(i, at.width) to[i] = TYPED(combine)(how, to[i - step], from[i]);
    }
  }
}

static void TYPED(scan)(oar_reduction how, bool exclusive, bool reverse, oar_columns at,
                        const void *in, void *out) {
  const int64_t step = reverse ? -at.stride : at.stride;
  for (int64_t b = 0; b < at.count; b++) {
    const int64_t first = (b * at.size + (reverse ? at.size - 1 : 0)) * at.stride;
    if (how == OAR_SUM) {
      TYPED(scan_block)(OAR_SUM, exclusive, step, at, (const T *)in + first, (T *)out + first);
    } else {
      TYPED(scan_block)(OAR_PRODUCT, exclusive, step, at, (const T *)in + first, (T *)out + first);
    }
  }
}

#if IS_REAL
OAR_INLINE VECTOR TYPED(term)(VECTOR x, bool squared) {
  if (squared) x *= x;
  return x;
}

/* The sum of x - centre, or of its square. Stretches are summed in T, and their sums in double. */
OAR_INLINE double TYPED(deviation)(const T *in, int64_t size, T centre, bool squared) {
  double total = 0;
  int64_t i = 0;
  while (i + LANES <= size) {
    VECTOR even = {0}, odd = {0};
    const int64_t end = oar_min(size, i + 128 * LANES);
    for (; i + 2 * LANES <= end; i += 2 * LANES) {
      const VECTOR a = LOAD(in + i) - centre, b = LOAD(in + i + LANES) - centre;
      even += TYPED(term)(a, squared);
      odd += TYPED(term)(b, squared);
    }
    for (; i + LANES <= end; i += LANES) {
      const VECTOR a = LOAD(in + i) - centre;
      even += TYPED(term)(a, squared);
    }
    total += TYPED(combine_lanes)(OAR_SUM, even + odd);
  }
  for (; i < size; i++) total += squared ? (in[i] - centre) * (in[i] - centre) : in[i] - centre;
  return total;
}

static oar_moments TYPED(moments_of_run)(const T *in, int64_t size) {
  const double mean = TYPED(deviation)(in, size, 0, false) / size;
  return (oar_moments){mean, TYPED(deviation)(in, size, (T)mean, true) / size};
}

/* One pass, in double and about the first row, so that a large mean costs no accuracy. */
static void TYPED(moments_down)(oar_columns at, const T *in, oar_moments *out) {
  double sums[OAR_REDUCE_MAX_WIDTH], squares[OAR_REDUCE_MAX_WIDTH];
  EACH(i, at.width) sums[i] = squares[i] = 0;
  for (int64_t row = 0; row < at.size; row++) {
    const T *from = in + row * at.stride;
    EACH(i, at.width) {
      const double offset = from[i] - in[i];
      sums[i] += offset;
      squares[i] += offset * offset;
    }
  }
  for (int64_t i = 0; i < at.width; i++) {
    const double offset = sums[i] / at.size, variance = squares[i] / at.size - offset * offset;
    out[i] = (oar_moments){in[i] + offset, variance < 0 ? 0 : variance};
  }
}

static void TYPED(moments)(oar_columns at, const void *data, oar_moments *out) {
  for (int64_t b = 0; b < at.count; b++) {
    const T *in = (const T *)data + b * at.size * at.stride;
    if (at.stride == 1) {
      out[b] = TYPED(moments_of_run)(in, at.size);
    } else {
      TYPED(moments_down)(at, in, out + b * at.stride);
    }
  }
}

static oar_moments TYPED(normalize_row)(const oar_row_norm *norm, const void *row, void *result) {
  const T *in = row, *scale = norm->scale, *bias = norm->bias;
  T *out = result;
  const int64_t size = norm->size;
  const oar_moments moments = TYPED(moments_of_run)(in, size);
  const T mean = (T)moments.mean, factor = (T)(1 / sqrt(moments.variance + norm->epsilon));
  if (scale && bias) {
    EACH(i, size) out[i] = (in[i] - mean) * factor * scale[i] + bias[i];
    return moments;
  }
  EACH(i, size) out[i] = (in[i] - mean) * factor;
  if (scale) EACH(i, size) out[i] *= scale[i];
  if (bias) EACH(i, size) out[i] += bias[i];
  return moments;
}
#endif

static const oar_typed_reductions TYPED(reductions) = {
    .reduce = TYPED(reduce),
    .locate = TYPED(locate),
    .scan = TYPED(scan),
#if IS_REAL
    .moments = TYPED(moments),
    .normalize_row = TYPED(normalize_row),
#endif
};

#undef VECTOR
#undef LOAD
#undef STORE
