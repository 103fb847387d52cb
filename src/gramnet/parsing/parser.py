"""The parser: a grammar's networks, and the way from a sentence to its result."""

import difflib
import math
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gramnet.boltzmann.exact_weights import Problem, clamp_sentence, exact_machine
from gramnet.boltzmann.machine import Machine
from gramnet.boltzmann.network import MAX_UNITS, Network, TooLargeError, build_network
from gramnet.boltzmann.preferences import Biases, Couplings, check_preferences, with_preferences
from gramnet.errors import InputError
from gramnet.grammar.chart import length_chart, word_chart
from gramnet.grammar.reading import grammar_from_nltk, grammar_from_text, read_grammar, split_words
from gramnet.grammar.rules import Grammar
from gramnet.parsing.fragments import Diagnosis, diagnose
from gramnet.parsing.outcome import not_found, outcome
from gramnet.parsing.results import Parse, Reading
from gramnet.sampling.schedules import Annealing
from gramnet.sampling.search import Sampling, find_trees, search_ladder, watch_annealing

if TYPE_CHECKING:
    import nltk

    from gramnet.boltzmann.spins import SpinNetwork

MAX_WORDS = 200
_TENSOR_BATCH = 16  # sentences
_TEXT_MARKS = ("->", "→", "::=", "\n")  # which tell a grammar's text from a path
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")

Sentence = str | Sequence[str]


def compile_grammar(
    grammar: "str | Path | nltk.CFG", *, prune: bool = False, sampling: Sampling | None = None
) -> "Parser":
    """Make a parser from a grammar's file, its text, or an NLTK grammar.

    With `prune`, an exact chart first drops the units that the words can't support.
    """
    if isinstance(grammar, str) and (not grammar or any(mark in grammar for mark in _TEXT_MARKS)):
        rules = grammar_from_text(grammar)
    elif isinstance(grammar, str | Path):
        rules = read_grammar(grammar)
    else:
        rules = grammar_from_nltk(grammar)
    return Parser(rules, prune, sampling or Sampling())


def sentence_words(sentence: Sentence) -> list[str]:
    words = split_words(sentence if isinstance(sentence, str) else " ".join(sentence))
    if len(words) > MAX_WORDS:
        raise InputError(f"{len(words):,} words, more than the limit of {MAX_WORDS}")
    return words


class Parser:
    """Made by `compile_grammar`. A sentence is a list of words, or text with spaces between."""

    def __init__(self, grammar: Grammar, prune: bool, sampling: Sampling) -> None:
        self._grammar = grammar.binary
        self._vocabulary = frozenset(grammar.terminals)
        self._spellings = {word.translate(_STRAIGHT_QUOTES): word for word in grammar.terminals}
        self._prune = prune
        self._sampling = sampling
        self._by_length: dict[int, tuple[Network, Machine] | None] = {}
        if grammar.binary.self_deriving and not grammar.is_probabilistic:
            warnings.warn(
                f"{grammar.binary.self_deriving} can derive itself, so the trees can't all weigh "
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
        """Sample a tree. Where trees differ in weight, it is the likeliest that the sampler met.

        `readings` gives the trees' shares roughly; `marginals` gives them to the tolerance too.
        A bias on (label, start, end), or a coupling between two of them, multiplies the weight of
        the trees that hold them by exp(strength).
        """
        preferences = biases or {}, couplings or {}
        return self._parse_batch([sentence], marginals, readings, *preferences, seed)[0]

    def parse_all(
        self, sentences: Iterable[Sentence], *, marginals: bool = False, seed: int = 0
    ) -> Iterator[Parse]:
        """Parse in order. On a torch device, several sentences are searched in one batch."""
        if isinstance(sentences, str):
            raise InputError("parse_all takes a list of sentences; parse takes one")
        remaining = iter(sentences)
        size = 1 if self._sampling.device is None else _TENSOR_BATCH
        while batch := list(islice(remaining, size)):
            yield from self._parse_batch(batch, marginals, False, {}, {}, seed)

    def fragments(self, sentence: Sentence, *, seed: int = 0) -> Diagnosis:
        """The best pieces of a sentence that has no parse, and the constraints that fail."""
        if not (words := self._words(sentence)):
            return Diagnosis((), ())
        grammar = self._grammar
        chart = word_chart(grammar, words) if self._prune else length_chart(grammar, len(words))
        try:  # The usual network lacks the constituents that no whole tree could hold.
            network = build_network(grammar, chart, rooted=False)
        except TooLargeError as error:
            warnings.warn(f"no fragments, as {error}", stacklevel=2)
            return Diagnosis((), ())
        problem = clamp_sentence(network, exact_machine(network), words)
        return diagnose(problem, self._sampling, _generator(seed))

    def anneal(self, sentence: Sentence, *, seed: int = 0) -> Annealing:
        """Cool the machine once, with all trees weighed alike, and keep the time averages."""
        return watch_annealing(self._problem(sentence, {}, {}), self._sampling, _generator(seed))

    def export(
        self,
        sentence: Sentence,
        *,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
    ) -> "SpinNetwork":
        """The sentence's machine, stiff enough that its lowest state is the likeliest tree."""
        from gramnet.boltzmann.spins import spin_network

        problem = self._problem(sentence, biases or {}, couplings or {})
        stiffness = float(search_ladder([problem]).stiffness[0, -1])
        if problem.is_weighted:
            (state,) = find_trees([problem], self._sampling, _generator(0))
            if state is not None:  # One defect must cost more than it could ever save.
                machine = problem.machine
                least = machine.bias.clip(max=0).sum() + machine.couplings.clip(max=0).sum()
                stiffness += machine.cost(state) - least
        return spin_network(problem, stiffness)

    def _parse_batch(
        self,
        sentences: list[Sentence],
        marginals: bool,
        readings: bool,
        biases: Biases,
        couplings: Couplings,
        seed: int,
    ) -> list[Parse]:
        started, rng = time.perf_counter(), _generator(seed)
        prepared = [self._prepare(sentence, biases, couplings) for sentence in sentences]
        problems = [problem for problem in prepared if isinstance(problem, Problem)]
        states = iter(find_trees(problems, self._sampling, rng) if problems else ())
        shared_seconds = (time.perf_counter() - started) / len(sentences)
        results = []
        for sentence, item in zip(sentences, prepared, strict=True):
            started = time.perf_counter()
            if isinstance(item, Problem):
                if (state := next(states)) is None:
                    item = not_found(self._sampling, self._prune)
                else:
                    item = outcome(item, state, marginals, readings, self._sampling, rng)
            results.append(
                replace(
                    item,
                    sentence=sentence if isinstance(sentence, str) else " ".join(sentence),
                    seconds=shared_seconds + time.perf_counter() - started,
                    marginals=(item.marginals or ()) if marginals else None,
                    readings=item.readings if marginals or readings else (),
                )
            )
        return results

    def _words(self, sentence: Sentence) -> list[str]:
        """As the grammar spells them, where only the shape of a quote differs."""
        return [
            w if w in self._vocabulary else self._spellings.get(w.translate(_STRAIGHT_QUOTES), w)
            for w in sentence_words(sentence)
        ]

    def _problem(self, sentence: Sentence, biases: Biases, couplings: Couplings) -> Problem:
        problem = self._prepare(sentence, biases, couplings)
        if isinstance(problem, Parse):
            raise InputError(f"this sentence has no network: {problem.reason or 'it is empty'}")
        return problem

    def _prepare(self, sentence: Sentence, biases: Biases, couplings: Couplings) -> Problem | Parse:
        """The machine to sample, or the result where none is needed."""
        grammar, words = self._grammar, self._words(sentence)
        check_preferences(grammar, len(words), biases, couplings)
        if unknown := [word for word in dict.fromkeys(words) if word not in self._vocabulary]:
            return Parse("", "impossible", reason=self._unknown_words(unknown))
        if unused := [word for word in words if word not in grammar.lexicon]:
            reason = f"the rules with {unused[0]!r} are in no tree, or have a probability of 0"
            return Parse("", "impossible", reason=reason)
        if not words and (tree := grammar.empty_tree) is not None:
            energy = 0.0 - math.log(grammar.empty_weight)
            return Parse("", "parsed", tree, energy, readings=(Reading(tree, 1.0),))
        if words and self._prune:
            compiled = self._compile(word_chart(grammar, words))
            reason = "the pruning chart finds no tree over these words"
        else:
            compiled = self._of_length(len(words)) if words else None
            reason = f"the grammar has no sentence of length {len(words)}"
        if compiled is None:
            return Parse("", "impossible", reason=reason)
        return with_preferences(clamp_sentence(*compiled, words), biases, couplings)

    def _of_length(self, length: int) -> tuple[Network, Machine] | None:
        if length not in self._by_length:
            if sum(kept[0].size for kept in self._by_length.values() if kept) > MAX_UNITS:
                self._by_length.clear()
            try:
                self._by_length[length] = self._compile(length_chart(self._grammar, length))
            except TooLargeError as error:
                hint = "--prune (prune=True) builds only the units that the words support"
                raise TooLargeError(f"{error}; {hint}") from None
        return self._by_length[length]

    def _compile(self, chart: np.ndarray) -> tuple[Network, Machine] | None:
        if not chart[-1, 0, self._grammar.start]:
            return None
        network = build_network(self._grammar, chart)
        return network, exact_machine(network)

    def _unknown_words(self, words: list[str]) -> str:
        named = ", ".join(map(repr, words))
        close = difflib.get_close_matches(words[0].lower()[:100], self._vocabulary, 1, 0.8)
        hint = f" (the grammar has {close[0]!r})" if close else ""
        return f"unknown word{'s' * (len(words) > 1)} {named}{hint}"


def _generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise InputError(f"the seed {seed} is negative")
    return np.random.default_rng(seed)
