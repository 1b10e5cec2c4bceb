"""Pooling, resizing and sampling."""

import numpy as np

from support.models import Weight, one_op


def pooling(x, volume):
    last = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    for layout, image in ("NCHW", x), ("NHWC", last):
        for name, attrs in {
            "max 3x3/2": {"ksize": [3, 3], "strides": [2, 2], "paddings": [1, 1]},
            "max 13x13": {"ksize": [13, 13], "paddings": [6, 6]},
            "avg 2x2/2": {"ksize": [2, 2], "strides": [2, 2]},
            "avg global": {"ksize": [1, 1], "adaptive": True},
            "avg to 3x3": {"ksize": [3, 3], "adaptive": True},
        }.items():
            model = one_op("pool2d", X=image, pooling_type=name[:3], data_format=layout, **attrs)
            yield f"pool2d {name} {layout}", model
    yield "pool3d", one_op("pool3d", X=volume, pooling_type="max", ksize=[2] * 3, strides=[2] * 3)
    yield (
        "max_pool2d_with_index",
        one_op("max_pool2d_with_index", ["Out", "Mask"], X=x, ksize=[2, 2], strides=[2, 2]),
    )


def resizing(x, volume):
    def resize(method, image, **attrs):
        attrs |= {"align_corners": False, "align_mode": 0, "scale": [2.0] * (image.ndim - 2)}
        return one_op(f"{method}_interp_v2", X=image, interp_method=method, **attrs)

    for method in "nearest", "bilinear", "bicubic":
        yield f"{method} NCHW", resize(method, x)
        for channels in 2, x.shape[1]:
            image = x.reshape(1, -1, x.shape[3], channels)
            yield f"{method} NHWC {channels}", resize(method, image, data_layout="NHWC")
    yield "bilinear uint8", resize("bilinear", (x * 255).astype(np.uint8))
    yield "linear", resize("linear", x[0])
    yield "trilinear", resize("trilinear", volume)


def cases(large, rng):
    n, c, h, w = shape = (1, 64, 96, 96) if large else (1, 4, 6, 6)
    x = rng.random(shape, np.float32)
    volume = x.reshape(n, -1, 4, h, w)
    yield from pooling(x, volume)
    yield from resizing(x, volume)

    grid = rng.random((n, h, w, 2), np.float32) * 2 - 1
    yield "grid_sampler", one_op("grid_sampler", "Output", X=x, Grid=grid)
    yield "grid_sampler 3 channels", one_op("grid_sampler", "Output", X=x[:, :3], Grid=grid)
    theta = rng.random((c, 2, 3), np.float32)
    yield "affine_grid", one_op("affine_grid", "Output", Theta=theta, output_shape=[c, 1, h, w])
    window = {"strides": [1, 1], "paddings": [1] * 4}
    yield "unfold", one_op("unfold", "Y", X=x, kernel_sizes=[3, 3], dilations=[1, 1], **window)
    yield "im2sequence", one_op("im2sequence", X=x, kernels=[3, 3], **window)
    yield (
        "deformable_conv",
        one_op(
            "deformable_conv",
            "Output",
            Input=x,
            Filter=Weight(rng.random((c, c, 3, 3), np.float32)),
            Offset=rng.standard_normal((n, 18, h, w), np.float32),
            Mask=rng.random((n, 9, h, w), np.float32),
            paddings=[1, 1],
        ),
    )
