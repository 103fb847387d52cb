"""Networks that learn grammars, and grammars that become networks.

The names in `__all__` are the public interface. They load on first use, so that the command line
starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramnet.automata.dfa import Automaton as Automaton
    from gramnet.automata.extraction import Extraction as Extraction
    from gramnet.automata.extraction import extract as extract
    from gramnet.automata.recogniser import Recogniser as Recogniser
    from gramnet.automata.recogniser import TorchRecogniser as TorchRecogniser
    from gramnet.boltzmann.parser import Parser as Parser
    from gramnet.boltzmann.parser import compile_grammar as compile_grammar
    from gramnet.boltzmann.results import Parse as Parse
    from gramnet.boltzmann.search import Sampling as Sampling
    from gramnet.errors import InputError as InputError
    from gramnet.experiments.trained import Judgement as Judgement
    from gramnet.experiments.trained import Run as Run
    from gramnet.experiments.trained import load_run as load_run
    from gramnet.gng.gas import GrowingNeuralGas as GrowingNeuralGas

_HOMES = {
    "Automaton": "gramnet.automata.dfa",
    "Extraction": "gramnet.automata.extraction",
    "GrowingNeuralGas": "gramnet.gng.gas",
    "InputError": "gramnet.errors",
    "Judgement": "gramnet.experiments.trained",
    "Parse": "gramnet.boltzmann.results",
    "Parser": "gramnet.boltzmann.parser",
    "Recogniser": "gramnet.automata.recogniser",
    "Run": "gramnet.experiments.trained",
    "Sampling": "gramnet.boltzmann.search",
    "TorchRecogniser": "gramnet.automata.recogniser",
    "compile_grammar": "gramnet.boltzmann.parser",
    "extract": "gramnet.automata.extraction",
    "load_run": "gramnet.experiments.trained",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gramnet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
