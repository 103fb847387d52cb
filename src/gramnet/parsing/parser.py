"""The parser: the way from a sentence to its result, by either kind of sampler."""

import difflib
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gramnet.boltzmann.exact_weights import Problem
from gramnet.boltzmann.layer import WrittenLayer
from gramnet.boltzmann.preferences import Biases, Couplings, check_preferences, with_preferences
from gramnet.errors import InputError
from gramnet.grammar.binary import BinaryGrammar, binarise, binary_form
from gramnet.grammar.chart import length_chart
from gramnet.grammar.reading import grammar_from_nltk, grammar_from_text, read_grammar
from gramnet.grammar.rules import Grammar
from gramnet.grammar.trees import Tree
from gramnet.parsing.by_blocks import parse_by_blocks
from gramnet.parsing.by_single_units import Networks, parse_by_single_units
from gramnet.parsing.fragments import Diagnosis, diagnose
from gramnet.parsing.request import Request, Sentence, check_many, sentence_text, sentence_words
from gramnet.parsing.results import Parse, Reading
from gramnet.progress import ProgressBar
from gramnet.sampling.schedules import Annealing
from gramnet.sampling.search import search_ladder, watch_annealing
from gramnet.sampling.settings import Sampling

if TYPE_CHECKING:
    import nltk

    from gramnet.boltzmann.spins import SpinNetwork

MAX_EMPTY_NODES = 100_000
_FEWEST_BATCHED, _MOST_BATCHED = 16, 512  # sentences
_BATCHED_SYMBOLS = 250_000  # sentences times symbols
_TEXT_MARKS = ("->", "→", "::=", "\n")  # which tell a grammar's text from a path
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


def compile_grammar(
    grammar: "str | Path | nltk.CFG", *, prune: bool = False, sampling: Sampling | None = None
) -> "Parser":
    """Make a parser from a grammar's file, its text, or an NLTK grammar.

    With `prune`, the single-unit machine has only the units that the words support.
    """
    if not isinstance(sampling, Sampling | None):
        raise InputError(f"sampling is a gramnet.Sampling, not {sampling!r:.60}")
    if isinstance(grammar, str) and (not grammar or any(mark in grammar for mark in _TEXT_MARKS)):
        rules = grammar_from_text(grammar)
    elif isinstance(grammar, str | Path):
        rules = read_grammar(grammar)
    else:
        rules = grammar_from_nltk(grammar)
    return Parser(rules, prune, sampling or Sampling())


class _Compiled(NamedTuple):
    """A grammar for each kind of sampler."""

    written: WrittenLayer
    networks: Networks


class Parser:
    """Made by `compile_grammar`. A sentence is a list of words, or text with spaces between."""

    def __init__(self, grammar: Grammar, prune: bool, sampling: Sampling) -> None:
        self._grammar, self._binary = grammar, binary_form(grammar)
        self._labels = frozenset(self._binary.labels)
        self._vocabulary = frozenset(grammar.terminals)
        self._spellings = {word.translate(_STRAIGHT_QUOTES): word for word in grammar.terminals}
        self._prune, self._sampling = prune, sampling
        _check_empties(self._binary)
        self._plain = _Compiled(WrittenLayer(self._binary), Networks(self._binary, prune))
        self._last_watched = frozenset[str](), self._plain
        if self._binary.self_deriving and not grammar.is_probabilistic:
            warnings.warn(
                f"{self._binary.self_deriving} can derive itself, so the trees can't all weigh "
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
        """The likeliest tree if the result is `exact`, and else the best that the sampler met.

        `readings` gives the likeliest trees and their shares; `marginals` gives those too.
        A bias on (label, start, end), or a coupling between two of them, multiplies the weight of
        the trees that hold them by exp(strength).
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
        """Parse in order. On a torch device, several sentences go in one batch."""
        check_many(sentences)
        parses = self._parse_in_batches(iter(sentences), Request.of(marginals, readings, seed=seed))
        count = len(sentences) if isinstance(sentences, Sized) else None
        return _with_progress(parses, count) if progress else parses

    def fragments(self, sentence: Sentence, *, seed: int = 0) -> Diagnosis:
        """The fewest pieces that cover a sentence, and the constraints that they leave unmet.

        They are exact, so the seed makes no difference.
        """
        return diagnose(self._plain.written, self._words(sentence))

    def anneal(self, sentence: Sentence, *, seed: int = 0) -> Annealing:
        """Cool the machine once, with all trees weighed alike, and keep the time averages."""
        request = Request.of(seed=seed)
        return watch_annealing(
            self._problem(sentence, request), self._sampling, request.generator()
        )

    def export(
        self,
        sentence: Sentence,
        *,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
    ) -> "SpinNetwork":
        """The sentence's machine, stiff enough that its lowest state is the likeliest tree."""
        from gramnet.boltzmann.spins import spin_network  # SciPy is slow to import.

        request = Request.of(biases=biases, couplings=couplings)
        problem = self._problem(sentence, request)
        stiffness = float(search_ladder([problem]).stiffness[0, -1])
        if problem.is_weighted and (cost := self._cost_of_a_tree(problem, request)) is not None:
            machine = problem.machine  # One defect must cost more than it could ever save.
            stiffness += cost - machine.bias.clip(max=0).sum() - machine.couplings.clip(max=0).sum()
        return spin_network(problem, stiffness)

    def _cost_of_a_tree(self, problem: Problem, request: Request) -> float | None:
        """At least that of the likeliest, from the chart. None if the sentence has no tree."""
        written, words = self._plain.written, problem.words
        (parse,) = parse_by_blocks(
            [written.scored(words)], [partial(written.tree, words)], Request.of(), Sampling()
        )
        if parse is None:
            return None
        assert parse.tree is not None and parse.energy is not None
        held = set(parse.tree.spans())
        gain = sum(strength for span, strength in request.biases.items() if span in held)
        gain += sum(j for pair, j in request.couplings.items() if held.issuperset(pair))
        return parse.energy - float(gain)

    def _parse_in_batches(self, sentences: Iterator[Sentence], request: Request) -> Iterator[Parse]:
        while batch := list(islice(sentences, self._batch_size())):
            yield from self._parse_batch(batch, request)

    def _batch_size(self) -> int:
        if self._sampling.device is None:
            return 1
        if self._sampling.method != "blocks":
            return _FEWEST_BATCHED
        return min(max(_BATCHED_SYMBOLS // len(self._binary.names), _FEWEST_BATCHED), _MOST_BATCHED)

    def _parse_batch(self, sentences: list[Sentence], request: Request) -> list[Parse]:
        started, texts = time.perf_counter(), list(map(sentence_text, sentences))
        batch = list(map(self._words, texts))
        compiled = self._compiled(len(batch[0]), request)
        answers = [self._at_a_glance(words, request) for words in batch]
        open_ones = [words for words, answer in zip(batch, answers, strict=True) if answer is None]
        found = iter(self._run(compiled, open_ones, request))
        parses = [
            answer or next(found) or self._impossible(words)
            for words, answer in zip(batch, answers, strict=True)
        ]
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

    def _run(
        self, compiled: _Compiled, batch: list[list[str]], request: Request
    ) -> Sequence[Parse | None]:
        """None for a sentence that is proved to have no tree."""
        written, sampling = compiled.written, self._sampling
        if sampling.method == "blocks":
            readers = [partial(written.tree, words) for words in batch]
            return parse_by_blocks(list(map(written.scored, batch)), readers, request, sampling)
        built = list(map(compiled.networks.problem, batch))
        problems = [with_preferences(p, request.biases, request.couplings) for p in built if p]
        if not problems:
            return [None] * len(batch)
        found = iter(parse_by_single_units(problems, written, request, sampling, self._prune))
        return [next(found) if problem else None for problem in built]

    def _compiled(self, length: int, request: Request) -> _Compiled:
        """A label on a unary cycle gets units of its own once a preference names it."""
        check_preferences(self._labels, length, request.biases, request.couplings)
        named = {span[0] for span in chain(request.biases, *request.couplings)}
        if not (watched := self._binary.cyclic_labels & named):
            return self._plain
        last = self._last_watched
        if watched != last[0]:
            binary = binarise(self._grammar, watched)
            last = watched, _Compiled(WrittenLayer(binary), Networks(binary, self._prune))
            self._last_watched = last
        return last[1]

    def _words(self, sentence: Sentence) -> list[str]:
        """As the grammar spells them, where only the shape of a quote differs."""
        return [
            w if w in self._vocabulary else self._spellings.get(w.translate(_STRAIGHT_QUOTES), w)
            for w in sentence_words(sentence)
        ]

    def _problem(self, sentence: Sentence, request: Request) -> Problem:
        words = self._words(sentence)
        networks = self._compiled(len(words), request).networks
        answer = self._at_a_glance(words, request)
        if answer or not (problem := networks.problem(words)):
            reason = (answer or self._impossible(words)).reason
            raise InputError(f"this sentence has no network: {reason or 'it is empty'}")
        return with_preferences(problem, request.biases, request.couplings)

    def _at_a_glance(self, words: list[str], request: Request) -> Parse | None:
        """The result, where it takes no machine."""
        binary = self._binary
        if words or binary.start not in binary.empties:
            is_hopeless = not words or any(word not in binary.lexicon for word in words)
            return self._impossible(words) if is_hopeless else None
        _, best, (tree,), _ = binary.empties[binary.start]
        assert isinstance(tree, Tree)
        readings = (Reading(tree, 1.0),) * (request.trees > 1)
        return Parse("", "parsed", tree, 0.0 - best, readings=readings, exact=True)

    def _impossible(self, words: list[str]) -> Parse:
        fragments = diagnose(self._plain.written, words).fragments
        if unknown := [word for word in dict.fromkeys(words) if word not in self._vocabulary]:
            reason = self._unknown_words(unknown)
        else:
            reason = self._why_no_tree(words)
            is_whole = len(fragments) == 1 and isinstance(fragments[0].tree, Tree)
            if is_whole or any(rule.left not in self._labels for rule in self._grammar.rules):
                reason += (
                    f"; the start symbol is {self._grammar.start}, "
                    "and a line %start SYMBOL names another"
                )
        return Parse("", "impossible", reason=reason, exact=True, fragments=fragments)

    def _why_no_tree(self, words: list[str]) -> str:
        binary = self._binary
        if unused := [word for word in words if word not in binary.lexicon]:
            return f"the rules with {unused[0]!r} are in no tree, or have a probability of 0"
        if not words or not length_chart(binary, len(words))[-1, 0, binary.start]:
            return f"the grammar has no sentence of length {len(words)}"
        return f"no tree of {self._grammar.start} covers these words"

    def _unknown_words(self, words: list[str]) -> str:
        named = ", ".join(map(repr, words))
        close = difflib.get_close_matches(words[0].lower()[:100], self._vocabulary, 1, 0.8)
        hint = f" (the grammar has {close[0]!r})" if close else ""
        return f"unknown word{'s' * (len(words) > 1)} {named}{hint}"


def _with_progress(parses: Iterator[Parse], count: int | None) -> Iterator[Parse]:
    with ProgressBar("parsing", count) as bar:
        for parse in parses:
            yield parse
            bar.update()


def _check_empties(grammar: BinaryGrammar) -> None:
    for symbol, empty in grammar.empties.items():
        if empty.size > MAX_EMPTY_NODES:
            raise InputError(
                f"empty rules are nested so deeply that an empty {grammar.names[symbol]} "
                f"would pass the limit of {MAX_EMPTY_NODES:,} constituents"
            )
