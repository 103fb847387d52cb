"""What every labelled file format shares: labels, and the text of a sentence."""

import re
import unicodedata
from dataclasses import dataclass

from gramnet.errors import InputError
from gramnet.text.examples import Example
from gramnet.text.sentences import tidied

LABEL_HINT = "a label is 1 or 0, true or false, yes or no"
LANGUAGE_MODEL_HINT = "experiment=language_model learns from strings without labels"
_LABELS = {
    **dict.fromkeys(("1", "true", "yes", "y", "grammatical", "acceptable"), True),
    **dict.fromkeys(("0", "false", "no", "n", "ungrammatical", "unacceptable"), False),
}
_ZERO_DECIMALS = re.compile(r"(?<=^[01])([.,]0+)?(e[+-]?0+)?$")

Line = tuple[int, str]  # Its number, and its text.


@dataclass(frozen=True)
class Found:
    """What one format's reader found. In a file without labels, every example counts as good."""

    examples: list[Example]
    form: str  # For a description, as in "Read as a starred list".
    labelled: bool = True


class RowError(Exception):
    """The cause of a fault in one line; the reader adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def quoted(value: object) -> str:
    """Show a value in a message, cut short."""
    shown = repr(value)
    return shown if len(shown) <= 80 else f"{shown[:77]}..."


def as_label(value: object) -> bool | None:
    if isinstance(value, list | dict):
        return None
    word = unicodedata.normalize("NFKC", str(value)).strip().lower()
    return _LABELS[word] if word in _LABELS else _LABELS.get(_ZERO_DECIMALS.sub("", word))


def label_of(value: object, line: int) -> bool:
    label = as_label(value)
    if label is None:
        found = "no label" if value is None or not str(value).strip() else f"label {quoted(value)}"
        raise RowError(line, f"{found}: {LABEL_HINT}")
    return label


def sentence_of(text: str, line: int) -> str:
    try:
        return tidied(text)
    except InputError as error:
        raise RowError(line, str(error)) from error
