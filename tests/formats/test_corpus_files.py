"""Files that Paddle wrote load to their recorded content."""

import json
import pickle

import numpy as np
import pytest

import oar
from support.states import assert_same

NAME_TABLE = "StructuredToParameterName@@"


def as_recorded(value):
    """The truth has bfloat16 and float8 as bits, and scalars as arrays."""
    if isinstance(value, dict):
        return {key: as_recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(as_recorded, value))
    if not isinstance(value, np.ndarray | np.generic):
        return value
    array = np.asarray(value)
    is_bits = array.dtype.name.startswith(("bfloat", "float8"))
    return array.view(f"u{array.itemsize}") if is_bits else array


def nesting(node, arrays):
    if isinstance(node, list):
        return [nesting(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "$array" in node:
        return arrays[node["$array"]]
    if "$tuple" in node:
        return tuple(nesting(node["$tuple"], arrays))
    return {key: nesting(item, arrays) for key, item in node.items()}


def samples(shared, group):
    for truth in sorted((shared / "corpus/written").glob(f"*/{group}/*.expected.npz")):
        path = truth.with_name(truth.name.removesuffix(".expected.npz"))
        notes = truth.with_suffix(".json")
        yield path, dict(np.load(truth)), json.loads(notes.read_text()) if notes.exists() else {}


def test_pickles(shared):
    found = [*samples(shared, "pickles"), *samples(shared, "training*")]
    assert len(found) >= 38
    for path, arrays, notes in found:
        expected = nesting(notes, arrays) if notes else arrays.get("tensor", arrays)
        assert_same(as_recorded(oar.load(path)), expected, ordered=False, at=str(path))


def test_streams(shared):
    found = list(samples(shared, "streams"))
    assert len(found) >= 50
    for path, arrays, notes in found:
        loaded = oar.load(path)
        if path.name == "selected_rows":
            assert (loaded["rows"].tolist(), loaded["height"]) == (notes["rows"], notes["height"])
            loaded = loaded["value"]
        if "order" in notes and path.name == "combined":
            loaded = dict(zip(notes["order"], loaded.values(), strict=True))
        if isinstance(loaded, dict):
            lods = {name: array.lod for name, array in loaded.items() if hasattr(array, "lod")}
        else:
            lods = getattr(loaded, "lod", {})
        assert lods == notes.get("lod", {}), path
        expected = arrays.get("tensor", arrays)
        assert_same(as_recorded(loaded), expected, ordered=False, at=str(path))


def test_streams_are_written_back_byte_for_byte(shared, tmp_path):
    for path, _, _ in samples(shared, "streams"):
        if path.is_file():
            with oar.open(path) as file:
                oar.save(oar.load(path), tmp_path / "copy", file.format)
            skipped = 256 if file.format == "named" else 0
            assert (tmp_path / "copy").read_bytes()[skipped:] == path.read_bytes()[skipped:], path


def test_parameters_get_their_programs_names(shared):
    models = shared / "corpus/written/1.8.5/models"
    separate = oar.load(models / "separate")
    assert len(separate) == 8
    assert_same(oar.load(models / "combined"), separate)
    assert_same(oar.load(models / "combined/__params__"), separate)
    pir = shared / "corpus/written/3.3.1/models"
    for path in ("pir_jit", "pir_jit/model", "pir_jit/model.json", "pir_jit/model.pdiparams"):
        assert_same(oar.load(pir / path), oar.load(pir / "pir_separate"))


def test_a_combined_file_cut_between_tensors_is_caught_by_its_program(shared, tmp_path):
    model = shared / "corpus/written/3.3.1/models/pir_jit"
    *kept, last = (state := oar.load(model))
    cut = tmp_path / "cut.pdiparams"
    oar.save({name: state[name] for name in kept}, cut)
    assert list(oar.load(cut)) == [str(i) for i in range(len(kept))]
    with pytest.raises(oar.DamagedError, match=f"{last}.*offset {cut.stat().st_size}"):
        oar.load(cut, program=model / "model.json")
    with pytest.warns(oar.DamageWarning, match=last):
        assert list(oar.load(cut, program=model / "model.json", salvage=True)) == kept


def test_published_checkpoints_load_as_python_reads_them(shared):
    def without_names(value):
        match value:
            case (str(), np.ndarray() as array) if isinstance(value, tuple):
                return array
            case dict():
                return {k: without_names(v) for k, v in value.items() if k != NAME_TABLE}
            case list() | tuple():
                return type(value)(map(without_names, value))
        return value

    paths = sorted((shared / "corpus/checkpoints").glob("*/*.pd*"))
    assert len(paths) >= 11
    for path in paths:
        expected = without_names(pickle.loads(path.read_bytes(), encoding="latin1"))
        assert_same(as_recorded(oar.load(path)), as_recorded(expected), at=str(path))


def test_published_persistables(shared):
    folder = shared / "corpus/checkpoints/persist-mnist-adam"
    state = oar.load(folder)
    assert list(state) == sorted(path.name for path in folder.iterdir())
    for name, array in state.items():
        assert (folder / name).read_bytes().endswith(array.tobytes())
        assert array.dtype == np.float32
    assert state["conv2d_0.w_0"].shape == (20, 1, 5, 5)
