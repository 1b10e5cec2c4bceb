"""Each pass that removes nodes does so where it may, and nowhere else."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.traced import Net


@pytest.fixture
def net():
    return Net()


@pytest.fixture
def x(net):
    return net.input(2, 8, 8, 8)


def test_what_nothing_reads_does_not_run(net, x):
    net.apply("tanh", net.conv(x, 8, 3))
    assert net.check(net.relu(x)).kernels() == ["relu"]


def test_constants_are_folded_and_then_packed(net, x):
    w = net.apply("tanh", net.scale(net.filter(8, 8, 3, 3), 0.5))
    assert net.check(net.conv(x, 8, 3, w=w)).kernels() == ["conv2d"]


def test_random_numbers_are_not_folded(net):
    model = net.fetch(net.op("uniform_random", shape=[50], dtype=np.float32)).load()
    assert not np.array_equal(*model.run({}).values(), *model.run({}).values())


LAYERS = {
    "dense": lambda net, x: net.conv(x, 8, 3),
    "depthwise": lambda net, x: net.conv(x, 8, 3, groups=8),
    "grouped": lambda net, x: net.conv(x, 8, 3, groups=2),
    "tiling": lambda net, x: net.deconv(x, 8, 2, 2),
    "transposed": lambda net, x: net.deconv(x, 8, 3, 2, groups=2),
}


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("layer", LAYERS)
def test_scales_and_shifts_go_into_a_convolution(layer, channels_last):
    net = Net(channels_last=channels_last)
    y = net.batch_norm(LAYERS[layer](net, net.input(2, 8, 8, 8)))
    y = net.combine("mul", y, net.numbers(8), 3 if channels_last else 1)
    y = net.combine("sub", [2], net.add(net.stored(net.numbers(1, 8, 1, 1)), y))
    y = net.scale(net.apply("hard_swish", net.combine("div", y, [3])), 0.5, 0.25)
    assert len(net.check(net.add(y, [1])).kernels()) == 1


@pytest.mark.parametrize("transposed", [False, True])
def test_a_bias_and_a_function_go_into_a_product(net, x, transposed):
    y = net.mul(net.add(net.matmul(x, 8, transposed), net.numbers(8)), net.numbers(8))
    assert net.check(net.apply("tanh", y)).kernels() == ["matmul_v2"]


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((8,), -1),
        ((8,), 2),
        ((8, 1), -1),
        ((2, 8, 1, 1), -1),
        ((1, 1, 8, 1, 1), -1),
        ((1,) * 5, -1),
    ],
)
def test_a_constant_that_is_not_one_for_each_channel_stays(net, x, shape, axis):
    y = net.combine("mul", net.conv(x, 8, 1), net.numbers(*shape), axis)
    assert net.check(y).kernels() == ["conv2d", "elementwise_mul"]


def test_a_scale_stays_behind_a_function(net, x):
    y = net.batch_norm(net.relu(net.conv(x, 8, 1)))
    assert net.check(y).kernels() == ["conv2d", "batch_norm"]


def test_the_statistics_of_a_batch_are_not_folded(net, x):
    y = net.batch_norm(net.conv(x, 8, 1), frozen=False)
    assert net.check(y).kernels() == ["conv2d", "batch_norm"]


def test_a_value_that_is_read_twice_is_kept(net, x):
    y = net.conv(x, 8, 1)
    assert net.check(y, net.scale(y, 2.0), net.relu(y)).kernels() == ["conv2d", "scale", "relu"]


def test_shared_weights_are_not_changed(net, x):
    w = net.filter(8, 8, 1, 1)
    view = net.trace("reshape2", w.value, X=w, shape=[8, 8, 1, 1])
    scaled = [net.scale(net.conv(x, 8, 1, w=each), 3.0) for each in (w, w, view)]
    assert net.check(w, *scaled).kernels() == ["conv2d"] * 3


def test_a_number_over_a_map_is_no_scale(net, x):
    y = net.combine("div", [2], net.apply("sigmoid", net.conv(x, 8, 1)))
    assert net.check(y).kernels() == ["conv2d", "elementwise_div"]


def test_one_kernel_applies_one_function(net, x):
    y = net.apply("tanh", net.relu(net.conv(x, 8, 1)))
    assert net.check(y).kernels() == ["conv2d", "tanh"]


GATES = {
    "swish": lambda net, y: net.apply("sigmoid", y),
    "hard swish": lambda net, y: net.apply("hard_sigmoid", y),
    "scale and clip": lambda net, y: net.apply("clip", net.scale(y, 1.0, 3.0)),
    "add and relu6": lambda net, y: net.apply("relu6", net.add(y, [3])),
}


@pytest.mark.parametrize("gate", GATES)
def test_a_spelled_out_swish_is_one_function(net, x, gate):
    y = net.scale(net.conv(x, 8, 1), 5.0)
    y = net.combine("div", net.mul(y, GATES[gate](net, y)), [6])
    assert net.check(y).kernels() == ["conv2d"]


@pytest.mark.parametrize("fetched", [0, 1])
def test_a_swish_whose_parts_are_read_stays(net, x, fetched):
    y = net.conv(x, 8, 1)
    parts = y, net.apply("sigmoid", y)
    assert len(net.check(net.mul(*parts), parts[fetched]).kernels()) == 3


@pytest.mark.parametrize("convolved", [False, True])
@pytest.mark.parametrize("factor", [np.inf, 3e38])
def test_a_mask_of_huge_numbers_is_not_turned_into_nan(net, convolved, factor):
    x = net.given(np.arange(1, 9, dtype=np.float32).reshape(1, 1, 2, 4))
    y = net.conv(x, 1, 1, w=net.constant([[[[1]]]])) if convolved else net.mul(x, x)
    net.returning(net.mul(net.scale(y, 2.0, -9.0), [factor]))
    with np.errstate(over="ignore"):
        assert_array_equal(net.run()[0], net.expected[0].astype(np.float32))


def test_whole_numbers_in_floats_stay_whole(net):
    """Exported models work out sizes and indices in floats, and then round them down."""
    counts = np.arange(1, 200, dtype=np.float32)
    product = net.mul(net.given(counts), net.given(np.full(199, 41, np.float32)))
    tenths = net.mul(net.add(net.given(counts), net.given(counts)), [0.1])
    net.returning(net.combine("div", product, [41]), net.mul(tenths, [70]))
    quotient, scaled = net.run()
    assert_array_equal(quotient, counts)
    assert_array_equal(scaled, 2 * counts * np.float32(0.1) * 70)


@pytest.mark.parametrize("groups", [1, 8])
def test_parallel_branches_are_one_convolution(net, x, groups):
    a, b, c = (net.batch_norm(net.conv(x, 8, k, groups=groups)) for k in ((1, 5), 5, (3, 1)))
    (step,) = net.check(net.relu(net.add(c, net.add(a, b)))).steps()
    assert step.flops == 2 * x.value.size * 25 * 8 / groups


UNLIKE = {
    "crossing": lambda net, x: net.conv(x, 8, (5, 1)),
    "shifted": lambda net, x: net.conv(x, 8, 3, pad=(0, 2, 1, 1)),
    "dilated": lambda net, x: net.conv(x, 8, 2, pad=1, dilation=2),
    "grouped": lambda net, x: net.conv(x, 8, 1, groups=2),
    "narrower": lambda net, x: net.conv(x, 1, 1),
    "activated": lambda net, x: net.relu(net.conv(x, 8, 1)),
    "of another map": lambda net, x: net.conv(net.relu(x), 8, 1),
}


@pytest.mark.parametrize("branch", UNLIKE)
def test_unlike_branches_stay_apart(net, x, branch):
    steps = net.check(net.add(net.conv(x, 8, 3), UNLIKE[branch](net, x))).steps()
    assert sum(step.flops for step in steps) > 2 * x.value.size * 9 * 8 and len(steps) > 1


@pytest.mark.parametrize(
    ("between", "activated", "merged"), [(24, False, True), (2, False, False), (24, True, False)]
)
def test_two_pointwise_convolutions_merge_where_that_is_cheaper(between, activated, merged):
    net = Net()
    y = net.batch_norm(net.conv(net.input(2, 11, 6, 6), between, 1))
    y = net.batch_norm(net.conv(net.relu(y) if activated else y, 9, 1))
    assert net.check(y).kernels() == ["conv2d" if merged else "conv_chain"]
