/* Convolution over two axes on a device, where the filter lies as [tap][input channel in its group]
 * [output channel]. Each group is one product of a batch. */
#include "ops/convolution.h"
#include "ops/offload.h"

static int64_t groups_of(const oar_call *call) {
  return ((const oar_conv_attrs *)call->attrs)->groups;
}

static bool is_transposed(const oar_call *call) {
  return call->node->op->device == &oar_conv_transpose_on_device;
}

static oar_status arrange(oar_call *call, oar_view *order) {
  OAR_TRY(oar_conv_check_filter(call, 2));
  const int64_t *dims = oar_in(call, OAR_CONV_FILTER)->shape.dims, groups = groups_of(call);
  const int64_t taps = dims[2] * dims[3], row = dims[1] * taps;
  *order = is_transposed(call) ? (oar_view){OAR_SHAPE(taps, dims[0] / groups, groups, dims[1]),
                                            {1, row, dims[0] / groups * row, taps}}
                               : (oar_view){OAR_SHAPE(taps, dims[1], dims[0]), {1, taps, row}};
  return OAR_OK;
}

/* A bias of the wrong size is left for the CPU to report. */
static bool plan_convolution(const oar_call *call, oar_device *device, int64_t *scratch_bytes) {
  (void)device;
  const oar_conv_plan *plan = call->plan;
  const oar_operand *bias = oar_in(call, OAR_CONV_BIAS);
  *scratch_bytes = call->prepared ? 0 : oar_bytes(oar_in(call, OAR_CONV_FILTER));
  return oar_window_fits_device(&plan->window) && (!bias || oar_count(bias) == plan->out_channels);
}

static oar_status arrange_into_scratch(oar_call *call) {
  oar_view order, dense;
  OAR_TRY(arrange(call, &order));
  oar_view_of(&(oar_operand){.shape = order.shape}, &dense);
  return oar_call_copy(call, OAR_F32, oar_in(call, OAR_CONV_FILTER)->data, &order, call->scratch,
                       &dense);
}

typedef struct {
  int64_t image, channel, y, x;
} map_strides;

static map_strides strides_of(const oar_call *call, const oar_operand *map) {
  int64_t s[OAR_MAX_RANK];
  oar_operand_strides(map, s);
  return oar_conv_channels_named_last(call) ? (map_strides){s[0], s[3], s[1], s[2]}
                                            : (map_strides){s[0], s[1], s[2], s[3]};
}

static bool tiles_output(const oar_slide *axis) {
  return axis->taps == axis->stride && axis->dilation == 1 && axis->pad == 0 &&
         axis->out == (int64_t)axis->in * axis->stride;
}

static oar_slide one_tap(const oar_slide *axis) {
  return (oar_slide){axis->in, axis->in, 1, 1, 1, 0, axis->in_step, axis->out_step * axis->stride};
}

static oar_status run_convolution(oar_call *call) {
  const oar_conv_plan *plan = call->plan;
  const oar_operand *input = oar_in(call, OAR_CONV_INPUT);
  const oar_device_address *bias = oar_address(oar_in(call, OAR_CONV_BIAS));
  const oar_device_address *filter =
      call->prepared ? oar_in(call, OAR_CONV_FILTER)->data : call->scratch;
  if (!call->prepared) OAR_TRY(arrange_into_scratch(call));

  const map_strides in = strides_of(call, input), out = strides_of(call, call->outputs);
  const int64_t groups = groups_of(call), channels = plan->in_channels / groups;
  const bool depthwise = channels == 1 && plan->out_channels == groups;
  oar_product_params p = {
      .columns = (int)(depthwise ? groups : plan->out_channels / groups),
      .channels = (int)channels,
      .y = oar_slide_of(&plan->window.axes[OAR_HEIGHT], in.y, out.y),
      .x = oar_slide_of(&plan->window.axes[OAR_WIDTH], in.x, out.x),
      .transposed = is_transposed(call),
      .a_image = (int)in.image,
      .a_channel = (int)in.channel,
      .b_depth = (int)plan->out_channels,
      .b_column = 1,
      .out_image = (int)out.image,
      .out_column = (int)out.channel,
      .alpha = 1,
      .epilogue = oar_epilogue_of(&call->node->epilogue),
  };

  /* Where windows tile the output, each tap too is a product of the batch. */
  oar_shape batch = OAR_SHAPE(1, 1, groups);
  if (p.transposed && !depthwise && tiles_output(&p.y) && tiles_output(&p.x)) {
    batch = OAR_SHAPE(p.y.taps, p.x.taps, groups);
    p.y = one_tap(&p.y);
    p.x = one_tap(&p.x);
    p.transposed = false;
  }
  p.rows = (int)plan->images * p.y.out * p.x.out;
  p.depth = p.y.taps * p.x.taps * p.channels;
  if (depthwise) {
    return oar_launch_kernel(call, depthwise, &p, oar_groups_for(oar_count(call->outputs)),
                             call->outputs->data, input->data, filter, bias,
                             oar_address(call->addend));
  }
  const int64_t tap = channels * plan->out_channels;
  p.batch = oar_walk_of(
      &batch, OAR_ALL_AXES,
      OAR_STRIDES((int64_t[]){out.y, out.x, p.columns * out.channel},
                  (int64_t[]){0, 0, channels * in.channel},
                  (int64_t[]){batch.dims[1] * tap, tap, p.columns}, (int64_t[]){0, 0, p.columns}));
  return oar_launch_product(call, &p, input->data, filter, bias);
}

const oar_device_kernel oar_conv_on_device = {OAR_DEVICE_FLOATS, run_convolution,
                                              .plan = plan_convolution, .arrange = arrange};
const oar_device_kernel oar_conv_transpose_on_device = {
    OAR_DEVICE_FLOATS, run_convolution, .plan = plan_convolution, .arrange = arrange};
