"""The forms of `data`, `embedding` and `one_hot` that add no axis of their own accord."""

from collections.abc import Sequence
from typing import Any

from oar.paddle.fluid.framework import Variable, default_main_program
from oar.paddle.fluid.layer_helper import emit
from oar.paddle.fluid.layers._network import lookup


def data(
    name: str, shape: Sequence[int | None], dtype: Any = "float32", lod_level: int = 0
) -> Variable:
    """An input. A feed must have its type and shape, in which None or -1 is a free size."""
    block = default_main_program().global_block()
    return block.create_var(
        name, shape, dtype or "float32", lod_level, stop_gradient=True, need_check_feed=True
    )


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: object = None,
    dtype: Any = "float32",
) -> Variable:
    """Looks ids up in a table of `size`. The result has one more axis than the ids."""
    return lookup("lookup_table_v2", input, size, padding_idx, param_attr, dtype)


def one_hot(input: Variable, depth: int, allow_out_of_range: bool = False) -> Variable:
    attrs = {"depth": depth, "allow_out_of_range": allow_out_of_range}
    return emit("one_hot_v2", {"X": input}, attrs)
