"""One sentence in the form that the rest of gramnet takes: text with single spaces.

File readers call `tidied`. Python callers' lists, arrays and columns go through `given_texts`,
and their labels and groups through `given_labels` and `given_groups`.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Set
from numbers import Integral
from typing import Any

from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.files import check_unicode, naming
from gramnet.phrasing import counted
from gramnet.text.labels import Name

MAX_SENTENCE_WORDS = 1000
_EMPTY_CELLS = ("", "nan", "<NA>", "NaT")
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)[‘’]|[‘’](?=\w)")


class Listed(str):
    """The text of a sentence that was given as a list. An encoder of symbols reads `symbols`."""

    symbols: tuple[str, ...]


def tidied(text: str) -> str:
    """Return the text with single spaces, composed accents and straight apostrophes."""
    if "\0" in text:
        raise InputError("the sentence holds a NUL character")
    if not text.isascii():
        check_unicode(text, "the sentence")
        text = _CURLY_APOSTROPHE.sub("'", unicodedata.normalize("NFC", text))
        text = text.replace("\ufeff", "").replace("\u200b", "")
    words = text.split(maxsplit=MAX_SENTENCE_WORDS)
    if len(words) > MAX_SENTENCE_WORDS:
        raise InputError(f"the sentence is longer than the limit of {MAX_SENTENCE_WORDS} words")
    return " ".join(words)


def given_texts(sentences: Any, by_characters: bool = False) -> list[str]:
    """`given_text` for each row of a list, an array or a column."""
    rows = rows_of(sentences, "the sentences")
    return [given_text(row, f"sentence {at}", by_characters) for at, row in enumerate(rows, 1)]


def given_text(sentence: Any, place: str, by_characters: bool = False) -> str:
    """From text, or from a sequence of symbols. `place` starts the message of any refusal."""
    with naming(place):
        if isinstance(sentence, str):
            return sentence if isinstance(sentence, Listed) else tidied(sentence)
        if not isinstance(sentence, Iterable) or isinstance(sentence, bytes | Mapping | Set):
            hint = "; is a cell empty?" if sentence is None or isinstance(sentence, float) else ""
            raise InputError(f"expected text or a list of symbols, not {sentence!r:.60}{hint}")
        return listed(rows_of(sentence, "its symbols"), by_characters)


def listed(symbols: Iterable[object], by_characters: bool = False) -> Listed:
    """Each symbol is text without spaces, or a whole number."""
    names = tuple(_symbol(symbol, by_characters) for symbol in symbols)
    text = Listed(tidied(" ".join(names)))
    text.symbols = names
    return text


def _symbol(symbol: object, by_characters: bool) -> str:
    if not isinstance(symbol, str | Integral) or isinstance(symbol, bool):
        raise InputError(f"a symbol is text or a whole number, not {symbol!r:.60}")
    text = str(symbol)
    if text.split() != [text]:
        raise InputError(f"the symbol {text!r:.60} is empty or holds a space, which parts symbols")
    if by_characters and len(tidied(text)) > 1:
        raise InputError(f"the symbol {text!r:.60} is not one character, and split is characters")
    return text


def given_labels(labels: Any, count: int) -> list[Name]:
    found = [
        label.item() if hasattr(label, "item") else label for label in rows_of(labels, "labels")
    ]
    _check_count(found, "label", count)
    for number, label in enumerate(found, 1):
        if not isinstance(label, Name) or label != label:
            raise InputError(f"label {number} is {label!r:.60}, not text, a number or a boolean")
    return found


def given_groups(groups: Any, count: int) -> list[str | None]:
    """None for a sentence in no group, as an empty cell is."""
    found = [None] * count if groups is None else list(rows_of(groups, "groups"))
    _check_count(found, "group", count)
    return [None if each is None or str(each) in _EMPTY_CELLS else str(each) for each in found]


def _check_count(found: list[Any], noun: str, sentences: int) -> None:
    if len(found) != sentences:
        raise InputError(f"got {counted(sentences, 'sentence')}, but {counted(len(found), noun)}")
