"""Sentences as Python callers give them: lists, NumPy arrays, pandas columns."""

from collections.abc import Iterable, Mapping, Set
from numbers import Integral
from typing import Any

from gramnet.data.fields import normalised
from gramnet.errors import InputError
from gramnet.files import check_unicode, naming


def listed(values: Any, what: str) -> list[Any]:
    """The rows of a column, in order."""
    if hasattr(values, "columns"):  # A data frame would give its columns' names.
        if len(values.columns) != 1:
            raise InputError(f"{what}: give one column of the table, not {len(values.columns)}")
        values = values[values.columns[0]]
    is_ordered = isinstance(values, Iterable) and not isinstance(values, Mapping | Set)
    if not is_ordered or isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"{what}: expected a list, an array or a column, not {values!r:.60}")
    return values.tolist() if hasattr(values, "tolist") else list(values)


def given_texts(sentences: Any, by_characters: bool = False) -> list[str]:
    """Each as a file's reader would give it."""
    rows = listed(sentences, "the sentences")
    if getattr(sentences, "shape", ())[1:] == (1,) and not hasattr(sentences, "columns"):
        rows = [cell for (cell,) in rows]  # one column, as scikit-learn's tools pass it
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
            symbols = listed(sentence, "its symbols")
            sentence = " ".join(_symbol(symbol, by_characters) for symbol in symbols)
        check_unicode(sentence, "it")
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
