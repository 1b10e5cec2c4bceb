"""Stored samples, which fix the file formats for every later release."""

from collections import OrderedDict
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import oar
from support.states import assert_same

SAMPLES = Path(__file__).parent / "samples"

FLAT = {
    "weight": np.arange(-6, 6, dtype="float32").reshape(3, 4) / 4,
    "ids": np.array([1, -(2**40)]),
    "flag": np.array(True),
    "empty": np.zeros((0, 3), "float16"),
}
PLAIN = {
    "model": OrderedDict(FLAT),
    "layouts": [
        np.asfortranarray(FLAT["weight"]),
        np.arange(24, dtype="int16").reshape(2, 3, 4).transpose(1, 2, 0),
        np.array([1.5, -2], ">f8"),
    ],
    "numbers": (0, -1, 2**70, 0.1, float("-inf"), 1 - 2j, np.float32(0.75), None, False),
    7: ['桨 "é"\n', "\udc80", b"\0\xff", bytearray(b"a"), {1}, frozenset("x"), (), {}],
}
OPTIONS = oar.Record("argparse.Namespace", (), {"lr": 0.5})
TREE = PLAIN | {
    "words": oar.Tensor(np.arange(5), lod=[[0, 1, 3], [0, 2, 2, 5]]),
    "half": np.array([1, -2.5], ml_dtypes.bfloat16),
    "wave": np.array([[1 + 2j]]),
    "model/ids": np.array([3], "uint8"),
    "options": OPTIONS,
}
CONTENT = {
    "v1_flat.safetensors": FLAT,
    "v1_tree.safetensors": TREE,
    "protocol2.pdparams": PLAIN | {"options": OPTIONS},
    "protocol5.pdparams": PLAIN | {"options": OPTIONS},
    "compressed.npz": FLAT,
}


@pytest.mark.parametrize("name", CONTENT)
def test_sample_loads(name):
    assert_same(oar.load(SAMPLES / name), CONTENT[name])


@pytest.mark.parametrize("name", ["v1_flat.safetensors", "v1_tree.safetensors"])
def test_version_1_is_still_written_the_same(name, tmp_path):
    oar.save(CONTENT[name], tmp_path / name)
    assert (tmp_path / name).read_bytes() == (SAMPLES / name).read_bytes()
