/* Matrix products, and convolutions as products whose left side is gathered on the way in. The
 * buffers are: out, a, b, optional bias, optional addend. */

typedef struct {
  GLOBAL float *out, *a, *b, *bias, *addend;
} factors;

#define FACTORS \
  { BUFFER(float, 0), BUFFER(float, 1), BUFFER(float, 2), BUFFER(float, 3), BUFFER(float, 4) }

typedef struct {
  int image, y, x;
} row_pixel;

FUNCTION row_pixel pixel_of_row(const oar_product_params *p, int row) {
  const int line = row / p->x.out;
  const row_pixel at = {line / p->y.out, line % p->y.out, row % p->x.out};
  return at;
}

/* The input under a tap of an output, or a negative number for none. */
FUNCTION int input_under(const oar_slide *axis, int transposed, int out, int tap) {
  int in;
  if (transposed) {
    const int spread = out + axis->pad - tap * axis->dilation;
    in = spread % axis->stride == 0 ? spread / axis->stride : -1;
  } else {
    in = out * axis->stride - axis->pad + tap * axis->dilation;
  }
  return in < axis->in ? in : -1;
}

FUNCTION float load_input(const oar_product_params *p, GLOBAL float *a, row_pixel at, int tap_y,
                          int tap_x, int channel) {
  const int y = input_under(&p->y, p->transposed, at.y, tap_y);
  const int x = input_under(&p->x, p->transposed, at.x, tap_x);
  if (y < 0 || x < 0) return 0;
  return a[at.image * p->a_image + y * p->y.in_step + x * p->x.in_step + channel * p->a_channel];
}

FUNCTION void store_result(const oar_product_params *p, const factors *f, location batch, int row,
                           int column, float sum) {
  if (row >= p->rows || column >= p->columns) return;
  const row_pixel at = pixel_of_row(p, row);
  const int index = batch.in[0] + at.image * p->out_image + at.y * p->y.out_step +
                    at.x * p->x.out_step + column * p->out_column;
  sum *= p->alpha;
  if (f->bias) sum += f->bias[batch.in[3] + column];
  if (f->addend) sum += f->addend[index];
  f->out[index] = activate(&p->epilogue, sum);
}

/* Each column has its own input channel, and `b` has a row for each tap. */
KERNEL(depthwise, oar_product_params) {
  const int row = POSITION / p.columns, column = POSITION % p.columns;
  if (row >= p.rows) return;
  const factors f = FACTORS;
  const row_pixel at = pixel_of_row(&p, row);
  float sum = 0;
  for (int y = 0; y < p.y.taps; y++) {
    for (int x = 0; x < p.x.taps; x++) {
      const float weight = f.b[(y * p.x.taps + x) * p.b_depth + column];
      sum += load_input(&p, f.a, at, y, x, column) * weight;
    }
  }
  const location first = {{0}};
  store_result(&p, &f, first, row, column, sum);
}

#define BLOCK 4 /* the side of the square of sums that a thread keeps */
#define LOADS 4 /* the most elements of either side that a thread loads in a step */
#define PAD 4   /* after each row in shared memory, to spread its banks */
#define SUM_FLOATS (OAR_GROUP_THREADS * BLOCK * BLOCK)

/* A group makes one tile, `step` of the depth at a time. Where the tile has fewer blocks than the
 * group has threads, the threads also share out each step, as slices. The sizes are constants. */
FUNCTION void multiply_tile(const oar_product_params *p, const factors *f, LOCAL float *shared,
                            const int rows, const int columns, const int step) {
  const int across = (p->columns + columns - 1) / columns, down = (p->rows + rows - 1) / rows;
  const int left = GROUP % across * columns, top = GROUP / across % down * rows;
  const location batch = locate(&p->batch, GROUP / across / down);
  GLOBAL float *a = f->a + batch.in[1], *b = f->b + batch.in[2];
  LOCAL float *a_step = shared, *b_step = shared + step * (rows + PAD);

  /* Neighbouring threads load neighbouring channels of `a`, and neighbouring columns of `b`. */
  const int a_depth = THREAD % step, a_row = THREAD / step, a_spacing = OAR_GROUP_THREADS / step;
  const int b_column = THREAD % columns, b_depth = THREAD / columns;
  const int b_spacing = OAR_GROUP_THREADS / columns;
  row_pixel pixels[LOADS];
  UNROLL for (int i = 0; i < LOADS; i++) {
    pixels[i] = pixel_of_row(p, min(top + a_row + i * a_spacing, p->rows - 1));
  }

  const int blocks = rows / BLOCK * (columns / BLOCK), slices = OAR_GROUP_THREADS / blocks;
  const int slice = THREAD / blocks, own_row = THREAD % blocks / (columns / BLOCK) * BLOCK;
  const int own_column = THREAD % (columns / BLOCK) * BLOCK;
  float sums[BLOCK][BLOCK] = {{0}};

  /* Each turn starts loading one step, and meanwhile multiplies the step before. */
  for (int first = 0; first < p->depth + step; first += step) {
    float next_a[LOADS], next_b[LOADS];
    const int tap = (first + a_depth) / p->channels, channel = (first + a_depth) % p->channels;
    const int tap_y = tap / p->x.taps, tap_x = tap % p->x.taps;
    UNROLL for (int i = 0; i < LOADS; i++) {
      const int depth = first + b_depth + i * b_spacing;
      const bool in_b = i * b_spacing < step && depth < p->depth && left + b_column < p->columns;
      next_a[i] =
          first + a_depth < p->depth ? load_input(p, a, pixels[i], tap_y, tap_x, channel) : 0;
      next_b[i] = in_b ? b[depth * p->b_depth + (left + b_column) * p->b_column] : 0;
    }
    if (first > 0) {
      UNROLL for (int k = 0; k < step; k += slices) {
        LOCAL float *as = a_step + (k + slice) * (rows + PAD) + own_row;
        LOCAL float *bs = b_step + (k + slice) * (columns + PAD) + own_column;
        UNROLL for (int i = 0; i < BLOCK; i++) {
          UNROLL for (int j = 0; j < BLOCK; j++) sums[i][j] += as[i] * bs[j];
        }
      }
    }
    BARRIER();
    UNROLL for (int i = 0; i < LOADS; i++) {
      a_step[a_depth * (rows + PAD) + a_row + i * a_spacing] = next_a[i];
      if (i * b_spacing < step)
        b_step[(b_depth + i * b_spacing) * (columns + PAD) + b_column] = next_b[i];
    }
    BARRIER();
  }

  /* The sums pass through shared memory, so that slices add up and stores are neighbours. */
  UNROLL for (int i = 0; i < BLOCK; i++) {
    UNROLL for (int j = 0; j < BLOCK; j++) {
      shared[(slice * rows + own_row + i) * columns + own_column + j] = sums[i][j];
    }
  }
  BARRIER();
  for (int i = THREAD; i < rows * columns; i += OAR_GROUP_THREADS) {
    float sum = 0;
    for (int part = 0; part < slices; part++) sum += shared[part * rows * columns + i];
    store_result(p, f, batch, top + i / columns, left + i % columns, sum);
  }
}

/* The step is what makes each thread load LOADS elements of `a`. It fits where the sums go. */
#define PRODUCT_KERNEL(name, rows, columns)                                          \
  KERNEL(name, oar_product_params) {                                                 \
    SHARED float shared[SUM_FLOATS];                                                 \
    const factors f = FACTORS;                                                       \
    multiply_tile(&p, &f, shared, rows, columns, OAR_GROUP_THREADS *LOADS / (rows)); \
  }

PRODUCT_KERNEL(product_wide, OAR_WIDE_ROWS, OAR_WIDE_COLUMNS)
PRODUCT_KERNEL(product_tall, OAR_TALL_ROWS, OAR_TALL_COLUMNS)
PRODUCT_KERNEL(product_deep, OAR_DEEP_ROWS, OAR_DEEP_COLUMNS)
