"""What a save leaves on the disk, and what it refuses."""

import os
import resource
import signal
import subprocess
import sys
import time

import ml_dtypes
import numpy as np
import pytest

import oar
from support.states import assert_same

ONE = {"w": np.ones(3, "float32")}
WRITER = """
import sys, numpy as np, oar
path, first, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
for step in range(first, first + count):
    oar.save({"step": step, "a": np.full(200_000, step), "b": np.full(200_000, step)}, path)
    print(step, flush=True)
"""


def start_writer(path, first, count):
    command = [sys.executable, "-c", WRITER, path, str(first), str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def whole_step(path):
    state = oar.load(path)
    assert (state["a"] == state["step"]).all() and (state["b"] == state["step"]).all()
    return state["step"]


@pytest.mark.parametrize("name", ["state.safetensors", "state.pdparams"])
def test_real_kills_leave_a_whole_file_and_the_next_save_tidies(tmp_path, name):
    for kill in range(3):
        with start_writer(tmp_path / name, 0, 10**6) as writer:
            acknowledged = int(writer.stdout.readline())
            # Stopped, it can be seen to be in the middle of a save when it is killed.
            while True:
                time.sleep(0.001 * kill)
                writer.send_signal(signal.SIGSTOP)
                os.waitpid(writer.pid, os.WUNTRACED)
                if len(os.listdir(tmp_path)) > 1:
                    break
                writer.send_signal(signal.SIGCONT)
                time.sleep(0.0005)
            writer.kill()
            acknowledged = max([acknowledged, *map(int, writer.stdout)])
        assert whole_step(tmp_path / name) >= acknowledged
        assert len(os.listdir(tmp_path)) == 2
    oar.save(ONE, tmp_path / name)
    assert os.listdir(tmp_path) == [name]


def test_several_processes_save_to_one_path(tmp_path):
    path = tmp_path / "state.pdparams"
    writers = [start_writer(path, 100 * i, 8) for i in range(4)]
    writers[0].stdout.readline()
    while any(writer.poll() is None for writer in writers):
        whole_step(path)
        time.sleep(0.005)
    for writer in writers:
        writer.communicate()
        assert writer.returncode == 0
    assert whole_step(path) % 100 == 7
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("name", ["s.safetensors", "s.pdparams", "s.npz", "folder/"])
def test_loading_from_a_path_and_saving_back_to_it(tmp_path, name):
    path = f"{tmp_path}/{name}"
    oar.save(state := {"a": np.arange(10.0**6), "b": np.arange(3)}, path)
    loaded = oar.load(path)
    with oar.open(path) as file:
        oar.save(file, path)
    oar.save(loaded, path)
    assert_same(loaded, state)
    assert_same(oar.load(path), state)


def test_the_mode_and_a_symbolic_link_are_kept(tmp_path):
    link, real = tmp_path / "latest.pdparams", tmp_path / "store" / "real"
    link.symlink_to("store/real")
    umask = os.umask(0o027)
    try:
        oar.save({}, link)
        assert real.stat().st_mode & 0o777 == 0o640
        for mode in (0o600, 0o664, 0o444):
            real.chmod(mode)
            oar.save(ONE, link)
            assert link.is_symlink() and real.stat().st_mode & 0o777 == mode
    finally:
        os.umask(umask)
    assert_same(oar.load(real), ONE)


def test_a_write_that_the_system_refuses_loses_nothing(tmp_path):
    oar.save(ONE, path := tmp_path / "state.safetensors")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"saving '.*state\.safetensors': cannot write: File too"):
            oar.save({"w": np.ones(10**6)}, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_same(oar.load(path), ONE)
    assert os.listdir(tmp_path) == [path.name]


def test_odd_paths(tmp_path):
    for name in ("桨 é.NPZ", "x" * 255, os.fsdecode(b"\xff.pdopt")):
        oar.save(ONE, tmp_path / name)
        assert_same(oar.load(os.fsencode(tmp_path / name)), ONE)
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", "", "a\0b", tmp_path / "model.onnx"):
        with pytest.raises(oar.InvalidArgumentError):
            oar.save(ONE, path)


def holding_itself():
    state = []
    state.append(state)
    return state


@pytest.mark.parametrize(
    ("name", "state", "reason"),
    [
        ("s.pdparams", {"w": oar.Tensor(np.ones(2), [[0, 2]])}, "'w'.*LoD"),
        ("s.npz", {"w": oar.Tensor(np.ones(2), [[0, 2]])}, "'w'.*LoD"),
        ("s.npz", {"w": np.ones(2, ml_dtypes.bfloat16)}, "'w'.*bfloat16"),
        ("s.pdparams", {"w": np.ones(2, ml_dtypes.float8_e5m2)}, "float8_e5m2"),
        ("s.pdparams", {"w": np.ones(2, "uint16")}, "uint16"),
        ("s.pdiparams", {"w": np.ones(2, "uint32")}, "uint32"),
        ("s.npz", ONE | {"step": 3}, "'step'"),
        ("s.npz", {"model": ONE}, "'model'"),
        ("s.npz", {1: np.ones(1), "1": np.ones(1)}, "distinct text keys"),
        ("s.npz", {"../w": np.ones(1)}, "outside"),
        ("s.npy", {"a": np.ones(1), "b": np.ones(1)}, "one tensor"),
        ("s.pdparams", {"UnpackBigParamInfor@@": {}}, "keeps the key"),
        ("s.pdparams", [oar.Record("os.system", ("true",))], "os.system"),
        ("s.safetensors", {"a": [0, object()]}, "'a'.*1.*object cannot be saved"),
        ("s.safetensors", {"a": np.array(["text"])}, "'a'.*<U4"),
        ("s.safetensors", {"a": np.ma.masked_less(np.arange(3), 1)}, "mask"),
        ("s.safetensors", {"a": np.ones([1] * 17)}, "16"),
        ("s.safetensors", holding_itself(), "holds itself"),
        ("s/", {"a/../../w": np.ones(1)}, "inside the folder"),
        ("s/", {"/w": np.ones(1)}, "inside the folder"),
        ("s/", {"a": np.ones(1), "a/b": np.ones(1)}, "Not a directory"),
    ],
)
def test_a_save_that_would_lose_something_is_refused(tmp_path, name, state, reason):
    path = f"{tmp_path}/{name}"
    oar.save(ONE, path)
    old = oar.load(path)
    with pytest.raises(oar.Error, match=f"saving '{path}'.*{reason}"):
        oar.save(state, path)
    assert_same(oar.load(path), old)
    assert os.listdir(tmp_path) == [name.strip("/")]


def test_a_folder_with_other_files_is_not_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(oar.AlreadyExistsError, match=r"notes\.txt"):
        oar.save(ONE, tmp_path, "persistables")
    assert os.listdir(tmp_path) == ["notes.txt"]


def test_converting_flattening_and_metadata(tmp_path):
    weight = np.random.default_rng(0).random(700_000)[::-1]
    state = {"model": {"w": weight}, "ids": [np.arange(3)], "lr": np.float32(0.1), "step": 1}
    metadata = {"format": "pt", 'a "b"': "\n桨"}
    oar.save(state, tmp_path / "s", dtype="f16", flatten=True, metadata=metadata)
    with oar.open(tmp_path / "s") as file:
        assert file.metadata == metadata
        flat = {"model/w": weight.astype("f2"), "ids/0": np.arange(3), "lr": np.float32(0.1)}
        assert_same(dict(file), flat)
