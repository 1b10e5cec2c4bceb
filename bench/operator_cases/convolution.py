"""Convolutions, alone, so each also pays for changing the layout of its input and output."""

import numpy as np

from support.models import Weight, one_op


def cases(large, rng):
    c, size = (64, 56) if large else (8, 8)
    image = rng.standard_normal((1, c, size, size), np.float32)
    volume = rng.standard_normal((1, c // 2, 8, size // 2, size // 2), np.float32)

    def convolution(kind, x, filter_shape, **attrs):
        weights = Weight(rng.standard_normal(filter_shape, np.float32))
        ones = [1] * (x.ndim - 2)
        attrs = {"strides": ones, "dilations": ones, "paddings": ones, "groups": 1} | attrs
        return one_op(kind, "Output", Input=x, Filter=weights, **attrs)

    yield "conv2d 1x1", convolution("conv2d", image, (c, c, 1, 1), paddings=[0, 0])
    yield "conv2d 3x3", convolution("conv2d", image, (c, c, 3, 3))
    yield "conv2d dilated", convolution("conv2d", image, (c, c, 3, 3), dilations=[2, 2])
    yield "conv2d grouped", convolution("conv2d", image, (c, 4, 3, 3), groups=c // 4)
    yield "conv2d multiplier", convolution("conv2d", image, (2 * c, 1, 3, 3), groups=c)
    yield "depthwise_conv2d", convolution("depthwise_conv2d", image, (c, 1, 3, 3), groups=c)
    yield "conv2d_transpose", convolution("conv2d_transpose", image, (c, c, 4, 4), strides=[2, 2])
    yield (
        "depthwise_conv2d_transpose",
        convolution("depthwise_conv2d_transpose", image, (c, 1, 4, 4), strides=[2, 2], groups=c),
    )
    yield "conv3d", convolution("conv3d", volume, (c // 2, c // 2, 3, 3, 3))
