"""LoD tensors as Fluid has them: made empty, and given their elements and LoD in any order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oar import _core
from oar._errors import InvalidArgumentError, PreconditionUnmetError
from oar._tensor import Tensor, as_array, numpy_dtype
from oar.paddle.fluid._places import Place, place_of, place_text
from oar.paddle.fluid._types import VarType, convert_np_dtype_to_dtype_

Lod = list[list[int]]


def from_paddle_array(value: Any) -> NDArray[Any]:
    """To Paddle, an array of uint16 holds the bits of bfloat16."""
    array = as_array(value)
    if array.dtype != np.uint16:
        return array
    return with_lod(array.view(numpy_dtype("bfloat16")), getattr(array, "lod", []))


def to_paddle_array(array: NDArray[Any]) -> NDArray[Any]:
    """A plain array, with bfloat16 as its bits."""
    plain = np.asarray(array)
    return plain.view(np.uint16) if plain.dtype.type.__name__ == "bfloat16" else plain


def with_lod(array: NDArray[Any], lod: Lod) -> NDArray[Any]:
    """The library checks the LoD when it takes the array."""
    if not lod:
        return np.asarray(array)
    tensor = array.view(Tensor)
    tensor.lod = lod
    return tensor


class LoDTensor:
    """Elements, and offsets that cut the rows into nested sequences."""

    def __init__(self, recursive_sequence_lengths: Iterable[Iterable[int]] = ()) -> None:
        self._elements: NDArray[Any] | None = None
        self._lod: Lod = []
        self._home: tuple[_core.ScopeHandle, str] | None = None
        if recursive_sequence_lengths:
            self.set_recursive_sequence_lengths(recursive_sequence_lengths)

    @staticmethod
    def _adopt(array: NDArray[Any]) -> LoDTensor:
        tensor = LoDTensor()
        tensor._put(array, getattr(array, "lod", []))
        return tensor

    # A tensor in a scope replaces these two. One on a device lives in a scope of its own.
    def _get(self) -> tuple[NDArray[Any] | None, Lod]:
        if self._home:
            return _core.scope_get_tensor(*self._home), self._lod
        return self._elements, self._lod

    def _put(self, elements: NDArray[Any] | None, lod: Lod, place: str = "cpu") -> None:
        home = None
        if place != "cpu":
            home = _core.scope_create(None), "elements"
            _core.scope_set_tensor(*home, np.asarray(elements))
            _core.scope_move(*home, place)
        self._elements, self._lod, self._home = None if home else elements, lod, home

    def _value(self) -> NDArray[Any]:
        """The elements with their LoD, as the library takes them."""
        elements, lod = self._get()
        if elements is None:
            raise PreconditionUnmetError("the tensor has not been set")
        return with_lod(elements, lod)

    def set(self, array: Any, place: Place | str | None = None, zero_copy: bool = False) -> None:
        """Takes a copy of the array, or with `zero_copy` the array itself. The LoD stays."""
        elements = from_paddle_array(array)
        elements = elements if zero_copy else np.array(elements, order="C")
        self._put(elements, self._get()[1], place_text(place))

    def lod(self) -> Lod:
        return [list(level) for level in self._get()[1]]

    def set_lod(self, lod: Iterable[Iterable[int]]) -> None:
        levels = [list(map(int, level)) for level in lod]
        # Only the rows may be given later, so the levels are checked against as many as they cut.
        rows = levels[-1][-1] if levels and levels[-1] else 0
        _core.tensor_check(with_lod(np.empty((max(rows, 0), 0)), levels))
        self._put(self._get()[0], levels, self._place().text)

    def recursive_sequence_lengths(self) -> Lod:
        return [[end - start for start, end in pairwise(level)] for level in self._get()[1]]

    def set_recursive_sequence_lengths(self, lengths: Iterable[Iterable[int]]) -> None:
        self.set_lod(_offsets(lengths))

    def has_valid_recursive_sequence_lengths(self) -> bool:
        lod = self._get()[1]
        return not lod or self.shape()[:1] == [lod[-1][-1]]

    def shape(self) -> list[int]:
        elements = self._get()[0]
        return [0] if elements is None else list(elements.shape)

    _get_dims = shape

    def _dtype(self) -> VarType:
        return convert_np_dtype_to_dtype_(self._value().dtype)

    def _place(self) -> Place:
        return place_of(_core.scope_place(*self._home) if self._home else "cpu")

    def _is_initialized(self) -> bool:
        return self._get()[0] is not None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = to_paddle_array(self._value())
        return np.asarray(array, dtype) if copy is False else np.array(array, dtype)

    def __repr__(self) -> str:
        elements, lod = self._get()
        return f"LoDTensor({elements if elements is None else np.asarray(elements)!r}, lod={lod})"


def _offsets(lengths: Iterable[Iterable[int]]) -> Lod:
    return [[0, *accumulate(map(int, level))] for level in lengths]


def create_lod_tensor(
    data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: Place | str | None
) -> LoDTensor:
    """`data` is an array, a LoDTensor or a list of sequences, which becomes a column of rows."""
    if isinstance(data, list):
        if [[len(sequence) for sequence in data]] != [list(level) for level in recursive_seq_lens]:
            raise InvalidArgumentError("the sequences' lengths are not recursive_seq_lens")
        data = np.array(list(chain.from_iterable(data)))[..., np.newaxis]
    tensor = LoDTensor()
    tensor.set(data, place)
    tensor._lod = _offsets(recursive_seq_lens)
    _core.tensor_check(tensor._value())
    return tensor


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]],
    base_shape: Sequence[int],
    place: Place | str | None,
    low: int,
    high: int,
) -> LoDTensor:
    """Rows of `base_shape`, of int64 from `low` to `high` inclusive."""
    shape = [sum(recursive_seq_lens[-1]), *base_shape]
    data = np.random.randint(low, high + 1, shape, dtype=np.int64)
    return create_lod_tensor(data, recursive_seq_lens, place)
