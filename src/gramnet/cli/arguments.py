"""What `classify`, `score` and `parse` share: their arguments, and a toy run's caveat."""

import argparse
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gramnet.errors import InputError
from gramnet.files import read_text

_UNDECODED = re.compile("[\ud800-\udfff]")  # What Python makes of an argument's stray bytes.


def add_sentence_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sentences", nargs="*", metavar="SENTENCE", help='"" is the empty string')
    parser.add_argument("--input", metavar="FILE", help="one sentence a line; - is standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON object a sentence")


def given_sentences(arguments: argparse.Namespace) -> list[tuple[str, str]]:
    """Return (place, sentence) pairs: the place starts a message about that sentence."""
    if not arguments.sentences and arguments.input is None:
        raise InputError("no sentences: give them as arguments, or with --input FILE")
    found = [(f"sentence {number}", text) for number, text in enumerate(arguments.sentences, 1)]
    for place, text in found:
        if _UNDECODED.search(text):
            raise InputError(f"{place}: {text!a} is not text in the terminal's encoding")
    if arguments.input is not None:
        lines = enumerate(read_text(arguments.input).split("\n"), 1)
        found += [
            (f"{arguments.input}, line {number}", line.strip())
            for number, line in lines
            if line.strip()
        ]
    return found


class _Trust(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, *_: object) -> None:
        namespace.trust = True
        sys.path.append(str(Path.cwd()))  # The run's classes may be in a module here.


def add_trust_argument(parser: argparse.ArgumentParser) -> None:
    explanation = "let the run import a cell of its author's own; that runs their code"
    parser.add_argument("--trust", action=_Trust, nargs=0, default=False, help=explanation)


@contextmanager
def printing_caveat(caveat: str | None, is_json: bool) -> Iterator[None]:
    """Print the caveat after the block, in place of its warnings. JSON keeps standard output."""
    with warnings.catch_warnings():
        if caveat:
            warnings.filterwarnings("ignore", re.escape(caveat))
        yield
    if caveat:
        print(caveat, file=sys.stderr if is_json else sys.stdout)
