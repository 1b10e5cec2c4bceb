"""Layers that make, load, copy and convert tensors."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from oar.paddle.fluid._types import VarType, convert_np_dtype_to_dtype_
from oar.paddle.fluid.framework import Parameter, Variable, default_main_program
from oar.paddle.fluid.initializer import Constant, Initializer, constant_attrs, literal_attrs
from oar.paddle.fluid.layer_helper import LayerHelper, as_variable, emit
from oar.paddle.fluid.param_attr import ParamAttr

__all__ = [
    "assign", "cast", "create_global_var", "create_parameter", "create_tensor", "data",
    "fill_constant", "fill_constant_batch_size_like", "gaussian_random", "load", "ones",
    "ones_like", "range", "uniform_random", "zeros", "zeros_like",
]  # fmt: skip

# Sizes, some of which may be known only in a run, or one variable that holds them all.
RunTimeSizes = Sequence[int | Variable] | Variable


def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: Any = "float32",
    lod_level: int = 0,
    type: int = VarType.LOD_TENSOR,
    stop_gradient: bool = True,
) -> Variable:
    """An input, whose feeds are not checked. With no free axis, it gains one in front."""
    if append_batch_size and all(size is not None and size >= 0 for size in shape):
        shape = [-1, *shape]
    block = default_main_program().global_block()
    return block.create_var(name, shape, dtype, lod_level, type, stop_gradient=stop_gradient)


def create_tensor(dtype: Any, name: str | None = None, persistable: bool = False) -> Variable:
    helper = LayerHelper("create_tensor", name)
    return helper.create_variable(helper.name, dtype=dtype, persistable=persistable)


def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: object = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    helper = LayerHelper("create_parameter", name)
    attr = ParamAttr(name) if attr is None else attr
    return helper.create_parameter(attr, shape, dtype, is_bias, default_initializer)


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: Any,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Variable:
    """A variable that the startup program fills with `value`."""
    helper = LayerHelper("global_var", name)
    block = helper.main_program.global_block()
    var = block.create_var(name, shape, dtype, persistable=persistable, stop_gradient=True)
    helper.set_variable_initializer(var, Constant(value))
    return var


def load(
    out: Variable, file_path: str | os.PathLike[str], load_as_fp16: bool | None = None
) -> None:
    """Reads `out` from a file on each run. The file gives its type and shape."""
    emit("load", {}, {"file_path": file_path, "load_as_fp16": load_as_fp16}, out=out)


def assign(input: Any, output: Variable | None = None) -> Variable:
    """Copies a variable or an array."""
    helper = LayerHelper("assign")
    if isinstance(input, Variable):
        return helper.emit("assign", {"X": input}, out=output)
    return helper.emit("assign_value", {}, literal_attrs(np.atleast_1d(input)), out=output)


def cast(x: Variable, dtype: Any) -> Variable:
    helper = LayerHelper("cast")
    attrs = {"in_dtype": as_variable(x).dtype, "out_dtype": convert_np_dtype_to_dtype_(dtype)}
    return helper.emit(
        "cast", {"X": x}, attrs, out=helper.create_variable_for_type_inference(dtype)
    )


def place_sizes(
    sizes: RunTimeSizes, attr: str, whole_slot: str, list_slot: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs and attributes that give an operator its sizes. The attribute has -1 for each
    that is known only in a run."""
    if isinstance(sizes, Variable):
        return {whole_slot: sizes}, {attr: []}
    attrs = {attr: [-1 if isinstance(size, Variable) else size for size in sizes]}
    if not any(isinstance(size, Variable) for size in sizes):
        return {}, attrs
    items = [s if isinstance(s, Variable) else fill_constant([1], "int32", s) for s in sizes]
    return {list_slot: items}, attrs


def _generate(
    op_type: str, shape: RunTimeSizes, attrs: dict[str, Any], out: Variable | None = None
) -> Variable:
    helper = LayerHelper(op_type)
    inputs, sizes = place_sizes(shape, "shape", "ShapeTensor", "ShapeTensorList")
    out = out or helper.create_variable_for_type_inference(
        attrs["dtype"], shape=sizes["shape"] or None
    )
    return helper.emit(op_type, inputs, attrs | sizes, out=out)


def fill_constant(
    shape: RunTimeSizes,
    dtype: Any,
    value: float,
    force_cpu: bool = False,
    out: Variable | None = None,
) -> Variable:
    return _generate("fill_constant", shape, constant_attrs(value, dtype), out)


def fill_constant_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: Any,
    value: float,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Variable:
    attrs = {"shape": shape, "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    attrs |= constant_attrs(value, dtype)
    return emit("fill_constant_batch_size_like", {"Input": input}, attrs)


def zeros(shape: RunTimeSizes, dtype: Any, force_cpu: bool = False) -> Variable:
    return fill_constant(shape, dtype, 0)


def ones(shape: RunTimeSizes, dtype: Any, force_cpu: bool = False) -> Variable:
    return fill_constant(shape, dtype, 1)


def zeros_like(x: Variable, out: Variable | None = None) -> Variable:
    return LayerHelper("zeros_like").emit("fill_any_like", {"X": x}, {"value": 0.0}, out=out)


def ones_like(x: Variable, out: Variable | None = None) -> Variable:
    return LayerHelper("ones_like").emit("fill_any_like", {"X": x}, {"value": 1.0}, out=out)


def _random(op_type: str, shape: RunTimeSizes, dtype: Any, seed: int, **attrs: float) -> Variable:
    typed = {"dtype": convert_np_dtype_to_dtype_(dtype), "seed": seed}
    return _generate(op_type, shape, attrs | typed)


def uniform_random(
    shape: RunTimeSizes, dtype: Any = "float32", min: float = -1.0, max: float = 1.0, seed: int = 0
) -> Variable:
    return _random("uniform_random", shape, dtype, seed, min=float(min), max=float(max))


def gaussian_random(
    shape: RunTimeSizes, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: Any = "float32"
) -> Variable:
    return _random("gaussian_random", shape, dtype, seed, mean=float(mean), std=float(std))


def range(
    start: float | Variable, end: float | Variable, step: float | Variable, dtype: Any
) -> Variable:
    def operand(value: float | Variable) -> Variable:
        if not isinstance(value, Variable):
            return fill_constant([1], dtype, value)
        return value if value.dtype == convert_np_dtype_to_dtype_(dtype) else cast(value, dtype)

    helper = LayerHelper("range")
    inputs = {"Start": operand(start), "End": operand(end), "Step": operand(step)}
    out = helper.create_variable_for_type_inference(dtype, shape=[-1])
    return helper.emit("range", inputs, out=out)
