import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import oar

ROOT = Path(__file__).parents[2]
SAMPLE = Path(__file__).parent / "layout_v1"
forks = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def state_at(step, size=1000):
    return {"w": np.full(size, step, np.float32), "optimizer": {"step": step}}


def model_at(step):
    """Nine of its ten tensors are frozen."""
    frozen = {f"layer{i}": np.full(1 << 16, i, np.float32) for i in range(9)}
    return {"frozen": frozen, "head": np.full(1 << 16, step, np.float32), "step": step}


def inodes(step_folder):
    return {path.stat().st_ino for path in step_folder.iterdir()}


@contextmanager
def small_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("wait", "incremental"), list(itertools.product([True, False], repeat=2)))
def test_any_state_comes_back(tmp_path, wait, incremental):
    large = np.arange(1_200_000, dtype=np.float64).reshape(600, -1)
    state = {
        "views": [large.T, large[::-2, 1::3], np.arange(5, dtype=">i4"), np.zeros((0, 3))],
        "narrow": np.arange(70_000).astype(ml_dtypes.bfloat16),
        "wide": np.full(9000, 1 + 2j),
        "words": oar.Tensor(np.arange(40_000), lod=[[0, 3, 40_000]]),
        7: (np.float32(0.5), None, True, 2**100, b"\0", "模型", {1, 2}),
    }
    checkpoints = oar.Checkpoints(tmp_path / "new" / "run")
    assert (checkpoints.steps(), checkpoints.restore()) == ([], (None, None))
    for step in (0, 9, 10):
        checkpoints.save(step, state, wait, incremental=incremental)
    assert checkpoints.steps() == [0, 9, 10]
    step, restored = checkpoints.restore()
    np.testing.assert_equal((step, restored), (10, state))
    assert restored["words"].lod == [[0, 3, 40_000]]
    assert restored["narrow"].dtype == ml_dtypes.bfloat16
    assert type(restored[7][0]) is np.float32


def test_the_sample_of_layout_1_restores():
    step, state = oar.Checkpoints(SAMPLE).restore()
    expected = {
        "model": {"w": np.arange(12, dtype=np.float32).reshape(4, 3)},
        "frozen": np.zeros(128 << 10, np.uint8),
        "epoch": 3,
    }
    np.testing.assert_equal((step, state), (7, expected))
    part = safetensors.numpy.load_file(SAMPLE / "7/oar-state-1.safetensors")
    np.testing.assert_equal(part, {"model/w": expected["model"]["w"][1:]})


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({}, list(range(1, 13))),
        ({"keep": 3}, [10, 11, 12]),
        ({"keep_every": 5}, [5, 10, 12]),
        ({"keep": 2, "keep_best": 2}, [3, 4, 11, 12]),
        ({"keep_best": 1, "best": "max", "keep_every": 7}, [7, 10, 12]),
    ],
)
def test_retention(tmp_path, rules, kept):
    metrics = [float("nan"), None, 1, 2, 2, 5, 6, 7, 8, 99, 9, None]
    for step, metric in enumerate(metrics, 1):
        oar.Checkpoints(tmp_path, **rules).save(step, state_at(step), metric=metric)
    assert sorted(map(int, os.listdir(tmp_path))) == kept


def test_what_oar_did_not_write_is_neither_listed_nor_touched(tmp_path):
    checkpoints = oar.Checkpoints(tmp_path, keep=1)
    checkpoints.save(1, state_at(1))
    shutil.copytree(tmp_path / "1", tmp_path / "01")
    (tmp_path / "500").symlink_to("01")
    theirs = [tmp_path / name for name in ("0/notes", "900/model.safetensors", "1/config", "800")]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    checkpoints.save(2, state_at(2))
    assert checkpoints.steps() == [2]
    assert os.listdir(tmp_path / "1") == ["config"]
    assert len(os.listdir(tmp_path / "500")) == 2
    with pytest.raises(oar.AlreadyExistsError, match="900"):
        checkpoints.save(900, state_at(900))
    assert [path.read_text() for path in theirs] == ["mine"] * 4


@pytest.mark.parametrize("wait", [True, False])
def test_going_back_needs_a_rollback(tmp_path, wait):
    checkpoints = oar.Checkpoints(tmp_path)
    for step in (10, 20, 30):
        checkpoints.save(step, state_at(step))
    with pytest.raises(oar.AlreadyExistsError, match=r"step 20 .*rollback"):
        checkpoints.save(20, state_at(0), wait)
    with pytest.raises(oar.PreconditionUnmetError, match=r"step 25 .*30.*rollback"):
        checkpoints.save(25, state_at(0), wait)
    checkpoints.save(20, state_at(-1), wait, rollback=True)
    assert checkpoints.steps() == [10, 20]
    np.testing.assert_equal(checkpoints.restore(), (20, state_at(-1)))
    np.testing.assert_equal(oar.load(tmp_path / "20.rolled-back"), state_at(20))
    checkpoints.save(5, state_at(5), wait, rollback=True)
    assert checkpoints.steps() == [5]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda folder: oar.Checkpoints(folder, keep=0), ValueError),
        (lambda folder: oar.Checkpoints(folder, best="low"), ValueError),
        (lambda folder: oar.Checkpoints(""), ValueError),
        (lambda folder: oar.Checkpoints(folder).save(-1, {}), ValueError),
        (lambda folder: oar.Checkpoints(folder).save(1.5, {}), TypeError),
        (lambda folder: oar.Checkpoints(folder).save(1, {"f": print}, False), TypeError),
        (lambda folder: oar.Checkpoints(folder).save(1, {}, metric="good"), TypeError),
        (lambda folder: oar.Checkpoints(folder).restore(3), RuntimeError),
    ],
)
def test_bad_calls_write_nothing(tmp_path, call, error):
    with pytest.raises(error) as raised:
        call(tmp_path)
    assert isinstance(raised.value, oar.Error)
    assert os.listdir(tmp_path) == []


def test_changes_after_a_background_save_do_not_reach_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checkpoints, state = oar.Checkpoints("run"), state_at(1, 8_000_000)
    checkpoints.save(1, state, wait=False)
    state["w"][::-1] = 2
    state["optimizer"]["step"] = 2
    monkeypatch.chdir("/")
    np.testing.assert_equal(checkpoints.restore(), (1, state_at(1, 8_000_000)))


@pytest.mark.parametrize("wait", [True, False])
def test_a_failed_save_keeps_the_old_step_and_can_be_repeated(tmp_path, wait):
    checkpoints = oar.Checkpoints(tmp_path, keep=1)
    checkpoints.save(1, state_at(1))
    with small_disk(), pytest.raises(oar.ExternalError, match="too large"):
        checkpoints.save(2, state_at(2, 1 << 20), wait)
        checkpoints.save(3, state_at(3))
    assert os.listdir(tmp_path) == ["1"]
    np.testing.assert_equal(checkpoints.restore(), (1, state_at(1)))
    checkpoints.save(2, state_at(2), wait)
    assert checkpoints.steps() == [2]


def test_exit_waits_for_a_background_save_and_tells_of_a_failure(tmp_path):
    script = """if True:
        import resource, sys, numpy, oar
        resource.setrlimit(resource.RLIMIT_FSIZE, (40 << 20, 40 << 20))
        for name, size in ("fits", 32 << 20), ("fails", 48 << 20):
            oar.Checkpoints(name).save(1, numpy.ones(size, "u1"), wait=False)
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert b"step 1 was not saved" in done.stderr
    assert oar.Checkpoints(tmp_path / "fails").steps() == []
    assert oar.Checkpoints(tmp_path / "fits").restore()[1].sum() == 32 << 20


@forks
def test_a_forked_child_disowns_a_background_save(tmp_path):
    checkpoints = oar.Checkpoints(tmp_path)

    def child():
        checkpoints.wait()
        checkpoints.save(2, state_at(2, 4_000_000), wait=False)  # its exit waits for this

    checkpoints.save(1, state_at(1, 16_000_000), wait=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    np.testing.assert_equal(checkpoints.restore(1), (1, state_at(1, 16_000_000)))
    np.testing.assert_equal(checkpoints.restore(), (2, state_at(2, 4_000_000)))


def test_a_child_does_not_hold_the_folder_for_a_killed_parent(tmp_path):
    script = """if True:
        import os, sys, numpy, oar
        checkpoints = oar.Checkpoints(".")
        checkpoints.save(1, numpy.ones(64 << 20, "u1"), wait=False)
        if os.fork() == 0:
            sys.stdin.read()
        os.kill(os.getpid(), 9)
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdin=subprocess.PIPE) as p:
        assert p.wait() == -signal.SIGKILL
        save = "import oar; oar.Checkpoints('.').save(2, {})"
        subprocess.run([sys.executable, "-c", save], cwd=tmp_path, timeout=60, check=True)


@forks
def test_two_writers_on_one_folder(tmp_path):
    context = multiprocessing.get_context("fork")
    saved = context.SimpleQueue()

    def write(name):
        checkpoints, mine = oar.Checkpoints(tmp_path), []
        for step in range(25):
            try:
                checkpoints.save(step, {"by": name, **state_at(step)})
                mine.append((step, name))
            except oar.AlreadyExistsError:
                pass
        saved.put(mine)

    writers = [context.Process(target=write, args=[name]) for name in "ab"]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join(60)
        assert writer.exitcode == 0
    found = [(step, oar.Checkpoints(tmp_path).restore(step)[1]["by"]) for step in range(25)]
    assert found == sorted(saved.get() + saved.get())
    assert len(os.listdir(tmp_path)) == 25


def test_an_incremental_save_writes_a_tenth_and_stands_alone(tmp_path):
    checkpoints = oar.Checkpoints(tmp_path / "run", keep=2, incremental=True)
    for step in range(1, 7):
        before = {path.stat().st_ino for path in tmp_path.glob("run/*/*")}
        checkpoints.save(step, model_at(step))
        files = [path.stat() for path in tmp_path.glob(f"run/{step}/*")]
        share = sum(file.st_size for file in files if file.st_ino not in before) / (10 << 18)
        assert share == pytest.approx(1 if step < 3 else 0.1, abs=0.01)
    shutil.copytree(tmp_path / "run/6", tmp_path / "elsewhere/6")
    shutil.rmtree(tmp_path / "run")
    np.testing.assert_equal(oar.Checkpoints(tmp_path / "elsewhere").restore(), (6, model_at(6)))


@pytest.mark.parametrize(
    "rules", [{}, {"keep": 1, "keep_every": 4}, {"keep": 3, "keep_every": 2}, {"keep_best": 2}]
)
def test_neighbours_never_share_storage(tmp_path, rules):
    checkpoints = oar.Checkpoints(tmp_path, incremental=True, **rules)
    for step in range(1, 14):
        checkpoints.save(step, np.zeros(1 << 16), metric=step * 5 % 7)
        for older, newer in itertools.pairwise(checkpoints.steps()):
            assert not inodes(tmp_path / str(older)) & inodes(tmp_path / str(newer))


def test_one_changed_bit_type_or_shape_is_written(tmp_path):
    base = np.zeros(1 << 19, np.float32)
    last_differs = np.append(base[1:], np.float32(-0.0))
    checkpoints = oar.Checkpoints(tmp_path, incremental=True)
    arrays = [base, base, last_differs, base.view(np.int32), base.reshape(2, -1)]
    for step, array in enumerate(arrays):
        checkpoints.save(step, array)
        restored = checkpoints.restore()[1]
        assert (restored.dtype, restored.shape) == (array.dtype, array.shape)
        assert restored.tobytes() == array.tobytes()


def test_damage_in_a_frozen_tensor_is_passed_over_and_never_built_on(tmp_path, flip):
    checkpoints = oar.Checkpoints(tmp_path, incremental=True)
    for step in (1, 2, 3):
        checkpoints.save(step, model_at(step))
    flip(next(path for path in (tmp_path / "3").iterdir() if path.stat().st_nlink == 2))
    with pytest.warns(oar.CheckpointWarning, match="step 3.*frozen/layer"):
        np.testing.assert_equal(checkpoints.restore(), (2, model_at(2)))
    checkpoints.save(3, model_at(3))
    assert len(inodes(tmp_path / "1") & inodes(tmp_path / "3")) == 8
    with warnings.catch_warnings(action="error"):
        np.testing.assert_equal(checkpoints.restore(), (3, model_at(3)))


def test_random_kills():
    command = [sys.executable, ROOT / "tools/kill_checkpoints.py", "--kills", "40"]
    assert "every restore was whole" in subprocess.check_output(command, text=True)


def test_a_killed_training_run_ends_with_the_same_bits(tmp_path):
    command = [sys.executable, ROOT / "examples/resume_training.py"]
    unbroken = subprocess.check_output([*command, tmp_path / "unbroken"], text=True).splitlines()
    with subprocess.Popen([*command, tmp_path / "run"], stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("step 200:"))
        run.kill()
    resumed = subprocess.check_output([*command, tmp_path / "run"], text=True).splitlines()
    assert resumed[0].startswith("resuming after step")
    assert resumed[1:] == unbroken[1 - len(resumed) :]


def test_background_saves_of_changing_size_share_a_snapshot(tmp_path):
    checkpoints = oar.Checkpoints(tmp_path, keep=1)
    for step, size in enumerate([1_000_000, 1_000_000, 900_000, 1_500_000, 10, 0]):
        checkpoints.save(step, state_at(step, size), wait=False)
        np.testing.assert_equal(checkpoints.restore(), (step, state_at(step, size)))
