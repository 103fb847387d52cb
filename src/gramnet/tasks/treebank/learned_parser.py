"""A parser learned from a treebank: from words, through the network and the machine, to results.

A plain parse is the tree with the most brackets expected to be right. Preferences and readings are
left to the written grammars' parser, which steers a `SteeredMachine`.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from gramnet.chart.dense_kernel import span_number
from gramnet.chart.span_chart import Spans, span_ends
from gramnet.chart.tree_distribution import on_host
from gramnet.errors import InputError
from gramnet.files import naming
from gramnet.nn.cells import full_precision
from gramnet.parser.by_blocks import steered_parse
from gramnet.parser.chains import Sampling
from gramnet.parser.preferences import Preferences
from gramnet.parser.request import Request, check_biases_and_couplings
from gramnet.parser.results import Marginal, Parse, sorted_marginals
from gramnet.progress import ProgressBar
from gramnet.tasks.treebank.bracketing import LEAST_CALIBRATED, ROOT_LABELS, Bracketing, Reliability
from gramnet.tasks.treebank.couplings import (
    KINDS,
    CoupledPairs,
    WeightedDraws,
    coupling_weights,
    likenesses,
)
from gramnet.tasks.treebank.forest import parse_with_preferences, possible_ways, tag_spans
from gramnet.tasks.treebank.network import EncodedWords, Scores, SpanNetwork, TreebankEncoder
from gramnet.tasks.treebank.span_machine import SpanMachine
from gramnet.tasks.treebank.steered_machine import SteeredMachine
from gramnet.text.examples import given_text

MAX_WORDS = 300
MAX_CHARACTERS = 10_000
LEAST_LISTED = 0.001  # Phrases with a lower probability are left out of the marginals.

# Tensor ops pad a batch's sentences to its longest, so none is shorter than this share of that.
_LEAST_FILLED = 0.75
_TEMPERATURES = (0.8, 2.5)  # the range that calibration searches
_FEW_DRAWS = "not converged: the learned couplings put nearly all the weight on a few draws"
_EMPTY = Parse("", "impossible", reason="the sentence has no words", exact=True)
_TOO_LONG = Parse("", "not_found", reason=f"the sentence has more than {MAX_WORDS} words")
_NO_BREAK, _STAND_IN = "\N{NO-BREAK SPACE}", "\ufdd3"


@dataclass(frozen=True)
class Calibration:
    """What is learned on held-out trees, after the network."""

    temperature: float = 1.0
    couplings: dict[str, float] = field(default_factory=dict)  # a weight for each of KINDS

    def __post_init__(self) -> None:
        if not self.temperature > 0 or (self.couplings and set(self.couplings) != set(KINDS)):
            raise ValueError("expected a positive temperature, and every kind of coupling or none")

    @property
    def weights(self) -> np.ndarray:
        """[KINDS] those of `couplings`."""
        return np.array([self.couplings[kind] for kind in KINDS], np.float32)


class Analysis(NamedTuple):
    """One sentence under the machine without couplings. The arrays are on the host."""

    tags: np.ndarray  # [words, tags] log probabilities
    thresholds: np.ndarray  # [spans, units] the network's, before the temperature
    rule_weights: np.ndarray  # [parent, left, right] likewise
    brackets: np.ndarray  # [spans, brackets] probabilities
    log_partition: float
    tree: Bracketing


@dataclass(frozen=True, eq=False)
class LearnedParser:
    """A trained network with what it needs to parse. `TreebankParser` is its public face."""

    network: SpanNetwork
    encoder: TreebankEncoder
    calibration: Calibration
    tensor_ops: bool = False  # on a CPU too, in place of the chart's kernel

    def words(self, sentence: Any, place: str) -> list[str]:
        """Text is tokenised, unless it has been. A list of words stays as it is."""
        is_text = isinstance(sentence, str)
        if isinstance(sentence, Iterable) and not isinstance(sentence, str | bytes | Mapping | Set):
            # A treebank's word may hold a no-break space, at which `given_text` would cut it.
            sentence = [
                w.replace(_NO_BREAK, _STAND_IN) if isinstance(w, str) else w for w in sentence
            ]
        text = given_text(sentence, place)
        with naming(place):
            if len(text) > MAX_CHARACTERS:
                raise InputError(f"more than the limit of {MAX_CHARACTERS:,} characters")
            words = self.encoder.tokeniser.words(text) if is_text else text.split()
            if len(words) > MAX_WORDS:
                raise InputError(f"{len(words):,} words, more than the limit of {MAX_WORDS}")
        return [word.replace(_STAND_IN, _NO_BREAK) for word in words]

    def encode(self, sentences: Sequence[Sequence[str]], cache: str | None = None) -> EncodedWords:
        """The network's input. `cache` is a folder that keeps a language model's vectors."""
        return self.encoder.encode(sentences, self._device, cache)

    def parse_batch(
        self,
        sentences: Sequence[Sequence[str]],
        request: Request,
        sampling: Sampling | None = None,
        cache: str | None = None,
        preferences: Preferences | None = None,
    ) -> list[Parse]:
        """A result for each list of words, in order. One that is empty or too long has no tree."""
        started, grammar = time.perf_counter(), self.encoder.grammar
        labels = {*grammar.labels, *grammar.tags}
        for words in sentences:
            check_biases_and_couplings(labels, len(words), request.biases, request.couplings)
        marginals = () if request.marginals else None
        parses = [replace(_TOO_LONG if s else _EMPTY, marginals=marginals) for s in sentences]
        rows = [row for row, words in enumerate(sentences) if 0 < len(words) <= MAX_WORDS]
        chosen = [sentences[row] for row in rows]
        with torch.no_grad(), full_precision():
            for at, analysis in self.analyses(chosen, self.encode(chosen, cache)):
                parses[rows[at]] = (
                    self._likeliest(analysis, request, sampling, preferences)
                    if preferences
                    else self._parse(analysis, request, sampling)
                )
        seconds = (time.perf_counter() - started) / max(len(sentences), 1)
        return [
            replace(parse, sentence=" ".join(words), seconds=seconds)
            for words, parse in zip(sentences, parses, strict=True)
        ]

    def check(self, preferences: Preferences) -> None:
        """Refuse those that can never apply."""
        possible = possible_ways(preferences, self.encoder.grammar)
        for preference, ways in zip(preferences.stated, possible, strict=True):
            if not ways:
                raise InputError(f"{preference.place}: it can never apply: a tag has only its word")

    @torch.no_grad()
    def analyses(
        self, sentences: Sequence[Sequence[str]], encoded: EncodedWords
    ) -> Iterator[tuple[int, Analysis]]:
        """Each sentence's number and analysis, in any order."""
        grammar = self.encoder.grammar
        for rows, spans, scores in self._scored(encoded):
            machine = self._machine(scores.thresholds, spans, self.calibration.temperature)
            answers = machine.brackets(), machine.log_partition, self.network.rule_weights
            tags, thresholds, brackets, log_partitions, rule_weights = on_host(*scores, *answers)
            words, own = slice(0), slice(0)  # one sentence's, among the batch's
            for row, log_partition in zip(rows.tolist(), log_partitions.tolist(), strict=True):
                length = len(sentences[row])
                words = slice(words.stop, words.stop + length)
                own = slice(own.stop, own.stop + span_number(0, length + 1))
                best_tags = tuple(grammar.tags[tag] for tag in tags[words].argmax(1).tolist())
                chains = grammar.best_chains(brackets[own], length)
                tree = Bracketing(tuple(sentences[row]), best_tags, chains)
                arrays = tags[words], thresholds[own], rule_weights, brackets[own]
                yield row, Analysis(*arrays, log_partition, tree)

    def calibrated(
        self, trees: Sequence[Bracketing], words: EncodedWords, couplings: bool, seed: int
    ) -> "LearnedParser":
        """With the temperature, and if asked the couplings, that suit these held-out trees.

        The network is too sure of its training trees for those to teach anything more.
        """
        if not trees:
            return self
        with torch.no_grad(), full_precision():
            temperature = self._best_temperature(trees, words)
            tempered = replace(self, calibration=Calibration(temperature))
            weights = tempered._best_couplings(trees, words, seed) if couplings else {}
        return replace(self, calibration=Calibration(temperature, weights))

    def machine(self, analysis: Analysis) -> SpanMachine:
        """The machine of one sentence, without couplings, on the host."""
        weights, thresholds = (
            torch.from_numpy(values / self.calibration.temperature)
            for values in (analysis.rule_weights, analysis.thresholds)
        )
        spans = Spans.of(np.array([len(analysis.tags)]))
        return SpanMachine(self.encoder.grammar, weights, thresholds, spans)

    def _machine(self, thresholds: Tensor, spans: Spans, temperature: float) -> SpanMachine:
        scores = self.network.rule_weights / temperature, thresholds / temperature
        return SpanMachine(self.encoder.grammar, *scores, spans, self.tensor_ops)

    def _parse(self, analysis: Analysis, request: Request, sampling: Sampling | None) -> Parse:
        """Biases and couplings ask for the likeliest tree. Readings leave the tree as it is."""
        if request.spans:
            return self._likeliest(analysis, request, sampling)
        parse = self._plain(analysis, request)
        if not request.readings:
            return parse
        listed = self._likeliest(analysis, request._replace(marginals=False), sampling)
        if listed.exact or parse.converged is False:
            return replace(parse, readings=listed.readings, reading_count=listed.reading_count)
        # The learned couplings were too many to sum over, so the readings' shares are estimates.
        return replace(listed, tree=parse.tree, energy=parse.energy, marginals=parse.marginals)

    def _plain(self, analysis: Analysis, request: Request) -> Parse:
        """The tree with the most brackets expected to be right."""
        tree, brackets, errors = analysis.tree, analysis.brackets, None
        parse, coupling_gain = Parse("", "parsed", exact=True), 0.0
        if self.calibration.couplings and (alike := self._likenesses(analysis)).pairs:
            machine, weights = self.machine(analysis), self.calibration.weights
            estimate, error, converged = WeightedDraws(machine, alike, request.seed).estimate(
                torch.from_numpy(weights), torch.from_numpy(brackets)
            )
            brackets, errors = estimate.numpy(), error.numpy()
            tree = tree._replace(chains=machine.grammar.best_chains(brackets, len(tree.words)))
            coupling_gain = float(alike.held_by(tree) @ weights)
            reason = None if converged else _FEW_DRAWS
            parse = Parse("", "parsed", reason=reason, exact=False, converged=converged)
        units, rules = self.encoder.grammar.derivation(tree)
        start, end, unit = units.T
        weight = analysis.thresholds[span_number(start, end), unit].sum()
        weight += analysis.rule_weights[tuple(rules.T)].sum()
        surprisal = analysis.log_partition - float(weight) / self.calibration.temperature
        energy = max(surprisal, 0.0) - coupling_gain
        marginals = (
            self._marginals(len(tree.words), brackets, errors) if request.marginals else None
        )
        return replace(parse, tree=tree.tree(), energy=energy, marginals=marginals)

    def _marginals(
        self, length: int, brackets: np.ndarray, errors: np.ndarray | None
    ) -> tuple[Marginal, ...]:
        labels, (last, start) = self.encoder.grammar.labels, span_ends(length)
        span, label = np.nonzero(brackets[:, : len(labels)] >= LEAST_LISTED)
        chances = brackets[span, label].astype(float).round(6)
        stated = np.zeros_like(chances) if errors is None else errors[span, label]
        columns = (x.tolist() for x in (start[span], last[span] + 1, chances, stated))
        return sorted_marginals(
            map(Marginal, (labels[number] for number in label.tolist()), *columns)
        )

    def _likeliest(
        self,
        analysis: Analysis,
        request: Request,
        sampling: Sampling | None,
        preferences: Preferences | None = None,
    ) -> Parse:
        """The likeliest trees under the preferences, as a written grammar's parser finds them."""
        grammar, words = self.encoder.grammar, list(analysis.tree.words)
        # A word keeps its likeliest tag, unless a preference names a tag of that word.
        is_best = np.arange(len(grammar.tags)) == analysis.tags.argmax(1)[:, None]
        tags = np.where(is_best, 0.0, -np.inf)
        stated = possible_ways(preferences, grammar, words) if preferences else []
        parts = {part for way in chain(*stated) for top in way for part in top.parts()}
        for label, start, end in chain(request.spans, tag_spans(parts, words, grammar.tags)):
            if label in grammar.tags and end == start + 1:
                tags[start] = analysis.tags[start]
        machine = SteeredMachine.of(self.machine(analysis), words, analysis.log_partition, tags)
        request = request.among(machine.possible(request.spans))
        couplings = dict(request.couplings)
        if self.calibration.couplings:
            pairs, kinds = self._likenesses(analysis)
            for pair, strength in zip(pairs, kinds @ self.calibration.weights, strict=True):
                couplings[pair] = couplings.get(pair, 0.0) + float(strength)
        request = request._replace(couplings=couplings, least_marginal=LEAST_LISTED)
        machine, sampling = machine.biased(request.biases), sampling or Sampling()
        if preferences and any(stated):
            parse = parse_with_preferences(machine, preferences, request, sampling)
        else:
            parse = steered_parse(machine, request, sampling)
        if request.readings_listed:
            parse = replace(parse, reading_count=machine.count_trees())
        if preferences and parse.applied is None:
            parse = replace(parse, applied=())
        phrases = parse.marginals and tuple(m for m in parse.marginals if m.label in grammar.labels)
        return replace(parse, marginals=phrases)

    def _best_temperature(self, trees: Sequence[Bracketing], words: EncodedWords) -> float:
        """The one with the least calibration error plus squared error (Brier's score).

        The first alone can favour a machine so hot that it is calibrated, and sure of nothing.
        """
        labels = {label: number for number, label in enumerate(self.encoder.grammar.labels)}
        counted = [number for label, number in labels.items() if label not in ROOT_LABELS]
        batches = []
        for rows, spans, scores in self._scored(words):
            gold = np.zeros((len(spans.row), len(labels)), np.float32)
            counts = span_number(0, words.spellings.lengths[rows] + 1)
            for first, row in zip((counts.cumsum() - counts).tolist(), rows, strict=True):
                for label, start, end in trees[row].phrases():
                    if label in labels:
                        gold[first + span_number(start, end), labels[label]] = 1
            batches.append((scores.thresholds, spans, gold[:, counted]))
        brackets = max(sum(gold.sum() for _, _, gold in batches), 1)

        def error(temperature: float) -> float:
            rows, squares = [], 0.0
            for thresholds, spans, gold in batches:
                machine = self._machine(thresholds, spans, temperature)
                chances = machine.brackets().cpu().numpy()[:, counted]
                rows.append(np.stack([chances, gold], -1)[chances > LEAST_CALIBRATED])
                squares += np.square(chances - gold).sum()
            return Reliability.binned(*np.concatenate(rows).T).error + float(squares / brackets)

        found = minimize_scalar(
            error, bounds=_TEMPERATURES, method="bounded", options={"xatol": 0.03}
        )
        return round(float(found.x), 3)

    def _best_couplings(
        self, trees: Sequence[Bracketing], words: EncodedWords, seed: int
    ) -> dict[str, float]:
        clamped, drawn = [], []  # how many pairs of each kind are on in a gold tree, and in draws
        with ProgressBar("couplings", len(trees), unit="sentence", leave=False) as bar:
            for row, analysis in self.analyses([tree.words for tree in trees], words):
                if (alike := self._likenesses(analysis)).pairs:
                    clamped.append(torch.tensor(alike.held_by(trees[row])))
                    drawn.append(
                        WeightedDraws(self.machine(analysis), alike, seed + row).statistics
                    )
                bar.update()
        if not clamped:
            return dict.fromkeys(KINDS, 0.0)
        weights = coupling_weights(torch.stack(clamped), torch.stack(drawn))
        return dict(zip(KINDS, weights.tolist(), strict=True))

    def _likenesses(self, analysis: Analysis) -> CoupledPairs:
        words, tags, _ = analysis.tree
        return likenesses(words, tags, self.encoder.grammar.labels, analysis.brackets)

    def _scored(self, encoded: EncodedWords) -> Iterator[tuple[np.ndarray, Spans, Scores]]:
        """Batch by batch: the sentences' numbers, their spans, and the network's scores."""
        lengths = encoded.spellings.lengths
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            size = self.encoder.grammar.batch_size(int(lengths[order[0]]), self._device)
            size = int((lengths[order[:size]] >= _LEAST_FILLED * lengths[order[0]]).sum())
            rows, order = order[:size], order[size:]
            batch = encoded.batch(rows).to(self._device)
            yield rows, batch.spans, self.network(batch)

    @property
    def _device(self) -> torch.device:
        return self.network.rule_weights.device
