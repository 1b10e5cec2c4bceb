"""Scopes, and the views that Fluid gives of their variables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from oar import _core
from oar._errors import WrongTypeError
from oar.paddle.fluid.lod_tensor import Lod, LoDTensor, from_paddle_array, with_lod

# The library's oar_holding.
_HOLDS_NOTHING, _HOLDS_TENSOR = 1, 2


class _ScopeTensor(LoDTensor):
    """Whatever tensor a variable holds now. LoD that does not fit the rows waits for new ones."""

    def __init__(self, variable: ScopeVariable) -> None:
        super().__init__()
        self._variable = variable
        self._home = variable._scope, variable._name

    def _get(self) -> tuple[NDArray[Any] | None, Lod]:
        variable = self._variable
        if not variable._is_initialized():
            return None, self._lod
        array = _core.scope_get_tensor(variable._scope, variable._name)
        return array, self._lod or getattr(array, "lod", [])

    def _put(self, elements: NDArray[Any] | None, lod: Lod, place: str = "cpu") -> None:
        fits = elements is not None and (not lod or elements.shape[:1] == (lod[-1][-1],))
        if elements is not None:
            value = with_lod(elements, lod if fits else [])
            _core.scope_set_tensor(self._variable._scope, self._variable._name, value)
            _core.scope_move(self._variable._scope, self._variable._name, place)
        self._lod = [] if fits else lod


class ScopeVariable:
    """A variable of a scope, which holds a tensor, a string or a tensor array."""

    def __init__(self, scope: _core.ScopeHandle, name: str) -> None:
        self._scope, self._name = scope, name

    def _is_initialized(self) -> bool:
        return _core.scope_holds(self._scope, self._name) > _HOLDS_NOTHING

    def get_tensor(self) -> LoDTensor:
        """A live view: setting it sets the variable."""
        return _ScopeTensor(self)

    def get_bytes(self) -> bytes:
        if _core.scope_holds(self._scope, self._name) == _HOLDS_TENSOR:
            return _core.scope_get_tensor(self._scope, self._name).tobytes()
        return _core.scope_get_string(self._scope, self._name)

    def get_string(self) -> str:
        return self.get_bytes().decode(errors="surrogateescape")

    def set_string(self, value: str | bytes) -> None:
        data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
        _core.scope_set_string(self._scope, self._name, data)

    def get_lod_tensor_array(self) -> tuple[LoDTensor, ...]:
        """The items as they are now. `set_lod_tensor_array` changes them."""
        items = _core.scope_get_array(self._scope, self._name) if self._is_initialized() else []
        return tuple(LoDTensor() if item is None else LoDTensor._adopt(item) for item in items)

    def set_lod_tensor_array(self, items: Iterable[Any]) -> None:
        arrays = [v._value() if isinstance(v, LoDTensor) else from_paddle_array(v) for v in items]
        _core.scope_set_array(self._scope, self._name, arrays)


class Scope:
    """Named variables. A name is looked for in the scope, and then up its parents."""

    def __init__(self, _parent: Scope | None = None) -> None:
        parent = _parent._handle if _parent else None
        self._handle: _core.ScopeHandle = _core.scope_create(parent)

    def var(self, name: str) -> ScopeVariable:
        """The variable of this very scope, made if need be."""
        _core.scope_declare(self._handle, name)
        return ScopeVariable(self._handle, name)

    def find_var(self, name: str) -> ScopeVariable | None:
        owner = _core.scope_find(self._handle, name)
        return None if owner is None else ScopeVariable(owner, name)

    def new_scope(self) -> Scope:
        """A child, which lives as long as something refers to it."""
        return Scope(self)

    def drop_kids(self) -> None:
        """A scope does not hold its children, so there is nothing to drop."""

    def local_var_names(self) -> list[str]:
        return _core.scope_list(self._handle)

    def erase(self, names: Iterable[str]) -> None:
        for name in names:
            _core.scope_erase(self._handle, name)


_global_scope = Scope()


def global_scope() -> Scope:
    return _global_scope


@contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Makes `scope` the global one inside the block."""
    global _global_scope
    if not isinstance(scope, Scope):
        raise WrongTypeError(f"expected a Scope, not {type(scope).__name__}")
    old, _global_scope = _global_scope, scope
    try:
        yield
    finally:
        _global_scope = old
