"""Finding a model's files in each layout, and refusing missing, cut or mismatched ones."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oar
from support.models import Builder, Weight, one_op

X = np.arange(4, dtype=np.float32)


def builder(*weights):
    """Appends its weights to its input."""
    return one_op("concat", X=[X, *map(Weight, weights or [X + 4, X + 8])])


@pytest.fixture
def files(tmp_path_factory):
    """The bytes of a program, of its combined parameters, and of each parameter."""
    model = builder()
    path = model.save(tmp_path_factory.mktemp("source"))
    params = path.with_suffix(".pdiparams").read_bytes()
    halves = params[: len(params) // 2], params[len(params) // 2 :]
    return path.read_bytes(), params, dict(zip(model.weights, halves, strict=True))


def write(folder, contents):
    folder.mkdir(exist_ok=True)
    for name, data in contents.items():
        (folder / name).write_bytes(data)
    return folder


def check(model):
    (result,) = model.run({model.inputs[0].name: X}).values()
    assert_array_equal(result, np.arange(12))


@pytest.mark.parametrize(
    ("program_name", "params_name", "paths"),
    [
        ("net.v2.pdmodel", "net.v2.pdiparams", ["", "net.v2", "net.v2.pdiparams"]),
        ("__model__", "__params__", [""]),
        ("__model__", None, [""]),
        ("model", "params", [""]),
        ("graph.bin", "weights.bin", [""]),
    ],
)
def test_each_layout_loads_from_each_path(files, tmp_path, program_name, params_name, paths):
    program, params, separate = files
    clutter = {"._net.pdmodel": b"\0\5\x16\7", "config.json": b'{"a": 1}', "notes": b"\nhello"}
    weights = {params_name: params} if params_name else separate
    folder = write(tmp_path / "模型 one", {program_name: program} | weights | clutter)
    (folder / "logs").mkdir()
    os.mkfifo(folder / "pipe")
    for path in [program_name, *paths]:
        check(oar.Model(folder / path))


def test_parameters_may_lie_elsewhere_or_in_memory(files, tmp_path):
    program, params, separate = files
    path = write(tmp_path / "a", {"__model__": program})
    check(oar.Model(path, params=write(tmp_path / "b", {"w": params}) / "w"))
    check(oar.Model(path, params=write(tmp_path / "c", separate)))
    check(oar.Model.from_bytes(program, params))


def test_a_folder_of_several_models_is_never_guessed_at(files, tmp_path):
    program, params, _ = files
    write(tmp_path, {"a.pdmodel": program, "b.pdmodel": program, "b.pdiparams": params})
    with pytest.raises(ValueError, match=r"several programs.*a\.pdmodel.*b\.pdmodel"):
        oar.Model(tmp_path)
    with pytest.raises(oar.Error, match=r"are missing.*a\.pdiparams"):
        oar.Model(tmp_path / "a")
    check(oar.Model(tmp_path / "b"))


def test_what_is_missing_is_named(files, tmp_path):
    program, _, separate = files
    with pytest.raises(oar.Error, match=r"no model at '.*nowhere'"):
        oar.Model(tmp_path / "nowhere")
    with pytest.raises(oar.Error, match="holds no program"):
        oar.Model(tmp_path)
    lost, _ = separate.popitem()
    with pytest.raises(oar.Error, match=f"{lost}'.*No such file"):
        oar.Model(write(tmp_path, {"__model__": program} | separate))


def test_every_cut_of_the_parameters_is_refused(files, tmp_path):
    program, params, _ = files
    for size in range(len(params)):
        write(tmp_path, {"m.pdmodel": program, "m.pdiparams": params[:size]})
        with pytest.raises(ValueError, match=r"m\.pdiparams': parameter 'v\d'"):
            oar.Model(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (builder().program()[:100], "cut short"),
        (b"<html>404</html>", "neither a ProgramDesc nor"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (Builder().program(), "no outputs"),
    ],
)
def test_a_bad_program_is_named(content, message, tmp_path):
    with pytest.raises(ValueError, match=f"m.pdmodel.*{message}"):
        oar.Model(write(tmp_path, {"m.pdmodel": content}))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([X, X[:3]], r"declares float32 \[4\] but the file holds float32 \[3\]"),
        ([X, X.astype(np.int32)], "holds int32"),
        ([X], "the file ends before it"),
        ([X, X, X], "bytes follow the last of 2 parameters"),
    ],
)
def test_another_models_parameters_are_refused(files, weights, message, tmp_path):
    builder(*weights).save(tmp_path).write_bytes(files[0])
    with pytest.raises(ValueError, match=f"model.pdiparams.*{message}"):
        oar.Model(tmp_path)


def test_parameters_saved_as_float16_take_their_declared_type(files, tmp_path):
    builder(np.float16(X + 4), np.float16(X + 8)).save(tmp_path).write_bytes(files[0])
    check(oar.Model(tmp_path))


def test_a_parameter_name_cannot_leave_the_folder(tmp_path):
    model = builder(X + 4)
    (name,) = model.weights
    program = model.program().replace(name.encode(), b"..")
    with pytest.raises(ValueError, match="names a file outside"):
        oar.Model(write(tmp_path / "m", {"__model__": program}), params=tmp_path / "m")


def test_models_of_every_release_give_their_recorded_outputs(shared):
    records = sorted(shared.glob("corpus/written/*/models/*.expected.npz"))
    assert len(records) > 20
    for record in records:
        expected = np.load(record)
        model = oar.Model(record.with_name(record.name.split(".")[0]), precision="exact")
        for i, result in enumerate(model.run({model.inputs[0].name: expected["x"]}).values()):
            wanted = expected[f"output_{i}"]
            assert_allclose(result, wanted, 1e-5, 1e-5, err_msg=str(record), strict=True)


def test_published_models_load_or_lack_only_weights_or_a_custom_operator(shared):
    refusals = {}
    for folder in sorted((shared / "corpus/models").iterdir()):
        try:
            oar.Model(folder)
        except oar.Error as error:
            refusals[folder] = str(error)
    assert refusals.pop(shared / "corpus/models/custom-gap").endswith("operators: gap")
    for folder, message in refusals.items():
        assert "are missing" in message
        assert not [*folder.glob("*.pdiparams"), *folder.glob("*.w_0")]
