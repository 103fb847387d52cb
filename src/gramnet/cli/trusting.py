"""`--trust`, for the subcommands that open a run."""

import argparse
import sys
from pathlib import Path


class _Trust(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, *_: object) -> None:
        namespace.trust = True
        sys.path.append(str(Path.cwd()))  # The run's classes may be in a module here.


def add_trust_argument(parser: argparse.ArgumentParser) -> None:
    explanation = "let the run import a cell of its author's own; that runs their code"
    parser.add_argument("--trust", action=_Trust, nargs=0, default=False, help=explanation)
