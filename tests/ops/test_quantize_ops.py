"""The quantising and dequantising operators against NumPy."""

import numpy as np
import pytest

import oar
from support.models import Builder, Weight, run_op

REALS = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def floats(*values, dtype=np.float32):
    return np.array(values, dtype)


def quantized(x, scale, levels=127):
    scaled = (levels * (1 / scale) * np.clip(x, -scale, scale)).astype(float)
    return np.trunc(scaled + np.copysign(0.5, scaled)).astype(x.dtype)


@REALS
@pytest.mark.parametrize(
    ("round_type", "expected"),
    [(0, [0, 2, 2, -2, 127, -128, np.nan]), (1, [1, 2, 3, -3, 127, -127, np.nan])],
)
def test_halves_and_limits_follow_round_type(round_type, expected, dtype):
    x = floats(0.5, 1.5, 2.5, -2.5, np.inf, -500, np.nan, dtype=dtype)
    out = run_op(
        "quantize_linear", "Y", X=x, Scale=floats(127, dtype=dtype), ZeroPoint=floats(0),
        quant_axis=-1, round_type=round_type,
    )  # fmt: skip
    np.testing.assert_array_equal(out, expected)


@REALS
@pytest.mark.parametrize("round_trip", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 70, 90), None), ((3, 70, 90), 0), ((3, 70, 90), 1), ((700, 21), 1)]
)
def test_scales_are_measured(shape, axis, round_trip, dtype):
    x = random(*shape, dtype=dtype)
    kind = (
        f"fake_{'channel_wise_' * (axis is not None)}quantize_{'dequantize_' * round_trip}abs_max"
    )
    out, scales = run_op(kind, ["Out", "OutScale"], X=x, bit_length=6, quant_axis=axis)
    scale = np.abs(x).max(tuple(set(range(x.ndim)) - {axis}), keepdims=True)
    np.testing.assert_array_equal(scales, scale.ravel())
    expected = quantized(x, scale, 31)
    np.testing.assert_array_equal(out, expected * scale / 31 if round_trip else expected)


def test_zeros_stay_zeros():
    assert not run_op("fake_quantize_dequantize_abs_max", X=np.zeros(9, np.float32)).any()


@pytest.mark.parametrize("kind", ["moving_average", "range"])
def test_inference_uses_the_stored_scale(kind):
    x, scale = random(5, 9), floats(1.5)
    out = run_op(f"fake_quantize_{kind}_abs_max", X=x, InScale=Weight(scale), is_test=True)
    np.testing.assert_array_equal(out, quantized(x, scale))


def test_training_moves_the_average():
    x, statistics = (
        floats(1, -4, 2),
        {"InAccum": floats(4), "InState": floats(2), "moving_rate": 0.5},
    )
    slots = ["Out", "OutScale", "OutAccum", "OutState"]
    out, *moved = run_op(
        "fake_quantize_moving_average_abs_max", slots, X=x, InScale=floats(9), **statistics
    )
    assert (out.tolist(), np.ravel(moved).tolist()) == ([42, -127, 85], [3, 6, 2])
    out, *moved = run_op("moving_average_abs_max_scale", slots, X=x, **statistics)
    assert (out.tolist(), np.ravel(moved).tolist()) == ([1, -4, 2], [3, 6, 2])


def test_observers_change_nothing():
    x = random(4, 3)
    np.testing.assert_array_equal(run_op("moving_average_abs_max_scale", X=x, is_test=True), x)
    for kind in ["quantize_linear", "dequantize_linear"]:
        out = run_op(
            kind, "Y", X=x, Scale=floats(2), ZeroPoint=floats(0), quant_axis=-1, only_observer=True
        )
        np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_dequantize_linear_takes_stored_integers(dtype):
    x, scales = (random(6, 19) * 30).astype(np.int8).astype(dtype), np.abs(random(19))
    out = run_op("dequantize_linear", "Y", X=x, Scale=scales, ZeroPoint=scales * 0, quant_axis=1)
    np.testing.assert_array_equal(out, x * scales / 127)


def test_fake_dequantize():
    x, scales, overall = random(2, 3, 4), random(4), floats(3)
    np.testing.assert_array_equal(
        run_op("fake_dequantize_max_abs", X=x, Scale=overall, max_range=7.0), x * 3 / 7
    )
    kind = "fake_channel_wise_dequantize_max_abs"
    out = run_op(kind, X=x, Scales=[scales[:3]], quant_axis=1)
    np.testing.assert_allclose(out, x * scales[:3, None] / 127, 1e-6)
    out = run_op(kind, X=x, Scales=[scales, overall], quant_bits=[8, 4], x_num_col_dims=2)
    np.testing.assert_allclose(out, x * scales * 3 / (127 * 7), 1e-6)


def test_channels_are_found_in_the_layout_of_a_convolution():
    model, identity = Builder(), np.eye(5, dtype=np.float32).reshape(5, 5, 1, 1)
    x, scales = random(2, 5, 3, 4), floats(1, 2, 3, 4, 5)
    y = model.op("conv2d", "Output", Input=x, Filter=Weight(identity))
    y = model.op(
        "dequantize_linear",
        "Y",
        X=y,
        Scale=Weight(scales),
        ZeroPoint=Weight(scales * 0),
        quant_axis=1,
    )
    np.testing.assert_allclose(model.fetch(y).run()[0], x * scales[:, None, None] / 127, 1e-6)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("fake_quantize_abs_max", {"bit_length": 40}, "bit length"),
        ("fake_channel_wise_quantize_abs_max", {"quant_axis": 2}, "no axis 2"),
        ("fake_quantize_moving_average_abs_max", {"InScale": floats(1)}, "InAccum"),
        ("quantize_linear", {"outputs": "Y", "Scale": floats(1, 2, 3)}, "2 elements"),
        ("dequantize_linear", {"outputs": "Y", "Scale": floats(1)}, "2 elements"),
    ],
)
def test_bad_settings_are_refused(kind, arguments, message):
    with pytest.raises(oar.Error, match=message):
        run_op(kind, X=random(2, 3), **arguments)
