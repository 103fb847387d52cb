"""Sentences as Python callers give them: lists, NumPy arrays, pandas columns."""

from collections.abc import Iterable, Mapping, Set
from numbers import Integral
from typing import Any

from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.files import naming
from gramnet.text.fields import normalised


def given_texts(sentences: Any, by_characters: bool = False) -> list[str]:
    """Each as a file's reader would give it."""
    rows = rows_of(sentences, "the sentences")
    return [given_text(row, f"sentence {at}", by_characters) for at, row in enumerate(rows, 1)]


def given_text(sentence: Any, place: str, by_characters: bool = False) -> str:
    """From text, or from a sequence of symbols, which are text or whole numbers."""
    with naming(place):
        if not isinstance(sentence, str):
            if not isinstance(sentence, Iterable) or isinstance(sentence, bytes | Mapping | Set):
                hint = (
                    "; is a cell empty?" if sentence is None or isinstance(sentence, float) else ""
                )
                raise InputError(f"expected text or a list of symbols, not {sentence!r:.60}{hint}")
            symbols = rows_of(sentence, "its symbols")
            sentence = " ".join(_symbol(symbol, by_characters) for symbol in symbols)
        return normalised(sentence)


def _symbol(symbol: object, by_characters: bool) -> str:
    if not isinstance(symbol, str | Integral) or isinstance(symbol, bool):
        raise InputError(f"a symbol is text or a whole number, not {symbol!r:.60}")
    text = str(symbol)
    if text.split() != [text]:
        raise InputError(f"the symbol {text!r:.60} is empty or holds a space, which parts symbols")
    if by_characters and len(normalised(text)) > 1:
        raise InputError(f"the symbol {text!r:.60} is not one character, and split is characters")
    return text
