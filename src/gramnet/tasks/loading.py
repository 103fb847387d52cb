"""Opening any trained run."""

from importlib import import_module
from pathlib import Path
from typing import Any

from gramnet.files import as_path
from gramnet.run.folder import RunFolder
from gramnet.tasks.classifier.run import Run

# Imported only when needed, since they bring Lightning.
_ESTIMATORS = {
    "language_model": ("gramnet.tasks.language_model.estimator", "LanguageModel"),
    "treebank": ("gramnet.tasks.treebank.estimator", "TreebankParser"),
}


def load_run(folder: str | Path, *, trust: bool = False) -> Any:
    """Open a run's folder. It may have moved, and its data files may be gone.

    A classifier's opens as a `Run`, and any other as its fitted estimator. A network with a cell of
    someone's own needs `trust`, which lets the run import it.
    """
    if (task := RunFolder(as_path(folder)).task()) not in _ESTIMATORS:
        return Run(folder, trust=trust)
    module, name = _ESTIMATORS[task]
    return getattr(import_module(module), name).load(folder, trust=trust)
