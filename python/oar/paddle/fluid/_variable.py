"""Variables of a program. The program in the library holds their declarations."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from oar import _core
from oar._errors import PreconditionUnmetError, WrongTypeError
from oar.paddle.fluid._types import AttrType, VarType

if TYPE_CHECKING:
    from oar.paddle.fluid.framework import Block


class Declaration(NamedTuple):
    """The extension's form of a variable. A type of -1 and a shape of None are not known."""

    name: str
    type: int = VarType.LOD_TENSOR
    dtype: int = -1
    shape: tuple[int, ...] | None = None
    lod_level: int = 0
    persistable: bool = False
    need_check_feed: bool = False
    is_parameter: bool = False
    stop_gradient: bool = False


def as_shape(shape: Sequence[int | None] | None) -> tuple[int, ...] | None:
    if shape is None:
        return None
    try:
        return tuple(-1 if size is None else operator.index(size) for size in shape)
    except TypeError:
        raise WrongTypeError(f"{shape!r} is not a list of sizes") from None


def _flag(field: str) -> Any:
    return property(
        lambda self: getattr(self._declaration(), field),
        lambda self, value: self._redeclare(**{field: bool(value)}),
    )


def _binary(op_type: str, reverse: bool = False) -> Callable[[Variable, Any], Variable]:
    def method(self: Variable, other: Any) -> Variable:
        from oar.paddle.fluid.layers._arithmetic import binary_operator

        return binary_operator(op_type, self, other, reverse)

    return method


class Variable:
    """A named value of a program. Arithmetic and comparisons on it append operators."""

    __array_ufunc__ = None  # so that NumPy's scalars leave the arithmetic to this class

    def __init__(self, block: Block, index: int, name: str) -> None:
        self.block, self._index, self.name = block, index, name

    def _declaration(self) -> Declaration:
        handle = self.block.program._handle
        return Declaration(*_core.program_var(handle, self.block.idx, self._index))

    def _redeclare(self, **changes: Any) -> None:
        declaration = self._declaration()._replace(**changes)
        _core.program_declare(self.block.program._handle, self.block.idx, declaration)

    def _as_attribute(self) -> tuple[AttrType, str]:
        return AttrType.VAR, self.name

    persistable = _flag("persistable")
    stop_gradient = _flag("stop_gradient")

    @property
    def type(self) -> VarType:
        return VarType(self._declaration().type)

    @property
    def dtype(self) -> VarType:
        number = self._declaration().dtype
        return VarType.FP32 if number < 0 else VarType(number)

    @property
    def shape(self) -> tuple[int, ...]:
        """-1 is a free size. It is empty where even the rank depends on data."""
        return self._declaration().shape or ()

    @property
    def lod_level(self) -> int:
        return self._declaration().lod_level

    def _sizes(self, start: int, stop: int | None = None) -> tuple[int, ...]:
        """Some of the shape, from which a layer is to size its parameters."""
        sizes = self.shape[start:stop]
        if self._declaration().shape is None or any(size < 0 for size in sizes):
            raise PreconditionUnmetError(
                f"a layer cannot size its parameters from {self!r}; reshape it to known sizes, and "
                "check that the inputs of the operator that writes it fit together"
            )
        return sizes

    def astype(self, dtype: Any) -> Variable:
        from oar.paddle.fluid.layers._tensor import cast

        return cast(self, dtype)

    def __getitem__(self, item: Any) -> Variable:
        from oar.paddle.fluid.layers._shape import subscript

        return subscript(self, item)

    def __iter__(self) -> Any:
        return (self[i] for i in range(self._sizes(0, 1)[0]))

    def __neg__(self) -> Variable:
        return self * -1

    __add__ = _binary("elementwise_add")
    __radd__ = _binary("elementwise_add", reverse=True)
    __sub__ = _binary("elementwise_sub")
    __rsub__ = _binary("elementwise_sub", reverse=True)
    __mul__ = _binary("elementwise_mul")
    __rmul__ = _binary("elementwise_mul", reverse=True)
    __truediv__ = _binary("elementwise_div")
    __rtruediv__ = _binary("elementwise_div", reverse=True)
    __pow__ = _binary("elementwise_pow")
    __rpow__ = _binary("elementwise_pow", reverse=True)
    __floordiv__ = _binary("elementwise_floordiv")
    __mod__ = _binary("elementwise_mod")
    __matmul__ = _binary("matmul")
    __lt__ = _binary("less_than")
    __le__ = _binary("less_equal")
    __gt__ = _binary("greater_than")
    __ge__ = _binary("greater_equal")
    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        declared = self._declaration()
        shape = "an unknown shape" if declared.shape is None else list(declared.shape)
        what = f"{self.dtype.name} {shape}" if self.type == VarType.LOD_TENSOR else self.type.name
        lod = f", lod_level={declared.lod_level}" if declared.lod_level else ""
        return f"<{type(self).__name__} {self.name}: {what}{lod}>"


class Parameter(Variable):
    """A persistable variable that a layer made."""

    trainable = True
