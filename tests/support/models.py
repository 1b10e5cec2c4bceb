"""Builds small ProgramDesc models, which Oar and Paddle both load. It needs neither.

    run_op("scale", X=x, scale=2.0)                      # one array
    run_op("split", X=x, num=2, outputs={"Out": 2})      # a list of arrays

    model = Builder()
    y = model.op("conv2d", Input=x, Filter=Weight(w), outputs="Output", strides=[2, 2])
    (z,) = model.fetch(model.op("relu", X=y)).run(threads=2)

An argument that is an array (which is fed), a `Weight`, a `Var` or a list of these fills an input
slot. None is left out. Any other is an attribute, and a NumPy type becomes Paddle's number.
"""

import struct
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

try:
    from oar import Tensor
except ImportError:

    class Tensor(np.ndarray):
        """An array with LoD, for Paddle's interpreter."""


PADDLE_TYPES = {
    "bool": 0, "int16": 1, "int32": 2, "int64": 3, "float16": 4, "float32": 5, "float64": 6,
    "uint8": 20, "int8": 21, "bfloat16": 22, "complex64": 23, "complex128": 24,
    "float8_e4m3fn": 32, "float8_e5m2": 33,
}  # fmt: skip
TENSOR, FEED_LIST, FETCH_LIST = 7, 9, 10


class Var(NamedTuple):
    name: str


class Weight(NamedTuple):
    """A constant, stored in the parameter file."""

    array: np.ndarray


class Attribute(NamedTuple):
    """An attribute whose value a variable gives at run time."""

    var: Var


class Double(float):
    """An attribute that is stored as a float64. Other floats are stored as float32."""


def with_lod(array, lod):
    array = array.view(Tensor)
    array.lod = lod
    return array


def _varint(number):
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def _field(number, *values):
    encoded = []
    for value in values:
        if isinstance(value, Double):
            wire, body = 1, struct.pack("<d", value)
        elif isinstance(value, float):
            wire, body = 5, struct.pack("<f", value)
        elif isinstance(value, int):
            wire, body = 0, _varint(value)
        else:
            body = value.encode() if isinstance(value, str) else value
            wire, body = 2, _varint(len(body)) + body
        encoded.append(_varint(number << 3 | wire) + body)
    return b"".join(encoded)


# For each kind of value: the AttrType and the field of a single one, then those of a list.
_ATTR_FORMS = {
    "bool": ((6, 10), (7, 11)),
    "int": ((0, 3), (3, 6)),
    "long": ((9, 13), (11, 15)),
    "float": ((1, 4), (4, 7)),
    "Double": ((15, 19), (12, 16)),
    "str": ((2, 5), (5, 8)),
}


def _attr(name, value):
    if isinstance(value, Attribute):
        return _field(1, name) + _field(2, 13) + _field(17, value.var.name)
    if isinstance(value, (type, np.dtype)):
        value = PADDLE_TYPES[np.dtype(value).name]
    is_list = isinstance(value, (list, tuple))
    items = [v.item() if isinstance(v, np.generic) else v for v in (value if is_list else [value])]
    kind = type(items[0]).__name__ if items else "int"
    if kind in ("int", "float") and any(isinstance(item, float) for item in items):
        kind, items = "float", [float(item) for item in items]
    elif kind == "int" and not all(-(2**31) <= item < 2**31 for item in items):
        kind = "long"
    attr_type, number = _ATTR_FORMS[kind][is_list]
    return _field(1, name) + _field(2, attr_type) + _field(number, *items)


def _tensor_desc(dtype, dims):
    return _field(1, PADDLE_TYPES[np.dtype(dtype).name]) + _field(2, *dims)


def _op_desc(kind, inputs, outputs, attrs):
    def slots(given):
        return [_field(1, slot) + _field(2, *names) for slot, names in given.items()]

    encoded = [_attr(name, value) for name, value in attrs.items()]
    return (
        _field(1, *slots(inputs))
        + _field(2, *slots(outputs))
        + _field(3, kind)
        + _field(4, *encoded)
    )


def stream(array):
    desc = _tensor_desc(array.dtype, array.shape)
    return struct.pack("<IQIi", 0, 0, 0, len(desc)) + desc + array.tobytes()


class Builder:
    """A model in the making. A `legacy` one has no op_version_map, so it follows Paddle 1.8."""

    def __init__(self, legacy=False):
        self.legacy = legacy
        self.feeds, self.weights, self.fetches = {}, {}, []
        self._vars, self._ops = [], []
        self._declare("feed", _field(1, FEED_LIST), persistable=True)
        self._declare("fetch", _field(1, FETCH_LIST), persistable=True)

    def _declare(self, name, var_type, persistable):
        self._vars.append(_field(1, name) + _field(2, var_type) + _field(3, persistable))

    def _tensor(self, dtype=np.float32, dims=None, levels=0, persistable=False):
        name = f"v{len(self._vars)}"
        desc = _field(1, _tensor_desc(dtype, dims or ())) + _field(2, levels)
        self._declare(name, _field(1, TENSOR) + _field(3, desc), persistable)
        return Var(name)

    def feed(self, array):
        """An input, which `run` feeds with this array. An `oar.Tensor` brings its LoD."""
        var = self._tensor(array.dtype, [-1] * array.ndim, len(getattr(array, "lod", [])))
        self.feeds[var.name] = array
        return var

    def weight(self, array):
        var = self._tensor(array.dtype, array.shape, persistable=True)
        self.weights[var.name] = array
        return var

    def _name(self, value):
        if isinstance(value, Var):
            return value.name
        return (self.weight(value.array) if isinstance(value, Weight) else self.feed(value)).name

    def op(self, kind, /, outputs="Out", declared=None, **arguments):
        """Adds an operator. `outputs` is one slot, which gives a Var; or a list of slots, or a
        dict of each slot's count or of the Var that it overwrites, which give a list.
        `declared` is the shape that the program claims for them."""
        inputs, attrs = {}, {}
        for key, value in arguments.items():
            items = value if isinstance(value, list) else [value]
            if items and isinstance(items[0], (Var, Weight, np.ndarray)):
                inputs[key] = [self._name(item) for item in items]
            elif value is not None:
                attrs[key] = value
        slots = [outputs] if isinstance(outputs, str) else outputs
        counts = slots if isinstance(slots, dict) else dict.fromkeys(slots, 1)
        made = {
            slot: [n.name]
            if isinstance(n, Var)
            else [self._tensor(dims=declared).name for _ in range(n)]
            for slot, n in counts.items()
        }
        self._ops.append(_op_desc(kind, inputs, made, attrs))
        results = [Var(name) for names in made.values() for name in names]
        return results[0] if isinstance(outputs, str) else results

    def fetch(self, *variables):
        self.fetches += [var.name for var in variables]
        return self

    def program(self):
        feeds = [
            _op_desc("feed", {"X": ["feed"]}, {"Out": [name]}, {"col": col})
            for col, name in enumerate(self.feeds)
        ]
        fetches = [
            _op_desc("fetch", {"X": [name]}, {"Out": ["fetch"]}, {"col": col})
            for col, name in enumerate(self.fetches)
        ]
        block = (
            _field(1, 0)
            + _field(2, -1)
            + _field(3, *self._vars)
            + _field(4, *feeds, *self._ops, *fetches)
        )
        if self.legacy:
            return _field(1, block) + _field(4, _field(1, 1008005))
        versions = _field(1, _field(1, "set_value") + _field(2, _field(1, 3)))
        return _field(1, block) + _field(4, _field(1, 2004002)) + _field(5, versions)

    def save(self, folder):
        """Writes model.pdmodel and model.pdiparams, and gives the path of the first."""
        path = Path(folder) / "model.pdmodel"
        path.write_bytes(self.program())
        streams = [stream(self.weights[name]) for name in sorted(self.weights)]
        path.with_suffix(".pdiparams").write_bytes(b"".join(streams))
        return path

    def load(self, **options):
        import oar

        with tempfile.TemporaryDirectory() as folder:
            return oar.Model(self.save(folder), **options)

    def run(self, **options):
        """The fetched arrays, in order. The options are `oar.Model`'s."""
        results = self.load(**options).run(self.feeds)
        return [results[name] for name in self.fetches]


def one_op(kind, /, outputs="Out", **arguments):
    """The model of one operator, with all its outputs fetched."""
    model = Builder()
    results = model.op(kind, outputs, **arguments)
    return model.fetch(results) if isinstance(outputs, str) else model.fetch(*results)


def run_op(kind, /, outputs="Out", **arguments):
    results = one_op(kind, outputs, **arguments).run(precision="exact")
    return results[0] if isinstance(outputs, str) else results
