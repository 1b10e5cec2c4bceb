"""Networks on AMX. Where the CPU has none, a child process runs these tests on emulated tiles."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oar
from support.traced import Net

on_tiles = pytest.mark.skipif(not oar.cpu_isa().startswith("amx"), reason="the child runs it")
# Input channels, the kernel and its attributes. The last two are taken by Winograd.
LAYERS = [(70, 1, {}), (24, 3, {"stride": 2}), (64, 3, {"groups": 2}), (48, 3, {}), (40, 5, {})]


def convolution(layer, change=lambda x: x):
    channels, kernel, attrs = layer
    x = np.random.default_rng(0).uniform(-1, 1, (1, channels, 26, 29)).astype(np.float32)
    net = Net()
    with np.errstate(invalid="ignore"):
        return net, net.conv(net.given(change(x)), 56, kernel, **attrs)


@pytest.mark.skipif(oar.cpu_isa() == "amx-emulated", reason="this is the child")
def test_on_emulated_tiles():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    environment = {**os.environ, "OAR_ISA": "amx-emulated"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "the child runs it" not in done.stdout


@pytest.mark.parametrize("cap", ["baseline", "avx2", "avx512"])
def test_a_lower_cap_turns_the_tiles_off(cap):
    if oar.cpu_isa() != "amx":
        pytest.skip("needs AMX")
    command = [sys.executable, "-c", "import oar; print(oar.cpu_isa(), end='')"]
    assert subprocess.check_output(command, env={**os.environ, "OAR_ISA": cap}, text=True) == cap


@on_tiles
@pytest.mark.parametrize("layer", LAYERS)
def test_auto_and_fast_split_and_exact_does_not(layer):
    net, y = convolution(layer)
    net.returning(y)
    auto, fast, exact = (net.run(precision=name)[0] for name in ("auto", "fast", "exact"))
    largest = np.abs(y.value).max()
    assert_allclose(exact, y.value, 0, 2e-6 * largest)
    assert_allclose(auto, y.value, 0, 1e-4 * largest)
    assert np.abs(auto - y.value).max() > 2e-6 * largest
    assert_array_equal(fast, auto)
    assert_array_equal(net.run(threads=1)[0], auto)


@on_tiles
@pytest.mark.parametrize("layer", LAYERS)
def test_infinities_and_nan_spread_as_in_float32(layer):
    def spoil(x):
        x[0, 1, 0, 0], x[0, 7, 9, 9], x[0, 20, 9, 11], x[0, 3, 16, 3] = (
            np.inf,
            np.inf,
            -np.inf,
            np.nan,
        )
        return x

    net, y = convolution(layer, spoil)
    net.check(y)


@on_tiles
@pytest.mark.parametrize("size", [0, 1e-36, 1e-17, 1e14, 1e37])
@pytest.mark.parametrize("layer", [LAYERS[0], LAYERS[3]])
def test_maps_of_any_magnitude_stay_right(layer, size):
    net, y = convolution(layer, lambda x: x * np.float32(size))
    assert_allclose(net.returning(y).run()[0], y.value, 0, 1e-4 * np.abs(y.value).max())
