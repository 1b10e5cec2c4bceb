"""One operator, run straight on a scope."""

from collections.abc import Mapping
from typing import Any

from oar import _core
from oar.paddle.fluid._places import Place, place_text
from oar.paddle.fluid._scope import Scope
from oar.paddle.fluid._types import encode_op


class Operator:
    """`inputs` and `outputs` map each slot to the name of a variable, or a list of names."""

    def __init__(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        self._op = encode_op(type, inputs, outputs, attrs)

    def run(self, scope: Scope, place: Place | str | None = None) -> None:
        _core.scope_run_op(scope._handle, self._op, place_text(place))
