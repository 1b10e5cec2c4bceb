"""Importing `paddle` installs the hook that also gives `op_test`."""

import importlib
import sys

del sys.modules[__name__]
importlib.import_module("paddle")
importlib.import_module(__name__)
