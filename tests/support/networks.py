"""Small whole models with seeded weights, for the tests of the fronts."""

import numpy as np

from support.models import Builder, Weight


def picture(height, width, batch=1):
    rng = np.random.default_rng([height, width])
    return rng.standard_normal((batch, 3, height, width), np.float32)


def detector():
    """A text detector in miniature: down, up, and a map of scores. Sides are multiples of 4."""
    rng = np.random.default_rng(0)
    model = Builder()

    def conv(kind, x, shape, stride=1, **attrs):
        weights = Weight(rng.standard_normal(shape, np.float32) / np.float32(shape[1] * shape[2]))
        geometry = {"strides": [stride] * 2, "paddings": [(shape[2] - 1) // 2] * 2}
        return model.op(kind, "Output", Input=x, Filter=weights, **geometry, **attrs)

    half = model.op("relu", X=conv("conv2d", picture(32, 32), (16, 3, 3, 3), stride=2))
    quarter = conv("depthwise_conv2d", half, (16, 1, 3, 3), stride=2, groups=16)
    quarter = model.op("hard_swish", X=conv("conv2d", quarter, (32, 16, 1, 1)))
    mean = model.op("pool2d", X=quarter, pooling_type="avg", ksize=[1, 1], global_pooling=True)
    quarter = model.op("elementwise_mul", X=quarter, Y=model.op("sigmoid", X=mean))
    up = model.op("nearest_interp_v2", X=quarter, scale=[2.0, 2.0], align_corners=False)
    joined = conv("conv2d", model.op("concat", X=[half, up], axis=1), (24, 48, 3, 3))
    scores = conv("conv2d_transpose", joined, (24, 1, 2, 2), stride=2)
    return model.fetch(model.op("sigmoid", X=scores))


def arithmetic():
    """Of float32 matrices v2 and v3: v4 = v2 - v3, and the outputs v6 = -v4 and v5 = 2 v4."""
    model = Builder()
    a, b = np.ones((2, 3), np.float32), np.zeros((2, 3), np.float32)
    difference = model.op("elementwise_sub", X=a, Y=b)
    doubled, negated = (model.op("scale", X=difference, scale=scale) for scale in (2.0, -1.0))
    return model.fetch(negated, doubled)


def endless():
    """Ten TFLOP of matrix products on its input, v2, if that is 1024 x 1024."""
    model = Builder()
    x = y = model.feed(np.eye(1024, dtype=np.float32))
    for _ in range(5000):
        y = model.op("matmul_v2", X=y, Y=x)
    return model.fetch(y)
