"""Networks that learn grammars, and grammars that become networks.

The names in `__all__` are the public interface. They load on first use, so that the command line
starts at once.
"""

import sys
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramnet.automata.machines import Automaton as Automaton
    from gramnet.automata.machines import MealyMachine as MealyMachine
    from gramnet.automata.machines import MooreMachine as MooreMachine
    from gramnet.automata.probabilistic import ProbabilisticAutomaton as ProbabilisticAutomaton
    from gramnet.errors import InputError as InputError
    from gramnet.extraction.budget import Stop as Stop
    from gramnet.extraction.comparison import Comparison as Comparison
    from gramnet.extraction.comparison import compare as compare
    from gramnet.extraction.context_free.extract import extract_grammar as extract_grammar
    from gramnet.extraction.context_free.result import GrammarExtraction as GrammarExtraction
    from gramnet.extraction.extract import extract as extract
    from gramnet.extraction.probabilistic import ProbabilisticExtraction as ProbabilisticExtraction
    from gramnet.extraction.probabilistic import extract_probabilistic as extract_probabilistic
    from gramnet.extraction.recogniser import Recogniser as Recogniser
    from gramnet.extraction.recogniser import TorchRecogniser as TorchRecogniser
    from gramnet.extraction.result import Extraction as Extraction
    from gramnet.gas.gas import GrowingNeuralGas as GrowingNeuralGas
    from gramnet.parser.chains import Sampling as Sampling
    from gramnet.parser.parser import Parser as Parser
    from gramnet.parser.parser import compile_grammar as compile_grammar
    from gramnet.parser.preferences import Preferences as Preferences
    from gramnet.parser.results import Parse as Parse
    from gramnet.run.training.loop import Checkpoints as Checkpoints
    from gramnet.tasks import load_run as load_run
    from gramnet.tasks.classifier.estimator import Classifier as Classifier
    from gramnet.tasks.classifier.run import Judgement as Judgement
    from gramnet.tasks.classifier.run import Run as Run
    from gramnet.tasks.language_model.estimator import LanguageModel as LanguageModel
    from gramnet.tasks.treebank.estimator import TreebankParser as TreebankParser

_HOMES = {
    "Automaton": "gramnet.automata.machines",
    "Checkpoints": "gramnet.run.training.loop",
    "Classifier": "gramnet.tasks.classifier.estimator",
    "MealyMachine": "gramnet.automata.machines",
    "MooreMachine": "gramnet.automata.machines",
    "Comparison": "gramnet.extraction.comparison",
    "Extraction": "gramnet.extraction.result",
    "GrammarExtraction": "gramnet.extraction.context_free.result",
    "GrowingNeuralGas": "gramnet.gas.gas",
    "InputError": "gramnet.errors",
    "Judgement": "gramnet.tasks.classifier.run",
    "LanguageModel": "gramnet.tasks.language_model.estimator",
    "Parse": "gramnet.parser.results",
    "Parser": "gramnet.parser.parser",
    "Preferences": "gramnet.parser.preferences",
    "ProbabilisticAutomaton": "gramnet.automata.probabilistic",
    "ProbabilisticExtraction": "gramnet.extraction.probabilistic",
    "Recogniser": "gramnet.extraction.recogniser",
    "Run": "gramnet.tasks.classifier.run",
    "Sampling": "gramnet.parser.chains",
    "Stop": "gramnet.extraction.budget",
    "TorchRecogniser": "gramnet.extraction.recogniser",
    "TreebankParser": "gramnet.tasks.treebank.estimator",
    "compare": "gramnet.extraction.comparison",
    "compile_grammar": "gramnet.parser.parser",
    "extract": "gramnet.extraction.extract",
    "extract_grammar": "gramnet.extraction.context_free.extract",
    "extract_probabilistic": "gramnet.extraction.probabilistic",
    "load_run": "gramnet.tasks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gramnet' has no attribute {name!r}")
    if "ipykernel" in sys.modules:
        # Lightning imports this, which asks Jupyter for widgets that our bars don't need.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")
            import_module("tqdm.auto")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
