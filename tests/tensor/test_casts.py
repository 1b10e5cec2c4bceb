"""Conversions against NumPy's and ml_dtypes', for every pattern of the narrow floats."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.models import run_op

NARROW = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.int64]

pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")


def every_pattern(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(256**size, dtype=f"u{size}").view(dtype)


def check(values, dtype, expected=None):
    actual = run_op("cast", X=values, out_dtype=dtype)
    expected = values.astype(dtype) if expected is None else expected
    assert actual.dtype == dtype
    actual, expected = actual.astype(np.complex128), expected.astype(np.complex128)
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual.real[actual == 0]), np.signbit(expected.real[actual == 0]))


@pytest.mark.parametrize("source", NARROW)
@pytest.mark.parametrize("target", [*NARROW, np.float32, np.float64, np.bool_])
def test_every_pattern_converts(source, target):
    values = every_pattern(source)
    check(values, target, values.astype(np.float32).astype(target))


@pytest.mark.parametrize("target", NARROW)
@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_halfway_goes_to_even_and_either_side_to_the_nearer(source, target):
    values = every_pattern(target).astype(np.float64)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    values = np.append(values, 2 * values[-1] - values[-2])  # the first that overflows
    halves = ((values[:-1] + values[1:]) / 2).astype(source)
    for sign in (1, -1):
        check(sign * halves, target)
        check(sign * np.nextafter(halves, source(0)), target, (sign * values[:-1]).astype(target))
        above = np.nextafter(halves, source(np.inf))
        check(sign * above, target, (sign * values[1:]).astype(target))


@pytest.mark.parametrize("source", INTEGERS)
@pytest.mark.parametrize("target", [*INTEGERS, np.bool_, np.float16, np.float32, np.complex128])
def test_integers_wrap_and_round(source, target):
    limits = np.iinfo(source)
    values = np.random.default_rng(0).integers(limits.min, limits.max, 300, source)
    check(np.concatenate([values, values >> 5, np.array([limits.min, limits.max], source)]), target)


def test_a_wide_integer_is_rounded_once():
    check(np.array([2**60 + 2**36 + 1, -(2**60) - 3 * 2**36 + 1]), np.float32)


@pytest.mark.parametrize("target", INTEGERS)
def test_floats_are_truncated_and_what_has_no_integer_is_as_on_x86(target):
    check(np.array([0.9, -0.9, 1.5, 126.99], np.float32), target)
    lowest = np.iinfo(target).min if np.dtype(target).itemsize >= 4 else 0
    check(np.array([np.nan, np.inf, -np.inf, 1e30]), target, np.full(4, lowest))
