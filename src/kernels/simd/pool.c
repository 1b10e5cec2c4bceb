#include "kernels/pool.h"

#include <float.h>

#include "kernels/simd/vec_lookup.h"

/* Vectors of channels that are pooled side by side, which hides the latency of each step. */
#define BLOCK 4

/* Calls an inline function with a constant kind. */
#define WITH_KIND(function, kind, ...)                          \
  ((kind) == OAR_POOL_MAX ? function(OAR_POOL_MAX, __VA_ARGS__) \
                          : function(OAR_POOL_MEAN, __VA_ARGS__))

OAR_INLINE vec start(oar_pool_kind kind) { return vec_splat(kind == OAR_POOL_MAX ? -FLT_MAX : 0); }
OAR_INLINE vec join(oar_pool_kind kind, vec total, vec x) {
  return kind == OAR_POOL_MAX ? vec_max(total, x) : total + x;
}
OAR_INLINE vec finish(oar_pool_kind kind, vec total, vec divisor) {
  return kind == OAR_POOL_MAX ? total : total / divisor;
}

OAR_INLINE void column_vector(oar_pool_kind kind, const float *in, int rows, int64_t step,
                              bool resume, int64_t lanes, float *out) {
  vec total = resume ? vec_load_upto(out, lanes) : start(kind);
  VEC_UNROLL for (int row = 0; row < rows; row++) {
    total = join(kind, total, vec_load_upto(in + row * step, lanes));
  }
  vec_store_upto(out, total, lanes);
}

OAR_INLINE void column_pass(oar_pool_kind kind, const float *in, int rows, int64_t step,
                            int64_t length, bool resume, float *out) {
  int64_t i = 0;
  for (; i + VEC_LANES <= length; i += VEC_LANES) {
    column_vector(kind, in + i, rows, step, resume, VEC_LANES, out + i);
  }
  if (i < length) column_vector(kind, in + i, rows, step, resume, length - i, out + i);
}

/* A few rows at a time, so that memory is read in a few long streams. */
OAR_INLINE void columns_of(oar_pool_kind kind, oar_pool_rows rows, int64_t length, bool resume,
                           float *out) {
  int64_t done = 0;
  do {
    const float *in = rows.first + done * rows.step;
    switch (rows.count - done) {
      case 0: column_pass(kind, in, 0, rows.step, length, resume, out); break;
      case 1: column_pass(kind, in, 1, rows.step, length, resume, out); break;
      case 2: column_pass(kind, in, 2, rows.step, length, resume, out); break;
      case 3: column_pass(kind, in, 3, rows.step, length, resume, out); break;
      default: column_pass(kind, in, 4, rows.step, length, resume, out);
    }
    done += 4;
    resume = true;
  } while (done < rows.count);
}

static void columns(oar_pool_kind kind, oar_pool_rows rows, int64_t length, bool resume,
                    float *out) {
  WITH_KIND(columns_of, kind, rows, length, resume, out);
}

/* `vectors` vectors of channels, of `lanes` each, over `width` pixels of each row. */
OAR_INLINE void window_block(oar_pool_kind kind, oar_pool_rows rows, int64_t offset, int64_t width,
                             int64_t channels, vec divisor, int vectors, int64_t lanes,
                             float *out) {
  vec totals[BLOCK];
  VEC_UNROLL for (int v = 0; v < vectors; v++) totals[v] = start(kind);
  for (int64_t row = 0; row < rows.count; row++) {
    const float *in = rows.first + row * rows.step + offset;
    for (int64_t x = 0; x < width; x++, in += channels) {
      VEC_UNROLL for (int v = 0; v < vectors; v++) {
        totals[v] = join(kind, totals[v], vec_load_upto(in + v * VEC_LANES, lanes));
      }
    }
  }
  VEC_UNROLL for (int v = 0; v < vectors; v++) {
    vec_store_upto(out + v * VEC_LANES, finish(kind, totals[v], divisor), lanes);
  }
}

OAR_INLINE void pixels_of(oar_pool_kind kind, oar_pool_rows rows, int64_t channels,
                          const oar_pool_span *spans, int64_t count, float divisor, float *out) {
  for (int64_t x = 0; x < count; x++, out += channels) {
    const int64_t at = spans[x].begin * channels, width = spans[x].count;
    const vec by = vec_splat(divisor * spans[x].divisor);
    int64_t c = 0;
    for (; c + BLOCK * VEC_LANES <= channels; c += BLOCK * VEC_LANES) {
      window_block(kind, rows, at + c, width, channels, by, BLOCK, VEC_LANES, out + c);
    }
    for (; c + VEC_LANES <= channels; c += VEC_LANES) {
      window_block(kind, rows, at + c, width, channels, by, 1, VEC_LANES, out + c);
    }
    if (c < channels)
      window_block(kind, rows, at + c, width, channels, by, 1, channels - c, out + c);
  }
}

static void pixels(oar_pool_kind kind, oar_pool_rows rows, int64_t channels,
                   const oar_pool_span *spans, int64_t count, float divisor, float *out) {
  WITH_KIND(pixels_of, kind, rows, channels, spans, count, divisor, out);
}

OAR_INLINE void narrow_pixels_of(oar_pool_kind kind, const float *row, int64_t channels,
                                 oar_pool_lanes spans, bool near, float divisor, float *out) {
  for (int64_t i = 0; i < spans.begins.count; i += VEC_LANES) {
    const float *in = row + spans.begins.bases[i / VEC_LANES];
    const ivec counts = ivec_load(spans.counts + i);
    vec total = start(kind);
    for (int32_t x = 0; x < spans.longest; x++, in += channels) {
      const vec next = vec_lookup(in, spans.begins.offsets + i, near);
      total = vec_select(counts > x, join(kind, total, next), total);
    }
    total = finish(kind, total, divisor * vec_load(spans.divisors + i));
    vec_store_upto(out + i, total, spans.begins.count - i);
  }
}

static void narrow_pixels(oar_pool_kind kind, const float *row, int64_t channels,
                          const oar_pool_lanes *spans, float divisor, float *out) {
  if (spans->begins.near) {
    WITH_KIND(narrow_pixels_of, kind, row, channels, *spans, true, divisor, out);
  } else {
    WITH_KIND(narrow_pixels_of, kind, row, channels, *spans, false, divisor, out);
  }
}

static void locate_maxima(oar_pool_rows rows, int32_t position, const oar_pool_lanes *spans,
                          float *out, int32_t *positions) {
  const oar_lane_table begins = spans->begins;
  for (int64_t i = 0; i < begins.count; i += VEC_LANES) {
    const int32_t base = begins.bases[i / VEC_LANES];
    const ivec counts = ivec_load(spans->counts + i);
    const uvec firsts = (uvec)ivec_load(begins.offsets + i) + (uint32_t)position;
    vec largest = start(OAR_POOL_MAX), where = (vec)((ivec){0} - 1);
    for (int64_t row = 0; row < rows.count; row++) {
      for (int32_t x = 0; x < spans->longest; x++) {
        const int64_t at = row * rows.step + base + x;
        const vec next = vec_lookup(rows.first + at, begins.offsets + i, begins.near);
        const ivec larger = (counts > x) & (next > largest);
        largest = vec_select(larger, next, largest);
        where = vec_select(larger, (vec)(firsts + (uint32_t)at), where);
      }
    }
    vec_store_upto(out + i, largest, begins.count - i);
    vec_store_upto((float *)positions + i, where, begins.count - i);
  }
}

OAR_INLINE void planes_of(oar_pool_kind kind, const float *in, int64_t images, int64_t count,
                          float divisor, float *out) {
  const int64_t rest = count % VEC_LANES;
  const ivec in_rest = vec_first_lanes(rest);
  for (int64_t image = 0; image < images; image++, in += count) {
    vec totals[BLOCK];
    VEC_UNROLL for (int v = 0; v < BLOCK; v++) totals[v] = start(kind);
    int64_t i = 0;
    for (; i + BLOCK * VEC_LANES <= count; i += BLOCK * VEC_LANES) {
      VEC_UNROLL for (int v = 0; v < BLOCK; v++) {
        totals[v] = join(kind, totals[v], vec_load(in + i + v * VEC_LANES));
      }
    }
    vec total = totals[0];
    VEC_UNROLL for (int v = 1; v < BLOCK; v++) total = join(kind, total, totals[v]);
    for (; i + VEC_LANES <= count; i += VEC_LANES) total = join(kind, total, vec_load(in + i));
    total = vec_select(in_rest, join(kind, total, vec_load_part(in + i, rest)), total);
    out[image] = kind == OAR_POOL_MAX ? vec_largest(total) : vec_sum(total) / divisor;
  }
}

/* Several pixels count as one long row of whole vectors, whatever the number of channels. */
static void whole_image(oar_pool_kind kind, const float *in, int64_t count, int64_t channels,
                        float divisor, float *out) {
  enum { LONG_ROW = 1024 };
  float totals[LONG_ROW] __attribute__((aligned(sizeof(vec))));
  int64_t group = 1;
  while (group * channels < BLOCK * VEC_LANES || group * channels % VEC_LANES != 0) group *= 2;
  if (group * channels > LONG_ROW || count < 4 * group) group = 1;

  const int64_t length = group * channels, rows = count / group;
  float *row = group > 1 ? totals : out;
  columns(kind, (oar_pool_rows){in, rows, length}, length, false, row);
  if (count % group != 0) {
    columns(kind, (oar_pool_rows){in + rows * length, 1}, count % group * channels, true, row);
  }
  pixels(kind, (oar_pool_rows){row, 1}, channels, &(oar_pool_span){0, group, 1}, 1, divisor, out);
}

static void whole(oar_pool_kind kind, const float *in, int64_t images, int64_t count,
                  int64_t channels, float divisor, float *out) {
  if (channels == 1) {
    WITH_KIND(planes_of, kind, in, images, count, divisor, out);
    return;
  }
  for (int64_t image = 0; image < images; image++) {
    whole_image(kind, in + image * count * channels, count, channels, divisor,
                out + image * channels);
  }
}

OAR_DEFINE_KERNELS(pool) = {VEC_LANES, columns, pixels, narrow_pixels, locate_maxima, whole};
