"""The parser: the way from a sentence to its result."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gramnet.chart.exact import count_trees, possible_spans, sentences_at_once
from gramnet.checks import rows_of, whole_number
from gramnet.errors import InputError
from gramnet.files import as_path, naming, write_text
from gramnet.grammar.binary import BestChart, BinaryGrammar, binary_form
from gramnet.grammar.reading import as_grammar, grammar_as_nltk, grammar_text
from gramnet.grammar.rules import Grammar
from gramnet.grammar.trees import Tree
from gramnet.parser.by_blocks import parse_by_blocks
from gramnet.parser.by_single_units import parse_by_single_units, watch_annealing
from gramnet.parser.chains import Sampling
from gramnet.parser.failures import diagnose, impossible, why_no_prefix
from gramnet.parser.preferences import Preferences, as_preferences
from gramnet.parser.repair import Repairer
from gramnet.parser.request import (
    MAX_SCORED_WORDS,
    MAX_WORDS,
    Biases,
    Couplings,
    Request,
    Sentence,
    check_biases_and_couplings,
    sentence_text,
    sentence_words,
    strength_held,
)
from gramnet.parser.results import Diagnosis, Parse, Reading, Repair
from gramnet.parser.single_units.network import ClampedNetwork, NetworkBuilder
from gramnet.parser.single_units.schedules import Annealing
from gramnet.parser.steering import Steering
from gramnet.progress import ProgressBar
from gramnet.viz.surprisals import Surprisals

if TYPE_CHECKING:
    import nltk

    from gramnet.parser.probabilities import Fitting, GrammarModel
    from gramnet.parser.single_units.spins import SpinNetwork

MAX_EMPTY_NODES = 100_000
_MACHINES_AT_ONCE = 16  # single-unit machines in one batch, on a device
_TOTAL_TOLERANCE = 1e-3  # Rounded probabilities can leave all sentences' total this far from 1.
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

    It is also a language model. For that, a plain CFG's rules count as equally likely, and the
    sentences' weights are divided by their total.

    Attributes:
        fitting: on a parser made by `fit`: the number of `sentences`, how many were `without_tree`,
            the `log_likelihoods` step by step, and whether they `converged`.

    Example:
        >>> parser = compile_grammar("S -> S S | 'a'")
        >>> [share for _, share in parser.parse("a a a", readings=True).readings]
        [0.5, 0.5]
    """

    def __init__(self, grammar: Grammar, prune: bool, sampling: Sampling) -> None:
        self._grammar, self._sampling, self._networks = grammar, sampling, NetworkBuilder(prune)
        self._binary = binary = binary_form(grammar)
        self._last_steered: tuple[Preferences, Steering] | None = None
        self.fitting: Fitting | None = None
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
                "the same; the rules of each label on such a cycle are taken as equally probable",
                stacklevel=3,
            )

    def parse(
        self,
        sentence: Sentence,
        *,
        marginals: bool = False,
        readings: bool | int = False,
        preferences: "Preferences | str | Path | None" = None,
        biases: Biases | None = None,
        couplings: Couplings | None = None,
        seed: int = 0,
    ) -> Parse:
        """Find a sentence's likeliest tree.

        Args:
            sentence: text, or a list of words.
            marginals: also give each constituent's probability, and the readings.
            readings: also give so many of the likeliest trees, with their shares. True means 20.
            preferences: a `Preferences`, or the path or the text of a file of them.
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
        return self._parse_batch([sentence], request, self._steered(preferences))[0]

    def parse_all(
        self,
        sentences: Iterable[Sentence],
        *,
        marginals: bool = False,
        readings: bool | int = False,
        preferences: "Preferences | str | Path | None" = None,
        seed: int = 0,
        progress: bool = True,
    ) -> Iterator[Parse]:
        """Parse many sentences. On a torch device, several go in one batch.

        Args:
            sentences: a list, a column or an iterator of them.
            marginals, readings, preferences, seed: as in `parse`.
            progress: show a bar when the work takes long.

        Returns:
            An iterator with a `Parse` for each, in order.

        Example:
            >>> [p.status for p in compile_grammar("S -> 'a'").parse_all(["a", "a a"])]
            ['parsed', 'impossible']
        """
        sentences = rows_of(sentences, "the sentences", any_order=True)
        request = Request.of(marginals, readings, seed=seed)
        parses = self._parse_in_batches(iter(sentences), request, self._steered(preferences))
        count = len(sentences) if isinstance(sentences, Sized) else None
        return _with_progress(parses, count) if progress else parses

    def log_probability(self, sentences: Iterable[Sentence]) -> np.ndarray:
        """How likely each sentence is, over all its trees.

        Args:
            sentences: a list, a column or an iterator of them.

        Returns:
            An array of natural logs, with -inf for a sentence that has no tree.

        Example:
            >>> compile_grammar("S -> 'a' S | 'a'").log_probability(["a a", "b"]).round(3)
            array([-1.386,   -inf])
        """
        return self._model.log_probabilities(self._corpus(sentences))

    def surprisals(self, sentences: Iterable[Sentence]) -> list[Surprisals]:
        """Minus the natural log of each word's probability, given those before it (Hale 2001).

        Args:
            sentences: a list, a column or an iterator of them.

        Returns:
            For each sentence, (word, nats) pairs; the last word is None, for the end. From a word
            that can't come next, they are infinite. In Jupyter a sentence's pairs draw themselves.

        Example:
            >>> (pairs,) = compile_grammar("S -> 'a' S | 'a'").surprisals(["a a"])
            >>> [(word, round(nats, 3)) for word, nats in pairs]
            [('a', 0.0), ('a', 0.693), (None, 0.693)]
        """
        corpus = self._corpus(sentences)
        return [
            Surprisals(zip([*words, None], nats, strict=True))
            for words, nats in zip(corpus, self._model.surprisals(corpus), strict=True)
        ]

    def next_words(self, prefix: Sentence) -> dict[str | None, float]:
        """What can follow the first words of a sentence. An impossible prefix is refused.

        Args:
            prefix: text, or a list of words. It may be empty.

        Returns:
            {word: probability}, the likeliest first, with None for the end.

        Example:
            >>> compile_grammar("S -> 'a' 'b' [0.75] | 'a' [0.25]").next_words("a").keys()
            dict_keys(['b', None])
        """
        words = self._words(prefix, MAX_SCORED_WORDS)
        (found,) = self._model.next_words([words])
        if not found:
            raise InputError(f"no sentence begins so: {why_no_prefix(self._grammar, words)}")
        return found

    def next_word_rows(self, prefixes: Iterable[Sentence], alphabet: Sequence[str]) -> np.ndarray:
        """`next_words` for many prefixes at once, as `extract_probabilistic` asks for it.

        Args:
            prefixes: each as in `next_words`.
            alphabet: the order of the columns. It must have all the grammar's words.

        Returns:
            A row for each prefix: the probability of every word of `alphabet`, then of the end. An
            impossible prefix can only end.

        Example:
            >>> compile_grammar("S -> 'a' 'b'").next_word_rows(["", "a b"], ["a", "b"]).tolist()
            [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]
        """
        if missing := self._binary.lexicon.keys() - set(alphabet):
            raise InputError(f"the alphabet lacks the grammar's word {min(missing)!r}")
        rows = (found or {None: 1.0} for found in self._model.next_words(self._corpus(prefixes)))
        return np.array([[row.get(word, 0.0) for word in (*alphabet, None)] for row in rows])

    def sample(self, count: int, seed: int = 0) -> list[tuple[str, ...]]:
        """Draw independent sentences, each as often as its probability says.

        Args:
            count: how many.
            seed: fixes them.

        Returns:
            A tuple of words for each.

        Example:
            >>> compile_grammar("S -> 'otters' 'swim'").sample(1)
            [('otters', 'swim')]
        """
        rng = Request.of(seed=seed).generator()
        return self._model.sample(whole_number(count, "count", least=0), rng)

    def fit(
        self, sentences: Iterable[Sentence], *, steps: int = 500, restarts: int = 2, seed: int = 0
    ) -> "Parser":
        """Find the rule probabilities that make the sentences likeliest, by inside-outside.

        Args:
            sentences: raw ones, without trees. Those that have no tree are left out, and counted.
            steps: the most passes over them, from each start.
            restarts: how many random starts to try, after the grammar's own weights. Each climbs to
                a local maximum, and the highest is kept.
            seed: fixes those starts.

        Returns:
            A new `Parser`, over the same rules. Its `fitting` says how it went.

        Example:
            >>> fitted = compile_grammar("S -> 'a' | 'b'").fit(["a", "a", "a", "b"])
            >>> fitted.to_nltk().productions()
            [S -> 'a' [0.75], S -> 'b' [0.25]]
        """
        from gramnet.parser.probabilities import fit_weights

        budget = whole_number(steps, "steps", least=1), whole_number(restarts, "restarts", least=0)
        corpus, rng = self._corpus(sentences), Request.of(seed=seed).generator()
        grammar, fitting = fit_weights(self._grammar, corpus, *budget, rng, self._sampling.device)
        fitted = Parser(grammar, self._networks.prune, self._sampling)
        fitted.fitting = fitting
        return fitted

    def to_nltk(self) -> "nltk.CFG":
        """The grammar's own rules.

        Returns:
            An `nltk.PCFG`, or an `nltk.CFG` if the rules have no weights.

        Example:
            >>> compile_grammar("S -> 'a' S | 'b'").to_nltk().productions()
            [S -> 'a' S, S -> 'b']
        """
        return grammar_as_nltk(self._grammar, self._is_weighted)

    def save(self, path: str | Path) -> None:
        """Write the grammar as a file that `compile_grammar` and the commands read.

        Args:
            path: the file.

        Example:
            parser.fit(sentences).save("fitted.pcfg")
        """
        write_text(as_path(path), grammar_text(self._grammar, self._is_weighted))

    def repair(self, sentence: Sentence) -> Repair:
        """The sentence of the grammar that the fewest words added, dropped or changed lead to.

        Of those that are as near, it is the one with the likeliest tree, then the nearest spelling.

        Args:
            sentence: text, or a list of words.

        Returns:
            Its `words`, its `tree`, and the `edits`: each a (position, old word, new word), with
            None for no word. A sentence of the grammar has none.

        Example:
            >>> print(compile_grammar("S -> 'otters' 'eat' 'fish'").repair("otters fish"))
            otters eat fish  (add 'eat' after word 1)
        """
        return self._repairer.repair(self._words(sentence))

    def fragments(self, sentence: Sentence) -> Diagnosis:
        """The fewest pieces that cover a sentence.

        Args:
            sentence: text, or a list of words.

        Returns:
            `fragments`, each a (start, end, tree), and `faults`: the constraints left unmet.

        Example:
            >>> compile_grammar("S -> 'a'").fragments("a a").faults
            ('nothing expands S[0:2]', 'nothing uses S[0:1]', 'nothing uses S[1:2]')
        """
        return diagnose(BestChart(self._binary, self._words(sentence)))

    def anneal(self, sentence: Sentence, *, seed: int = 0) -> Annealing:
        """Cool the sentence's single-unit machine once, with all trees weighed alike.

        Args:
            sentence: text, or a list of words.
            seed: fixes the flips.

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
        # The export's stiffness needs a bound on the likeliest tree's cost: any tree gives one.
        (parse,) = parse_by_blocks(self._binary, [clamped.words], Request.of(), Sampling())
        if parse and parse.tree and parse.energy is not None:
            held = set(parse.tree.spans())
            cost = parse.energy - strength_held(held, request.biases, request.couplings)
        return spin_network(clamped, cost)

    @cached_property
    def _model(self) -> "GrammarModel":
        from gramnet.parser.probabilities import GrammarModel  # SciPy is slow to import.

        model = GrammarModel(self._grammar, self._sampling.device)
        if abs(model.total - 1) > _TOTAL_TOLERANCE:
            warnings.warn(
                f"the weights of all sentences add up to {model.total:.4g}, not 1, "
                "so they are normalised: each is divided by that total",
                stacklevel=4,
            )
        return model

    @cached_property
    def _repairer(self) -> Repairer:
        return Repairer(binary_form(self._grammar.probabilistic))

    @property
    def _is_weighted(self) -> bool:
        return self._grammar.is_probabilistic or self.fitting is not None

    def _corpus(self, sentences: Iterable[Sentence]) -> list[list[str]]:
        corpus = []
        for number, sentence in enumerate(rows_of(sentences, "the sentences"), 1):
            with naming(f"sentence {number}"):
                corpus.append(self._words(sentence, MAX_SCORED_WORDS))
        return corpus

    def _steered(self, given: "Preferences | str | Path | None") -> Steering | None:
        """The grammar split for these preferences. The latest is kept for the next call."""
        if (preferences := as_preferences(given)) is None:
            return None
        if not self._last_steered or self._last_steered[0] != preferences:
            weighted = Grammar(self._grammar.start, self._binary.weighted_rules)
            steering = Steering(weighted, preferences, set(filter(None, self._labels)))
            preferences.warn_of_unknown(self._grammar.terminals)
            steering.check_all_can_apply()
            self._last_steered = preferences, steering
        return self._last_steered[1]

    def _parse_in_batches(
        self, sentences: Iterator[Sentence], request: Request, steering: Steering | None
    ) -> Iterator[Parse]:
        size = 1 if self._sampling.device is None else _MACHINES_AT_ONCE
        if size > 1 and self._sampling.method == "blocks":
            size = sentences_at_once(len(self._binary.names))
        while batch := list(islice(sentences, 1 if steering else size)):
            yield from self._parse_batch(batch, request, steering)

    def _parse_batch(
        self, sentences: list[Sentence], request: Request, steering: Steering | None
    ) -> list[Parse]:
        """Only a batch of one sentence comes with biases, couplings or preferences."""
        started, sentences = time.perf_counter(), list(map(self._grammar.spelled, sentences))
        texts = list(map(sentence_text, sentences))
        batch = [self._words(text.split()) for text in texts]
        binary = self._binary_for(request, len(batch[0]))
        rows = [row for row, words in enumerate(batch) if self._has_known_words(words)]
        chosen = [batch[row] for row in rows]
        if steering and chosen:
            binary = steering.binary(binary.watched)
            possible = possible_spans(binary.scored(chosen[0]), self._sampling.device)
            request = steering.request(request, possible)
        if self._sampling.method == "blocks":
            found = parse_by_blocks(binary, chosen, request, self._sampling)
        else:
            machines = [self._networks.clamped(binary, words, request) for words in chosen]
            found = parse_by_single_units(machines, request, self._sampling, self._networks.prune)
        if request.readings_listed:
            found = _with_reading_counts(found, binary, chosen, request, self._sampling.device)
        by_row = dict(zip(rows, found, strict=True))
        parses = [by_row.get(row) or self._unparsed(w, request) for row, w in enumerate(batch)]
        parses = list(map(steering.unflagged, parses)) if steering else parses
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

    def _words(self, sentence: Sentence, most: int = MAX_WORDS) -> list[str]:
        """The sentence's words, as the grammar spells them."""
        spellings = self._spellings
        return [
            spellings.get(word) or spellings.get(word.translate(_STRAIGHT_QUOTES), word)
            for word in sentence_words(self._grammar.spelled(sentence), most)
        ]

    def _has_known_words(self, words: list[str]) -> bool:
        return bool(words) and all(word in self._binary.lexicon for word in words)

    def _binary_for(self, request: Request, length: int) -> BinaryGrammar:
        """Check the biases and couplings, and give a form of the grammar that can take them."""
        check_biases_and_couplings(self._labels, length, request.biases, request.couplings)
        watched = self._binary.cyclic_labels & {label for label, _, _ in request.spans}
        return binary_form(self._grammar, watched) if watched else self._binary

    def _unparsed(self, words: list[str], request: Request) -> Parse:
        """The result where no machine has a tree. Only the empty sentence can still have one."""
        if words or not (empty := self._binary.empty_sentence):
            return impossible(self._grammar, words)
        (tree,) = empty.nodes
        assert isinstance(tree, Tree)
        readings = (Reading(tree, 1.0),) if request.readings_listed else ()
        parse = Parse("", "parsed", tree, 0.0 - empty.best, readings=readings, exact=True)
        return replace(parse, reading_count=len(readings) or None)

    def _clamped(self, sentence: Sentence, request: Request) -> ClampedNetwork:
        words = self._words(sentence)
        binary = self._binary_for(request, len(words))
        if self._has_known_words(words) and (
            clamped := self._networks.clamped(binary, words, request)
        ):
            return clamped
        reason = self._unparsed(words, request).reason
        raise InputError(f"this sentence has no network: {reason or 'it is empty'}")


def _with_reading_counts(
    parses: list[Parse | None],
    binary: BinaryGrammar,
    batch: list[list[str]],
    request: Request,
    device: str | None,
) -> list[Parse | None]:
    """An exact list that came out shorter than was asked has them all. Otherwise a chart counts."""
    counts = {row: len(parse.readings) for row, parse in enumerate(parses) if parse and parse.tree}
    exact = {row for row, parse in enumerate(parses) if parse and parse.exact}
    rows = [row for row in counts if row not in exact or counts[row] == request.readings_listed]
    sentences = [binary.scored(batch[row]) for row in rows]
    counts |= zip(rows, count_trees(sentences, device), strict=True)
    return [p and replace(p, reading_count=counts.get(row)) for row, p in enumerate(parses)]


def _with_progress(parses: Iterator[Parse], count: int | None) -> Iterator[Parse]:
    with ProgressBar("parsing", count) as bar:
        for parse in parses:
            yield parse
            bar.update()
