"""Loops, branches and tensor arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from oar._errors import InvalidArgumentError
from oar.paddle.fluid._types import VarType, as_list
from oar.paddle.fluid.framework import Block, Variable
from oar.paddle.fluid.layer_helper import LayerHelper, as_variable
from oar.paddle.fluid.layers._arithmetic import logical_not
from oar.paddle.fluid.layers._tensor import assign, cast

__all__ = ["While", "array_length", "array_read", "array_write", "cond", "create_array"]


@contextmanager
def _inner_block(helper: LayerHelper) -> Iterator[Block]:
    try:
        yield helper.main_program._create_block()
    finally:
        helper.main_program._rollback()


def _outer_names(block: Block) -> tuple[list[str], list[str]]:
    """The variables from outside that a block reads, and those that it writes."""
    reads = {name for op in block.ops for name in op.input_arg_names}
    writes = {name for op in block.ops for name in op.output_arg_names}
    return sorted(reads - block.vars.keys()), sorted(writes - block.vars.keys())


class While:
    """Repeats the layers inside `with loop.block():` while `cond` is true. They must update it."""

    def __init__(self, cond: Variable, is_test: bool = False, name: str | None = None) -> None:
        self._helper = LayerHelper("while", name)
        self._cond, self._is_test = as_variable(cond), is_test

    @contextmanager
    def block(self) -> Iterator[None]:
        with _inner_block(self._helper) as body:
            yield
        reads, writes = _outer_names(body)
        scopes = self._helper.create_variable(type=VarType.STEP_SCOPES)
        self._helper.append_op(
            "while",
            {"X": reads, "Condition": self._cond},
            {"Out": writes, "StepScopes": scopes},
            {"sub_block": body, "is_test": self._is_test},
        )


def _branch(helper: LayerHelper, condition: Variable, build: Callable[[], Any]) -> Any:
    """Runs `build` in a block of its own, and gives copies of its results outside it."""
    outer = helper.main_program.current_block()
    with _inner_block(helper) as block:
        result = build()
        copies = [assign(as_variable(var), outer.create_var()) for var in as_list(result)]
    reads, writes = _outer_names(block)
    helper.append_op(
        "conditional_block",
        {"Cond": condition, "Input": reads},
        {"Out": writes, "Scope": helper.create_variable(type=VarType.STEP_SCOPES)},
        {"sub_block": block, "is_scalar_condition": True},
    )
    return copies[0] if isinstance(result, Variable) else copies


def cond(
    pred: Variable,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """Gives the results of one of two functions, each a variable, a list of them or None."""
    helper = LayerHelper("cond", name)
    if_true = _branch(helper, pred, true_fn) if true_fn else []
    if_false = _branch(helper, logical_not(pred), false_fn) if false_fn else []
    if len(as_list(if_true)) != len(as_list(if_false)):
        raise InvalidArgumentError("the two branches give different numbers of results")
    if not as_list(if_true):
        return None
    mask, results = cast(pred, "int32"), []
    for pair in zip(as_list(if_false), as_list(if_true), strict=True):
        out = helper.create_variable(None, pair[0].shape or None, pair[0].dtype)
        results.append(helper.emit("select_input", {"X": pair, "Mask": mask}, out=out))
    return results[0] if isinstance(if_true, Variable) else results


def create_array(dtype: Any) -> Variable:
    helper = LayerHelper("array")
    return helper.create_variable(f"{helper.name}.out", None, dtype, type=VarType.LOD_TENSOR_ARRAY)


def array_write(x: Variable, i: Variable, array: Variable | None = None) -> Variable:
    helper = LayerHelper("array_write")
    array = array or create_array(as_variable(x).dtype)
    if not array.shape:  # so that what is read back has a declared shape
        array._redeclare(shape=x.shape or None)
    return helper.emit("write_to_array", {"X": x, "I": i}, out=array)


def array_read(array: Variable, i: Variable) -> Variable:
    helper = LayerHelper("array_read")
    out = helper.create_variable_for_type_inference(array.dtype, shape=array.shape or None)
    return helper.emit("read_from_array", {"X": array, "I": i}, out=out)


def array_length(array: Variable) -> Variable:
    helper = LayerHelper("array_length")
    out = helper.create_variable_for_type_inference("int64", shape=[1])
    return helper.emit("lod_array_length", {"X": array}, out=out)
