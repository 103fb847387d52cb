"""The `gramnet` command. It imports only what the chosen subcommand needs."""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from gramnet.errors import InputError

_COMMANDS = {
    "train": "run an experiment: gramnet train experiment=window2",
    "classify": "judge sentences with a finished run",
    "score": "give sentences their probability under a language model's run",
    "parse": "parse sentences with a grammar, or with a treebank's run",
    "gather": "tabulate a sweep: mean and spread over seeds",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # The process is ours. Collecting garbage costs seconds at its start and end.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="gramnet",
        usage="gramnet COMMAND [ARGUMENT ...]",
        description="Networks that learn grammars, and grammars that become networks.\n\n"
        + "\n".join(f"  {name:10}{summary}" for name, summary in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("gramnet"))
    parser.add_argument("command", choices=_COMMANDS, help="`gramnet COMMAND --help` says more")
    command = parser.parse_args(argv[:1]).command
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a user's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"gramnet: warning: {message}\n"
    try:
        import_module(f"gramnet.cli.{command}").run(argv[1:])
        sys.stdout.flush()
    except InputError as error:
        print(f"gramnet: error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:  # such as an output folder that can't be made, or a full disk
        print(f"gramnet: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
