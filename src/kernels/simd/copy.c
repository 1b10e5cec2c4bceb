#include "kernels/copy.h"

#include "kernels/simd/vec.h"

#define VEC_BYTES ((int64_t)sizeof(vec))

/* Lane i of the result is lane PICK(i, arg) of a followed by b. */
#define PICK_FOUR(PICK, i, arg) \
  PICK(i, arg), PICK((i) + 1, arg), PICK((i) + 2, arg), PICK((i) + 3, arg)
#define PICK_EIGHT(PICK, i, arg) PICK_FOUR(PICK, i, arg), PICK_FOUR(PICK, (i) + 4, arg)
#if VEC_LANES == 4
#define SHUFFLE(a, b, PICK, arg) __builtin_shufflevector(a, b, PICK_FOUR(PICK, 0, arg))
#elif VEC_LANES == 8
#define SHUFFLE(a, b, PICK, arg) __builtin_shufflevector(a, b, PICK_EIGHT(PICK, 0, arg))
#else
#define SHUFFLE(a, b, PICK, arg) \
  __builtin_shufflevector(a, b, PICK_EIGHT(PICK, 0, arg), PICK_EIGHT(PICK, 8, arg))
#endif

#define ZIP(i, half) ((half) * (VEC_LANES / 2) + (i) / 2 + (i) % 2 * VEC_LANES)
#define UNZIP(i, parity) (2 * (i) + (parity))
#define REVERSE(i, unused) (VEC_LANES - 1 - (i))
/* Three streams take two shuffles a vector: one among the first two inputs, one with the third. */
#define PLACE(i, part) ((part)*VEC_LANES + (i))
#define ZIP3_FIRST(i, part) (PLACE(i, part) / 3 + (PLACE(i, part) % 3 == 1) * VEC_LANES)
#define ZIP3_LAST(i, part) (PLACE(i, part) % 3 == 2 ? VEC_LANES + PLACE(i, part) / 3 : (i))
#define UNZIP3_FIRST(i, stream) ((3 * (i) + (stream)) % (2 * VEC_LANES))
#define UNZIP3_LAST(i, stream) \
  (3 * (i) + (stream) >= 2 * VEC_LANES ? 3 * (i) + (stream)-VEC_LANES : (i))
#define SHUFFLE3(v, HOW, arg) \
  SHUFFLE(SHUFFLE((v)[0], (v)[1], HOW##_FIRST, arg), (v)[2], HOW##_LAST, arg)

OAR_INLINE vec load_bytes(const char *from) {
  vec x;
  memcpy(&x, from, sizeof x);
  return x;
}
OAR_INLINE void store_bytes(char *to, vec x) { memcpy(to, &x, sizeof x); }

/* Interleaves the lanes of `count` vectors, which is 3 or a power of two. With as many vectors as
 * lanes, that is their transpose. */
OAR_INLINE void zip(vec *v, int count) {
  vec next[VEC_LANES];
  if (count == 3) {
    next[0] = SHUFFLE3(v, ZIP3, 0);
    next[1] = SHUFFLE3(v, ZIP3, 1);
    next[2] = SHUFFLE3(v, ZIP3, 2);
    VEC_UNROLL for (int i = 0; i < count; i++) v[i] = next[i];
    return;
  }
  VEC_UNROLL for (int stage = 0; stage < __builtin_ctz(count); stage++) {
    VEC_UNROLL for (int i = 0; i < count / 2; i++) {
      next[2 * i] = SHUFFLE(v[i], v[i + count / 2], ZIP, 0);
      next[2 * i + 1] = SHUFFLE(v[i], v[i + count / 2], ZIP, 1);
    }
    VEC_UNROLL for (int i = 0; i < count; i++) v[i] = next[i];
  }
}

/* The inverse, for 2, 3 or 4 vectors. */
OAR_INLINE void unzip(vec *v, int count) {
  vec next[4];
  if (count == 3) {
    next[0] = SHUFFLE3(v, UNZIP3, 0);
    next[1] = SHUFFLE3(v, UNZIP3, 1);
    next[2] = SHUFFLE3(v, UNZIP3, 2);
    VEC_UNROLL for (int i = 0; i < count; i++) v[i] = next[i];
    return;
  }
  VEC_UNROLL for (int stage = 0; stage < count / 2; stage++) {
    VEC_UNROLL for (int i = 0; i < count / 2; i++) {
      next[i] = SHUFFLE(v[2 * i], v[2 * i + 1], UNZIP, 0);
      next[i + count / 2] = SHUFFLE(v[2 * i], v[2 * i + 1], UNZIP, 1);
    }
    VEC_UNROLL for (int i = 0; i < count; i++) v[i] = next[i];
  }
}

/* Two moves of `piece` bytes, which overlap unless there are twice that many. */
OAR_INLINE void move_ends(const char *source, char *target, int64_t bytes, int64_t piece) {
  memcpy(target, source, piece);
  memcpy(target + bytes - piece, source + bytes - piece, piece);
}

/* memcpy, without its call where the item is short. */
OAR_INLINE void move_item(const char *source, char *target, int64_t bytes) {
  if (__builtin_constant_p(bytes) || bytes > 16 * VEC_BYTES) {
    memcpy(target, source, bytes);
  } else if (bytes >= VEC_BYTES) {
    for (int64_t i = 0; i < bytes - VEC_BYTES; i += VEC_BYTES) {
      store_bytes(target + i, load_bytes(source + i));
      __asm__(""); /* or the compiler turns the loop back into memcpy */
    }
    store_bytes(target + bytes - VEC_BYTES, load_bytes(source + bytes - VEC_BYTES));
  } else if (bytes >= 32) {
    move_ends(source, target, bytes, 32);
  } else if (bytes >= 16) {
    move_ends(source, target, bytes, 16);
  } else if (bytes >= 8) {
    move_ends(source, target, bytes, 8);
  } else if (bytes >= 4) {
    move_ends(source, target, bytes, 4);
  } else if (bytes >= 2) {
    move_ends(source, target, bytes, 2);
  } else {
    *target = *source;
  }
}

/* Runs `CALL(bytes)`, with a constant for each size of element. */
#define WITH_ITEM_BYTES(bytes, CALL) \
  switch (bytes) {                   \
    case 1: CALL(1); break;          \
    case 2: CALL(2); break;          \
    case 4: CALL(4); break;          \
    case 8: CALL(8); break;          \
    case 16: CALL(16); break;        \
    default: CALL(bytes);            \
  }

/* Moves as much of a row as whole vectors can, and gives the number of items. */
OAR_INLINE int64_t move_by_vectors(const char *source, char *target, oar_copy_axis row,
                                   int64_t item) {
  if (!__builtin_constant_p(item) || row.target != item || row.size * item < VEC_BYTES) return 0;
  const int64_t lanes = VEC_BYTES / item;
  int64_t i = 0;
  if (row.source == item) {
    memcpy(target, source, row.size * item);
    return row.size;
  }
  if (row.source == 0) {
    vec pattern;
    for (int lane = 0; lane < lanes; lane++) memcpy((char *)&pattern + lane * item, source, item);
    for (; i + lanes <= row.size; i += lanes) store_bytes(target + i * item, pattern);
    store_bytes(target + (row.size - lanes) * item, pattern);
    return row.size;
  }
  if (item == 4 && row.source == -4) {
    for (; i + lanes <= row.size; i += lanes) {
      const vec x = load_bytes(source - (i + lanes - 1) * 4);
      store_bytes(target + i * 4, SHUFFLE(x, x, REVERSE, 0));
    }
  } else if (item == 4 && row.source == 8) { /* the gap after the last item may not be readable */
    for (; i + lanes < row.size; i += lanes) {
      const vec low = load_bytes(source + i * 8), high = load_bytes(source + i * 8 + VEC_BYTES);
      store_bytes(target + i * 4, SHUFFLE(low, high, UNZIP, 0));
    }
  }
  return i;
}

OAR_INLINE void move_rows(const char *source, char *target, oar_copy_axis rows,
                          oar_copy_axis columns, int64_t item) {
  for (int64_t row = 0; row < rows.size; row++) {
    const char *from = source + row * rows.source;
    char *to = target + row * rows.target;
    for (int64_t i = move_by_vectors(from, to, columns, item); i < columns.size; i++) {
      move_item(from + i * columns.source, to + i * columns.target, item);
    }
  }
}

static void move(const char *source, char *target, oar_copy_axis rows, oar_copy_axis columns,
                 int64_t item_bytes) {
  if (columns.size * item_bytes <= 32 && columns.size < 8 && rows.size > columns.size) {
    const oar_copy_axis longer = rows; /* the tile is in cache, so the long loop goes inside */
    rows = columns;
    columns = longer;
  }
#define MOVE_ROWS(item) move_rows(source, target, rows, columns, item)
  WITH_ITEM_BYTES(item_bytes, MOVE_ROWS)
}

static void gather(const char *source, int64_t step, const int64_t *indices, int64_t count,
                   char *target, int64_t item_bytes) {
#define GATHER(item)                  \
  for (int64_t i = 0; i < count; i++) \
  move_item(source + step * indices[i], target + i * (item), item)
  WITH_ITEM_BYTES(item_bytes, GATHER)
}

/* A few planes to packed pixels, and back. Each gives how many pixels it did. */
OAR_INLINE int64_t pack_pixels(const float *planes, int64_t plane_step, int channels, float *pixels,
                               int64_t count) {
  int64_t done = 0;
  for (; done + VEC_LANES <= count; done += VEC_LANES) {
    vec v[4];
    VEC_UNROLL for (int c = 0; c < channels; c++) v[c] = vec_load(planes + c * plane_step + done);
    zip(v, channels);
    VEC_UNROLL for (int c = 0; c < channels; c++)
        vec_store(pixels + done * channels + c * VEC_LANES, v[c]);
  }
  return done;
}

OAR_INLINE int64_t unpack_pixels(const float *pixels, int64_t plane_step, int channels,
                                 float *planes, int64_t count) {
  int64_t done = 0;
  for (; done + VEC_LANES <= count; done += VEC_LANES) {
    vec v[4];
    VEC_UNROLL for (int c = 0; c < channels; c++) v[c] =
        vec_load(pixels + done * channels + c * VEC_LANES);
    unzip(v, channels);
    VEC_UNROLL for (int c = 0; c < channels; c++) vec_store(planes + c * plane_step + done, v[c]);
  }
  return done;
}

#define WITH_CHANNELS(function, from, step, channels, to, count) \
  ((channels) == 2   ? function(from, step, 2, to, count)        \
   : (channels) == 3 ? function(from, step, 3, to, count)        \
                     : function(from, step, 4, to, count))

OAR_INLINE void transpose_block(const float *from, int64_t from_step, float *to, int64_t to_step,
                                int64_t rows, int64_t columns) {
  vec v[VEC_LANES];
  VEC_UNROLL for (int i = 0; i < VEC_LANES; i++) {
    v[i] = i < columns ? vec_load_upto(from + i * from_step, rows) : (vec){0};
  }
  zip(v, VEC_LANES);
  VEC_UNROLL for (int i = 0; i < VEC_LANES; i++) {
    if (i < rows) vec_store_upto(to + i * to_step, v[i], columns);
  }
}

static void transpose(const char *source, char *target, oar_copy_axis rows, oar_copy_axis columns,
                      int64_t item_bytes) {
  const float *from = (const float *)source;
  float *to = (float *)target;
  const int64_t from_step = columns.source / 4, to_step = rows.target / 4;
  if (columns.size <= 4 || rows.size <= 4) {
    int64_t row = 0, column = 0;
    if (columns.size >= 2 && columns.size <= 4 && to_step == columns.size) {
      row = WITH_CHANNELS(pack_pixels, from, from_step, columns.size, to, rows.size);
    } else if (rows.size >= 2 && rows.size <= 4 && from_step == rows.size) {
      column = WITH_CHANNELS(unpack_pixels, from, to_step, rows.size, to, columns.size);
    }
    rows.size -= row;
    columns.size -= column;
    if (rows.size > 0 && columns.size > 0) {
      move(source + row * 4 + column * columns.source, target + row * rows.target + column * 4,
           rows, columns, item_bytes);
    }
    return;
  }
  for (int64_t row = 0; row < rows.size; row += VEC_LANES) {
    for (int64_t column = 0; column < columns.size; column += VEC_LANES) {
      const float *block = from + column * from_step + row;
      float *place = to + row * to_step + column;
      const int64_t height = rows.size - row, width = columns.size - column;
      if (height >= VEC_LANES && width >= VEC_LANES) {
        transpose_block(block, from_step, place, to_step, VEC_LANES, VEC_LANES);
      } else {
        transpose_block(block, from_step, place, to_step, height, width);
      }
    }
  }
}

OAR_DEFINE_KERNELS(copy) = {.move = move, .transpose = transpose, .gather = gather};
