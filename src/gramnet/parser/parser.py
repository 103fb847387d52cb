"""The parser: the way from a sentence to its result."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.grammar.binary import BinaryGrammar, binary_form
from gramnet.grammar.reading import as_grammar
from gramnet.grammar.rules import Grammar
from gramnet.grammar.trees import Tree
from gramnet.parser.by_blocks import parse_by_blocks
from gramnet.parser.by_single_units import parse_by_single_units, watch_annealing
from gramnet.parser.chains import Sampling
from gramnet.parser.failures import diagnose, impossible
from gramnet.parser.request import (
    Biases,
    Couplings,
    Request,
    Sentence,
    check_preferences,
    sentence_text,
    sentence_words,
    strength_held,
)
from gramnet.parser.results import Diagnosis, Parse, Reading
from gramnet.parser.single_units.network import ClampedNetwork, NetworkBuilder
from gramnet.parser.single_units.schedules import Annealing
from gramnet.progress import ProgressBar

if TYPE_CHECKING:
    import nltk

    from gramnet.parser.single_units.spins import SpinNetwork

MAX_EMPTY_NODES = 100_000
_FEWEST_BATCHED, _MOST_BATCHED = 16, 512  # sentences
_BATCHED_SYMBOLS = 250_000  # sentences times symbols
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


def compile_grammar(
    grammar: "str | Path | nltk.CFG", *, prune: bool = False, sampling: Sampling | None = None
) -> "Parser":
    """Make a parser from a context-free grammar.

    Args:
        grammar: a file's path, or text in NLTK's CFG or PCFG format, or an NLTK grammar.
        prune: for the methods that flip single units, build only those that the words support.
        sampling: the method, its budget and the device. The default is exact, on the CPU.

    Returns:
        A `Parser`.

    Example:
        >>> parser = compile_grammar("S -> NP 'swim' \\n NP -> 'otters' | 'fish'")
        >>> print(parser.parse("otters swim").tree)
        (S (NP otters) swim)
    """
    if not isinstance(sampling, Sampling | None):
        raise InputError(f"sampling is a gramnet.Sampling, not {sampling!r:.60}")
    return Parser(as_grammar(grammar), prune, sampling or Sampling())


class Parser:
    """A grammar's Boltzmann machine, made by `compile_grammar`.

    A sentence is a list of words, or text with spaces between them. A constituent is written
    (label, start, end): words count from 0, and the end is excluded.

    Example:
        >>> parser = compile_grammar("S -> S S | 'a'")
        >>> [share for _, share in parser.parse("a a a", readings=True).readings]
        [0.5, 0.5]
    """

    def __init__(self, grammar: Grammar, prune: bool, sampling: Sampling) -> None:
        self._grammar, self._sampling, self._networks = grammar, sampling, NetworkBuilder(prune)
        self._binary = self._last_watching = binary = binary_form(grammar)
        self._labels = frozenset(binary.labels)
        # A word that differs from the grammar's only in the shape of a quote is that word.
        self._spellings = {word.translate(_STRAIGHT_QUOTES): word for word in grammar.terminals}
        self._spellings |= {word: word for word in grammar.terminals}
        for name, empty in binary.empties.items():
            if empty.size > MAX_EMPTY_NODES:
                raise InputError(
                    f"empty rules are nested so deeply that an empty {name} "
                    f"would pass the limit of {MAX_EMPTY_NODES:,} constituents"
                )
        if binary.self_deriving and not grammar.is_probabilistic:
            warnings.warn(
                f"{binary.self_deriving} can derive itself, so the trees can't all weigh "
                "the same; every symbol's rules are taken as equally probable instead",
                stacklevel=3,
            )

    def parse(
        self,
        sentence: Sentence,
        *,
        marginals: bool = False,
        readings: bool = False,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
        seed: int = 0,
    ) -> Parse:
        """Find a sentence's likeliest tree.

        Args:
            sentence: text, or a list of words.
            marginals: also give each constituent's probability, and the readings.
            readings: also give up to 20 of the likeliest trees, with their shares.
            biases: {constituent: strength}. Each multiplies the weight of the trees that hold the
                constituent by exp(strength). Strengths run from -20 to 20.
            couplings: {(constituent, constituent): strength}, for the trees that hold both.
            seed: fixes an answer that is sampled.

        Returns:
            A `Parse`. If it is not `exact`, its tree is the best that the sampler met.

        Example:
            >>> parser = compile_grammar("S -> S S | 'a'")
            >>> print(parser.parse("a a a", biases={("S", 0, 2): 1.0}).tree)
            (S (S (S a) (S a)) (S a))
        """
        request = Request.of(marginals, readings, biases, couplings, seed)
        return self._parse_batch([sentence], request)[0]

    def parse_all(
        self,
        sentences: Iterable[Sentence],
        *,
        marginals: bool = False,
        readings: bool = False,
        seed: int = 0,
        progress: bool = True,
    ) -> Iterator[Parse]:
        """Parse many sentences. On a torch device, several go in one batch.

        Args:
            sentences: a list, a column or an iterator of them.
            marginals, readings, seed: as in `parse`.
            progress: show a bar when the work takes long.

        Returns:
            An iterator with a `Parse` for each, in order.

        Example:
            >>> [p.status for p in compile_grammar("S -> 'a'").parse_all(["a", "a a"])]
            ['parsed', 'impossible']
        """
        sentences = rows_of(sentences, "the sentences", any_order=True)
        parses = self._parse_in_batches(iter(sentences), Request.of(marginals, readings, seed=seed))
        count = len(sentences) if isinstance(sentences, Sized) else None
        return _with_progress(parses, count) if progress else parses

    def fragments(self, sentence: Sentence) -> Diagnosis:
        """The fewest pieces that cover a sentence.

        Returns:
            `fragments`, each a (start, end, tree), and `faults`: the constraints left unmet.

        Example:
            >>> compile_grammar("S -> 'a'").fragments("a a").faults
            ('nothing expands S[0:2]', 'nothing uses S[0:1]', 'nothing uses S[1:2]')
        """
        return diagnose(self._grammar, self._words(sentence))

    def anneal(self, sentence: Sentence, *, seed: int = 0) -> Annealing:
        """Cool the sentence's single-unit machine once, with all trees weighed alike.

        Returns:
            The time averages: `names`, `temperatures`, `outputs`, `energies`, `freezing_point`.

        Example:
            >>> compile_grammar("S -> 'a' S | 'a'").anneal("a a").outputs.shape
            (9, 3)
        """
        request = Request.of(seed=seed)
        clamped = self._clamped(sentence, request)
        return watch_annealing(clamped, request.generator(), self._sampling.device)

    def export(
        self,
        sentence: Sentence,
        *,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
    ) -> "SpinNetwork":
        """The sentence's machine for another sampler. Its lowest state is the likeliest tree.

        Args:
            sentence, biases, couplings: as in `parse`.

        Returns:
            A `SpinNetwork`: `names`, `weights`, `thresholds` and `offset`.

        Example:
            >>> compile_grammar("S -> 'a' 'b'").export("a b").names
            ("S[0:2] -> 'a'[0:1] 'b'[1:2]",)
        """
        from gramnet.parser.single_units.spins import spin_network  # SciPy is slow to import.

        request = Request.of(biases=biases, couplings=couplings)
        clamped, cost = self._clamped(sentence, request), None
        # Any one tree's cost bounds the likeliest's.
        (parse,) = _by_blocks(self._binary, [clamped.words], Request.of(), Sampling())
        if parse and parse.tree and parse.energy is not None:
            held = set(parse.tree.spans())
            cost = parse.energy - strength_held(held, request.biases, request.couplings)
        return spin_network(clamped, cost)

    def _parse_in_batches(self, sentences: Iterator[Sentence], request: Request) -> Iterator[Parse]:
        size = 1 if self._sampling.device is None else _FEWEST_BATCHED
        if size > 1 and self._sampling.method == "blocks":
            size = min(max(_BATCHED_SYMBOLS // len(self._binary.names), size), _MOST_BATCHED)
        while batch := list(islice(sentences, size)):
            yield from self._parse_batch(batch, request)

    def _parse_batch(self, sentences: list[Sentence], request: Request) -> list[Parse]:
        """Only a batch of one sentence comes with preferences."""
        started, texts = time.perf_counter(), list(map(sentence_text, sentences))
        batch = list(map(self._words, texts))
        binary = self._binary_for(request, len(batch[0]))
        rows = [row for row, words in enumerate(batch) if self._could_have_a_machine(words)]
        chosen = [batch[row] for row in rows]
        if self._sampling.method == "blocks":
            found = _by_blocks(binary, chosen, request, self._sampling)
        else:
            machines = [self._networks.clamped(binary, words, request) for words in chosen]
            found = parse_by_single_units(machines, request, self._sampling, self._networks.prune)
        by_row = dict(zip(rows, found, strict=True))
        parses = [by_row.get(row) or self._unparsed(w, request) for row, w in enumerate(batch)]
        seconds = (time.perf_counter() - started) / len(batch)
        return [
            replace(
                parse,
                sentence=text,
                seconds=seconds,
                marginals=(parse.marginals or ()) if request.marginals else None,
            )
            for text, parse in zip(texts, parses, strict=True)
        ]

    def _words(self, sentence: Sentence) -> list[str]:
        """As the grammar spells them."""
        spellings = self._spellings
        return [
            spellings.get(word) or spellings.get(word.translate(_STRAIGHT_QUOTES), word)
            for word in sentence_words(sentence)
        ]

    def _could_have_a_machine(self, words: list[str]) -> bool:
        return bool(words) and all(word in self._binary.lexicon for word in words)

    def _binary_for(self, request: Request, length: int) -> BinaryGrammar:
        """Check the preferences, and give a form that watches the labels that they name."""
        check_preferences(self._labels, length, request.biases, request.couplings)
        if not (watched := self._binary.cyclic_labels & {span[0] for span in request.spans}):
            return self._binary
        if (binary := self._last_watching).watched != watched:
            self._last_watching = binary = BinaryGrammar(self._grammar, watched)
        return binary

    def _unparsed(self, words: list[str], request: Request) -> Parse:
        """The result where no machine has a tree. Only the empty sentence can still have one."""
        if words or not (empty := self._binary.empty_sentence):
            return impossible(self._grammar, words)
        (tree,) = empty.nodes
        assert isinstance(tree, Tree)
        readings = (Reading(tree, 1.0),) * (request.trees > 1)
        return Parse("", "parsed", tree, 0.0 - empty.best, readings=readings, exact=True)

    def _clamped(self, sentence: Sentence, request: Request) -> ClampedNetwork:
        words = self._words(sentence)
        binary = self._binary_for(request, len(words))
        if self._could_have_a_machine(words) and (
            clamped := self._networks.clamped(binary, words, request)
        ):
            return clamped
        reason = self._unparsed(words, request).reason
        raise InputError(f"this sentence has no network: {reason or 'it is empty'}")


def _by_blocks(
    binary: BinaryGrammar, batch: Sequence[Sequence[str]], request: Request, sampling: Sampling
) -> list[Parse | None]:
    readers = [partial(binary.tree, words) for words in batch]
    return parse_by_blocks(list(map(binary.scored, batch)), readers, request, sampling)


def _with_progress(parses: Iterator[Parse], count: int | None) -> Iterator[Parse]:
    with ProgressBar("parsing", count) as bar:
        for parse in parses:
            yield parse
            bar.update()
