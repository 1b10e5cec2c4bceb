/* Pooling and resizing: a thread for each output element. */

/* The output's place on each spatial axis, and where its image and channel start in the input. */
typedef struct {
  int on[3], origin;
} pixel;

FUNCTION pixel find_pixel(const oar_slide *axes, int channels) {
  pixel at;
  int rest = POSITION / channels;
  UNROLL for (int axis = 2; axis >= 0; axis--) {
    at.on[axis] = rest % axes[axis].out;
    rest /= axes[axis].out;
  }
  at.origin = rest * axes[0].in * axes[0].in_step + POSITION % channels;
  return at;
}

typedef struct {
  int begin, end, divisor;
} pool_span;

FUNCTION pool_span span_of(const oar_pool_params *p, const oar_slide *axis, int index) {
  pool_span span;
  const int first = index * axis->stride - axis->pad, past = first + axis->taps;
  if (p->adaptive) {
    span.begin = (int)((bits64)index * axis->in / axis->out);
    span.end = (int)(((bits64)(index + 1) * axis->in + axis->out - 1) / axis->out);
  } else {
    span.begin = max(first, 0);
    span.end = min(past, axis->in);
  }
  span.divisor = p->adaptive || p->exclusive ? span.end - span.begin
                 : p->count_overhang         ? axis->taps
                                             : min(past, axis->in + axis->pad) - first;
  return span;
}

/* out, x */
KERNEL(pool, oar_pool_params) {
  if (POSITION >= p.count) return;
  const pixel at = find_pixel(p.axes, p.channels);
  const pool_span zs = span_of(&p, &p.axes[0], at.on[0]), ys = span_of(&p, &p.axes[1], at.on[1]),
                  xs = span_of(&p, &p.axes[2], at.on[2]);
  float total = p.average ? 0 : LOWEST_FLOAT;
  for (int z = zs.begin; z < zs.end; z++) {
    for (int y = ys.begin; y < ys.end; y++) {
      GLOBAL float *row =
          BUFFER(float, 1) + at.origin + z * p.axes[0].in_step + y * p.axes[1].in_step;
      for (int x = xs.begin; x < xs.end; x++) {
        const float value = row[x * p.channels];
        total = p.average ? total + value : value > total ? value : total;
      }
    }
  }
  if (p.average) total /= (float)zs.divisor * ys.divisor * xs.divisor;
  BUFFER(float, 0)[POSITION] = total;
}

/* The offsets of the two inputs around a position, and the second one's weight. */
typedef struct {
  int before, after;
  float past;
} resize_taps;

FUNCTION resize_taps taps_of(const oar_resize_params *p, int axis, int index) {
  const int size = p->axes[axis].in;
  const float position =
      p->centred ? fmax(fma(p->steps[axis], index + 0.5f, -0.5f), 0.0f) : p->steps[axis] * index;
  const bool inside = position < (float)size;
  int before = inside ? (int)position : size - 1;
  resize_taps taps;
  taps.past = inside ? position - floor(position) : 0;
  if (p->rounds && position >= before + 0.5f) before++;
  taps.before = min(before, size - 1) * p->axes[axis].in_step;
  taps.after = min(before + 1, size - 1) * p->axes[axis].in_step;
  return taps;
}

FUNCTION float blend(float before, float after, float past) {
  return before * (1 - past) + after * past;
}

FUNCTION float sample_row(const oar_resize_params *p, GLOBAL float *row, resize_taps x) {
  return p->taps[2] == 1 ? row[x.before] : blend(row[x.before], row[x.after], x.past);
}

FUNCTION float sample_slice(const oar_resize_params *p, GLOBAL float *slice, resize_taps y,
                            resize_taps x) {
  const float before = sample_row(p, slice + y.before, x);
  return p->taps[1] == 1 ? before : blend(before, sample_row(p, slice + y.after, x), y.past);
}

/* out, x */
KERNEL(resize, oar_resize_params) {
  if (POSITION >= p.count) return;
  const pixel at = find_pixel(p.axes, p.channels);
  const resize_taps z = taps_of(&p, 0, at.on[0]), y = taps_of(&p, 1, at.on[1]),
                    x = taps_of(&p, 2, at.on[2]);
  GLOBAL float *image = BUFFER(float, 1) + at.origin;
  float value = sample_slice(&p, image + z.before, y, x);
  if (p.taps[0] > 1) value = blend(value, sample_slice(&p, image + z.after, y, x), z.past);
  BUFFER(float, 0)[POSITION] = value;
}
