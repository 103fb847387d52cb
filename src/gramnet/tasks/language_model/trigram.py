"""The baseline of a language model: NLTK's trigram, with interpolated Kneser-Ney smoothing."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np
from nltk.lm import AbsoluteDiscountingInterpolated

from gramnet.sequences import Sequences

_BEGIN = -1


class Trigram:
    """Over the symbols 0 to `symbols` - 1 and the end, each of which has some probability.

    NLTK's own Kneser-Ney class searches all its counts for each answer. Absolute discounting is
    the same model at once, if its lower orders are given each n-gram once for each context.
    """

    def __init__(self, strings: Sequences, symbols: int):
        self._end = symbols
        counts = Counter(self._trigrams(strings))
        bigrams = [trigram[1:] for trigram in counts]
        unigrams = [bigram[1:] for bigram in set(bigrams)]
        unseen = {(symbol,) for symbol in range(symbols + 1)}.difference(unigrams)
        tally = Counter(counts.values())
        discount = (tally[1] + 1) / (tally[1] + 2 * tally[2] + 2)  # Ney et al. 1994
        model = AbsoluteDiscountingInterpolated(3, discount)
        model.counts.update([counts.elements(), bigrams, unigrams, unseen])
        self._probability = cache(lambda *three: model.unmasked_score(three[2], three[:2]))

    def surprisals(self, strings: Sequences) -> Sequences:
        """Minus the natural log probability of each symbol, and then of the end."""
        probabilities = [self._probability(*trigram) for trigram in self._trigrams(strings)]
        return Sequences.of_flat(-np.log(probabilities), strings.lengths + 1)

    def _trigrams(self, strings: Sequences) -> Iterator[tuple[int, ...]]:
        for string in strings.tuples():
            padded = (_BEGIN, _BEGIN, *string, self._end)
            yield from zip(padded, padded[1:], padded[2:], strict=False)
