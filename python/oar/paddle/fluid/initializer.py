"""Initialisers. Each appends, to a startup program, the operator that fills one variable."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oar._errors import InvalidArgumentError
from oar.paddle.fluid._types import VarType, convert_np_dtype_to_dtype_, to_numpy_dtype
from oar.paddle.fluid.framework import Block, Operator, Variable


def constant_attrs(value: Any, dtype: Any) -> dict[str, Any]:
    """A file holds `value` as a float32, so the text carries all its digits."""
    number = convert_np_dtype_to_dtype_(dtype)
    exact = int(value) if to_numpy_dtype(number).kind in "iub" else float(value)
    return {"dtype": number, "value": float(value), "str_value": repr(exact)}


def literal_attrs(array: NDArray[Any]) -> dict[str, Any]:
    """The attributes with which `assign_value` gives this array."""
    dtype = convert_np_dtype_to_dtype_(array.dtype)
    if array.dtype.kind == "c":
        raise InvalidArgumentError("a program cannot hold an array of complex numbers")
    if array.dtype.kind in "iu":
        name = "int64_values" if array.itemsize == 8 else "int32_values"
    elif dtype == VarType.BOOL:
        name, array = "bool_values", array.astype(np.int32)
    elif dtype == VarType.FP64:
        name = "fp64_values"
    else:
        name, array = "fp32_values", array.astype(np.float32)
    return {"dtype": dtype, "shape": array.shape, name: array}


class Initializer:
    def _operator(self, var: Variable) -> tuple[str, dict[str, Any]]:
        """The type and the attributes, less the shape and the element type."""
        raise NotImplementedError

    def __call__(self, var: Variable, block: Block | None = None) -> Operator:
        block = block or var.block
        type, attrs = self._operator(var)
        if attrs.get("seed") == 0:
            attrs["seed"] = block.program.random_seed
        attrs = {"shape": var.shape, "dtype": var.dtype, **attrs}
        return block.append_op(type, outputs={"Out": var}, attrs=attrs)


class ConstantInitializer(Initializer):
    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        self._value = value

    def _operator(self, var: Variable) -> tuple[str, dict[str, Any]]:
        return "fill_constant", constant_attrs(self._value, var.dtype)


class UniformInitializer(Initializer):
    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        if high < low:
            raise InvalidArgumentError(f"high is {high}, which is below low, {low}")
        self._attrs = {"min": float(low), "max": float(high), "seed": seed}
        self._attrs |= {"diag_num": diag_num, "diag_step": diag_step, "diag_val": float(diag_val)}

    def _operator(self, var: Variable) -> tuple[str, dict[str, Any]]:
        return "uniform_random", dict(self._attrs)


class NormalInitializer(Initializer):
    _type = "gaussian_random"

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._attrs = {"mean": float(loc), "std": float(scale), "seed": seed}

    def _operator(self, var: Variable) -> tuple[str, dict[str, Any]]:
        return self._type, dict(self._attrs)


class TruncatedNormalInitializer(NormalInitializer):
    """Normal, within two standard deviations of the mean."""

    _type = "truncated_gaussian_random"


def _fans(shape: tuple[int, ...]) -> tuple[int, int]:
    """A matrix is [in, out], and a filter is [out, in, ...]."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _with_variance(variance: float, uniform: bool, seed: int) -> Initializer:
    if uniform:
        return UniformInitializer(-math.sqrt(3 * variance), math.sqrt(3 * variance), seed)
    return NormalInitializer(0, math.sqrt(variance), seed)


class XavierInitializer(Initializer):
    """A variance of 2 / (fan_in + fan_out)."""

    def __init__(
        self,
        uniform: bool = True,
        fan_in: int | None = None,
        fan_out: int | None = None,
        seed: int = 0,
    ) -> None:
        self._uniform, self._fan_in, self._fan_out, self._seed = uniform, fan_in, fan_out, seed

    def _fan(self, fan_in: int, fan_out: int) -> int:
        return (self._fan_in or fan_in) + (self._fan_out or fan_out)

    def _operator(self, var: Variable) -> tuple[str, dict[str, Any]]:
        variance = 2 / max(self._fan(*_fans(var.shape)), 1)
        return _with_variance(variance, self._uniform, self._seed)._operator(var)


class MSRAInitializer(XavierInitializer):
    """A variance of 2 / fan_in."""

    def __init__(self, uniform: bool = True, fan_in: int | None = None, seed: int = 0) -> None:
        super().__init__(uniform, fan_in, None, seed)

    def _fan(self, fan_in: int, fan_out: int) -> int:
        return self._fan_in or fan_in


class NumpyArrayInitializer(Initializer):
    def __init__(self, value: NDArray[Any]) -> None:
        self._value = np.array(value)

    def _operator(self, var: Variable) -> tuple[str, dict[str, Any]]:
        if self._value.size != math.prod(var.shape):
            raise InvalidArgumentError(f"an array of shape {self._value.shape} cannot fill {var!r}")
        array = self._value.astype(to_numpy_dtype(var.dtype)).reshape(var.shape)
        return "assign_value", literal_attrs(array)


class BilinearInitializer(Initializer):
    """The filter with which a transposed convolution upsamples bilinearly."""

    def _operator(self, var: Variable) -> tuple[str, dict[str, Any]]:
        if len(var.shape) != 4 or var.shape[2] != var.shape[3]:
            raise InvalidArgumentError(f"{var!r} is not a square 2-D filter")
        factor = math.ceil(var.shape[3] / 2)
        centre = (2 * factor - 1 - factor % 2) / (2 * factor)
        ramp = 1 - abs(np.arange(var.shape[3]) / factor - centre)
        filters = np.broadcast_to(np.outer(ramp, ramp), var.shape)
        return NumpyArrayInitializer(filters)._operator(var)


Constant = ConstantInitializer
Uniform = UniformInitializer
Normal = NormalInitializer
TruncatedNormal = TruncatedNormalInitializer
Xavier = XavierInitializer
MSRA = MSRAInitializer
Bilinear = BilinearInitializer
