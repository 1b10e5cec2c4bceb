"""Layers, with the names and arguments of Paddle 1.8. Each appends operators to a program."""

from oar.paddle._missing import missing_names
from oar.paddle.fluid.layers._activations import *  # noqa: F403
from oar.paddle.fluid.layers._arithmetic import *  # noqa: F403
from oar.paddle.fluid.layers._control_flow import *  # noqa: F403
from oar.paddle.fluid.layers._network import *  # noqa: F403
from oar.paddle.fluid.layers._sequence import *  # noqa: F403
from oar.paddle.fluid.layers._shape import *  # noqa: F403
from oar.paddle.fluid.layers._tensor import *  # noqa: F403

__getattr__ = missing_names(__name__)
