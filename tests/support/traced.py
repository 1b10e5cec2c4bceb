"""Convolutional models that work out their own results, with NumPy in float64, as they are built.

net = Net()
y = net.relu(net.conv(net.input(1, 3, 8, 8), 16, 3))
net.check(y)  # in each precision, and on one thread and two
assert net.kernels() == ["conv2d"]
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from support.models import Builder, Var, Weight

# Shares of the largest output.
TOLERANCES = {"exact": 2e-5, "auto": 5e-4, "fast": 2e-3}


def _sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


FUNCTIONS = {
    "relu": ({}, lambda x: np.maximum(x, 0)),
    "relu6": ({"threshold": 6.0}, lambda x: np.clip(x, 0, 6)),
    "clip": ({"min": 0.0, "max": 6.0}, lambda x: np.clip(x, 0, 6)),
    "leaky_relu": ({"alpha": 0.125}, lambda x: np.where(x < 0, x / 8, x)),
    "hard_sigmoid": ({"slope": 0.25, "offset": 0.5}, lambda x: np.clip(x / 4 + 0.5, 0, 1)),
    "hard_swish": ({}, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    "sigmoid": ({}, _sigmoid),
    "swish": ({}, lambda x: x * _sigmoid(x)),
    "tanh": ({}, np.tanh),
    "abs": ({}, np.abs),
}
ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}


class Traced(NamedTuple):
    var: Var
    value: np.ndarray

    @property
    def shape(self):
        return self.value.shape


def _each(value, count):
    return [value] * count if isinstance(value, int) else list(value)


def _windows(kernel, strides, dilations, counts):
    """For each tap, its index and the slices of the padded map that it meets."""
    for tap in itertools.product(*map(range, kernel)):
        steps = zip(tap, strides, dilations, counts, strict=True)
        yield (
            (..., *tap),
            (..., *(slice(k * d, k * d + (n - 1) * s + 1, s) for k, s, d, n in steps)),
        )


def _by_group(weights, x):
    """Weights of [group, out, in] times a map whose channels are [group, in]."""
    grouped = x.reshape(len(x), len(weights), weights.shape[2], -1)
    return (weights @ grouped).reshape(len(x), -1, *x.shape[2:])


def convolve(x, w, strides, pads, dilations, groups):
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[::2], pads[1::2], strict=True)])
    axes = zip(x.shape[2:], w.shape[2:], strides, dilations, strict=True)
    sizes = [(n - (k - 1) * d - 1) // s + 1 for n, k, s, d in axes]
    windows = _windows(w.shape[2:], strides, dilations, sizes)
    return sum(_by_group(w[tap].reshape(groups, -1, w.shape[1]), x[at]) for tap, at in windows)


def convolve_transposed(x, w, strides, pads, dilations, groups, extra):
    axes = zip(x.shape[2:], w.shape[2:], strides, dilations, extra, strict=True)
    height, width = ((n - 1) * s + (k - 1) * d + 1 + e for n, k, s, d, e in axes)
    out = np.zeros((len(x), groups * w.shape[1], height, width))
    for tap, at in _windows(w.shape[2:], strides, dilations, x.shape[2:]):
        out[at] += _by_group(w[tap].reshape(groups, -1, w.shape[1]).swapaxes(1, 2), x)
    return out[..., pads[0] : height - pads[1], pads[2] : width - pads[3]]


class Net(Builder):
    """`declared` is how sizes are declared: "true", "free" or "wrong". With `channels_last`, maps
    are NHWC; the sizes that the methods take are always channels first."""

    def __init__(self, seed=0, declared="true", channels_last=False):
        super().__init__()
        self.random = np.random.default_rng(seed)
        self.declared, self.channels_last = declared, channels_last
        self.expected, self._shape, self._false_size = [], (), None

    def declare_next(self, size):
        """Declares the maps that follow `size` high and wide, whatever they are."""
        self._false_size = size

    def _tensor(self, dtype=np.float32, dims=None, levels=0, persistable=False):
        if dims is None and (self._false_size or self.declared == "wrong"):
            size = self._false_size or self.random.choice([1, 1, 5, -1])
            dims = [*self._shape[:2], *[size] * len(self._shape[2:])]
        elif dims is None:
            dims = self._shape if self.declared == "true" else [-1] * len(self._shape)
        return super()._tensor(dtype, [int(size) for size in dims], levels, persistable)

    def trace(self, kind, value, /, outputs="Out", **arguments):
        """Adds an operator whose result is known to be `value`."""
        self._shape = value.shape
        plain = {key: v.var if isinstance(v, Traced) else v for key, v in arguments.items()}
        return Traced(self.op(kind, outputs, **plain), value)

    def first(self, x):
        """A map's values, channels first."""
        return np.moveaxis(x.value, -1, 1) if self.channels_last else x.value

    def stored(self, value):
        return np.moveaxis(value, 1, -1) if self.channels_last else value

    def format(self, rank=4):
        axes = "DHW"[5 - rank :]
        return f"N{axes}C" if self.channels_last else f"NC{axes}"

    def numbers(self, *shape, low=-1, high=1):
        return np.asarray(self.random.uniform(low, high, shape), np.float32)

    def given(self, array):
        return Traced(self.feed(array), array.astype(np.float64))

    def input(self, *shape):
        return self.given(np.ascontiguousarray(self.stored(self.numbers(*shape))))

    def constant(self, array):
        array = np.asarray(array, np.float32)
        return Traced(self.weight(array), array.astype(np.float64))

    def filter(self, *shape):
        return self.constant(self.numbers(*shape) * math.sqrt(3 / math.prod(shape[1:])))

    def conv(self, x, channels, kernel, stride=1, pad=None, dilation=1, groups=1, w=None):
        rank = len(x.shape) - 2
        kernel, strides, dilations = (_each(v, rank) for v in (kernel, stride, dilation))
        same = [k // 2 * d for k, d in zip(kernel, dilations, strict=True) for _ in "ab"]
        pads = same if pad is None else _each(pad, 2 * rank)
        w = w or self.filter(channels, self.first(x).shape[1] // groups, *kernel)
        value = convolve(self.first(x), w.value, strides, pads, dilations, groups)
        kind = "depthwise_conv2d" if rank == 2 and w.shape[1] == 1 < groups else f"conv{rank}d"
        return self.trace(
            kind, self.stored(value), "Output", Input=x, Filter=w, strides=strides, paddings=pads,
            dilations=dilations, groups=groups, data_format=self.format(rank + 2),
        )  # fmt: skip

    def deconv(self, x, channels, kernel, stride, pad=0, dilation=1, groups=1, extra=0):
        strides, dilations, extra = (_each(v, 2) for v in (stride, dilation, extra))
        inputs = self.first(x).shape[1]
        w = self.numbers(inputs, channels // groups, *_each(kernel, 2))
        w = self.constant(w * math.sqrt(3 * groups / inputs))
        pads = _each(pad, 4)
        value = convolve_transposed(self.first(x), w.value, strides, pads, dilations, groups, extra)
        return self.trace(
            "conv2d_transpose", self.stored(value), "Output", Input=x, Filter=w, strides=strides,
            paddings=pads, dilations=dilations, groups=groups, output_padding=extra,
            data_format=self.format(),
        )  # fmt: skip

    def matmul(self, x, columns, transposed=False):
        w = self.filter(columns, x.shape[-1]).value
        y = self.constant(w if transposed else w.T)
        return self.trace("matmul_v2", x.value @ w.T, X=x, Y=y, trans_y=transposed)

    def batch_norm(self, x, frozen=True):
        values = np.moveaxis(self.first(x), 1, -1)
        bias, mean = self.numbers(2, values.shape[-1]) / 2
        scale, variance = self.numbers(2, values.shape[-1], low=0.5, high=1.5)
        rows = values.reshape(-1, len(mean))
        centre, spread = (mean, variance) if frozen else (rows.mean(0), rows.var(0))
        value = np.moveaxis((values - centre) / np.sqrt(spread + 2**-10) * scale + bias, -1, 1)
        return self.trace(
            "batch_norm", self.stored(value), "Y", X=x, Scale=Weight(scale), Bias=Weight(bias),
            Mean=Weight(mean), Variance=Weight(variance), epsilon=2**-10, is_test=True,
            trainable_statistics=not frozen, data_layout=self.format(),
        )  # fmt: skip

    def apply(self, name, x):
        attrs, function = FUNCTIONS[name]
        return self.trace(name, function(x.value), X=x, **attrs)

    def relu(self, x):
        return self.apply("relu", x)

    def scale(self, x, scale, bias=0.0):
        return self.trace("scale", x.value * scale + bias, X=x, scale=scale, bias=bias)

    def combine(self, name, x, y, axis=-1):
        """Either side may be a number or an array, which becomes a constant."""
        x, y = (v if isinstance(v, Traced) else self.constant(v) for v in (x, y))
        rank = max(len(x.shape), len(y.shape))
        lined_up = [
            v.value.reshape(v.shape + (1,) * (rank - len(v.shape) - axis) * (axis >= 0))
            for v in (x, y)
        ]
        return self.trace(f"elementwise_{name}", ARITHMETIC[name](*lined_up), X=x, Y=y, axis=axis)

    def add(self, x, y):
        return self.combine("add", x, y)

    def mul(self, x, y):
        return self.combine("mul", x, y)

    def pool(self, x, kind="avg"):
        value = (np.mean if kind == "avg" else np.max)(self.first(x), (2, 3), keepdims=True)
        return self.trace(
            "pool2d", self.stored(value), X=x, pooling_type=kind, ksize=[1, 1], adaptive=True,
            data_format=self.format(),
        )  # fmt: skip

    def gate(self, x):
        """The factors of a squeeze-excite."""
        hidden = self.relu(self.conv(self.pool(x), 5, 1))
        return self.apply("hard_sigmoid", self.conv(hidden, self.first(x).shape[1], 1))

    def upsample(self, x, factor):
        factors = _each(factor, 2)
        value = self.first(x).repeat(factors[0], 2).repeat(factors[1], 3)
        return self.trace(
            "nearest_interp_v2", self.stored(value), X=x, scale=[float(f) for f in factors],
            interp_method="nearest", align_corners=False, data_layout=self.format(),
        )  # fmt: skip

    def concat(self, maps, axis=None):
        axis = (-1 if self.channels_last else 1) if axis is None else axis
        value = np.concatenate([x.value for x in maps], axis)
        return self.trace("concat", value, X=[x.var for x in maps], axis=axis)

    def returning(self, *results):
        self.expected += [result.value for result in results]
        return self.fetch(*(result.var for result in results))

    def check(self, *results, precisions=tuple(TOLERANCES)):
        self.returning(*results)
        for precision in precisions:
            alone, shared = (self.run(precision=precision, threads=n) for n in (1, 2))
            for actual, again, expected in zip(alone, shared, self.expected, strict=True):
                largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
                assert actual.shape == expected.shape
                np.testing.assert_allclose(actual, expected, 0, TOLERANCES[precision] * largest)
                np.testing.assert_array_equal(again, actual, "the bits depend on the threads")
        return self

    def steps(self, **options):
        steps = self.load(**options).profile(self.feeds)
        return [step for step in steps if step.op != "convert_layout"]

    def kernels(self, **options):
        """What runs, besides changes of layout."""
        return [step.op for step in self.steps(**options)]
