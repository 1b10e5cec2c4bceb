"""Layers that reshape, join, cut and gather."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Sequence
from typing import Any

from oar._errors import InvalidArgumentError, OutOfRangeError, WrongTypeError
from oar.paddle.fluid import unique_name
from oar.paddle.fluid._types import as_list
from oar.paddle.fluid.framework import Variable
from oar.paddle.fluid.layer_helper import LayerHelper, as_variable, emit
from oar.paddle.fluid.layers._tensor import RunTimeSizes, place_sizes

__all__ = [
    "concat", "expand", "flatten", "gather", "gather_nd", "pad", "reshape", "shape", "slice",
    "split", "squeeze", "stack", "strided_slice", "transpose", "unsqueeze", "unstack",
]  # fmt: skip

_WITH_XSHAPE = ["Out", "XShape"]
_TO_THE_END = 2**31 - 1


def reshape(
    x: Variable,
    shape: RunTimeSizes,
    actual_shape: Variable | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Variable:
    """A size of 0 is that of the same axis of `x`, and one size may be -1 to take what is left."""
    helper = LayerHelper("reshape2", name)
    inputs, attrs = place_sizes(shape, "shape", "Shape", "ShapeTensor")
    inputs = {"X": x, "Shape": actual_shape} | inputs
    out = helper.emit("reshape2", inputs, attrs, _WITH_XSHAPE)
    if not out.shape:  # the sizes come in a run, but their number and those given are known
        sizes = (
            [-1] * max(shape.shape, default=0) if isinstance(shape, Variable) else attrs["shape"]
        )
        out._redeclare(shape=tuple(size or -1 for size in sizes) or None)
    return helper.activate(out, act)


def _view(kind: str, x: Variable, attrs: dict[str, Any], name: str | None) -> Variable:
    return LayerHelper(kind, name).emit(f"{kind}2", {"X": x}, attrs, _WITH_XSHAPE)


def transpose(x: Variable, perm: Sequence[int], name: str | None = None) -> Variable:
    return _view("transpose", x, {"axis": perm}, name)


def squeeze(input: Variable, axes: Sequence[int], name: str | None = None) -> Variable:
    return _view("squeeze", input, {"axes": as_list(axes)}, name)


def unsqueeze(input: Variable, axes: int | Sequence[int], name: str | None = None) -> Variable:
    return _view("unsqueeze", input, {"axes": as_list(axes)}, name)


def flatten(x: Variable, axis: int = 1, name: str | None = None) -> Variable:
    """A matrix, whose rows are the axes before `axis`."""
    return _view("flatten", x, {"axis": axis}, name)


def shape(input: Variable) -> Variable:
    return emit("shape", {"Input": input})


def concat(input: Sequence[Variable], axis: int = 0, name: str | None = None) -> Variable:
    return emit("concat", {"X": input}, {"axis": axis}, name)


def stack(x: Sequence[Variable], axis: int = 0) -> Variable:
    return LayerHelper("stack").emit("stack", {"X": x}, {"axis": axis}, ["Y"])


def unstack(x: Variable, axis: int = 0, num: int | None = None) -> list[Variable]:
    num = as_variable(x).shape[axis] if num is None else num
    if num < 0:
        raise InvalidArgumentError(f"unstack needs num, since axis {axis} of {x!r} is free")
    attrs = {"axis": axis, "num": num}
    return LayerHelper("unstack").emit_all("unstack", {"X": x}, attrs, ["Y"] * num)


def split(
    input: Variable, num_or_sections: int | Sequence[int], dim: int = -1, name: str | None = None
) -> list[Variable]:
    """Cuts into so many equal parts, or into parts of these sizes, one of which may be -1."""
    axis = dim + len(as_variable(input).shape) if dim < 0 else dim
    if isinstance(num_or_sections, Sequence):
        count, attrs = len(num_or_sections), {"num": 0, "sections": num_or_sections}
    else:
        count, attrs = num_or_sections, {"num": num_or_sections, "sections": []}
    helper = LayerHelper("split", name)
    return helper.emit_all("split", {"X": input}, attrs | {"axis": axis}, ["Out"] * count)


def expand(x: Variable, expand_times: RunTimeSizes, name: str | None = None) -> Variable:
    """Repeats each axis so many times."""
    helper = LayerHelper("expand", name)
    inputs, attrs = place_sizes(expand_times, "expand_times", "ExpandTimes", "expand_times_tensor")
    return helper.emit("expand", {"X": x} | inputs, attrs)


def pad(
    x: Variable, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None
) -> Variable:
    return emit("pad", {"X": x}, {"paddings": paddings, "pad_value": float(pad_value)}, name)


def gather(input: Variable, index: Variable, overwrite: bool = True) -> Variable:
    return emit("gather", {"X": input, "Index": index})


def gather_nd(input: Variable, index: Variable, name: str | None = None) -> Variable:
    return emit("gather_nd", {"X": input, "Index": index}, None, name)


def _cut(
    op_type: str,
    x: Variable,
    attrs: dict[str, Any],
    name: str | None = None,
    **bounds: RunTimeSizes,
) -> Variable:
    helper = LayerHelper(op_type, name)
    out = helper.create_variable(name, dtype=x.dtype) if name else None
    inputs = {"Input": x}
    for attr, sizes in bounds.items():
        slot = f"{attr.capitalize()}Tensor"
        more_inputs, more_attrs = place_sizes(sizes, attr, slot, f"{slot}List")
        inputs, attrs = inputs | more_inputs, attrs | more_attrs
    flags = [1 if len(inputs) == 1 else -1] * len(attrs["axes"])
    return helper.emit(op_type, inputs, attrs | {"infer_flags": flags}, out=out)


def slice(
    input: Variable, axes: Sequence[int], starts: RunTimeSizes, ends: RunTimeSizes
) -> Variable:
    return _cut("slice", input, {"axes": axes}, starts=starts, ends=ends)


def strided_slice(
    input: Variable,
    axes: Sequence[int],
    starts: RunTimeSizes,
    ends: RunTimeSizes,
    strides: RunTimeSizes,
) -> Variable:
    return _cut("strided_slice", input, {"axes": axes}, starts=starts, ends=ends, strides=strides)


def subscript(x: Variable, item: Any) -> Variable:
    """What `x[item]` appends, for integers and slices whose step is positive."""
    bounds, dropped = [], []
    for axis, part in enumerate(item if isinstance(item, tuple) else (item,)):
        if isinstance(part, builtins.slice) and (part.step is None or part.step > 0):
            start = 0 if part.start is None else part.start
            end, step = _TO_THE_END if part.stop is None else part.stop, part.step or 1
        elif hasattr(part, "__index__"):
            start, step = operator.index(part), 1
            end = start + 1 or _TO_THE_END
            size = x.shape[axis] if axis < len(x.shape) else -1
            if size >= 0 and not -size <= start < size:
                raise OutOfRangeError(f"index {start} is outside axis {axis} of {x!r}")
            dropped.append(axis)
        else:
            raise WrongTypeError(f"a Variable cannot be indexed with {part!r}")
        bounds.append((axis, start, end, step))
    axes, starts, ends, steps = zip(*bounds, strict=True)
    if len(dropped) == len(x.shape):
        dropped = dropped[1:]  # Fluid has no tensor of rank 0
    attrs = {"axes": axes, "decrease_axis": dropped}
    name = unique_name.generate(f"{x.name}_slice")
    if set(steps) == {1}:
        return _cut("slice", x, attrs, name, starts=starts, ends=ends)
    return _cut("strided_slice", x, attrs, name, starts=starts, ends=ends, strides=steps)
