"""mul, fc, matmul, matmul_v2 and bmm against NumPy."""

import itertools

import numpy as np
import pytest

import oar
from support.models import Builder, Weight, one_op, run_op

FED_OR_STORED = pytest.mark.parametrize("hold", [np.asarray, Weight])


def random(*shape, dtype=np.float32):
    rng = np.random.default_rng(shape)
    values = rng.normal(0, 4, shape)
    return (values + 1j * rng.normal(0, 4, shape) if dtype == np.complex64 else values).astype(
        dtype
    )


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max(initial=1))


def stored(array, transposed):
    return np.swapaxes(array, -1, -2).copy() if transposed and array.ndim > 1 else array


SHAPES = [
    ((37,), (37,)),
    ((37,), (37, 600)),
    ((21, 37), (37,)),
    ((37,), (3, 37, 5)),
    ((2, 3, 4, 37), (37,)),
    ((1, 1), (1, 9)),
    ((9, 1), (1, 9)),
    ((2, 5, 19), (19, 50)),
    ((5, 19), (2, 19, 50)),
    ((3, 1, 7, 9), (4, 9, 6)),
    ((9, 7, 9), (9, 9, 1)),
    ((2, 70, 80), (2, 80, 90)),
    ((0, 4), (4, 5)),
    ((3, 0), (0, 5)),
    ((0, 3, 4), (0, 4, 5)),
]


@FED_OR_STORED
@pytest.mark.parametrize(("left", "right"), SHAPES)
def test_matmul_v2_broadcasts_and_transposes(left, right, hold):
    x, y = random(*left), random(*right)
    for trans_x, trans_y in itertools.product([False, True], repeat=2):
        operands = {"X": stored(x, trans_x), "Y": hold(stored(y, trans_y))}
        assert_close(run_op("matmul_v2", **operands, trans_x=trans_x, trans_y=trans_y), x @ y)


@FED_OR_STORED
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [1, 6])
def test_matmul_scales_by_alpha(rows, dtype, hold):
    x, y = random(2, rows, 11, dtype=dtype), random(2, 13, 11, dtype=dtype)
    out = run_op("matmul", X=x, Y=hold(y), transpose_Y=True, alpha=0.25)
    assert_close(out, 0.25 * x @ y.transpose(0, 2, 1))


@FED_OR_STORED
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64, np.complex64])
def test_other_element_types(dtype, hold):
    x, y = random(2, 6, 5, dtype=dtype), random(7, 6, dtype=dtype)
    out = run_op("matmul_v2", X=x, Y=hold(y), trans_x=True, trans_y=True)
    assert out.dtype == dtype
    assert_close(out, x.transpose(0, 2, 1) @ y.T)


@FED_OR_STORED
def test_mul_flattens_both_sides_and_keeps_lod(hold):
    x, y = random(5, 2, 3, 4), random(2, 6, 7, 2)
    out = run_op("mul", X=oar.Tensor(x, [[0, 2, 5]]), Y=hold(y), x_num_col_dims=2, y_num_col_dims=2)
    assert_close(out, (x.reshape(10, 12) @ y.reshape(12, 14)).reshape(5, 2, 7, 2))
    assert out.lod == [[0, 2, 5]]


@FED_OR_STORED
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("padding", [0, 4])
def test_fc_adds_its_bias_and_applies_relu(padding, dtype, hold):
    x, w, bias = (random(*shape, dtype=dtype) for shape in [(2, 3, 8), (8, 20), (20,)])
    out = run_op(
        "fc", Input=x, W=hold(np.pad(w, (0, padding), constant_values=9)), Bias=hold(bias),
        in_num_col_dims=2, activation_type="relu", padding_weights=padding > 0,
    )  # fmt: skip
    assert_close(out, np.maximum(x @ w + bias, 0))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 900), (900, 1300)),
        ((900, 300), (300,)),
        ((2, 90, 80), (2, 80, 70)),
        ((40, 30, 20), (40, 20, 30)),
    ],
)
def test_bits_do_not_depend_on_threads(left, right):
    model = one_op("matmul_v2", X=random(*left), Y=random(*right))
    np.testing.assert_array_equal(model.run(threads=1)[0], model.run(threads=2)[0])


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("matmul_v2", {"X": random(2, 3), "Y": random(4, 5)}, "cannot multiply"),
        ("matmul_v2", {"X": random(2, 2, 3), "Y": random(3, 3, 5)}, "cannot multiply"),
        ("matmul_v2", {"X": random(2, 3), "Y": random(3, 5, dtype=float)}, "cannot multiply"),
        ("matmul", {"X": np.array(1, np.float32), "Y": random(1)}, "X cannot have the shape"),
        ("bmm", {"X": random(1, 2, 3), "Y": random(2, 3, 5)}, "cannot multiply"),
        ("mul", {"X": random(2, 3), "Y": Weight(random(3, 5)), "y_num_col_dims": 2}, "be cut"),
        ("fc", {"Input": random(2, 3), "W": random(3, 5), "Bias": random(4)}, "Bias is"),
    ],
)
def test_operands_that_do_not_fit_are_refused(kind, arguments, message):
    with pytest.raises(oar.Error, match=message):
        run_op(kind, **arguments)


@FED_OR_STORED
@pytest.mark.parametrize(
    ("left", "right"), [((1, 9), (9, 70)), ((2, 5, 9), (9, 5)), ((5, 9), (9,))]
)
def test_a_bias_and_an_activation_may_follow(left, right, hold):
    x, y = random(*left), random(*right)
    bias = random((x @ y).shape[-1])
    for biased in [False, True]:
        model = Builder()
        out = model.op("matmul", X=x, Y=hold(y), alpha=0.5)
        out = model.op("elementwise_add", X=out, Y=Weight(bias)) if biased else out
        (out,) = model.fetch(model.op("relu", X=out)).run(precision="exact")
        assert_close(out, np.maximum(0.5 * x @ y + bias * biased, 0))
