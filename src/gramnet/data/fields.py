"""What every labelled file format shares: column names, labels, and the text of a sentence."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from gramnet.data.examples import MAX_SENTENCE_WORDS, Example
from gramnet.errors import InputError

LABEL_HINT = "a label is 1 or 0, true or false, yes or no"
_SENTENCE_NAMES = ("sentence", "sentences", "text", "string")
_LABEL_NAMES = ("label", "labels", "acceptable", "acceptability", "grammatical", "grammaticality")
_PAIR_NAMES = ("sentence_good", "sentence_bad")
_LABELS = {
    **dict.fromkeys(("1", "true", "yes", "y", "grammatical", "acceptable"), True),
    **dict.fromkeys(("0", "false", "no", "n", "ungrammatical", "unacceptable"), False),
}
_ZERO_DECIMALS = re.compile(r"(?<=^[01])([.,]0+)?(e[+-]?0+)?$")
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)[‘’]|[‘’](?=\w)")


class RowError(Exception):
    """The cause of a fault in one line; `read_examples` adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def quoted(value: object) -> str:
    """Show a value in a message, cut short."""
    shown = repr(value)
    return shown if len(shown) <= 80 else f"{shown[:77]}..."


def as_label(value: object) -> bool | None:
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
        return normalised(text)
    except InputError as error:
        raise RowError(line, str(error)) from error


def normalised(text: str) -> str:
    """Return the text with single spaces, composed accents and straight apostrophes."""
    if not text.isascii():
        text = _CURLY_APOSTROPHE.sub("'", unicodedata.normalize("NFC", text))
        text = text.replace("\ufeff", "").replace("\u200b", "")
    words = text.split(maxsplit=MAX_SENTENCE_WORDS)
    if len(words) > MAX_SENTENCE_WORDS:
        raise InputError(f"the sentence is longer than the limit of {MAX_SENTENCE_WORDS} words")
    return " ".join(words)


@dataclass(frozen=True)
class Layout:
    """Where a row keeps its sentence and its label or, in a minimal pair, its bad sentence."""

    sentence: int
    other: int
    paired: bool = False

    def examples(self, cells: Sequence[object], line: int) -> list[Example]:
        sentence = self._text(cells[self.sentence], line)
        if not self.paired:
            return [Example(sentence, label_of(cells[self.other], line))]
        bad = self._text(cells[self.other], line)
        if not (sentence and bad):
            raise RowError(line, "a pair needs both of its sentences")
        return [Example(sentence, True, group=sentence), Example(bad, False, group=sentence)]

    @staticmethod
    def _text(cell: object, line: int) -> str:
        if isinstance(cell, list) and all(type(symbol) in (str, int) for symbol in cell):
            cell = " ".join(map(str, cell))
        if not isinstance(cell, str):
            raise RowError(line, f"the sentence must be text in quotes, not {quoted(cell)}")
        return sentence_of(cell, line)


@dataclass(frozen=True)
class Columns:
    """The names that the user gave to the two columns, if any."""

    sentence: str | None
    label: str | None

    def __post_init__(self) -> None:
        if self.sentence is not None and _plain(self.sentence) == _plain(self.label):
            raise InputError("data.sentence_column and data.label_column name the same column")

    @property
    def chosen(self) -> bool:
        return self.sentence is not None or self.label is not None

    def find(self, names: Sequence[str], line: int) -> Layout | None:
        """Return the layout of rows under these names; None if they lack a column."""
        sentences, labels = self._matches(names)
        if sentences and labels:
            for found, key in ((sentences, "sentence"), (labels, "label")):
                if len(found) > 1:
                    raise RowError(
                        line,
                        f"{' and '.join(quoted(names[index]) for index in found)} could each be "
                        f"the {key}: rename one, or choose with data.{key}_column",
                    )
            return Layout(sentences[0], labels[0])
        plain = [_plain(name) for name in names]
        if not self.chosen and all(name in plain for name in _PAIR_NAMES):
            return Layout(plain.index(_PAIR_NAMES[0]), plain.index(_PAIR_NAMES[1]), paired=True)
        return None

    def recognises_any(self, names: Sequence[str]) -> bool:
        return any(self._matches(names)) or any(Columns(None, None)._matches(names))

    def missing(self, names: Sequence[str], line: int) -> RowError:
        key, given, usual = (
            ("label", self.label, _LABEL_NAMES)
            if self._matches(names)[0]
            else ("sentence", self.sentence, _SENTENCE_NAMES)
        )
        among = f"among {', '.join(quoted(name) for name in names[:12])}"
        if given is not None:
            return RowError(line, f"no column {quoted(given)} (data.{key}_column) {among}")
        return RowError(
            line, f"no {key} column {among}: call it {usual[0]!r}, or set data.{key}_column"
        )

    def _matches(self, names: Sequence[str]) -> tuple[list[int], list[int]]:
        sentence = _SENTENCE_NAMES if self.sentence is None else (_plain(self.sentence),)
        label = _LABEL_NAMES if self.label is None else (_plain(self.label),)
        plain = list(enumerate(map(_plain, names)))
        return (
            [index for index, name in plain if name in sentence and name != _plain(self.label)],
            [index for index, name in plain if name in label and name != _plain(self.sentence)],
        )


def _plain(name: object) -> str | None:
    if name is None:
        return None
    composed = unicodedata.normalize("NFC", str(name))
    return re.sub(r"[\s_-]+", "_", composed.strip(' \t\xa0\ufeff"#*?:').casefold())
