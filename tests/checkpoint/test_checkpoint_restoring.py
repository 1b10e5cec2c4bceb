import copy
import json
import os
import shutil
from collections import namedtuple

import numpy as np
import pytest

import oar

STATE_FILE, MANIFEST = "oar-state-0.safetensors", "oar-manifest.safetensors"


def state_at(step):
    model = {"w": np.full((2, 3), step, np.float32), "b": np.full(3, step, np.float32)}
    return {"model": model, "moments": [np.full(2, step), step], "epoch": step}


@pytest.fixture
def checkpoints(tmp_path):
    made = oar.Checkpoints(tmp_path)
    for step in (1, 2):
        made.save(step, state_at(step), metric=step / 4)
    return made


DAMAGE = {
    "data": lambda step, flip: flip(step / STATE_FILE),
    "header": lambda step, flip: flip(step / STATE_FILE, 200),
    "manifest": lambda step, flip: flip(step / MANIFEST, 100),
    "cut": lambda step, flip: os.truncate(step / STATE_FILE, 300),
    "emptied manifest": lambda step, flip: os.truncate(step / MANIFEST, 0),
    "no manifest": lambda step, flip: os.unlink(step / MANIFEST),
    "no state": lambda step, flip: os.unlink(step / STATE_FILE),
    "another step's": lambda step, flip: shutil.copy(step.parent / "1" / STATE_FILE, step),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_newest_step_is_passed_over(tmp_path, checkpoints, flip, kind, cli):
    DAMAGE[kind](tmp_path / "2", flip)
    report = json.loads(cli("verify", tmp_path, "--json", code=1).stdout)
    assert [step["health"] for step in report["steps"]] == ["whole", "damaged"]
    with pytest.raises(oar.DamagedError, match="step 2"):
        checkpoints.restore(2)
    with pytest.warns(oar.CheckpointWarning, match="passed over step 2"):
        np.testing.assert_equal(checkpoints.restore(), (1, state_at(1)))
    assert list(checkpoints.passed_over) == [2]
    assert sorted(os.listdir(tmp_path)) == ["1", "2.damaged"]
    checkpoints.save(2, state_at(5))
    np.testing.assert_equal(checkpoints.restore(), (2, state_at(5)))
    assert checkpoints.passed_over == {}


def test_no_changed_byte_goes_unnoticed(tmp_path, checkpoints, flip):
    for path in (tmp_path / "2").iterdir():
        for offset in range(path.stat().st_size):
            flip(path, offset)
            with pytest.raises(oar.DamagedError):
                checkpoints.restore(2)
            flip(path, offset)


def test_no_whole_step_stays_an_error(tmp_path, checkpoints, flip):
    target = state_at(0)
    for step in "12":
        flip(tmp_path / step / STATE_FILE)
    for _ in range(2):
        with pytest.raises(oar.DamagedError, match=r"step 2.*step 1"):
            checkpoints.restore(into=target)
    np.testing.assert_equal(target, state_at(0))


def test_a_newer_layout_is_an_error_and_is_never_pruned(tmp_path, checkpoints):
    manifest = tmp_path / "2" / MANIFEST
    oar.save({**oar.load(manifest), "version": 2}, manifest)
    with pytest.raises(NotImplementedError, match="newer Oar"):
        checkpoints.restore()
    with pytest.warns(oar.CheckpointWarning, match="step 3 is saved"):
        oar.Checkpoints(tmp_path, keep=1).save(3, {})
    assert checkpoints.steps() == [2, 3]


@pytest.mark.skipif(os.getuid() == 0, reason="root may read anything")
def test_permissions(tmp_path, checkpoints, flip):
    (tmp_path / "2" / STATE_FILE).chmod(0)
    with pytest.raises(oar.PermissionDeniedError):
        checkpoints.restore()
    (tmp_path / "2" / STATE_FILE).chmod(0o600)
    flip(tmp_path / "2" / STATE_FILE)
    tmp_path.chmod(0o500)
    with pytest.warns(oar.CheckpointWarning, match="not set aside"):
        assert checkpoints.restore()[0] == 1
    tmp_path.chmod(0o700)


def test_into_fills_the_very_arrays_and_updates_plain_values(tmp_path):
    pair = namedtuple("pair", "moment count")
    large = np.arange(1_500_000, dtype=np.float32).reshape(1000, -1)
    words = oar.Tensor(np.arange(4), lod=[[0, 1, 4]])
    checkpoints = oar.Checkpoints(tmp_path)
    saved = {"a": large, "b": large, "c": np.array([1 + 2j]), "words": words}
    plain = {"log": {"loss": [1.0, 0.5]}, "best": 0.5, "rate": np.float32(2)}
    checkpoints.save(1, {**saved, **plain, "optimizer": pair(np.ones(2), 7)})
    arrays = {
        "words": oar.Tensor(np.zeros(4, int)),
        "a": np.zeros_like(large),
        "b": np.zeros((3000, 1000), np.float32)[::-2].T,
        "c": np.zeros(1, ">c16"),
    }
    target = {**arrays, "log": {}, "best": None, "rate": 0, "optimizer": pair(np.zeros(2), 0)}
    step, state = checkpoints.restore(into=target)
    assert step == 1
    assert state is target
    assert all(target[name] is arrays[name] for name in arrays)
    np.testing.assert_equal(target, {**saved, **plain, "optimizer": (np.ones(2), 7)})
    assert (target["words"].lod, target["optimizer"].count) == (words.lod, 7)


def test_one_error_lists_every_key_that_does_not_fit(checkpoints):
    target = state_at(0)
    target["model"].update(w=np.zeros((3, 2), np.float32), new=np.zeros(1), b=np.zeros(3))
    target["other"] = target.pop("epoch")
    before = copy.deepcopy(target)
    with pytest.raises(oar.InvalidArgumentError) as raised:
        checkpoints.restore(into=target)
    assert str(raised.value).endswith(
        "2 missing from the step: 'model/new', 'other'; 1 extra in the step: 'epoch'; 2 mismatched:"
        " 'model/w' (saved float32 [2,3], given float32 [3,2]),"
        " 'model/b' (saved float32 [3], given float64 [3])"
    )
    np.testing.assert_equal(target, before)
    assert checkpoints.steps() == [1, 2]


def test_a_long_error_still_lists_every_key(checkpoints):
    target = {f"encoder.layer{i}.attention.weight": np.zeros(1) for i in range(1000)}
    with pytest.raises(oar.InvalidArgumentError) as raised:
        checkpoints.restore(into=target)
    assert all(f"'{key}'" in str(raised.value) for key in [*target, "epoch"])


def test_into_refuses_what_it_cannot_write(checkpoints):
    target = state_at(0)
    target["model"]["b"].flags.writeable = False
    with pytest.raises(oar.InvalidArgumentError, match=r"\['model'\]\['b'\].*read-only"):
        checkpoints.restore(into=target)
    np.testing.assert_equal(target, state_at(0))


def test_keys_and_renames(checkpoints):
    saved = state_at(2)
    w, b = saved["model"].values()

    def restored(**options):
        return checkpoints.restore(**options)[1]

    np.testing.assert_equal(restored(keys="model/b"), {"model": {"b": b}})
    np.testing.assert_equal(
        restored(keys=["epoch", "moments/1"]), {"moments": [None, 2], "epoch": 2}
    )
    swap = {"model/w": "model/b", "model/b": "model/w"}
    np.testing.assert_equal(restored(rename=swap, keys="model"), {"model": {"b": w, "w": b}})
    moves = {"model": "net/body", "model/b": "net/body/bias"}
    np.testing.assert_equal(
        restored(rename=moves, keys="net"), {"net": {"body": {"w": w, "bias": b}}}
    )
    with pytest.raises(oar.NotFoundError, match="'mode' or 'x'"):
        restored(keys=["mode", "epoch", "x"])
    with pytest.raises(oar.NotFoundError, match="'x'"):
        restored(rename={"x": "y"})
    with pytest.raises(oar.InvalidArgumentError, match="taken"):
        restored(rename={"model/w": "model/b"})

    target = {"body": {"w": np.zeros_like(w), "b": np.zeros_like(b)}, "head": np.ones(1), "n": 5}
    restored(into=target, rename={"model": "body"}, keys="body")
    np.testing.assert_equal(target, {"body": saved["model"], "head": [1], "n": 5})


def test_the_command_line_and_load_take_a_folder_of_steps(tmp_path, checkpoints, cli):
    steps = json.loads(cli("inspect", tmp_path, "--json").stdout)["steps"]
    found = [(step["step"], step["tensors"], step["bytes"], step["metric"]) for step in steps]
    assert found == [(1, 3, 52, 0.25), (2, 3, 52, 0.5)]
    assert cli("inspect", tmp_path).stdout.count("complete") == 2
    assert cli("verify", tmp_path).stdout.count("whole") == 2
    assert "model/w" in cli("inspect", tmp_path / "1").stdout
    cli("convert", tmp_path / "1", tmp_path / "first.safetensors")
    np.testing.assert_equal(oar.load(tmp_path / "first.safetensors"), state_at(1))
    np.testing.assert_equal(oar.load(tmp_path), state_at(2))


def test_a_large_state_at_odd_addresses_is_copied_exactly(tmp_path):
    noise = np.frombuffer(np.random.default_rng(0).bytes(34_000_003), np.uint8)
    checkpoints = oar.Checkpoints(tmp_path)
    checkpoints.save(1, [noise[1:-5], noise[-5:]], wait=False)
    target = np.zeros(len(noise) + 1, np.uint8)
    checkpoints.restore(into=[target[1:-6], target[-6:-1]])
    assert np.array_equal(target[1:-1], noise[1:])
    assert target[0] == target[-1] == 0
