/* Sizes are odd, and straddle the kernels' tiles and groups. */
#include "check.h"

/* A one-tap convolution leaves its output channels last. */
#define CHANNELS_LAST(shape, channels) \
  "conv2d Input=" shape " Filter=w" channels "," channels ",1,1 >Output;"

const char *const kernel_cases[] = {
    "fill_any_like X=3,101 value:2.5",
    "fill_any_like X=3,101 value:-7 dtype:3",
    "fill_any_like X=259 value:1 dtype:0",
    "fill_any_like X=5,3 value:0.3 dtype:4",
    "fill_any_like X=219,232 value:0.3 dtype:22", /* bfloat16 */

    "transpose2 X=3,5,7,4 axis:2,0,3,1",
    "strided_slice Input=5,9,11 axes:1,2 starts:1,9 ends:8,0 strides:2,-3",
    "expand_v2 X=3,1,5 shape:2,3,11,5",
    "concat X=2,3,5 X=2,1,5 X=2,29,5 axis:1",
    CHANNELS_LAST("2,3,5,7", "3") "concat X=$ X=2,2,5,7 axis:1",
    "stack X=3,7 X=3,7 axis:1 >Y",
    "split X=3,10,5 sections:3,7 axis:1 >Out >Out",
    "unstack X=5,2,3 axis:1 >Y >Y",
    "pad2d X=2,3,5,7 paddings:1,2,0,3 pad_value:1.5",
    "pad2d X=2,3,5,7 paddings:1,2,3,1 mode:reflect",
    "lookup_table_v2 W=w3,37 Ids=i2,9 padding_idx:1",
    "gather X=5,3,7 Index=i11 axis:1",

    "elementwise_add X=3,5,19 Y=5 axis:1",
    "elementwise_sub X=3,1,19 Y=7,1",
    "elementwise_div X=3,101 Y=p101",
    "elementwise_pow X=p3,101 Y=3,101",
    "elementwise_max X=3,101 Y=3,101; elementwise_min X=$ Y=101",
    CHANNELS_LAST("2,3,5,7", "3") "elementwise_mul X=$ Y=w1,3,5,7",
    "prelu X=2,3,5,7 Alpha=w3 mode:channel",
    "abs X=301; sqrt X=$; exp X=$; log X=$; square X=$; erf X=$; mish X=$",
    "exp X=301; rsqrt X=$; reciprocal X=$; pow X=$ factor:1.5",
    "floor X=301",
    "relu6 X=301 threshold:0.5; leaky_relu X=$; hard_swish X=$; hard_sigmoid X=$",
    "scale X=301 scale:4. bias:0.5; swish X=$; tanh X=$; sigmoid X=$",
    "gelu X=301; gelu X=$ approximate:1; dropout X=$ is_test:1",

    "batch_norm X=2,5,3,7 Scale=w5 Bias=w5 Mean=w5 Variance=p5 is_test:1 >Y; relu X=$",
    "layer_norm X=7,1031 Scale=w1031 Bias=w1031 >Y",
    "layer_norm X=5,37,3 begin_norm_axis:2 >Y",
    "group_norm X=2,6,5,7 Scale=w6 Bias=w6 groups:3 >Y",
    CHANNELS_LAST("2,5,9,7", "5") "instance_norm X=$ Scale=w5 Bias=w5 >Y",
    "softmax X=3,1100",
    "softmax X=3,19,37 axis:1",
    "log_softmax X=301,2",
    "reduce_sum X=3,5,7,4 dim:0,2",
    "reduce_mean X=20011 dim:0",
    "reduce_max X=1,2203,3 dim:1 keep_dim:1",
    "reduce_min X=37,9 dim:1",
    "reduce_prod X=37,5 dim:1",

    "pool2d X=2,3,9,11 pooling_type:max ksize:3,3 strides:2,2 paddings:1,1",
    "pool2d X=2,3,10,8 pooling_type:avg ksize:3,2 strides:2,2 paddings:1,0 ceil_mode:1 exclusive:0",
    CHANNELS_LAST("2,5,9,7", "5") "pool2d X=$ pooling_type:avg ksize:4,3 adaptive:1",
    CHANNELS_LAST("1,9,37,31", "9") "pool2d X=$ pooling_type:avg global_pooling:1",
    "pool3d X=1,2,5,6,7 pooling_type:avg ksize:2,3,2 strides:1,2,2 paddings:1,1,0",
    "nearest_interp_v2 X=2,3,5,7 scale:2.,3. align_corners:0 data_layout:NCHW",
    "nearest_interp_v2 X=2,3,5,7 out_h:9 out_w:4",
    CHANNELS_LAST("2,3,5,7",
                  "3") "bilinear_interp_v2 X=$ out_h:11 out_w:9 align_corners:0 align_mode:0",
    "trilinear_interp_v2 X=1,2,3,4,5 out_d:5 out_h:3 out_w:8",

    "matmul_v2 X=67,19 Y=w19,69",
    "matmul_v2 X=131,13 Y=13,31",
    "matmul_v2 X=3,135 Y=w135,19",
    "matmul X=2,1,7,19 Y=3,35,7 transpose_X:1 transpose_Y:1 alpha:0.5",
    "matmul_v2 X=2,9,17 Y=17",
    "fc Input=2,3,21 W=w21,5 Bias=w5 in_num_col_dims:2 activation_type:relu",
    "matmul_v2 X=19,9 Y=w9,35; elementwise_add X=19,35 Y=$; gelu X=$",

    "conv2d Input=2,3,13,11 Filter=w7,3,3,3 strides:2,1 paddings:1,0,2,1 >Output",
    "conv2d Input=1,5,9,9 Filter=w67,5,1,3 dilations:1,2 paddings:0,2 >Output",
    "conv2d Input=1,9,5,3 Filter=w6,9,3,3 paddings:1,1 >Output",
    "conv2d Input=2,6,7,5 Filter=w9,2,2,2 groups:3 >Output",
    "conv2d Input=2,7,5,6 Filter=w4,6,3,1 data_format:NHWC >Output",
    "depthwise_conv2d Input=2,5,9,11 Filter=w5,1,5,3 groups:5 strides:2,1 paddings:2,1 >Output",
    "depthwise_conv2d Input=1,3,6,5 Filter=w6,1,3,3 groups:3 >Output",
    "conv2d_transpose Input=2,6,5,7 Filter=w6,2,2,3 strides:2,3 groups:2 >Output",
    "conv2d_transpose Input=1,3,5,4 Filter=w3,5,3,4 strides:2,3 paddings:1,2 >Output",
    "conv2d_transpose Input=1,3,5,4 Filter=w3,5,2,2 strides:2,2 output_padding:1,0 >Output",
    "conv2d_transpose Input=1,3,5,4 Filter=w3,1,4,4 groups:3 strides:2,2 paddings:1,1 >Output",
    NULL,
};

#define NORM(channels)                                                              \
  " >Output; batch_norm X=$ Scale=p" channels " Bias=w" channels " Mean=w" channels \
  " Variance=p" channels " is_test:1 >Y;"

/* A residual classifier. */
static const char classifier[] =
    "conv2d Input=2,3,45,51 Filter=w24,3,7,7 strides:2,2 paddings:3,3" NORM("24") "relu X=$;"
    "pool2d X=$ pooling_type:max ksize:3,3 strides:2,2 paddings:1,1;"
    "conv2d Input=$ Filter=w72,24,3,3 paddings:1,1" NORM("72") "relu X=$;"
    "conv2d Input=$ Filter=w24,72,1,1" NORM("24") "elementwise_add X=$ Y=$3; relu X=$;"
    "pool2d X=$ pooling_type:avg global_pooling:1; reshape2 X=$ shape:0,-1;"
    "matmul_v2 X=$ Y=w24,10; elementwise_add X=$ Y=w10; softmax X=$";

/* A mobile text detector: depthwise, squeeze-excite, a pyramid and a transposed head. */
static const char detector[] =
    "conv2d Input=1,3,48,80 Filter=w16,3,3,3 strides:2,2 paddings:1,1" NORM("16") "hard_swish X=$;"
    "depthwise_conv2d Input=$ Filter=w16,1,5,5 groups:16 strides:2,2 paddings:2,2" NORM("16")
    "pool2d X=$ pooling_type:avg ksize:1,1 adaptive:1;"
    "conv2d Input=$ Filter=w4,16,1,1 >Output; relu X=$;"
    "conv2d Input=$ Filter=w16,4,1,1 >Output; hard_sigmoid X=$; elementwise_mul X=$4 Y=$;"
    "nearest_interp_v2 X=$ scale:2.,2. align_corners:0; concat X=$ X=$2 axis:1;"
    "conv2d_transpose Input=$ Filter=w32,1,2,2 strides:2,2" NORM("1") "sigmoid X=$";

/* A transformer's layer. */
static const char transformer[] =
    "lookup_table_v2 W=w3,48 Ids=i2,21; elementwise_add X=$ Y=w21,48;"
    "layer_norm X=$ Scale=p48 Bias=w48 begin_norm_axis:2 >Y;"
    "matmul_v2 X=$ Y=w48,48; reshape2 X=$ shape:0,0,4,12; transpose2 X=$ axis:0,2,1,3;"
    "matmul_v2 X=$ Y=$ trans_y:1; scale X=$ scale:0.3; softmax X=$; matmul_v2 X=$ Y=$5;"
    "transpose2 X=$ axis:0,2,1,3; reshape2 X=$ shape:0,0,48;"
    "matmul_v2 X=$ Y=w48,96; elementwise_add X=$ Y=w96; gelu X=$;"
    "matmul_v2 X=$ Y=w96,48; elementwise_add X=$ Y=$1";

const char *const network_cases[] = {classifier, detector, transformer, NULL};
