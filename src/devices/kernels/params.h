/* What the host tells each kernel. C, OpenCL and CUDA all compile this, so the structures hold only
 * int and float, which lie alike in all three. Sizes and strides count elements. */
#ifndef OAR_DEVICES_KERNELS_PARAMS_H
#define OAR_DEVICES_KERNELS_PARAMS_H

#define OAR_GROUP_THREADS 256
#define OAR_KERNEL_BUFFERS 6
#define OAR_WALK_RANK 8
#define OAR_WALK_TENSORS 4

/* Each kernel's name and parameters. The comment at its source lists its buffers. */
#define OAR_DEVICE_KERNELS(EACH)            \
  EACH(fill, oar_fill_params)               \
  EACH(copy, oar_copy_params)               \
  EACH(gather, oar_gather_params)           \
  EACH(map, oar_map_params)                 \
  EACH(batch_norm, oar_batch_norm_params)   \
  EACH(reduce, oar_reduce_params)           \
  EACH(softmax, oar_softmax_params)         \
  EACH(standardize, oar_standardize_params) \
  EACH(pool, oar_pool_params)               \
  EACH(resize, oar_resize_params)           \
  EACH(depthwise, oar_product_params)       \
  EACH(product_wide, oar_product_params)    \
  EACH(product_tall, oar_product_params)    \
  EACH(product_deep, oar_product_params)

/* Numbers `count` positions, innermost axis first, and finds each in a few tensors. */
typedef struct {
  int count, rank;
  int sizes[OAR_WALK_RANK], strides[OAR_WALK_TENSORS][OAR_WALK_RANK];
} oar_walk;

/* An oar_activation. */
typedef struct {
  int kind, affine;
  float a, b, scale, shift;
} oar_epilogue;

typedef struct {
  oar_walk walk; /* target */
  int size, first;
  unsigned low, high; /* the element's bits */
} oar_fill_params;

typedef struct {
  oar_walk walk; /* target, source */
  int size, target_first, source_first;
} oar_copy_params;

typedef struct {
  int count, size, item_elements;
} oar_gather_params;

enum {
  OAR_MAP_SAME,
  OAR_MAP_ADD,
  OAR_MAP_SUBTRACT,
  OAR_MAP_MULTIPLY,
  OAR_MAP_DIVIDE,
  OAR_MAP_POWER,
  OAR_MAP_MAXIMUM,
  OAR_MAP_MINIMUM,
  OAR_MAP_PRELU,
  OAR_MAP_ABS,
  OAR_MAP_SQUARE,
  OAR_MAP_SQRT,
  OAR_MAP_RSQRT,
  OAR_MAP_RECIPROCAL,
  OAR_MAP_EXP,
  OAR_MAP_LOG,
  OAR_MAP_ERF,
  OAR_MAP_FLOOR,
  OAR_MAP_MISH,
};

typedef struct {
  oar_walk walk; /* out, a, b */
  int operation;
  float number; /* serves for `b` where there is none */
  oar_epilogue epilogue;
} oar_map_params;

typedef struct {
  oar_walk walk; /* x and out, channel */
  float epsilon;
  oar_epilogue epilogue;
} oar_batch_norm_params;

/* Sets of elements, each the work of a team of `width` threads, a power of two. A group's teams are
 * interleaved where neighbouring sets, and not neighbouring members, are neighbours in memory. */
typedef struct {
  oar_walk sets, members; /* x, and a second tensor */
  int width, interleaved;
} oar_sets;

/* `operation` is a map's. Each set is cut into `parts`, whose results lie `sets.count` apart. */
typedef struct {
  oar_sets of; /* x, out */
  int operation, parts;
  float identity, divisor;
} oar_reduce_params;

typedef struct {
  oar_sets of; /* x and out */
  int logarithm;
  float lowest; /* that an element counts as, once the largest is taken off */
} oar_softmax_params;

typedef struct {
  oar_sets of; /* x and out, scale and bias */
  float epsilon;
  oar_epilogue epilogue;
} oar_standardize_params;

/* A spatial axis, and the strides along it of the input and the output. */
typedef struct {
  int in, out, taps, stride, dilation, pad, in_step, out_step;
} oar_slide;

/* Memory is [images, depth, height, width, channels], here and in a resize. */
typedef struct {
  int count, channels;
  oar_slide axes[3];
  int average, adaptive, exclusive, count_overhang;
} oar_pool_params;

typedef struct {
  int count, channels;
  oar_slide axes[3];
  float steps[3];
  int taps[3]; /* 1 for the nearest input, or 2 to blend */
  int rounds, centred;
} oar_resize_params;

/* out = epilogue(alpha a b + bias + addend). A row of `a` is an output pixel, and its elements are
 * the channels under each tap in turn. A plain matrix is one line of pixels under a single tap. */
typedef struct {
  oar_walk batch; /* out and addend, a, b, bias */
  int rows, columns, depth, channels;
  oar_slide y, x;
  int transposed; /* the taps lead from the input to the output */
  int a_image, a_channel, b_depth, b_column, out_image, out_column;
  float alpha;
  oar_epilogue epilogue;
} oar_product_params;

/* The rows and columns of one group's tile in each product kernel. */
enum {
  OAR_WIDE_ROWS = 64,
  OAR_WIDE_COLUMNS = 64,
  OAR_TALL_ROWS = 128,
  OAR_TALL_COLUMNS = 32,
  OAR_DEEP_ROWS = 16,
  OAR_DEEP_COLUMNS = 16,
};

#endif
