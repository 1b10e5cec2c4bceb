"""How a layer is to make one of its parameters."""

from __future__ import annotations

from dataclasses import dataclass

from oar._errors import WrongTypeError
from oar.paddle.fluid.initializer import Initializer
from oar.paddle.fluid.regularizer import WeightDecayRegularizer


@dataclass
class ParamAttr:
    """Only `name` and `initializer` bear on a run. The rest is for training."""

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: WeightDecayRegularizer | None = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    @staticmethod
    def _to_attr(given: object) -> ParamAttr:
        """A layer also takes just the name, the initialiser or the regulariser."""
        if isinstance(given, ParamAttr):
            return given
        if given is None or given is True:
            return ParamAttr()
        if isinstance(given, str):
            return ParamAttr(name=given)
        if isinstance(given, Initializer):
            return ParamAttr(initializer=given)
        if isinstance(given, WeightDecayRegularizer):
            return ParamAttr(regularizer=given)
        raise WrongTypeError(f"{given!r} does not describe this parameter")
