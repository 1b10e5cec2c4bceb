"""Operators that read or write by index, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oar
from support.models import Weight, run_op


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture(
    params=[
        ("uint8", (3, 4, 5)),
        ("float16", (2, 1, 3)),
        ("int64", (5, 3, 9)),
        ("float32", (40, 33, 70)),
    ],
    ids=str,
)
def x(request, rng):
    dtype, shape = request.param
    return rng.integers(0, 20, shape).astype(dtype)


def indices(rng, size, shape):
    return rng.integers(-size, size, shape).astype(rng.choice([np.int32, np.int64]))


def same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather(x, axis, rng):
    index = indices(rng, x.shape[axis], 61)
    same(run_op("gather", X=x, Index=index[:, None], Axis=np.int32([axis])), x.take(index, axis))
    same(run_op("gather", X=x, Index=np.array(index[0]), axis=axis), x.take(index[0], axis))
    same(run_op("index_select", X=x, Index=index, dim=axis), x.take(index, axis))
    same(run_op("index_select", X=x, Index=index[:0], dim=axis), x.take(index[:0], axis))
    shape = list(x.shape)
    shape[axis] = 7
    index = indices(rng, x.shape[axis], shape)
    same(
        run_op("take_along_axis", "Result", Input=x, Index=index, Axis=axis),
        np.take_along_axis(x, index, axis),
    )


def test_index_sample(x, rng):
    index = indices(rng, x.shape[2], (x.shape[1], 300))
    same(run_op("index_sample", X=x[0], Index=index), np.take_along_axis(x[0], index, 1))


@pytest.mark.parametrize("depth", range(4))
def test_coordinates(x, depth, rng):
    index = rng.integers(0, x.shape[:depth], (2, 5, depth))
    picked = np.broadcast_to(x[tuple(np.moveaxis(index, -1, 0))], (2, 5, *x.shape[depth:]))
    same(run_op("gather_nd", X=x, Index=index), picked)
    expected = x.copy()
    for place in np.ndindex(2, 5):
        expected[tuple(index[place])] += picked[place]
    same(run_op("scatter_nd_add", X=x, Index=index, Updates=picked), expected)


def test_scatter_with_repeated_rows(x):
    ids, updates = np.int32([1, 1]), x[:2] + 1
    expected = x.copy()
    expected[1] = updates[1]
    same(run_op("scatter", X=x, Ids=ids, Updates=updates), expected)
    expected[1] += updates[0]
    same(run_op("scatter", X=x, Ids=ids, Updates=updates, overwrite=False), expected)


def test_lookup_pads_with_zeros_and_keeps_lod(rng):
    table = rng.random((6, 5), np.float32)
    ids = oar.Tensor(np.int64([[4], [2], [0]]), [[0, 1, 3]])
    expected = table[[4, 2, 0]] * np.float32([[1], [0], [1]])
    rows = run_op("lookup_table", W=Weight(table), Ids=ids, padding_idx=2)
    assert rows.lod == ids.lod
    assert_array_equal(rows, expected)
    assert_array_equal(
        run_op("lookup_table_v2", W=table, Ids=ids, padding_idx=2), expected[:, None]
    )


def test_one_hot():
    ids = np.int64([[2], [0], [7]])
    expected = np.int32([[0, 0, 1], [1, 0, 0], [0, 0, 0]])
    same(run_op("one_hot", X=ids, depth=3, dtype=np.int32, allow_out_of_range=True), expected)
    same(
        run_op("one_hot_v2", X=ids[:2], depth_tensor=np.int32([3])), np.float32(expected[:2, None])
    )


@pytest.mark.parametrize("threshold", [-1, 10, 18, 99])
def test_masks(x, threshold):
    mask = x > threshold
    same(run_op("where_index", Condition=mask), np.argwhere(mask))
    same(run_op("where_index", Condition=x * mask), np.argwhere(x * mask))
    same(run_op("masked_select", "Y", X=x, Mask=mask), x[mask])
    same(run_op("masked_select", "Y", X=x, Mask=mask[0]), x[:, mask[0]].ravel())


@pytest.mark.parametrize("bad", [3, -4, 2**63 - 1, -(2**63)])
def test_indices_are_checked(bad):
    x, index = np.zeros((3, 3), np.float32), np.int64([[0], [1], [bad]])
    for kind, arguments in {
        "gather": {"X": x, "Index": index},
        "gather_nd": {"X": x, "Index": index},
        "index_sample": {"X": x, "Index": index},
        "lookup_table": {"W": x, "Ids": index},
        "scatter": {"X": x, "Ids": index, "Updates": x},
        "scatter_nd_add": {"X": x, "Index": index, "Updates": x},
        "one_hot": {"X": index, "depth": 3},
    }.items():
        with pytest.raises(IndexError, match=f"index {bad}, at position 2"):
            run_op(kind, **arguments)


def test_an_id_never_counts_from_the_end():
    with pytest.raises(IndexError, match="index -1"):
        run_op("lookup_table_v2", W=np.zeros((3, 3), np.float32), Ids=np.int64([-1]))


def test_updates_must_fit():
    x = np.zeros((3, 3), np.float32)
    with pytest.raises(ValueError, match=r"must be float32 \[2,3\]"):
        run_op("scatter", X=x, Ids=np.int64([0, 1]), Updates=x[:1])


def test_put_along_axis():
    x, index = np.ones((2, 3), np.float32), np.int64([[0, 0], [2, -2]])

    def put(values, **attrs):
        return run_op(
            "put_along_axis",
            "Result",
            Input=x,
            Index=index,
            Value=np.float32(values),
            Axis=1,
            **attrs,
        ).tolist()

    assert put([[2, 3], [4, 5]]) == [[3, 1, 1], [1, 5, 4]]
    assert put([[2]], Reduce="add") == [[5, 1, 1], [1, 3, 3]]
    assert put([2, 3], Reduce="add", Include_self=False) == [[5, 1, 1], [1, 3, 2]]
