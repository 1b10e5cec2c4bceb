"""The extension, with a section for each python/ext/bind_<topic>.c."""

from collections.abc import Sequence
from typing import Any, NewType

from numpy.typing import NDArray

# system

def version() -> str: ...
def cpu_isa() -> str: ...
def cpu_count() -> int: ...

# tensor

def tensor_check(array: object, /) -> None: ...
def tensor_copy(array: object, dtype: str | None, /) -> NDArray[Any]: ...

# files

# model

ModelHandle = NewType("ModelHandle", object)
_Port = tuple[str, str | None, tuple[int, ...] | None]

def model_load(
    in_memory: bool,
    program: bytes,
    params: bytes,
    threads: int,
    place: str,
    precision: str,
    memory_limit: int,
    outputs: Sequence[str],
    /,
) -> ModelHandle: ...
def model_ports(model: ModelHandle, /) -> tuple[list[_Port], list[_Port]]: ...
def model_run(
    model: ModelHandle, inputs: list[Any], steps: list[Any] | None, /
) -> list[NDArray[Any]]: ...

# fluid
