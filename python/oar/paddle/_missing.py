"""Errors for the names that Paddle has and Oar lacks."""

from collections.abc import Callable
from typing import NoReturn

from oar._errors import Error


class MissingNameError(Error, AttributeError):
    """Oar does not have this name of Paddle's. `hasattr` gives False for it."""


class MissingModuleError(Error, ModuleNotFoundError):
    """Oar does not have this module of Paddle's."""


def describe(name: str) -> str:
    return f"Oar, which stands in for Paddle here, does not have {name.removeprefix('oar.')}"


def missing_names(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`, which says what is missing."""

    def refuse(name: str) -> NoReturn:
        raise MissingNameError(describe(f"{module}.{name}"), name=name)

    return refuse
