"""Strings as Python's `str`, a character for each symbol: the quickest to cut, join and look up."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from gramnet.sequences import Sequences

# The shares of a change's kinds, summed up. The rest drop a piece.
_EDITS, _GRAFTS, _DOUBLINGS = 0.35, 0.75, 0.9


def as_characters(strings: Sequences) -> list[str]:
    text = "".join(map(chr, strings.values.tolist()))
    return [text[start:end] for start, end in pairwise(strings.offsets.tolist())]


def as_sequences(strings: list[str]) -> Sequences:
    values = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<i4")
    return Sequences.of_flat(values, np.fromiter(map(len, strings), np.int64, len(strings)))


def spans(string: str, widest: int | None = None) -> list[tuple[int, int]]:
    """The start and end of each piece, the widest first."""
    widths = range(min(len(string), widest or len(string)), 0, -1)
    return [(start, start + width) for width in widths for start in range(len(string) - width + 1)]


def shortest_first(strings: Iterable[str]) -> list[str]:
    """Without copies. Strings of one length keep their order."""
    return sorted(dict.fromkeys(strings), key=len)


def short_strings(alphabet: Sequence[str], longest: float, most: int) -> list[str]:
    """All that aren't empty, for as many lengths as keep them within `most`."""
    found, level = list(alphabet), list(alphabet)
    while len(level[0]) < longest and len(found) + len(level) * len(alphabet) <= most:
        found += (level := [string + symbol for string in level for symbol in alphabet])
    return found


def _changed(
    strings: Sequence[str], alphabet: Sequence[str], count: int, rng: np.random.Generator
) -> list[str]:
    """Each is one of the strings with a piece dropped, doubled, or replaced: a graft or an edit."""
    found = []
    for host, donor, symbol, kind, *places in rng.random((count, 8)).tolist():
        string, other = strings[int(host * len(strings))], strings[int(donor * len(strings))]
        start, first = int(places[0] * (len(string) + 1)), int(places[1] * len(other))
        if kind < _EDITS:
            new, end = alphabet[int(symbol * len(alphabet))], start + (places[2] < 0.5)
        else:  # Cubes make short pieces the likelier.
            end = start + int(places[2] ** 3 * (len(string) - start + 1))
            new = other[first : first + 1 + int(places[3] ** 3 * (len(other) - first))]
            new = new if kind < _GRAFTS else string[start:end] * 2 if kind < _DOUBLINGS else ""
        found.append(string[:start] + new + string[end:])
    return list(filter(None, found))


def neighbours(
    strings: Sequence[str], alphabet: Sequence[str], count: int, rng: np.random.Generator
) -> list[str]:
    """About `count` changed strings, and half as many changed twice, to keep an agreement."""
    once = _changed(strings, alphabet, count, rng)
    return list(dict.fromkeys(once + _changed(once or strings, alphabet, count // 2, rng)))
