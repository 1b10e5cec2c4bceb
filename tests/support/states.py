"""Comparing states exactly."""

import struct

import numpy as np

import oar


def assert_same(actual, expected, ordered=True, at="state"):
    """The same nesting, types, LoD and bits."""
    assert type(actual) is type(expected), f"{at}: {type(actual)} is not {type(expected)}"
    if isinstance(expected, np.ndarray | np.generic):
        native = expected.dtype.newbyteorder("=") if not expected.dtype.isnative else expected.dtype
        assert (actual.dtype, actual.shape) == (native, expected.shape), at
        assert actual.tobytes() == expected.astype(native).tobytes(), at
        assert getattr(actual, "lod", []) == getattr(expected, "lod", []), at
    elif isinstance(expected, dict):
        order = list if ordered else set
        assert order(actual) == order(expected), at
        for key in expected:
            assert_same(actual[key], expected[key], ordered, f"{at}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), at
        for index, item in enumerate(expected):
            assert_same(actual[index], item, ordered, f"{at}[{index}]")
    elif isinstance(expected, oar.Record):
        assert_same(vars(actual), vars(expected), ordered, at)
    elif isinstance(expected, float | complex):
        bits = [struct.pack("dd", number.real, number.imag) for number in (actual, expected)]
        assert bits[0] == bits[1], f"{at}: {actual} is not {expected}"
    else:
        assert actual == expected, f"{at}: {actual!r} is not {expected!r}"
