"""The parser: the way from a sentence to its result, by either kind of sampler."""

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
from gramnet.grammar.reading import as_grammar
from gramnet.grammar.rules import Grammar
from gramnet.parser.boltzmann.exact_weights import Problem
from gramnet.parser.boltzmann.preferences import Biases, Couplings, with_preferences
from gramnet.parser.by_blocks import parse_by_blocks
from gramnet.parser.by_single_units import parse_by_single_units
from gramnet.parser.compiled import CompiledGrammar
from gramnet.parser.fragments import Diagnosis, diagnose, diagnosis_of
from gramnet.parser.request import Request, Sentence, sentence_text
from gramnet.parser.results import Parse
from gramnet.parser.sampling.schedules import Annealing
from gramnet.parser.sampling.search import watch_annealing
from gramnet.parser.sampling.settings import Sampling
from gramnet.parser.without_a_machine import at_a_glance, impossible
from gramnet.progress import ProgressBar

if TYPE_CHECKING:
    import nltk

    from gramnet.parser.boltzmann.spins import SpinNetwork

_FEWEST_BATCHED, _MOST_BATCHED = 16, 512  # sentences
_BATCHED_SYMBOLS = 250_000  # sentences times symbols


def compile_grammar(
    grammar: "str | Path | nltk.CFG", *, prune: bool = False, sampling: Sampling | None = None
) -> "Parser":
    """Make a parser from a grammar's file, its text, or an NLTK grammar.

    With `prune`, the single-unit machine has only the units that the words support.
    """
    if not isinstance(sampling, Sampling | None):
        raise InputError(f"sampling is a gramnet.Sampling, not {sampling!r:.60}")
    return Parser(as_grammar(grammar), prune, sampling or Sampling())


class Parser:
    """Made by `compile_grammar`. A sentence is a list of words, or text with spaces between."""

    def __init__(self, grammar: Grammar, prune: bool, sampling: Sampling) -> None:
        self._compiled, self._sampling = CompiledGrammar(grammar, prune), sampling
        if (label := self._compiled.binary.self_deriving) and not grammar.is_probabilistic:
            warnings.warn(
                f"{label} can derive itself, so the trees can't all weigh "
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
        sentences = rows_of(sentences, "the sentences", any_order=True)
        parses = self._parse_in_batches(iter(sentences), Request.of(marginals, readings, seed=seed))
        count = len(sentences) if isinstance(sentences, Sized) else None
        return _with_progress(parses, count) if progress else parses

    def fragments(self, sentence: Sentence, *, seed: int = 0) -> Diagnosis:
        """The fewest pieces that cover a sentence, and the constraints that they leave unmet.

        They are exact, so the seed makes no difference.
        """
        return diagnose(self._compiled.written, self._compiled.words(sentence))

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
        from gramnet.parser.exporting import exported  # SciPy is slow to import.

        request = Request.of(biases=biases, couplings=couplings)
        return exported(self._problem(sentence, request), self._compiled.written, request)

    def _diagnosis(self, parse: Parse) -> Diagnosis:
        """Of a result without a tree. One that is `not_found` holds no fragments yet."""
        if parse.fragments:
            return diagnosis_of(self._compiled.written, parse.fragments)
        return self.fragments(parse.sentence)

    def _parse_in_batches(self, sentences: Iterator[Sentence], request: Request) -> Iterator[Parse]:
        while batch := list(islice(sentences, self._batch_size())):
            yield from self._parse_batch(batch, request)

    def _batch_size(self) -> int:
        if self._sampling.device is None:
            return 1
        if self._sampling.method != "blocks":
            return _FEWEST_BATCHED
        symbols = len(self._compiled.binary.names)
        return min(max(_BATCHED_SYMBOLS // symbols, _FEWEST_BATCHED), _MOST_BATCHED)

    def _parse_batch(self, sentences: list[Sentence], request: Request) -> list[Parse]:
        started, texts = time.perf_counter(), list(map(sentence_text, sentences))
        batch = list(map(self._compiled.words, texts))
        # Only a batch of one sentence comes with preferences.
        compiled = self._compiled.for_preferences(request, len(batch[0]))
        answers = [at_a_glance(self._compiled, words, request) for words in batch]
        open_ones = [words for words, answer in zip(batch, answers, strict=True) if answer is None]
        found = iter(self._run(compiled, open_ones, request))
        parses = [
            answer or next(found) or impossible(self._compiled, words)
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
        self, compiled: CompiledGrammar, batch: list[list[str]], request: Request
    ) -> Sequence[Parse | None]:
        """None for a sentence that is proved to have no tree."""
        written, networks, sampling = compiled.written, compiled.networks, self._sampling
        if sampling.method == "blocks":
            readers = [partial(written.tree, words) for words in batch]
            return parse_by_blocks(list(map(written.scored, batch)), readers, request, sampling)
        built = list(map(networks.problem, batch))
        problems = [with_preferences(p, request.biases, request.couplings) for p in built if p]
        if not problems:
            return [None] * len(batch)
        found = iter(parse_by_single_units(problems, written, request, sampling, networks.prune))
        return [next(found) if problem else None for problem in built]

    def _problem(self, sentence: Sentence, request: Request) -> Problem:
        words = self._compiled.words(sentence)
        networks = self._compiled.for_preferences(request, len(words)).networks
        answer = at_a_glance(self._compiled, words, request)
        if answer or not (problem := networks.problem(words)):
            reason = (answer or impossible(self._compiled, words)).reason
            raise InputError(f"this sentence has no network: {reason or 'it is empty'}")
        return with_preferences(problem, request.biases, request.couplings)


def _with_progress(parses: Iterator[Parse], count: int | None) -> Iterator[Parse]:
    with ProgressBar("parsing", count) as bar:
        for parse in parses:
            yield parse
            bar.update()
