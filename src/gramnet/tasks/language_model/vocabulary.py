"""A language model's alphabet: the symbols that training showed often, and one for the rest."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from gramnet.sequences import Sequences
from gramnet.text.examples import MAX_SYMBOLS
from gramnet.text.symbols import Encoding, SymbolEncoder

UNKNOWN = "<unk>"
# An unknown word is one of ten million that share the probability of <unk>. That is the bound on
# the dictionary in IRSTLM (Federico, Bertoldi and Cettolo 2008).
UNKNOWN_SURPRISAL = math.log(10**7)


def with_vocabulary(
    encoder: SymbolEncoder, encodings: Iterable[Encoding], min_count: int
) -> SymbolEncoder:
    """A corpus's own `<unk>` is ours. Past the limit, the commonest symbols are kept."""
    counts = Counter(chain.from_iterable(encodings))
    del counts[UNKNOWN]
    common = [symbol for symbol, count in counts.most_common(MAX_SYMBOLS - 1) if count >= min_count]
    return replace(encoder, alphabet=(*sorted(common), UNKNOWN), unknown=UNKNOWN)


def word_surprisals(
    surprisals: Sequences, encodings: Sequence[Encoding], alphabet: Sequence[str]
) -> Sequences:
    """From the surprisals of symbols and ends, in which <unk> stands for all unknown words."""
    known = {*alphabet, None}
    is_unknown = [symbol not in known for encoding in encodings for symbol in (*encoding, None)]
    extra = UNKNOWN_SURPRISAL * np.array(is_unknown)
    return Sequences(surprisals.values + extra, surprisals.offsets)
