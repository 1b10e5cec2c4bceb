"""The layers that Paddle 2 kept for static programs."""

from collections.abc import Sequence

from oar.paddle._missing import missing_names
from oar.paddle.fluid import Variable, embedding, layers
from oar.paddle.fluid.layers import (
    batch_norm,
    cond,
    conv2d,
    conv2d_transpose,
    conv3d,
    group_norm,
    layer_norm,
    prelu,
    sequence_concat,
    sequence_conv,
    sequence_expand,
    sequence_first_step,
    sequence_last_step,
    sequence_pool,
    sequence_reverse,
    sequence_softmax,
)

__all__ = [
    "batch_norm", "cond", "conv2d", "conv2d_transpose", "conv3d", "embedding", "fc", "group_norm",
    "layer_norm", "prelu", "sequence_concat", "sequence_conv", "sequence_expand",
    "sequence_first_step", "sequence_last_step", "sequence_pool", "sequence_reverse",
    "sequence_softmax",
]  # fmt: skip


def fc(
    x: Variable | Sequence[Variable],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: object = None,
    bias_attr: object = None,
    activation: str | None = None,
    name: str | None = None,
) -> Variable:
    return layers.fc(x, size, num_flatten_dims, weight_attr, bias_attr, activation, name)


__getattr__ = missing_names(__name__)
