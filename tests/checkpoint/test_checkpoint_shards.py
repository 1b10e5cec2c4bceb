import importlib.util
import itertools
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oar

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
needs_mpi = pytest.mark.skipif(
    not MPIEXEC or not importlib.util.find_spec("mpi4py"),
    reason="needs mpiexec and mpi4py, which `make test` installs",
)


def run_job(ranks, folder, action):
    job = [sys.executable, "-m", "mpi4py", Path(__file__).with_name("mpi_job.py"), folder, action]
    return subprocess.run([MPIEXEC, "-n", str(ranks), *job], timeout=120, check=False).returncode


@needs_mpi
def test_four_ranks_save_and_any_number_restore(tmp_path, flip):
    assert run_job(4, tmp_path, "save") == 0
    assert run_job(4, tmp_path, "die") != 0
    (staged,) = tmp_path.glob(".oar-tmp-*")
    assert (staged / "oar-state-3.safetensors").stat().st_size == 100_000
    assert oar.Checkpoints(tmp_path).steps() == [1, 2]
    for ranks in (1, 3, 4):
        assert run_job(ranks, tmp_path, "restore") == 0
    flip(next(tmp_path.glob("2/oar-tensor-3-*")))
    assert run_job(4, tmp_path, "fall_back") == 0
    oar.Checkpoints(tmp_path).save(2, {})
    assert sorted(os.listdir(tmp_path)) == ["1", "2", "2.damaged"]


@pytest.mark.parametrize(
    ("shape", "offset", "text"),
    [
        ([3, 4], [1, 0], r"\[0:1, 0:4\] is missing"),
        ([2, 4], [1, 0], "inside"),
        ([8], [0], "inside"),
    ],
)
def test_a_shard_that_does_not_fit_is_refused(tmp_path, shape, offset, text):
    with pytest.raises(oar.InvalidArgumentError, match=f"'w': .*{text}"):
        oar.Checkpoints(tmp_path).save(1, {"w": oar.Shard(np.ones((2, 4)), shape, offset)})
    assert os.listdir(tmp_path) == []


# ---- Paddle's own checkpoints ----


class Fields:
    """Pickles as each of Paddle's metadata classes does."""

    def __init__(self, **fields):
        vars(self).update(fields)


def write_distributed(folder, array, boxes, with_shape=True, number=0):
    """Each box is (offset, shape, flattened range or None), and has a rank of its own."""
    shards, storage = [], {}
    for rank, (offset, shape, run) in enumerate(boxes):
        part = array[tuple(slice(at, at + size) for at, size in zip(offset, shape, strict=True))]
        part = part.reshape(-1)[run[0] : run[1]] if run else part
        (folder / f"{rank}_{number}.distcp").write_bytes(pickle.dumps({"a.w": part}, 4))
        place = {"global_offset": offset, "is_flattened": bool(run), "flattened_range": run}
        whole = {"global_shape": array.shape} if with_shape else {}
        shards.append(Fields(local_shape=shape, dtype=array.dtype.name, **place, **whole))
        if part.size:
            storage[Fields(tensor_key="a.w", **place)] = f"{rank}_{number}.distcp"
    metadata = Fields(state_dict_metadata={"a.w": shards}, storage_metadata=storage)
    (folder / f"{number}.metadata").write_bytes(pickle.dumps(metadata, 4))


@settings(max_examples=60)
@given(st.data())
def test_any_tiling_is_merged_and_any_gap_is_found(data):
    def cuts(size):
        inner = data.draw(st.lists(st.integers(0, size), max_size=2))
        return list(itertools.pairwise(sorted([0, *inner, size])))

    shape = data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=3))
    array = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    boxes = []
    for cell in itertools.product(*map(cuts, shape)):
        offset, size = tuple(a for a, _ in cell), tuple(b - a for a, b in cell)
        runs = cuts(int(np.prod(size))) if data.draw(st.booleans()) else [None]
        boxes += [(offset, size, run) for run in runs]
    boxes = data.draw(st.permutations(boxes))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_distributed(folder, array, boxes, with_shape=data.draw(st.booleans()))
        np.testing.assert_equal(oar.load(folder), {"a.w": array})
        full = [box for box in boxes if np.prod(box[1]) and (not box[2] or box[2][0] < box[2][1])]
        write_distributed(folder, array, [*full[1:], ((0,) * len(shape),) * 2 + (None,)], number=10)
        with pytest.raises(oar.DamagedError, match="is missing"):
            oar.load(folder)


def test_replicas_count_once_and_a_lost_file_is_named(tmp_path):
    array = np.arange(8.0).reshape(4, 2)
    top, bottom = ((0, 0), (1, 2), None), ((1, 0), (3, 2), None)
    write_distributed(tmp_path, array, [top, top, bottom])
    (tmp_path / "0_0.distcp").unlink()
    np.testing.assert_equal(oar.load(tmp_path), {"a.w": array})
    (tmp_path / "2_0.distcp").write_bytes(pickle.dumps({"a.w": np.ones((2, 3))}, 4))
    with pytest.raises(oar.DamagedError, match="not what the metadata says"):
        oar.load(tmp_path)
    (tmp_path / "2_0.distcp").unlink()
    with pytest.raises(oar.DamagedError, match=r"\[1:4, 0:2\] is missing.*2_0.distcp"):
        oar.load(tmp_path)


def test_distributed_checkpoints_that_paddle_wrote(shared, cli, tmp_path):
    folders = [p for p in shared.glob("corpus/written/*/distributed/one_rank*") if p.is_dir()]
    assert len(folders) >= 6
    for folder in folders:
        expected, loaded = dict(np.load(f"{folder}.expected.npz")), oar.load(folder)
        np.testing.assert_equal(loaded, expected)
        assert all(loaded[name].dtype == expected[name].dtype for name in expected)
        assert "model.w" in cli("inspect", folder).stdout
        cli("verify", folder)
        cli("convert", folder, tmp_path / "whole.npz")
        cli("diff", tmp_path / "whole.npz", f"{folder}.expected.npz")
    partial = shared / "corpus/written/3.3.1/distributed/partial_shards"
    with pytest.raises(oar.DamagedError) as raised:
        oar.load(partial)
    start = "its shards do not cover it exactly: [0:2, 0:3] is missing"
    assert f"'box': {start}" in str(raised.value)
    assert f"'flat': {start}, [2:3, 0:1] is missing, [3:4, 2:3] is missing" in str(raised.value)
    assert "[3:4, 2:3] is missing" in cli("verify", partial, code=1).stdout


@pytest.mark.parametrize("layout", ["{}", "checkpoint_{}", "checkpoint_{}/__model__"])
def test_numbered_checkpoints_in_paddles_layouts(tmp_path, cli, layout):
    run = tmp_path / "run"
    for serial in (9, 10, 11):
        oar.save({"w": np.full(3, serial)}, run / layout.format(serial), format="persistables")
    if layout != "{}":
        with pytest.raises(oar.NotFoundError, match="_SUCCESS"):
            oar.load(run)
    for serial in (9, 10):
        (run / layout.format(serial) / "_SUCCESS").write_text("" if layout == "{}" else "Mon Jul 2")
    newest = run / layout.format(10).removesuffix("/__model__")
    if "model" in layout:
        (newest / "trainer_0").mkdir()
        (newest / "trainer_0/epoch_id").write_text("4")
        with oar.open(run) as file:
            assert file.metadata == {"trainer_0/epoch_id": "4"}
    for path in (run, newest):
        np.testing.assert_equal(oar.load(path), {"w": [10] * 3})
        cli("inspect", path)
        cli("convert", path, tmp_path / "w.npz")
    cli("verify", newest)
    assert "unfinished" in cli("verify", run, code=1).stdout
