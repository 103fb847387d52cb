"""A language model's alphabet: the symbols that training showed often, and one for the rest."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from gramnet.text.examples import MAX_SYMBOLS
from gramnet.text.symbols import Encoding, SymbolEncoder

UNKNOWN = "<unk>"


def with_vocabulary(
    encoder: SymbolEncoder, encodings: Iterable[Encoding], min_count: int
) -> SymbolEncoder:
    """A corpus's own `<unk>` is ours. Past the limit, the commonest symbols are kept."""
    counts = Counter(chain.from_iterable(encodings))
    del counts[UNKNOWN]
    common = [symbol for symbol, count in counts.most_common(MAX_SYMBOLS - 1) if count >= min_count]
    return replace(encoder, alphabet=(*sorted(common), UNKNOWN), unknown=UNKNOWN)
