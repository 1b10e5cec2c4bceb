"""A run past its limit is refused before it works, with a count of bytes that then suffices."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oar
from support.traced import Net


def maps_returned(net):
    x = net.relu(net.conv(net.input(3, 3, 60, 70), 16, 3))
    return x, net.conv(net.conv(x, 16, 3, groups=16), 24, 1)


def strided_input(net):
    return [net.pool(net.conv(net.given(net.numbers(1, 8, 50, 120)[..., ::2]), 8, 3))]


def input_returned(net):
    x = net.input(1, 8, 50, 60)
    return x, net.scale(x, 2.0)


def picture_returned(net):
    x = net.given(np.moveaxis(net.numbers(1, 50, 60, 3), -1, 1))
    return x, net.scale(x, 2.0)


def views_returned(net):
    x = net.scale(net.input(30, 40), 2.0)
    return x, net.trace("reshape2", x.value.reshape(-1), X=x, shape=[-1]), net.constant(x.value)


def fed_filter(net):
    return [net.conv(net.input(1, 64, 6, 6), 64, 3, w=net.given(net.numbers(64, 64, 3, 3) / 9))]


def two_activations(net):
    a, b = net.input(40, 300), net.input(300, 200)
    return [net.trace("matmul_v2", a.value @ b.value, X=a, Y=b)]


def bytes_needed(net, limit, **options):
    with pytest.raises(MemoryError, match=f"the limit is {limit}") as refusal:
        net.run(memory_limit=limit, **options)
    assert isinstance(refusal.value, oar.Error)
    return int(re.search(r"needs (\d+) bytes", str(refusal.value))[1])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "make", [maps_returned, input_returned, picture_returned, views_returned, two_activations]
)
def test_the_count_in_a_refusal_is_just_enough(make, threads):
    net = Net()
    net.returning(*make(net))
    needed = bytes_needed(net, 1, threads=threads)
    assert needed >= sum(4 * expected.size for expected in net.expected)
    assert bytes_needed(net, needed - 1, threads=threads) == needed
    model = net.load(memory_limit=needed, threads=threads)
    for _ in range(2):
        for actual, expected in zip(model.run(net.feeds).values(), net.expected, strict=True):
            assert_allclose(actual, expected, 0, 1e-2)


@pytest.mark.parametrize("make", [strided_input, fed_filter])
def test_a_count_that_may_fall_short_says_so(make):
    net = Net()
    net.returning(*make(net))
    limits, messages = [1], []
    while len(limits) < 10:
        try:
            (actual,) = net.run(memory_limit=limits[-1])
            break
        except MemoryError as refusal:
            messages.append(str(refusal))
            limits.append(int(re.search(r"(\d+) bytes", messages[-1])[1]))
    assert_allclose(actual, net.expected[0], 0, 1e-2)
    assert any("needs at least" in message for message in messages)


def test_a_vast_run_is_refused_and_the_model_stays_usable():
    net = Net()
    x = net.input(1, 1, 2, 2)
    y = net.pool(net.apply("abs", net.upsample(x, 1000)), "max")
    model = net.returning(y).load(memory_limit=100 << 20)
    with pytest.raises(MemoryError, match=r"needs \d{13} bytes"):
        model.run({x.var.name: np.ones((1, 1, 1000, 1000), np.float32)})
    assert_allclose(*model.run(net.feeds).values(), y.value)
