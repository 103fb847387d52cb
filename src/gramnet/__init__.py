"""Networks that learn grammars, and grammars that become networks.

The names in `__all__` are the public interface. They load on first use, so that the command line
starts at once.
"""

import sys
import warnings
from importlib import import_module
from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__ and "ipykernel" in sys.modules:
        # Lightning imports this, which asks Jupyter for widgets that our bars don't need.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")
            import_module("tqdm.auto")
    return _load(name)
