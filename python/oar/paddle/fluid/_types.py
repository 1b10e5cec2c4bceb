"""Paddle's numbers for the types of variables and attributes, and Python values as attributes."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from oar._errors import WrongTypeError
from oar._tensor import numpy_dtype


class VarType(enum.IntEnum):
    """An element type, or a kind of variable."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    LOD_RANK_TABLE = 12
    LOD_TENSOR_ARRAY = 13
    PLACE_LIST = 14
    READER = 15
    CHANNEL = 16
    RAW = 17
    TUPLE = 18
    SIZE_T = 19
    UINT8 = 20
    INT8 = 21
    BF16 = 22
    COMPLEX64 = 23
    COMPLEX128 = 24
    STRING = 25
    STRINGS = 26
    VOCAB = 27
    FEED_LIST = 28
    PSTRING = 29
    SPARSE_COO = 30
    SPARSE_CSR = 31
    FP8_E4M3FN = 32
    FP8_E5M2 = 33

    __str__ = enum.Enum.__str__


class AttrType(enum.IntEnum):
    INT = 0
    FLOAT = 1
    STRING = 2
    INTS = 3
    FLOATS = 4
    STRINGS = 5
    BOOL = 6
    BOOLS = 7
    BLOCK = 8
    LONG = 9
    BLOCKS = 10
    LONGS = 11
    FLOAT64S = 12
    VAR = 13
    VARS = 14
    FLOAT64 = 15


_NAMES = {
    VarType.BOOL: "bool",
    VarType.INT8: "int8",
    VarType.INT16: "int16",
    VarType.INT32: "int32",
    VarType.INT64: "int64",
    VarType.UINT8: "uint8",
    VarType.SIZE_T: "uint64",
    VarType.FP8_E4M3FN: "float8_e4m3fn",
    VarType.FP8_E5M2: "float8_e5m2",
    VarType.FP16: "float16",
    VarType.BF16: "bfloat16",
    VarType.FP32: "float32",
    VarType.FP64: "float64",
    VarType.COMPLEX64: "complex64",
    VarType.COMPLEX128: "complex128",
}
# To Paddle, uint16 is the bits of bfloat16.
_BY_NAME = {name: number for number, name in _NAMES.items()} | {"uint16": VarType.BF16}

_LIST_OF = {
    AttrType.BOOL: AttrType.BOOLS,
    AttrType.INT: AttrType.INTS,
    AttrType.FLOAT: AttrType.FLOATS,
    AttrType.STRING: AttrType.STRINGS,
    AttrType.BLOCK: AttrType.BLOCKS,
    AttrType.VAR: AttrType.VARS,
}
_SINGLE = {*_LIST_OF, AttrType.LONG, AttrType.FLOAT64}


def convert_np_dtype_to_dtype_(dtype: Any) -> VarType:
    """Paddle's number for a type that is given by name, by NumPy type or by number."""
    try:
        if isinstance(dtype, int):
            return _BY_NAME[_NAMES[VarType(dtype)]]
        known = isinstance(dtype, str) and dtype in _BY_NAME
        return _BY_NAME[dtype if known else np.dtype(dtype).name]
    except (KeyError, TypeError, ValueError):
        raise WrongTypeError(f"{dtype!r} is not one of Paddle's element types") from None


def to_numpy_dtype(dtype: Any) -> np.dtype[Any]:
    return numpy_dtype(_NAMES[convert_np_dtype_to_dtype_(dtype)])


def as_list(value: Any) -> list[Any]:
    """Paddle takes one thing, none or a list of them in most places."""
    if value is None:
        return []
    return list(value) if isinstance(value, (list, tuple)) else [value]


def name_of(variable: Any) -> str:
    name = getattr(variable, "name", variable)
    if not isinstance(name, str):
        raise WrongTypeError(f"expected a Variable or its name, not {type(variable).__name__}")
    return name


def _encode_value(name: str, value: Any) -> tuple[AttrType, Any]:
    if isinstance(value, (bool, np.bool_)):
        return AttrType.BOOL, int(value)
    if isinstance(value, (int, np.integer)):
        return AttrType.INT, int(value)
    if isinstance(value, (float, np.floating)):
        return AttrType.FLOAT, float(value)
    if isinstance(value, (str, bytes, os.PathLike)):
        return AttrType.STRING, os.fspath(value)
    if hasattr(value, "_as_attribute"):
        return value._as_attribute()  # type: ignore[no-any-return]
    raise WrongTypeError(f"attribute {name!r} cannot be a {type(value).__name__}")


def _encode_attr(name: str, value: Any) -> tuple[str, int, list[Any]]:
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist()
    if not isinstance(value, (list, tuple, range)):
        kind, single = _encode_value(name, value)
        return name, kind, [single]
    # The values of an initialiser come by the million, and need no look at each.
    types = set(map(type, value))
    if types in ({int}, {float}, set()):
        reals = AttrType.FLOAT64S if name == "fp64_values" else AttrType.FLOATS
        return name, reals if float in types else AttrType.INTS, list(value)
    items = [_encode_value(name, item) for item in value]
    kinds = {kind for kind, _ in items}
    if len(kinds) > 1 and not kinds <= {AttrType.BOOL, AttrType.INT, AttrType.FLOAT}:
        raise WrongTypeError(f"attribute {name!r} mixes values of different kinds")
    kind = AttrType.FLOAT if AttrType.FLOAT in kinds else min(kinds)
    return name, _LIST_OF[kind], [item for _, item in items]


def decode_attr(kind: int, values: list[Any]) -> Any:
    if kind in (AttrType.BOOL, AttrType.BOOLS):
        values = [bool(value) for value in values]
    return values[0] if kind in _SINGLE and values else values


def encode_op(
    type: str,
    inputs: Mapping[str, Any] | None,
    outputs: Mapping[str, Any] | None,
    attrs: Mapping[str, Any] | None,
) -> Any:
    """An operator in the form that the extension takes. A slot or attribute of None is left out."""

    def slots(given: Mapping[str, Any] | None) -> list[tuple[str, list[str]]]:
        items = (given or {}).items()
        return [(slot, list(map(name_of, as_list(v)))) for slot, v in items if v is not None]

    encoded = [_encode_attr(name, v) for name, v in (attrs or {}).items() if v is not None]
    return type, slots(inputs), slots(outputs), encoded
