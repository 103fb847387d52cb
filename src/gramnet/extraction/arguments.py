"""The alphabet and the strings, as a caller gives them."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain

import numpy as np

from gramnet.checks import in_order, rows_of
from gramnet.errors import InputError
from gramnet.extraction.evidence import constant
from gramnet.sequences import Sequences

MOST_STRINGS = 20_000  # past that, a sample


def checked_alphabet(alphabet: Sequence[str]) -> tuple[str, ...]:
    if isinstance(alphabet, Mapping | Set):
        raise InputError("the alphabet must be a list of symbols, in the order of their indices")
    names = in_order(alphabet, "the alphabet")
    for symbol in names:
        if not isinstance(symbol, str):
            raise InputError(
                f"symbols are text, but the alphabet holds the {type(symbol).__name__} {symbol!r}"
            )
    return constant(names, 0).alphabet


def sampled(
    strings: Iterable[Sequence[str]],
    name: str,
    rng: np.random.Generator,
    most: int | None = MOST_STRINGS,
) -> list[Sequence[str]]:
    """In random order, so that the first few are a fair sample too."""
    if isinstance(strings, np.ndarray) and strings.ndim == 2:  # Even one column is of symbols.
        strings = list(strings)
    listed = list(rows_of(strings, name, any_order=True))
    for kind in set(map(type, listed)):
        if issubclass(kind, Set | Mapping) or not issubclass(kind, Iterable):
            number = [*map(type, listed)].index(kind)
            raise InputError(
                f"{name}[{number}] is {listed[number]!r:.80}, not a sequence of symbols"
            )
    if isinstance(strings, Set):  # Its order would change with the hash seed.
        listed.sort(key=repr)
    return [listed[index] for index in rng.permutation(len(listed))[:most].tolist()]


def encoded(strings: Iterable[Sequence[str]], alphabet: Sequence[str]) -> Sequences:
    index = {symbol: number for number, symbol in enumerate(alphabet)}
    try:
        rows = [tuple(string) for string in strings]
        symbols = np.fromiter(map(index.__getitem__, chain.from_iterable(rows)), np.int32)
    except KeyError as error:
        (symbol,) = error.args
        advice = "" if isinstance(symbol, str) else ": symbols are text"
        if isinstance(symbol, str) and len(symbol) == 1 and max(map(len, alphabet)) > 1:
            advice = ": a string is a sequence of symbols, so split text first"
        raise InputError(f"the symbol {symbol!r} is not in the alphabet{advice}") from error
    except TypeError as error:
        raise InputError(f"each string must be a sequence of symbols: {error}") from error
    return Sequences.of_flat(symbols, [*map(len, rows)])
