"""Convolutions of random geometry, alone and in the chains that passes fuse, against NumPy."""

import numpy as np
import pytest

from support.models import Builder, Weight


def windows(kernel, strides, dilations, counts):
    """Each tap, and the slices of the larger map that it touches."""
    for tap in np.ndindex(*kernel):
        steps = zip(tap, strides, dilations, counts, strict=True)
        yield tap, tuple(slice(t * d, t * d + (n - 1) * s + 1, s) for t, s, d, n in steps)


def convolve(x, w, strides, paddings, dilations, groups):
    x = np.pad(x.astype(float), [(0, 0), (0, 0), *((p, p) for p in paddings)])
    x = x.reshape(len(x), groups, -1, *x.shape[2:])
    w = w.reshape(groups, -1, *w.shape[1:])
    counts = (x.shape[3:] - (np.array(w.shape[3:]) - 1) * dilations - 1) // strides + 1
    y = sum(
        np.einsum("ngc...,goc->ngo...", x[(..., *where)], w[(..., *tap)], optimize=True)
        for tap, where in windows(w.shape[3:], strides, dilations, counts)
    )
    return y.reshape(len(y), -1, *counts)


def convolve_transposed(x, w, strides, paddings, dilations, groups):
    x = x.astype(float).reshape(len(x), groups, -1, *x.shape[2:])
    w = w.reshape(groups, -1, *w.shape[1:])
    sizes = (np.array(x.shape[3:]) - 1) * strides + (np.array(w.shape[3:]) - 1) * dilations + 1
    y = np.zeros((len(x), groups, w.shape[2], *sizes))
    for tap, where in windows(w.shape[3:], strides, dilations, x.shape[3:]):
        y[(..., *where)] += np.einsum("ngc...,gco->ngo...", x, w[(..., *tap)])
    y = y.reshape(len(y), -1, *sizes)
    return y[(..., *(slice(p, n - p) for p, n in zip(paddings, sizes, strict=True)))]


def assert_near(model, expected):
    (got,) = model.run(precision="exact")
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, atol=1e-4 * np.abs(expected).max(), rtol=0)


def check(rng, kind, channels, sides, kernel, fed_filter=False, channels_last=False, **attrs):
    """`channels` are those of one group, in and out."""
    ones = [1] * len(sides)
    attrs = {"strides": ones, "paddings": ones, "dilations": ones, "groups": 1} | attrs
    transposed, groups = kind.endswith("transpose"), attrs["groups"]
    first, second = channels if transposed else channels[::-1]
    x = rng.standard_normal((rng.integers(1, 3), groups * channels[0], *sides), np.float32)
    w = rng.standard_normal((groups * first, second, *kernel), np.float32)
    expected = (convolve_transposed if transposed else convolve)(x, w, **attrs)
    if channels_last:
        x, expected = np.moveaxis(x, 1, -1).copy(), np.moveaxis(expected, 1, -1)
        attrs["data_format"] = "NHWC" if len(sides) == 2 else "NDHWC"
    model = Builder()
    y = model.op(kind, "Output", Input=x, Filter=w if fed_filter else Weight(w), **attrs)
    assert_near(model.fetch(y), expected)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("kind", ["conv2d", "conv2d_transpose", "conv3d"])
def test_any_geometry(kind, seed):
    rng = np.random.default_rng(seed)

    def draw(low, high):
        return rng.integers(low, high + 1, int(kind[4])).tolist()

    geometry = {"strides": draw(1, 3), "paddings": draw(0, 2), "dilations": draw(1, 2)}
    choices = {"fed_filter": seed % 4 == 0, "channels_last": seed % 3 == 0}
    channels, groups = rng.integers(1, 7, 2).tolist(), int(rng.integers(1, 4))
    check(rng, kind, channels, draw(5, 7), draw(1, 3), groups=groups, **geometry, **choices)


@pytest.mark.parametrize("strides", [[1, 1], [2, 2], [2, 1]])
@pytest.mark.parametrize(("groups", "size"), [(3, 3), (17, 3), (8, 5), (9, 7), (4, 9), (40, 3)])
def test_depthwise(groups, size, strides):
    attrs = {"groups": groups, "strides": strides, "paddings": [size // 2] * 2}
    check(np.random.default_rng(0), "depthwise_conv2d", (1, 1), (6, 11), (size, size), **attrs)


@pytest.mark.parametrize(
    ("channels", "sides", "kernel"),
    [
        ((3, 16), (30, 33), (3, 3)),
        ((8, 8), (9, 10), (3, 3)),
        ((32, 40), (21, 30), (3, 3)),
        ((24, 24), (20, 25), (9, 9)),
        ((24, 24), (20, 25), (1, 7)),
        ((250, 70), (7, 9), (1, 1)),
        ((600, 33), (1, 1), (1, 1)),
    ],
)
def test_the_sizes_that_take_other_algorithms(channels, sides, kernel):
    paddings = [size // 2 for size in kernel]
    check(np.random.default_rng(0), "conv2d", channels, sides, kernel, paddings=paddings)


@pytest.mark.parametrize(("width", "sides"), [(3, (4, 5)), (5, (2, 7)), (24, (26, 37))])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_mobile_block(width, sides, stride):
    rng, model = np.random.default_rng(width), Builder()
    value = rng.standard_normal((1, 3, *sides), np.float32)

    def both(kind, result, **arguments):
        """The variable, and what it should hold."""
        return model.op(kind, **arguments, declared=result.shape), result

    def conv(x, outputs, size, groups=1, stride=1):
        w = rng.standard_normal((outputs, x[1].shape[1] // groups, size, size), np.float32) / 4
        attrs = {"strides": [stride] * 2, "paddings": [size // 2] * 2, "dilations": [1, 1]}
        y = convolve(x[1], w, groups=groups, **attrs)
        slots = {"outputs": "Output", "Input": x[0], "Filter": Weight(w)}
        return both("conv2d", y, groups=groups, **slots, **attrs)

    def normalise(x):
        scale, bias, mean, variance = rng.uniform(0.5, 1, (4, x[1].shape[1])).astype(np.float32)
        y = ((x[1].swapaxes(1, 3) - mean) / np.sqrt(variance + 1e-5) * scale + bias).swapaxes(1, 3)
        slots = {"Scale": scale, "Bias": bias, "Mean": mean, "Variance": variance}
        slots = {name: Weight(array) for name, array in slots.items()}
        return both("batch_norm", y, outputs="Y", X=x[0], is_test=True, **slots)

    def relu(x):
        return both("relu", np.maximum(x[1], 0), X=x[0])

    def pair(kind, function, x, y):
        return both(kind, function(x[1], y[1]), X=x[0], Y=y[0])

    stem = relu(normalise(conv((model.feed(value), value), width, 3, stride=stride)))
    x = conv(relu(conv(stem, 2 * width, 1)), 2 * width, 3, groups=2 * width)
    pooling = {"pooling_type": "avg", "ksize": [1, 1], "global_pooling": True}
    mean = both("pool2d", x[1].mean((2, 3), keepdims=True), X=x[0], **pooling)
    x = pair("elementwise_mul", np.multiply, x, conv(mean, 2 * width, 1))
    x = relu(pair("elementwise_add", np.add, normalise(conv(x, width, 1)), stem))
    w = rng.standard_normal((width, 2, 2, 2), np.float32)
    y = model.op("conv2d_transpose", "Output", Input=x[0], Filter=Weight(w), strides=[2, 2])
    assert_near(model.fetch(y), convolve_transposed(x[1], w, [2, 2], [0, 0], [1, 1], 1))
