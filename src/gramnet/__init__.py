"""Networks that learn grammars, and grammars that become networks.

The names in `__all__` are the public interface. They load on first use, so that the command line
starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramnet.boltzmann.parser import Parser as Parser
    from gramnet.boltzmann.parser import compile_grammar as compile_grammar
    from gramnet.boltzmann.results import Parse as Parse
    from gramnet.boltzmann.search import Sampling as Sampling
    from gramnet.errors import InputError as InputError

_HOMES = {
    "InputError": "gramnet.errors",
    "Parse": "gramnet.boltzmann.results",
    "Parser": "gramnet.boltzmann.parser",
    "Sampling": "gramnet.boltzmann.search",
    "compile_grammar": "gramnet.boltzmann.parser",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gramnet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
