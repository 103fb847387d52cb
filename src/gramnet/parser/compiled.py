"""A written grammar, made ready for both kinds of sampler."""

from itertools import chain

from gramnet.errors import InputError
from gramnet.grammar.binary import BinaryGrammar, binarise, binary_form
from gramnet.grammar.rules import Grammar
from gramnet.parser.boltzmann.preferences import check_preferences
from gramnet.parser.boltzmann.written_layer import WrittenLayer
from gramnet.parser.by_single_units import Networks
from gramnet.parser.request import Request, Sentence, sentence_words

MAX_EMPTY_NODES = 100_000
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


class CompiledGrammar:
    """`written` is for blocks, and `networks` for single units.

    A label on a unary cycle has units of its own only if it is `watched`.
    """

    def __init__(
        self, grammar: Grammar, prune: bool, watched: frozenset[str] = frozenset()
    ) -> None:
        self.grammar, self._watched = grammar, watched
        self.binary = binarise(grammar, watched) if watched else binary_form(grammar)
        _check_empties(self.binary)
        self.labels, self.vocabulary = frozenset(self.binary.labels), frozenset(grammar.terminals)
        self.written, self.networks = WrittenLayer(self.binary), Networks(self.binary, prune)
        self._spellings = {word.translate(_STRAIGHT_QUOTES): word for word in grammar.terminals}
        self._last_variant: CompiledGrammar | None = None

    def words(self, sentence: Sentence) -> list[str]:
        """As the grammar spells them, where only the shape of a quote differs."""
        return [
            w if w in self.vocabulary else self._spellings.get(w.translate(_STRAIGHT_QUOTES), w)
            for w in sentence_words(sentence)
        ]

    def for_preferences(self, request: Request, length: int) -> "CompiledGrammar":
        """Check them, and give a form that has units for every label that they name."""
        check_preferences(self.labels, length, request.biases, request.couplings)
        named = {span[0] for span in chain(request.biases, *request.couplings)}
        if not (watched := self.binary.cyclic_labels & named):
            return self
        variant = self._last_variant
        if variant is None or variant._watched != watched:
            variant = CompiledGrammar(self.grammar, self.networks.prune, watched)
            self._last_variant = variant
        return variant


def _check_empties(grammar: BinaryGrammar) -> None:
    for symbol, empty in grammar.empties.items():
        if empty.size > MAX_EMPTY_NODES:
            raise InputError(
                f"empty rules are nested so deeply that an empty {grammar.names[symbol]} "
                f"would pass the limit of {MAX_EMPTY_NODES:,} constituents"
            )
