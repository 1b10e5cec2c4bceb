"""The import hook that makes `paddle` and `op_test` other names for Oar's modules."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from oar._errors import PreconditionUnmetError
from oar.paddle._missing import MissingModuleError, describe, import_module

_ALIASES = {"paddle": "oar.paddle", "op_test": "oar.paddle.op_test"}


def _real_name(name: str) -> str | None:
    top, dot, rest = name.partition(".")
    return _ALIASES[top] + dot + rest if top in _ALIASES else None


class _AliasImporter:
    """Each module exists once, under both names, so that classes and state are shared."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        real_name = _real_name(name)
        if real_name is None:
            return None
        # Returning None would let Python search further, and fail with no word of Oar.
        real = importlib.util.find_spec(real_name)
        if real is None:
            raise MissingModuleError(describe(name), name=name)
        spec = ModuleSpec(name, self, origin=real.origin, loader_state=real_name)  # type: ignore[arg-type]
        spec.submodule_search_locations = real.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)


_IMPORTER = _AliasImporter()


def install() -> None:
    """Makes `import paddle` and `import op_test` give Oar's modules, in this process."""
    imported = sys.modules.get("paddle")
    if imported is not None and imported is not sys.modules["oar.paddle"]:
        raise PreconditionUnmetError(
            "another 'paddle' is already imported; call oar.paddle.install() before that import"
        )
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
