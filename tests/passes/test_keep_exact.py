"""Every precision leaves float32 in the layers whose errors a model magnifies."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.models import Builder, Weight


@pytest.mark.parametrize("precision", ["auto", "fast"])
def test_the_layers_before_a_sampling_grid_are_exact(precision):
    random = np.random.default_rng(0)
    image = random.random((1, 1, 300, 300), np.float32)
    features, weights = random.normal(0, 0.15, (2, 256, 256)).astype(np.float32)
    model = Builder()
    positions = model.op("matmul_v2", X=features, Y=Weight(weights))
    grid = model.op("reshape2", X=positions, shape=[1, 256, 128, 2])
    model.fetch(model.op("grid_sampler", "Output", X=image, Grid=grid))
    assert_array_equal(model.run(precision=precision)[0], model.run(precision="exact")[0])
