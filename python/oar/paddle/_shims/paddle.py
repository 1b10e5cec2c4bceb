"""`python -m oar.paddle` puts this folder on the path of the processes that its program starts."""

import importlib
import sys

import oar.paddle

del sys.modules[__name__]
oar.paddle.install()
importlib.import_module(__name__)
