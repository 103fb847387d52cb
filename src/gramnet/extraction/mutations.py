"""Mutations: new strings that could pass for the data, being as long and of the same pieces."""

from typing import NamedTuple

import numpy as np

from gramnet.kernels import kernel
from gramnet.sequences import Sequences

# Chances of a jump at each symbol. Few keep a string's structure, and many make it new throughout.
_CLOSE_RATES, _LOOSE_RATES = (0.05, 0.3), (0.2, 0.5)
_LONGEST_CONTEXT = 4  # symbols
_CONTEXT_GAIN = 0.03  # of the entropy, that one more symbol of context must save
_PREDICTED = 30_000  # symbols, on which that is measured
_SMOOTHING = 4  # counts, that the shorter context's prediction is worth
_NEARBY = 8  # A jump may also go to so many places that are a little nearer the end, or further.
_REPLACED = 0.25  # the share of strings in which one symbol is replaced


class _Jumps(NamedTuple):
    """Where a mutation may go from each place in the data: to another of the same kind."""

    kinds: np.ndarray  # [places]
    remaining: np.ndarray  # [places]: the symbols from there to the end of its string
    order: np.ndarray  # all places, sorted by those two
    spans: np.ndarray  # [places, 2]: where in `order` its targets begin, and how many they are


class Mutator:
    """Each mutation reads along a string of the data, and now and then jumps into another.

    A jump goes to the same symbol, about as far from the end. Half of the mutations stay close to
    the data: they jump only to a string with the same label, and where the symbols before agree
    too. That keeps the data's structure, and a rare label's share. The other half jump more often,
    and into any string, which shows what the model does with combinations that the data lack.
    """

    def __init__(self, strings: Sequences, labels: np.ndarray):
        contexts, self._data = _contexts(strings), strings
        close = (
            np.repeat(labels.astype(np.int64), strings.lengths) * (contexts.max() + 1) + contexts
        )
        self._ways = [
            (_jumps(strings, close), _CLOSE_RATES),
            (_jumps(strings, strings.values.astype(np.int64)), _LOOSE_RATES),
        ]

    def draw(self, count: int, weights: np.ndarray, rng: np.random.Generator) -> Sequences:
        """`weights` say how often each string of the data is the one to start in."""
        data, shares = self._data, weights * (self._data.lengths > 0)
        starts = data.offsets[rng.choice(len(data), count, p=shares / shares.sum())]
        bounds, strings = (int(data.lengths.min()), int(data.lengths.max())), data[:0]
        for some, (jumps, rates) in zip(np.array_split(starts, 2), self._ways, strict=True):
            chances = rng.choice(rates, len(some))
            strings += Sequences(*_wander(data.values, jumps, some, chances, bounds, rng))
        changed = np.flatnonzero(rng.random(count) < _REPLACED)
        replaced = strings.offsets[changed] + rng.integers(strings.lengths[changed])
        strings.values[replaced] = rng.choice(data.values, len(changed))
        return strings[rng.permutation(count)]


def _contexts(strings: Sequences) -> np.ndarray:
    """For each place, a number for the symbols that lead up to it, its own included.

    A context is made longer while that predicts the next symbol better. Each place is predicted
    from the counts of all the others.
    """
    symbols, columns = strings.values.astype(np.int64) + 1, strings.places()[1]
    base, some = symbols.max() + 1, slice(_PREDICTED)
    following = np.roll(symbols * (columns > 0), -1)[some]  # 0 is the end.

    def predicted(contexts: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        pairs, alone = _occurrences(contexts[some] * base + following), _occurrences(contexts[some])
        return (pairs - 1 + _SMOOTHING * prior) / (alone - 1 + _SMOOTHING)

    contexts, chances = symbols, predicted(symbols, 1 / base)
    for back in range(1, _LONGEST_CONTEXT):
        longer = np.unique(contexts, return_inverse=True)[1] * base
        longer += np.roll(symbols, back) * (columns >= back)
        better = predicted(longer, chances)
        if np.log(better).sum() <= (1 - _CONTEXT_GAIN) * np.log(chances).sum():
            break
        contexts, chances = longer, better
    return contexts


def _occurrences(keys: np.ndarray) -> np.ndarray:
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[which]


def _jumps(strings: Sequences, kinds: np.ndarray) -> _Jumps:
    rows, columns = strings.places()
    remaining = strings.lengths[rows] - columns
    keys = kinds * (strings.lengths.max() + 1) + remaining
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    spans = np.empty((len(keys), 2), np.int64)
    spans[order] = np.repeat(np.stack([firsts - _NEARBY, counts + 2 * _NEARBY], 1), counts, 0)
    return _Jumps(kinds, remaining, order, spans)


@kernel
def _wander(
    symbols: np.ndarray,
    jumps: _Jumps,
    starts: np.ndarray,
    rates: np.ndarray,
    bounds: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The values and offsets of a mutation from each start. Their lengths keep to `bounds`."""
    kinds, remaining, order, spans = jumps
    drawn, size = np.empty(len(starts) * bounds[1], np.int32), 0
    offsets = np.zeros(len(starts) + 1, np.int64)
    for row in range(len(starts)):
        place = starts[row]
        while True:
            lot = rng.random() / rates[row]  # Under 1 it jumps, and also says to which target.
            rank = spans[place, 0] + int(lot * spans[place, 1]) if lot < 1 else -1
            if 0 <= rank < len(order) and kinds[order[rank]] == kinds[place]:
                length = size - offsets[row] + remaining[order[rank]]
                place = order[rank] if bounds[0] <= length <= bounds[1] else place
            drawn[size], size = symbols[place], size + 1
            if remaining[place] == 1:
                break
            place += 1
        offsets[row + 1] = size
    return drawn[:size].copy(), offsets
