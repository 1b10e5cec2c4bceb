"""Paddle's helpers from the years of Python 2."""

from typing import Any

from oar.paddle._missing import missing_names

long_type = int


def _convert(value: Any, source: type, convert: Any) -> Any:
    if isinstance(value, (list, set)):
        return type(value)(_convert(item, source, convert) for item in value)
    return convert(value) if isinstance(value, source) else value


def to_text(obj: Any, encoding: str = "utf-8") -> Any:
    """Decodes bytes, or those in a list or a set."""
    return _convert(obj, bytes, lambda data: data.decode(encoding))


def to_bytes(obj: Any, encoding: str = "utf-8") -> Any:
    """Encodes text, or that in a list or a set."""
    return _convert(obj, str, lambda text: text.encode(encoding))


def get_exception_message(exc: BaseException) -> str:
    return str(exc)


__getattr__ = missing_names(__name__)
