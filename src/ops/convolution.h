/* What the convolution operators, and the fusion of their chains, have in common. */
#ifndef OAR_OPS_CONVOLUTION_H
#define OAR_OPS_CONVOLUTION_H

#include "kernels/chain.h"
#include "ops/maps.h"
#include "ops/window.h"

enum { OAR_CONV_INPUT, OAR_CONV_FILTER, OAR_CONV_BIAS };

typedef struct {
  oar_window_attrs window;
  int64_t groups;
  int data_format;
  oar_ints output_padding, output_size; /* of a transposed convolution */
} oar_conv_attrs;

#define OAR_CONV_ATTRS                                                  \
  OAR_WINDOW_ATTRS(oar_conv_attrs),                                     \
      OAR_ATTR_AS("dilations", INTS, oar_conv_attrs, window.dilations), \
      OAR_ATTR(INT, oar_conv_attrs, groups, .number = 1),               \
      OAR_ATTR(CHOICE, oar_conv_attrs, data_format, .choices = OAR_MAP_FORMATS)

#define OAR_CONV_SCHEMA                                                          \
  .inputs = {{"Input", 0, OAR_TYPE(OAR_F32) | OAR_TYPE(OAR_F64)},                \
             {"Filter", OAR_SLOT_WEIGHT, OAR_TYPE(OAR_F32) | OAR_TYPE(OAR_F64)}, \
             {"Bias", OAR_SLOT_WEIGHT | OAR_SLOT_OPTIONAL, OAR_TYPE(OAR_F32)}},  \
  .outputs = {{"Output"}}, .flags = OAR_OP_ANY_LAYOUT | OAR_OP_EPILOGUE,         \
  .plan_size = sizeof(oar_conv_plan)

/* One packed filter. An operator's `prepared` is an array of them. */
typedef struct {
  const oar_packed *packed;
  const float *taps; /* of a depthwise filter, or a dense one after Winograd's transform */
  const float *bias;
} oar_conv_weights;

/* A filter over two axes, wherever its elements lie. Sizes and strides are those of: group, y, x,
 * input channel in the group, output channel in the group. */
typedef struct {
  const float *data;
  int64_t sizes[5], strides[5];
} oar_filter_view;

oar_status oar_conv_pack(oar_call *call, oar_zone *zone, const oar_filter_view *filter,
                         bool depthwise, oar_conv_weights *weights);

/* The bias, `copies` times over, or NULL if there is none. */
oar_status oar_conv_pack_bias(oar_call *call, oar_zone *zone, int64_t channels, int64_t copies,
                              const float **bias);

typedef struct {
  oar_window window;
  int64_t images, in_channels, out_channels;
  /* The operator as stages, of which the first has the weights. None if it is not that simple. */
  size_t stage_count;
  oar_stage stages[2];
  oar_chain chain;
} oar_conv_plan;

/* Checks the filter's rank, its groups and that it is not empty. */
oar_status oar_conv_check_filter(oar_call *call, int spatial_rank);

/* Checks the input against the channels that the plan has, and gives its spatial sizes. */
oar_status oar_conv_check_input(oar_call *call, int spatial_rank, const int64_t **sizes);

/* Sets the output from the plan's window, and asks for channels last unless `planar_input`. */
oar_status oar_conv_shape_output(oar_call *call, int spatial_rank, bool planar_input);

/* A stage with the plan's channels and the node's epilogue, but no geometry or weights. */
oar_stage oar_conv_stage(const oar_call *call, bool depthwise, int64_t taps);

void oar_stage_set_weights(oar_stage *stage, const oar_conv_weights *weights);

/* An operand's pixels, at position `z` if it has a third spatial axis. */
oar_pixels oar_pixels_of(const oar_operand *operand, bool channels_named_last, int64_t z);

static inline bool oar_conv_channels_named_last(const oar_call *call) {
  return ((const oar_conv_attrs *)call->attrs)->data_format % 2;
}

/* Plans the tiles of the plan's stages. */
void oar_conv_schedule(oar_call *call);

/* Runs the plan's stages from the input to the output. */
oar_status oar_conv_run_stages(oar_call *call);

extern const struct oar_device_kernel oar_conv_on_device, oar_conv_transpose_on_device;

/* Float64 is never packed, and runs here. */
static inline bool oar_conv_is_f64(const oar_call *call) {
  return oar_in(call, OAR_CONV_FILTER)->dtype == OAR_F64;
}
oar_status oar_conv_run_f64(oar_call *call, bool transposed);

#endif
