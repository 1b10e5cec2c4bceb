"""einsum, dot, index_put and gather_tree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.models import run_op

RANDOM = np.random.default_rng(0)


def whole_numbers(shape, dtype=np.float32):
    return np.array(RANDOM.integers(-5, 6, shape), dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 17, 8), (2, 3, 33, 8)]),
        ("bchw,nc->nwbh", [(2, 3, 4, 5), (6, 3)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...,i...->...", [(3, 4), (1, 2, 4)]),
        ("i , j -> ji", [(3,), (4,)]),
        ("ab,cd->a", [(2, 3), (4, 5)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        (",i", [(), (3,)]),
        ("iij->ji", [(3, 3, 2)]),
        ("ii", [(4, 4)]),
        ("bA", [(2, 3)]),
    ],
)
def test_einsum_matches_numpy(equation, shapes, dtype):
    operands = [whole_numbers(shape, dtype) for shape in shapes]
    result = run_op("einsum", Operands=operands, equation=equation)
    assert_array_equal(result, np.einsum(equation, *operands), strict=True)


@pytest.mark.parametrize(
    "equation", ["ij,ji", "ij", "i,jk", "ijk,jk", "ij,jk->z", "ij,jk->ii", "é"]
)
def test_einsum_refuses_an_equation_that_does_not_fit(equation):
    with pytest.raises(ValueError, match="does not fit"):
        run_op("einsum", Operands=[whole_numbers((2, 3)), whole_numbers((3, 4))], equation=equation)


def test_dot_sums_the_last_axis():
    x, y = whole_numbers((3, 5)), whole_numbers((3, 5))
    assert_array_equal(run_op("dot", X=x, Y=y), (x * y).sum(-1), strict=True)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize(
    ("indices", "value_shape"),
    [
        ([np.array([2, -1, 0])], (3, 1, 5)),
        ([np.array([[0], [2]]), np.array([1, 3, 1], np.int32)], (5,)),
        ([whole_numbers((3, 4)) > 0], ()),
        ([np.array(1), np.array([True, False, True, False])], (2, 5)),
        ([np.zeros((3, 4, 5), bool)], (1,)),
    ],
)
def test_index_put_matches_numpy(indices, value_shape, accumulate):
    x, value = whole_numbers((3, 4, 5)), whole_numbers(value_shape)
    result = run_op("index_put", "out", x=x, indices=indices, value=value, accumulate=accumulate)
    if accumulate:
        np.add.at(x, tuple(indices), value)
    else:
        x[tuple(indices)] = value
    assert_array_equal(result, x, strict=True)


def test_index_put_refuses_what_lies_outside():
    x = whole_numbers(3)
    with pytest.raises(IndexError, match="index 3"):
        run_op("index_put", "out", x=x, indices=[np.array([3])], value=x[:1])
    with pytest.raises(ValueError, match="does not fit"):
        run_op("index_put", "out", x=x, indices=[np.ones(4, bool)], value=x[:1])


def test_gather_tree_follows_parents():
    ids = np.array([[[1, 2]], [[3, 4]], [[5, 6]]])
    parents = np.array([[[0, 0]], [[1, 0]], [[1, 0]]])
    assert run_op("gather_tree", Ids=ids, Parents=parents)[:, 0].T.tolist() == [
        [1, 4, 5],
        [2, 3, 6],
    ]
    with pytest.raises(IndexError, match="parent 2"):
        run_op("gather_tree", Ids=ids, Parents=parents + 1)
