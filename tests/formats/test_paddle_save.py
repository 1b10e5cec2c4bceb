"""`oar.paddle.save` and `load`, and files and tensors passed both ways with real Paddle."""

import importlib.util
import io
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import oar
import oar.paddle
from support.states import assert_same

BITS = np.arange(65536, dtype="uint16")
WEIGHT = np.arange(6, dtype="float32").reshape(2, 3)


def test_tensors_come_back_as_tensors_or_arrays(tmp_path):
    state = {"w": oar.paddle.to_tensor(WEIGHT), "rest": [BITS, ("name", WEIGHT), "text"]}
    oar.paddle.save(state, path := tmp_path / "new" / "any.suffix", protocol=2)
    assert path.read_bytes()[0] == 0x80
    expected = {"w": WEIGHT, "rest": [BITS, WEIGHT, "text"]}
    assert_same(oar.paddle.load(path, return_numpy=True), expected)
    loaded = oar.paddle.load(path)
    assert isinstance(loaded["w"], oar.paddle.Tensor) and loaded["w"].shape == [2, 3]
    assert_same(loaded["rest"][0].numpy(), BITS.view(ml_dtypes.bfloat16))


def test_the_binary_format_keeps_lod():
    tensor = oar.paddle.fluid.create_lod_tensor(WEIGHT, [[1, 1]], oar.paddle.CPUPlace())
    oar.paddle.save(tensor, file := io.BytesIO(), use_binary_format=True)
    loaded = oar.paddle.load(io.BytesIO(file.getvalue()))
    assert loaded.lod() == [[0, 1, 2]]
    assert_same(np.array(loaded), WEIGHT)


def test_a_program_and_a_models_parameters(tmp_path):
    model = Path(__file__).parents[2] / "examples/digits"
    program = oar.paddle.load(next(model.glob("*.pdmodel")))
    oar.paddle.save(program, tmp_path / "graph")
    oar.save(parameters := oar.load(model), tmp_path / "weights", "combined")
    assert set(parameters) <= {var.name for var in program.list_vars()}
    names = {"model_filename": "graph", "params_filename": "weights"}
    assert_same(oar.paddle.load(tmp_path, return_numpy=True, **names), parameters)


WITH_PADDLE = """
import ml_dtypes, numpy as np, oar, paddle

bits = np.arange(65536, dtype="uint16")
half = bits.view(ml_dtypes.bfloat16)
weight = np.arange(6, dtype="float32").reshape(2, 3)

oar.save({"w": weight.T, "half": half, "more": [{"lr": 0.1}, (1, None)]}, "a.pdparams")
read = paddle.load("a.pdparams")
assert (read["w"].numpy() == weight.T).all() and read["more"] == [{"lr": 0.1}, (1, None)]
assert read["half"].dtype == paddle.bfloat16 and (read["half"].numpy() == bits).all()
paddle.save(read, "b.pdparams")
assert oar.load("b.pdparams")["half"].tobytes() == half.tobytes()

oar.save({"w": weight}, "a.safetensors")
assert (paddle.load("a.safetensors", safetensors=True)["w"].numpy() == weight).all()
oar.save(oar.Tensor(weight, [[0, 2]]), "stream", "stream")
assert (np.array(paddle.load("stream")) == weight).all()
oar.save({"rows": np.array([7, 1]), "height": 9, "value": weight}, "rows", "selected_rows")
assert (paddle.load("rows").rows(), paddle.load("rows").height()) == ([7, 1], 9)

layer = paddle.nn.Linear(2, 3)
oar.save(layer.state_dict(), "layer.pdparams")
twin = paddle.nn.Linear(2, 3)
twin.set_state_dict(paddle.load("layer.pdparams"))
assert (twin.weight.numpy() == layer.weight.numpy()).all()

oar.from_dlpack(layer.bias)[:] = 5
assert layer.bias.tolist() == [5, 5, 5]
assert oar.from_dlpack(read["half"]).tobytes() == half.tobytes()
taken = paddle.from_dlpack(oar.Tensor(half))
assert taken.dtype == paddle.bfloat16 and taken.data_ptr() == half.ctypes.data
"""


@pytest.mark.skipif(not importlib.util.find_spec("paddle"), reason="needs Paddle 3")
def test_with_real_paddle(tmp_path):
    done = subprocess.run([sys.executable, "-c", WITH_PADDLE], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
