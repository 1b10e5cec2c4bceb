"""Oar runs PaddlePaddle models as they were saved, and saves tensors so that a crash loses none."""

import importlib

from oar._core import cpu_count as cpu_count
from oar._core import cpu_isa as cpu_isa
from oar._core import version as _version
from oar._errors import *  # noqa: F403

__version__ = _version()

# Each of these is imported at its first use, so that `import oar` does not wait for NumPy.
_HOMES = {
    "Model": "oar._model",
    "Port": "oar._model",
    "Step": "oar._model",
    "Tensor": "oar._tensor",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from oar._model import Model as Model
    from oar._model import Port as Port
    from oar._model import Step as Step
    from oar._tensor import Tensor as Tensor
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'oar' has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module(_HOMES[name]), name)
        return value

    def __dir__():
        return sorted({*globals(), *_HOMES})
