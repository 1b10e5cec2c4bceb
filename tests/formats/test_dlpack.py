"""Memory is shared through DLPack, in both directions."""

import gc
import io
import weakref

import ml_dtypes
import numpy as np
import pytest

import oar
from support.states import assert_same


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.tensor = oar.Tensor(array)

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)


class Legacy(Foreign):
    def __dlpack__(self):
        return self.tensor.__dlpack__()


@pytest.mark.parametrize("producer", [Foreign, Legacy])
@pytest.mark.parametrize(
    "dtype", ["bool", "int16", "float32", "complex64", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2]
)
def test_a_tensor_is_shared_and_saved(producer, dtype):
    array = np.arange(24).reshape(4, 6).astype(dtype)[::-1, ::2].T
    shared = oar.from_dlpack(producer(array))
    assert_same(shared, array)
    assert np.shares_memory(shared, array) and shared.flags.writeable
    state = {"w": array, "one": array[0, 0, ...], "none": array[:0]}
    oar.save({name: producer(value) for name, value in state.items()}, file := io.BytesIO())
    assert_same(oar.load(io.BytesIO(file.getvalue())), state)


def test_memory_lives_as_long_as_it_is_shared_and_stays_read_only():
    array = np.arange(5.0)
    array.flags.writeable = False
    alive, shared = weakref.ref(array), oar.from_dlpack(Foreign(array))
    del array
    gc.collect()
    assert alive() is not None and not shared.flags.writeable
    del shared
    gc.collect()
    assert alive() is None


def test_loaded_arrays_are_exported_without_a_copy():
    oar.save(np.arange(4), file := io.BytesIO())
    loaded = oar.load(io.BytesIO(file.getvalue()))
    assert np.shares_memory(np.from_dlpack(oar.Tensor(loaded)), loaded)
    with pytest.raises(TypeError):
        oar.from_dlpack([1, 2])
