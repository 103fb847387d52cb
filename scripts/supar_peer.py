"""SuPar's CRF constituency parser (Zhang, Zhou and Li 2020): the learned parser's peer.

It is no dependency of gramnet. pip puts it in a folder of its own, and it uses our torch.
"""

import importlib
import os
import subprocess
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from time import process_time
from typing import Any

import torch

from gramnet.tasks.treebank.bracketing import TOP, Bracketing

NAME = "SuPar 1.1.4"
PACKAGES = ("supar==1.1.4", "dill")
# `-f char --embed=`, with its default network and the optimiser of its paper.
MODEL = {"encoder": "lstm", "feat": ["char"], "embed": "", "build": True, "checkpoint": False}
OPTIMISER = {"lr": 2e-3, "mu": 0.9, "nu": 0.9, "eps": 1e-12, "weight_decay": 0}
SCHEDULE = {"decay": 0.75, "decay_steps": 5000}
BATCH_WORDS = 1000  # Its usual 5,000 would leave it only some dozens of updates in the time.


def parser_class(folder: Path) -> Any:
    packages = folder / "packages"
    if not (packages / "supar").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--target", str(packages), *PACKAGES], check=True)
    sys.path.append(str(packages))
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # It pickles its models whole.
    return importlib.import_module("supar").CRFConstituencyParser


def trained(
    folder: Path, train: Sequence[Bracketing], validation: Sequence[Bracketing], seconds: float
) -> Any:
    """Trained for so many CPU seconds, its set-up and validation not counted; or the one that the
    folder holds already. It is validated after each epoch and at the end, and the best is kept."""
    kind, model = parser_class(folder), folder / "model"
    if model.exists():
        return kind.load(str(model))

    class Timed(kind):
        def _train(self, loader: Any) -> None:
            nonlocal seconds
            end = process_time() + seconds
            super()._train(takewhile(lambda _: process_time() < end, loader))
            seconds = end - process_time()
            self.patience *= seconds > 0  # Its loop ends when patience is 0.

        def save_checkpoint(self, path: str) -> None:
            super().save_checkpoint(path)
            self.patience *= seconds > 0  # A new best has just renewed it.

    # It insists on a test set after each epoch, so it gets one tree.
    files = {"train": train, "dev": validation, "test": validation[:1]}
    options = MODEL | OPTIMISER | SCHEDULE | {"path": str(folder / "unfinished")}
    for name, trees in files.items():
        options[name] = str(folder / f"{name}.mrg")
        Path(options[name]).write_text("".join(f"{_rooted(tree)}\n" for tree in trees))
    torch.manual_seed(0)
    Timed.build(**options).train(**options, batch_size=BATCH_WORDS)
    Path(options["path"]).rename(model)
    return kind.load(str(model))


def predict(parser: Any, sentences: Sequence[Sequence[str]]) -> list[Any]:
    """NLTK's trees, with its default batches and decoding."""
    return parser.predict([list(words) for words in sentences], verbose=False).trees


def _rooted(tree: Bracketing) -> str:
    nested = tree.tree()
    return str(nested) if nested.label == TOP else f"({TOP} {nested})"
