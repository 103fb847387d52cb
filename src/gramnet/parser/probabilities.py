"""A grammar as a language model: the probabilities of sentences and words, draws, and fitting."""

import math
import warnings
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np

from gramnet.chart.exact import Question, expected_counts, sentences_at_once, solve
from gramnet.chart.rules import ScoredSentence
from gramnet.errors import InputError
from gramnet.grammar.rules import Grammar
from gramnet.grammar.summed import END, SummedGrammar, ended, prefixes, proper
from gramnet.parser.failures import why_no_probability
from gramnet.phrasing import counted
from gramnet.progress import ProgressBar

MAX_DRAWN_SYMBOLS = 20_000_000  # labels and words, in one call
_LEAST_GAIN = 1e-7  # nats a sentence: a step of `fit` that gains less is the last
_LEAST_BETTER = 1e-4  # nats a sentence, by which a restart must win
_LEAST_COUNT = 1e-20  # A rule that is used less gets a probability of 0.

Words = Sequence[str]


class _Emissions(NamedTuple):
    """A lexicon as arrays, with an entry for each word under each of its symbols."""

    names: list[str | None]  # of the words
    word: np.ndarray  # [entries]
    symbol: np.ndarray  # [entries]
    share: np.ndarray  # [entries]: the word's share of the symbol's weight
    any_word: np.ndarray  # [symbols]: the log weight of all its words


class GrammarModel:
    """Each form of the grammar is made when it is first needed."""

    def __init__(self, grammar: Grammar, device: str | None) -> None:
        self._grammar, self.total = proper(grammar)  # The total is that of the weights as given.
        self._device = device

    def log_probabilities(self, sentences: Sequence[Words]) -> np.ndarray:
        return np.array(
            [min(logs[-1], 0.0) for logs in self._totals(self._sentence_form, sentences)]
        )

    def surprisals(self, sentences: Sequence[Words]) -> Iterator[list[float]]:
        """Of each word, then of the end. From an impossible word on they are infinite."""
        for logs in self._totals(self._prefix_form, sentences):
            before = np.append(0.0, np.where(logs[:-1] > -np.inf, logs[:-1], 0.0))
            yield (before - logs).clip(min=0).tolist()

    def next_words(self, begun: Sequence[Words]) -> Iterator[dict[str | None, float]]:
        """Put any word after each prefix, and see which it is. An impossible prefix has none."""
        form, (names, word, symbol, share, any_word) = self._prefix_form, self._emissions
        for batch in _batches(form, begun):
            given = (np.vstack([form.scored(words).words, any_word]) for words in batch)
            scored = [ScoredSentence(form.layer, words) for words in given]
            for counts in expected_counts(scored, [1] * len(batch), self._device).words:
                chances = np.bincount(word, counts[-1, symbol] * share).clip(max=1)
                likely = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]
                yield {names[number]: chances.item(number) for number in likely.tolist()}

    def sample(self, count: int, rng: np.random.Generator) -> list[tuple[str, ...]]:
        rules = defaultdict(list)
        for rule in self._grammar.rules:
            rules[rule.left].append(rule)
        bounds = {x: list(accumulate(r.weight for r in own[:-1])) for x, own in rules.items()}
        uniforms = (uniform for size in repeat(1024) for uniform in rng.random(size).tolist())
        sentences, drawn = [], 0
        for _ in range(count):
            words, pending = [], [(self._grammar.start, False)]
            while pending:
                name, terminal = pending.pop()
                if terminal:
                    words.append(name)
                else:
                    pending += rules[name][bisect_right(bounds[name], next(uniforms))].right[::-1]
                if (drawn := drawn + 1) > MAX_DRAWN_SYMBOLS:
                    raise InputError(
                        f"the draws pass the limit of {MAX_DRAWN_SYMBOLS:,} labels and words: "
                        "draw fewer, or make the recursive rules less likely"
                    )
            sentences.append(tuple(words))
        return sentences

    @cached_property
    def _sentence_form(self) -> SummedGrammar:
        return SummedGrammar(ended(self._grammar))

    @cached_property
    def _prefix_form(self) -> SummedGrammar:
        return SummedGrammar(prefixes(ended(self._grammar)))

    @cached_property
    def _emissions(self) -> _Emissions:
        lexicon, symbols = self._prefix_form.lexicon, self._prefix_form.layer.rules.symbols
        entries = [(n, *item) for n, entry in enumerate(lexicon.values()) for item in entry.items()]
        word, symbol, logs = map(np.array, zip(*entries, strict=True))
        np.logaddexp.at(any_word := np.full(symbols, -np.inf), symbol, logs)
        names = [None if name == END else name for name in lexicon]
        return _Emissions(names, word, symbol, np.exp(logs - any_word[symbol]), any_word)

    def _totals(self, form: SummedGrammar, sentences: Sequence[Words]) -> Iterator[np.ndarray]:
        """For each sentence, the log weight of its words up to each position, and then to END."""
        with ProgressBar("scoring", len(sentences), unit="sentence", leave=False) as bar:
            for batch in _batches(form, sentences):
                scored = [form.scored([*words, END]) for words in batch]
                for found in solve(scored, Question(0, log_partition=True), self._device):
                    yield np.array(found.prefixes)
                bar.update(len(batch))


def _batches(form: SummedGrammar, sentences: Sequence[Words]) -> Iterator[Sequence[Words]]:
    size = sentences_at_once(form.layer.rules.symbols)
    return (sentences[first : first + size] for first in range(0, len(sentences), size))


class Fitting(NamedTuple):
    """How `Parser.fit` went."""

    sentences: int
    without_tree: int  # of those; they were left out
    log_likelihoods: tuple[float, ...]  # of the others: at the best start, and after each step
    converged: bool


def fit_weights(
    grammar: Grammar,
    sentences: Sequence[Words],
    steps: int,
    restarts: int,
    rng: np.random.Generator,
    device: str | None,
) -> tuple[Grammar, Fitting]:
    """Inside-outside (Baker 1979), from the grammar's own weights and then from random ones."""
    own = grammar.reweighted([rule.weight for rule in grammar.rules])
    given = Counter(map(tuple, sentences))
    distinct = sorted(given, key=len)  # so that a batch has little padding
    logs = GrammarModel(own, device).log_probabilities(distinct)
    corpus = Counter({w: given[w] for w, log in zip(distinct, logs, strict=True) if log > -np.inf})
    example = ""
    if (words := next((words for words in distinct if words not in corpus), None)) is not None:
        example = f", such as {' '.join(words)!r:.200}: {why_no_probability(grammar, words)}"
    if not corpus:
        raise InputError(
            f"nothing to fit: none of the {len(sentences):,} sentences has a tree{example}"
        )
    if left_out := len(sentences) - corpus.total():
        share = f"{left_out:,} of {len(sentences):,}"
        warnings.warn(f"sentences that have no tree were left out: {share}{example}", stacklevel=3)
    best, best_history, converged = own, [-math.inf], False
    with ProgressBar("fitting", unit="sentence") as bar:
        for start in range(restarts + 1):
            noise = rng.exponential(size=len(own.rules)) if start else 1.0
            fitted = own.reweighted(noise * np.array([rule.weight for rule in own.rules]))
            history: list[float] = []
            while True:
                counts, log_likelihood = _rule_counts(fitted, corpus, device, bar)
                gain = log_likelihood - (history[-1] if history else -math.inf)
                history.append(log_likelihood)
                state = f"start {start + 1} of {restarts + 1}, log likelihood {log_likelihood:,.2f}"
                bar.set_postfix_str(state, refresh=False)
                if (has_converged := gain < _LEAST_GAIN * corpus.total()) or len(history) > steps:
                    break
                fitted = own.reweighted(counts)  # A label without counts gets its own weights back.
            if log_likelihood > best_history[-1] + _LEAST_BETTER * corpus.total():
                best, best_history, converged = fitted, history, has_converged
    if not converged:
        warnings.warn(
            f"fit has not converged after {counted(steps, 'step')}: raise steps", stacklevel=3
        )
    return best, Fitting(len(sentences), left_out, tuple(best_history), converged)


def _rule_counts(
    grammar: Grammar, corpus: Counter[tuple[str, ...]], device: str | None, bar: ProgressBar
) -> tuple[list[float], float]:
    """How often each rule is on with the sentences clamped, and their log likelihood.

    The Boltzmann rule moves the weights until the free machine's counts are the same. For a PCFG,
    one step gets there: each rule's share of its label's count.
    """
    form = SummedGrammar(ended(grammar))
    by_rule, log_likelihood = np.zeros(len(form.layer.totals)), 0.0
    by_word: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for batch in _batches(form, list(corpus)):
        times = [corpus[tuple(words)] for words in batch]
        found = expected_counts([form.scored([*words, END]) for words in batch], times, device)
        by_rule += found.rules
        log_likelihood += float(found.log_partitions @ times)
        for words, counts in zip(batch, found.words, strict=True):
            for position, word in enumerate(words):
                for symbol in form.lexicon[word]:
                    by_word[word][symbol] += counts.item(position, symbol)
        bar.update(len(batch))
    used = dict(zip(form.rules, form.rule_counts(by_rule, by_word).tolist(), strict=True))
    kept = (used.get(rule, 0.0) for rule in grammar.rules)
    return [count * (count > _LEAST_COUNT) for count in kept], log_likelihood
