"""`paddle.utils`."""

import importlib
from types import ModuleType

from oar.paddle._missing import MissingModuleError


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        message = err_msg or f"this needs {module_name}, which is not installed"
        raise MissingModuleError(message, name=module_name) from error
