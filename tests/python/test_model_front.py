"""oar.Model and oar.Tensor: what goes in, what comes out, and what bad input gives."""

import copy
import gc
import multiprocessing
import pickle
import subprocess
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest

import oar
from support.models import one_op
from support.networks import arithmetic, detector, picture

A = np.arange(12, dtype=np.float32).reshape(3, 4)
FEED = {"v2": A, "v3": np.ones_like(A)}


@pytest.fixture
def path(tmp_path):
    return arithmetic().save(tmp_path)


@pytest.fixture
def model(path):
    return oar.Model(path)


def assert_right(outputs):
    assert list(outputs) == ["v6", "v5"]
    np.testing.assert_array_equal(outputs["v6"], 1 - A, strict=True)
    np.testing.assert_array_equal(outputs["v5"], 2 * (A - 1), strict=True)


def test_a_model_is_its_folder_file_prefix_or_bytes(tmp_path):
    folder = tmp_path / "文字 检测"
    folder.mkdir()
    network = detector()
    path = network.save(folder)
    params = path.with_suffix(".pdiparams")
    models = [oar.Model(given) for given in (folder, str(path), bytes(path.with_suffix("")))]
    models.append(oar.Model.from_bytes(path.read_bytes(), bytearray(params.read_bytes())))
    models.append(oar.Model(path, params=params.rename(tmp_path / "权重")))
    (expected,) = network.run()
    for model in models:
        np.testing.assert_array_equal(*model.run(network.feeds).values(), expected)


def test_ports_are_as_declared(model):
    assert model.inputs == (("v2", "float32", (-1, -1)), ("v3", "float32", (-1, -1)))
    assert [port.name for port in model.outputs] == ["v6", "v5"]
    assert_right(model.run(dict(reversed(FEED.items()))))


class OnlyDLPack:
    __dlpack__ = A.__dlpack__
    __dlpack_device__ = A.__dlpack_device__


@pytest.mark.parametrize(
    "same",
    [
        np.asfortranarray(A),
        A[::-1, ::-1].copy()[::-1, ::-1],
        A.repeat(2, axis=1)[:, ::2],
        A.astype(">f4"),
        np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(A.shape),
        memoryview(A),
        OnlyDLPack(),
    ],
    ids=["fortran", "reversed", "stepped", "big-endian", "unaligned", "buffer", "dlpack"],
)
def test_inputs_may_lie_in_memory_in_any_way(model, same):
    assert_right(model.run({"v2": same, "v3": np.broadcast_to(np.float32(1), A.shape)}))


@pytest.mark.parametrize("shape", [(2, 3), (0, 3), ()])
@pytest.mark.parametrize(
    "dtype",
    [*"?bBhiqefdFD", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2],
)
def test_every_type_passes_through(dtype, shape):
    array = np.arange(1, np.prod(shape) + 1).astype(dtype).reshape(shape)
    (result,) = one_op("assign", X=array).run()
    assert (result.dtype, result.shape, result.tobytes()) == (array.dtype, shape, array.tobytes())
    assert not np.shares_memory(result, array)


def test_the_caller_owns_outputs_and_inputs_are_let_go(path):
    model, a = oar.Model(path), A.copy()
    outputs, watch = model.run(FEED | {"v2": a}), weakref.ref(a)
    for array in model.run({"v2": -A, "v3": A}).values():
        array[...] = 0
    del model, a
    gc.collect()
    assert watch() is None
    assert_right(outputs)


def test_intermediates_come_by_name(model):
    outputs = model.run(FEED, outputs=["v5", "v4"])
    assert list(outputs) == ["v5", "v4"]
    np.testing.assert_array_equal(outputs["v4"], A - 1)
    with pytest.raises(oar.Error, match="v99"):
        model.run(FEED, outputs=["v99"])
    assert_right(model.run(FEED))


def test_a_profile_counts_each_kernel():
    network = one_op("matmul_v2", X=np.ones((8, 16), "f"), Y=np.ones((16, 4), "f"))
    (step,) = network.load().profile(network.feeds)
    assert (step.op, step.place, step.flops) == ("matmul_v2", "cpu", 2 * 8 * 16 * 4)
    assert step.bytes == 4 * (8 * 16 + 16 * 4 + 8 * 4)
    assert step.seconds > 0


def test_models_pickle_into_a_process_pool(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    models = oar.Model(path.name), oar.Model.from_bytes(path.read_bytes())
    monkeypatch.chdir("/")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for model in models:
            assert_right(pool.apply(model.run, [FEED]))
        with pytest.raises(oar.InvalidArgumentError, match="'v2' is missing"):
            pool.apply(models[0].run, [{}])


@pytest.mark.parametrize(
    ("feed", "builtin", "text"),
    [
        (FEED | {"image": A}, ValueError, "no input 'image'.*'v2', 'v3'"),
        ({"v2": A}, ValueError, "'v3' is missing"),
        (FEED | {"v3": A.astype(np.int64)}, ValueError, "v3.*int64"),
        (FEED | {"v3": A[None]}, ValueError, "v3.*(rank|axes|dimensions)"),
        (FEED | {"v3": A.T}, ValueError, r"elementwise_sub.*\[4, ?3\]"),
        (FEED | {"v3": "text"}, TypeError, "input 'v3'.*U4"),
        (FEED | {"v3": [[1], [2, 3]]}, TypeError, "input 'v3'.*not an array"),
        (FEED | {"v3": np.ones((1,) * 17, "f")}, ValueError, "input 'v3'.*17"),
        ([A, A], TypeError, "dict"),
    ],
)
def test_a_bad_feed_is_named_and_the_model_lives_on(model, feed, builtin, text):
    with pytest.raises(builtin, match=text) as caught:
        model.run(feed)
    assert isinstance(caught.value, oar.Error)
    assert_right(model.run(FEED))


@pytest.mark.parametrize(
    "options",
    [
        {"threads": 0},
        {"threads": 1.5},
        {"place": "tpu"},
        {"place": 0},
        {"precision": "half"},
        {"memory_limit": -1},
        {"outputs": []},
        {"outputs": [3]},
        {"params": "a\0b"},
    ],
    ids=str,
)
def test_a_bad_option_is_refused(path, options):
    with pytest.raises(oar.Error):
        oar.Model(path, **options)


@pytest.mark.parametrize("suffix", [".pdmodel", ".pdiparams"])
@pytest.mark.parametrize("fault", ["missing", "cut", "other"])
def test_a_bad_file_is_named(tmp_path, suffix, fault):
    path = detector().save(tmp_path)
    victim = path.with_suffix(suffix)
    content = victim.read_bytes()
    victim.unlink()
    if fault != "missing":
        victim.write_bytes(content[: len(content) // 2] if fault == "cut" else b"<html>404</html>")
    with pytest.raises(oar.Error, match=victim.name if fault != "missing" else str(tmp_path)):
        oar.Model(path)


def test_every_missing_operator_is_listed():
    network = one_op("first_unknown", X=A)
    network.fetch(network.op("second_unknown", X=A))
    with pytest.raises(NotImplementedError, match=r"first_unknown.*second_unknown"):
        network.load()


def test_a_run_past_the_memory_limit_is_refused():
    model = detector().load(memory_limit=4 << 20)
    with pytest.raises(MemoryError, match=r"\d{7,} bytes"):
        model.run({"v2": picture(1024, 1024)})
    assert model.run({"v2": picture(32, 32)})


def test_lod_goes_in_and_comes_out():
    rows = oar.Tensor(A, lod=[[0, 2], np.array([0, 1, 3])])
    (result,) = one_op("scale", X=rows, scale=2.0).run()
    assert isinstance(result, oar.Tensor)
    assert result.lod == [[0, 2], [0, 1, 3]]
    np.testing.assert_array_equal(result, 2 * A)


def test_lod_stays_only_where_it_still_holds():
    rows = oar.Tensor(A, lod=[[0, 1, 3]])
    assert np.shares_memory(rows, A)
    for kept in (
        rows.copy(),
        rows.astype(int),
        copy.deepcopy(rows),
        pickle.loads(pickle.dumps(rows)),
    ):
        assert kept.lod == [[0, 1, 3]]
    assert rows[1:].lod == rows.T.lod == []
    assert type(rows + 1) is np.ndarray
    assert type(rows.sum()) is np.float32


@pytest.mark.parametrize("lod", [[[0, 4]], [[1, 3]], [[0, 2, 1, 3]], [0, 3], [[0, 1.5, 3]], [[]]])
def test_bad_lod_is_refused(lod):
    with pytest.raises(oar.InvalidArgumentError, match="LoD"):
        oar.Tensor(A, lod=lod)


def test_importing_oar_imports_nothing_heavy():
    code = "import sys, oar, oar.paddle; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
