"""Mutations: new strings that could pass for the data, as long and made of the same pieces."""

import numpy as np

from gramnet.extraction.evidence import Evidence
from gramnet.kernels import kernel
from gramnet.sequences import Sequences

# Chances of a jump at each symbol. Few keep a string's structure, and many make it new throughout.
_RATES_WITHIN_A_LABEL = (0.05, 0.3)
_RATES_ACROSS_LABELS = (0.2, 0.5)
_LONGEST_CONTEXT = 4  # symbols
_CONTEXT_GAIN = 0.03  # of the entropy, that one more symbol of context must save
_PREDICTED = 30_000  # symbols, on which that is measured
_SMOOTHING = 4  # counts, that the shorter context's prediction is worth
_NEARBY = 8  # places of the closest other distances to the end that a jump may go to, on each side
_REPLACED = 0.25  # the share of strings in which one symbol is replaced


# For each of the data's symbols: its kind, the symbols left in its string, all places in order of
# those two, and the first and the number of those in that order to which it may jump.
Places = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Mutator:
    """Each mutation reads along a string of the data, and now and then jumps into another.

    A jump goes to the same symbol, about as far from the end. Half of the strings jump only
    within one label, which keeps a rare label's strings from drowning among the rest. The others
    jump where the symbols before agree too, which keeps more of the data's structure.
    """

    def __init__(self, data: Evidence):
        self._data = data.strings
        labels = np.repeat(data.labels.astype(np.int64), data.strings.lengths)
        labelled = labels * (data.strings.values.max() + 1) + data.strings.values
        self._ways = [
            (_places(data.strings, labelled), _RATES_WITHIN_A_LABEL),
            (_places(data.strings, _contexts(data.strings)), _RATES_ACROSS_LABELS),
        ]

    def draw(self, count: int, weights: np.ndarray, rng: np.random.Generator) -> Sequences:
        """`weights` say how often each string of the data is the one to start in."""
        data, shares = self._data, weights * (self._data.lengths > 0)
        starts = data.offsets[rng.choice(len(data), count, p=shares / shares.sum())]
        bounds, strings = (int(data.lengths.min()), int(data.lengths.max())), data[:0]
        for some, (places, rates) in zip(np.array_split(starts, 2), self._ways, strict=True):
            chances, seed = rng.choice(rates, len(some)), rng.integers(2**63, dtype=np.uint64)
            strings += Sequences(*_wander(data.values, places, some, chances, bounds, seed))
        changed = np.flatnonzero(rng.random(count) < _REPLACED)
        replaced = strings.offsets[changed] + rng.integers(strings.lengths[changed])
        strings.values[replaced] = rng.choice(data.values, len(changed))
        return strings[rng.permutation(count)]


def _contexts(strings: Sequences) -> np.ndarray:
    """For each place, a number for the symbols that lead up to it, its own included.

    They are as many as help to predict the next symbol, each place being left out in turn.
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


def _places(strings: Sequences, kinds: np.ndarray) -> Places:
    rows, columns = strings.places()
    remaining = strings.lengths[rows] - columns
    keys = kinds * (strings.lengths.max() + 1) + remaining
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    spans = np.empty((len(keys), 2), np.int64)
    spans[order] = np.repeat(np.stack([firsts - _NEARBY, counts + 2 * _NEARBY], 1), counts, 0)
    return kinds, remaining, order, spans


@kernel
def _wander(
    symbols: np.ndarray,
    places: Places,
    starts: np.ndarray,
    rates: np.ndarray,
    bounds: tuple[int, int],
    seed: np.uint64,
) -> tuple[np.ndarray, np.ndarray]:
    kinds, remaining, order, spans = places
    drawn, size = np.empty(len(starts) * bounds[1], np.int32), 0
    offsets = np.zeros(len(starts) + 1, np.int64)
    for row in range(len(starts)):
        place = starts[row]
        while True:
            # Knuth's linear congruential generator, so that no global state is touched.
            seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            lot = (seed >> np.uint64(11)) / 2.0**53 / rates[row]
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
