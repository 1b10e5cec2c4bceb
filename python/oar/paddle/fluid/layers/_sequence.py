"""Layers over tensors with LoD."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oar._errors import InvalidArgumentError
from oar.paddle.fluid.framework import Variable
from oar.paddle.fluid.layer_helper import LayerHelper, as_variable, emit
from oar.paddle.fluid.param_attr import ParamAttr

__all__ = [
    "crf_decoding",
    "dynamic_gru",
    "dynamic_lstm",
    "lod_reset",
    "sequence_concat",
    "sequence_conv",
    "sequence_expand",
    "sequence_first_step",
    "sequence_last_step",
    "sequence_pool",
    "sequence_reverse",
    "sequence_softmax",
]


def dynamic_gru(
    input: Variable,
    size: int,
    param_attr: object = None,
    bias_attr: object = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Variable | None = None,
    origin_mode: bool = False,
) -> Variable:
    """`size` is that of the state. The input is already projected to three times as many."""
    helper = LayerHelper("gru")
    dtype = as_variable(input).dtype
    inputs = {"Input": input, "H0": h_0}
    inputs["Weight"] = helper.create_parameter(param_attr, [size, 3 * size], dtype)
    if bias_attr is not False:
        inputs["Bias"] = helper.create_parameter(bias_attr, [1, 3 * size], dtype, is_bias=True)
    attrs = {"gate_activation": gate_activation, "activation": candidate_activation}
    slots = ["Hidden", "BatchGate", "BatchResetHiddenPrev", "BatchHidden"]
    options = {"is_reverse": is_reverse, "origin_mode": origin_mode}
    return helper.emit("gru", inputs, attrs | options, slots)


def dynamic_lstm(
    input: Variable,
    size: int,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    param_attr: object = None,
    bias_attr: object = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """`size` is that of the projected input, four times the state's. Gives hidden and cell."""
    helper = LayerHelper("lstm", name)
    state = size // 4
    bias_shape = [1, (7 if use_peepholes else 4) * state]
    inputs = {"Input": input, "H0": h_0, "C0": c_0}
    inputs["Weight"] = helper.create_parameter(param_attr, [state, 4 * state], dtype)
    inputs["Bias"] = helper.create_parameter(bias_attr, bias_shape, dtype, is_bias=True)
    attrs = {
        "use_peepholes": use_peepholes,
        "is_reverse": is_reverse,
        "gate_activation": gate_activation,
        "cell_activation": cell_activation,
        "candidate_activation": candidate_activation,
    }
    slots = ["Hidden", "Cell", "BatchGate", "BatchCellPreAct"]
    hidden, cell, *_ = helper.emit_all("lstm", inputs, attrs, slots)
    return hidden, cell


def crf_decoding(
    input: Variable,
    param_attr: object,
    label: Variable | None = None,
    length: Variable | None = None,
) -> Variable:
    """The best path. `param_attr` names the transition matrix, which must exist."""
    helper = LayerHelper("crf_decoding")
    transition = helper.main_program.global_block().var(ParamAttr._to_attr(param_attr).name or "")
    inputs = {"Emission": input, "Transition": transition, "Label": label, "Length": length}
    return helper.emit("crf_decoding", inputs, None, ["ViterbiPath"])


def sequence_conv(
    input: Variable,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: object = None,
    param_attr: object = None,
    act: str | None = None,
    name: str | None = None,
) -> Variable:
    helper = LayerHelper("sequence_conv", name)
    shape = [filter_size * as_variable(input)._sizes(1)[0], num_filters]
    filters = helper.create_parameter(param_attr, shape, input.dtype)
    start = -(filter_size // 2) if padding_start is None else padding_start
    attrs = {"contextStride": filter_stride, "contextStart": start, "contextLength": filter_size}
    out = helper.emit("sequence_conv", {"X": input, "Filter": filters}, attrs)
    return helper.activate(helper.add_bias(out, bias_attr, num_filters, 1), act)


def sequence_pool(
    input: Variable, pool_type: str, is_test: bool = False, pad_value: float = 0.0
) -> Variable:
    attrs = {"pooltype": pool_type.upper(), "is_test": is_test, "pad_value": float(pad_value)}
    helper = LayerHelper("sequence_pool")
    return helper.emit("sequence_pool", {"X": input}, attrs, ["Out", "MaxIndex"])


def sequence_first_step(input: Variable) -> Variable:
    return sequence_pool(input, "first")


def sequence_last_step(input: Variable) -> Variable:
    return sequence_pool(input, "last")


def sequence_softmax(input: Variable, use_cudnn: bool = False, name: str | None = None) -> Variable:
    return emit("sequence_softmax", {"X": input}, None, name)


def sequence_concat(input: Sequence[Variable], name: str | None = None) -> Variable:
    return emit("sequence_concat", {"X": input}, None, name)


def sequence_expand(
    x: Variable, y: Variable, ref_level: int = -1, name: str | None = None
) -> Variable:
    return emit("sequence_expand", {"X": x, "Y": y}, {"ref_level": ref_level}, name)


def sequence_reverse(x: Variable, name: str | None = None) -> Variable:
    return LayerHelper("sequence_reverse", name).emit("sequence_reverse", {"X": x}, None, ["Y"])


def lod_reset(
    x: Variable, y: Variable | None = None, target_lod: Sequence[int] | None = None
) -> Variable:
    """Gives `x` the LoD of `y`, or else the offsets that `y` holds, or else `target_lod`."""
    if y is None and target_lod is None:
        raise InvalidArgumentError("lod_reset needs y or target_lod")
    helper = LayerHelper("lod_reset")
    out = helper.create_variable_for_type_inference(as_variable(x).dtype, shape=x.shape or None)
    out._redeclare(lod_level=(y and y.lod_level) or 1)
    return helper.emit("lod_reset", {"X": x, "Y": y}, {"target_lod": target_lod}, out=out)
