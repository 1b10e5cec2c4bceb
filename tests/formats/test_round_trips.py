"""Arbitrary states come back as they were saved, and other libraries read what Oar wrote."""

import ctypes
import io
import json
import pickle
from collections import OrderedDict

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import oar
from support.states import assert_same

COMMON = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
COMMON += ["complex64", "complex128"]
UNSIGNED = ["uint32", "uint64"]
FLOAT8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
NUMPY = [*COMMON, *UNSIGNED, "uint16"]
PADDLE = [*COMMON, ml_dtypes.bfloat16, *FLOAT8]
PICKLED = [*COMMON, *UNSIGNED, ml_dtypes.bfloat16]
EVERY = [*NUMPY, ml_dtypes.bfloat16, *FLOAT8]

LAYOUTS = {
    "dense": lambda a: a,
    "fortran": lambda a: a.T,
    "permuted": lambda a: np.moveaxis(a, 0, -1) if a.ndim else a,
    "stepped": lambda a: a[..., ::2] if a.ndim else a,
    "reversed": lambda a: a[::-1] if a.ndim else a,
    "broadcast": lambda a: np.broadcast_to(a, (2, *a.shape)),
    "big-endian": lambda a: a.view(a.dtype.newbyteorder()) if a.dtype.name in NUMPY else a,
    "misaligned": lambda a: np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
}
quick = settings(max_examples=40)


@st.composite
def arrays(draw, dtypes, lod=False):
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    shape = draw(st.lists(st.integers(0, 4), max_size=3))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    bits = random.integers(
        2 if dtype.kind == "b" else 256, size=(*shape, dtype.itemsize), dtype="u1"
    )
    array = LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](bits.view(dtype).reshape(shape))
    if lod and array.ndim and draw(st.booleans()):
        cuts = draw(st.lists(st.integers(0, len(array)), max_size=3))
        return oar.Tensor(array, [[0, len(cuts) + 1], [0, *sorted(cuts), len(array)]])
    return array


text = st.text(st.characters() | st.sampled_from('/#"\\\0\udc80'), max_size=4)
keys = text | st.sampled_from(["a", "b", "a/b", "__metadata__"]) | st.integers() | st.none()
atoms = st.one_of(
    keys,
    st.booleans(),
    st.floats(),
    st.complex_numbers(),
    st.binary(max_size=300),
    st.binary().map(bytearray),
    st.integers(-(2**200), 2**200),
    st.floats(width=32).map(np.float32),
    st.sets(keys, max_size=3),
    st.frozensets(keys, max_size=3),
)


def states(tensors):
    def containers(items):
        dicts = st.dictionaries(keys | st.tuples(keys), items, max_size=4)
        lists = st.lists(items, max_size=4)
        return dicts | dicts.map(OrderedDict) | lists | lists.map(tuple)

    return st.recursive(
        st.booleans().flatmap([tensors, atoms].__getitem__), containers, max_leaves=10
    )


def named(tensors, min_size=0):
    return st.dictionaries(st.text("ab_é桨 ", min_size=1), tensors, min_size=min_size, max_size=4)


def saved(state, format):
    oar.save(state, file := io.BytesIO(), format)
    return io.BytesIO(file.getvalue())


@settings(max_examples=120)
@given(states(arrays(EVERY, lod=True)))
def test_safetensors(state):
    file = saved(state, "safetensors")
    safetensors.deserialize(file.getvalue())
    assert_same(oar.load(file), state)


@settings(max_examples=80)
@given(states(arrays(PICKLED)))
def test_pickle(state):
    assert_same(oar.load(saved(state, "pickle")), state)


@settings(max_examples=80)
@given(states(arrays([*COMMON, *UNSIGNED])), st.integers(2, 5))
def test_pickles_pass_both_ways_with_python(state, protocol):
    assert_same(oar.load(io.BytesIO(pickle.dumps(state, protocol))), state)
    assert_same(pickle.load(saved(state, "pickle")), state)


@quick
@given(named(arrays(NUMPY)), st.sampled_from([np.savez, np.savez_compressed]))
def test_npz_passes_both_ways_with_numpy(state, savez):
    assert_same(oar.load(saved(state, "npz")), state)
    assert_same(dict(np.load(saved(state, "npz"))), state)
    savez(file := io.BytesIO(), **state)
    assert_same(oar.load(io.BytesIO(file.getvalue())), state)


@quick
@given(arrays(NUMPY), st.sampled_from([(1, 0), (2, 0), (3, 0)]))
def test_npy_passes_both_ways_with_numpy(array, version):
    assert_same(np.load(saved(array, "npy")), array)
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    assert_same(oar.load(io.BytesIO(file.getvalue())), array)


@quick
@given(named(arrays([name for name in NUMPY if name != "complex128"])))
def test_safetensors_pass_both_ways_with_their_library(state):
    theirs = safetensors.numpy.load(saved(state, "safetensors").getvalue())
    assert_same(theirs, state, ordered=False)
    assert_same(oar.load(io.BytesIO(safetensors.numpy.save(theirs))), state, ordered=False)


@quick
@given(named(arrays(PADDLE, lod=True), min_size=2))
def test_streams(state):
    in_order = [state[name] for name in sorted(state, key=str.encode)]
    assert_same(list(oar.load(saved(state, "combined")).values()), in_order)
    assert_same(oar.load(saved(in_order[0], "stream")), in_order[0])


@quick
@given(named(arrays(PADDLE)))
def test_named_tensors(state):
    assert_same(oar.load(saved(state, "named")), state, ordered=False)


@quick
@given(arrays(PADDLE).filter(lambda array: array.ndim), st.integers(0, 2**40), st.integers(0, 9))
def test_selected_rows(value, height, step):
    state = {"rows": np.arange(len(value)) * step, "height": height, "value": value}
    assert_same(oar.load(saved(state, "selected_rows")), state)


@settings(max_examples=10)
@given(state=named(arrays(PADDLE, lod=True), min_size=1))
def test_persistables(tmp_path_factory, state):
    folder = f"{tmp_path_factory.getbasetemp()}/variables/"
    state = state | {f"inner/{name}": array for name, array in state.items()}
    oar.save(state, folder)
    assert_same(oar.load(folder), state, ordered=False)


@pytest.mark.parametrize("suffix", ["safetensors", "pdparams", "npz"])
def test_arrays_of_many_chunks_in_every_layout(suffix, tmp_path):
    base = np.random.default_rng(0).random((700, 801), np.float32)
    state = {name: layout(base) for name, layout in LAYOUTS.items()} | {"shared": base}
    state |= {f"small{i}": base[i] for i in range(700)}
    oar.save(state, path := tmp_path / f"state.{suffix}")
    assert_same(loaded := oar.load(path), state)
    assert all(array.flags.writeable and array.flags.aligned for array in loaded.values())


@pytest.mark.parametrize("format", ["pickle", "safetensors", "stream"])
def test_every_bfloat16_pattern_keeps_its_type_and_bits(format):
    patterns = np.arange(65536, dtype="uint16").view(ml_dtypes.bfloat16)
    assert_same(oar.load(saved(patterns, format)), patterns)


def test_combined_parameters_without_names_keep_their_order():
    state = {str(i): np.array([i]) for i in range(12)}
    assert_same(oar.load(saved(state, "combined")), state)


def test_metadata_follows_its_specification():
    """An independent reading of docs/safetensors.md."""
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    checksum.restype = ctypes.c_uint64

    def xxh3(data, seed=0):
        return checksum(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(seed))

    array = np.arange(300_000, dtype="float32").reshape(3, -1)
    content = saved({"w": array}, "safetensors").getvalue()
    header = content[8 : 8 + int.from_bytes(content[:8], "little")]
    metadata = json.loads(header)["__metadata__"]
    assert metadata["oar.header_xxh3"] == f"{xxh3(header[52:]):016x}"
    tag = xxh3(np.array(array.shape, "<i8").tobytes(), xxh3(b"F32", xxh3(b"w")))
    chunks = [array.tobytes()[: 1 << 20], array.tobytes()[1 << 20 :]]
    sums = "".join(f"{xxh3(chunk, (tag + i) % 2**64):016x}" for i, chunk in enumerate(chunks))
    assert metadata["oar.chunks_xxh3"] == f"{tag:016x}:{sums}"
