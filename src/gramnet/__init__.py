"""Networks that learn grammars, and grammars that become networks.

The names in `__all__` are the public interface. They load on first use, so that the command line
starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramnet.errors import InputError as InputError

_HOMES = {
    "InputError": "gramnet.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gramnet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
