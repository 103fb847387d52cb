"""A language model's alphabet: the symbols that training showed often, and one for the rest."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from gramnet.data.examples import MAX_SYMBOLS
from gramnet.encoding.symbols import Encoding, SymbolEncoder

UNKNOWN = "<unk>"
TAG = re.compile(r"(N|NAME|V|ADJ|ADV|NUM)(\.[a-z0-9.]+)?")


def with_vocabulary(
    encoder: SymbolEncoder, encodings: Iterable[Encoding], min_count: int
) -> SymbolEncoder:
    """A corpus's own `<unk>` is ours. Past the limit, the commonest symbols are kept."""
    counts = Counter(chain.from_iterable(encodings))
    del counts[UNKNOWN]
    common = [symbol for symbol, count in counts.most_common(MAX_SYMBOLS - 1) if count >= min_count]
    return replace(encoder, alphabet=(*sorted(common), UNKNOWN), unknown=UNKNOWN)


def symbols_of(encoder: SymbolEncoder, text: str) -> Encoding:
    return tuple(text.split()) if _is_tagged(encoder, text) else encoder.encodings(text)[0]


def words_of(encoder: SymbolEncoder, text: str) -> Sequence[str]:
    """The word behind each symbol."""
    return text.split() if _is_tagged(encoder, text) else encoder.words(text)


def _is_tagged(encoder: SymbolEncoder, text: str) -> bool:
    """Whether it is in the English symbols already, as the automaton's draws are."""
    words = text.split() if encoder.kind == "tags" else []
    return any(map(TAG.fullmatch, words)) and set(words) <= set(encoder.alphabet)
