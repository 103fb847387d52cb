"""One folder for each task, with all that is particular to it. This file lists them."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from gramnet.errors import InputError
from gramnet.files import as_path
from gramnet.run.folder import RunFolder

# By the config's `task`. Each is imported when it is needed.
ESTIMATORS = {
    "classifier": "gramnet.tasks.classifier.run:Run",
    "language_model": "gramnet.tasks.language_model.estimator:LanguageModel",
    "treebank": "gramnet.tasks.treebank.estimator:TreebankParser",
}
# These train nothing. Each is a function `(config, folder) -> float`.
OTHER_EXPERIMENTS = {
    "parse": "gramnet.tasks.parse.experiment:run",
    "selman1985": "gramnet.tasks.parse.selman1985:run",
}


def load_run(folder: str | Path, *, trust: bool = False, device: str = "auto") -> Any:
    """Open a run's folder, whatever its task. It may have moved, and its data files may be gone.

    Args:
        folder: What `gramnet train` or an estimator's `save` wrote.
        trust: Let the run import a cell of its author's own, which runs their code. Without it,
            such a run gives its metrics and its automaton, but not its network.
        device: "auto", "cpu" or "cuda", wherever the run was trained.

    Returns:
        The fitted estimator: a `LanguageModel`, a `TreebankParser`, or a `Run`, which is a
        `Classifier`.

    Example:
        gramnet.load_run("outputs/first").predict(["I am eager to be here"])
    """
    if (task := RunFolder(as_path(folder)).task()) not in ESTIMATORS:
        raise InputError(f"{folder}: this gramnet has no task {task!r:.60}: upgrade it")
    return resolve_name(ESTIMATORS[task])._opened(folder, trust, device)


def run_task(task: str, config: dict[str, Any], folder: Path, given_keys: list[str]) -> float:
    """Carry out one experiment, and return the figure that a search maximises."""
    if task in OTHER_EXPERIMENTS:
        return resolve_name(OTHER_EXPERIMENTS[task])(config, folder)
    if task not in ESTIMATORS:
        raise InputError(f"task={task}: no such task; start from one of gramnet's experiments")
    from gramnet.run.experiment import run_experiment

    return run_experiment(resolve_name(ESTIMATORS[task]), config, folder, given_keys)
