"""examples/custom_op.c, on the model of Paddle's own demo."""

import subprocess

import numpy as np
import pytest

import oar


def test_the_example_supplies_gap(shared, build):
    prefix = shared / "corpus/models/custom-gap/custom_gap"
    printed = subprocess.check_output([build / "examples/custom_op", prefix])

    # With a built-in operator in gap's place the model loads, and gives what goes into gap.
    program = prefix.with_suffix(".pdmodel").read_bytes().replace(b"\x1a\3gap", b"\x1a\3abs")
    wanted = ["conv2d_1.tmp_1", "linear_0.w_0", "linear_0.b_0"]
    model = oar.Model.from_bytes(
        program, prefix.with_suffix(".pdiparams").read_bytes(), outputs=wanted
    )
    maps, weight, bias = model.run({"x": np.ones((32, 3, 7, 7), np.float32)}).values()
    expected = maps.mean((2, 3)).ravel() @ weight + bias
    assert float(printed) == pytest.approx(expected.item(), rel=1e-4)
