"""A parser learned from a treebank: from words, through the network and the machine, to results."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.errors import InputError
from gramnet.grammar.trees import Span
from gramnet.parser.boltzmann.preferences import check_preferences, strength_held
from gramnet.parser.by_blocks import parse_by_blocks
from gramnet.parser.request import Request
from gramnet.parser.results import Marginal, Parse, in_order
from gramnet.parser.sampling.settings import Sampling
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.encoder import EncodedWords, TreebankEncoder
from gramnet.tasks.treebank.likeness import KINDS, Likenesses, likenesses
from gramnet.tasks.treebank.network import Scores, SpanNetwork
from gramnet.tasks.treebank.span_layer import SpanLayer
from gramnet.tasks.treebank.span_machine import SpanMachine, Spans
from gramnet.tasks.treebank.weighted_draws import WeightedDraws
from gramnet.text.given_text import given_text

MAX_WORDS = 300
MAX_CHARACTERS = 10_000
LEAST_LISTED = 0.001  # of a marginal

_FEW_DRAWS = "not converged: the learned couplings put nearly all the weight on a few draws"
_EMPTY = Parse("", "impossible", reason="the sentence has no words", exact=True)


@dataclass(frozen=True)
class Calibration:
    """What is learned on held-out trees, after the network."""

    temperature: float = 1.0
    couplings: dict[str, float] = field(default_factory=dict)  # a weight for each of KINDS

    def __post_init__(self) -> None:
        if not self.temperature > 0 or (self.couplings and set(self.couplings) != set(KINDS)):
            raise ValueError("expected a positive temperature, and every kind of coupling or none")


class Scored(NamedTuple):
    """A batch of sentences after the network."""

    rows: list[int]
    spans: Spans
    scores: Scores


class Analysis(NamedTuple):
    """One sentence under the machine without couplings."""

    tags: Tensor  # [words, tags] log probabilities
    thresholds: Tensor  # [spans, units]
    brackets: Tensor  # [spans, brackets] probabilities
    log_partition: float
    tree: Bracketing


@dataclass(frozen=True, eq=False)
class LearnedParser:
    network: SpanNetwork
    encoder: TreebankEncoder
    calibration: Calibration

    def words(self, sentence: Any, place: str) -> list[str]:
        """Text is tokenised, unless it has been. A list of words stays as it is."""
        text = given_text(sentence, place)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"{place}: more than the limit of {MAX_CHARACTERS:,} characters")
        words = self.encoder.tokeniser.words(text) if isinstance(sentence, str) else text.split()
        if len(words) > MAX_WORDS:
            raise InputError(f"{place}: {len(words):,} words, more than the limit of {MAX_WORDS}")
        return words

    def encode(self, sentences: Sequence[Sequence[str]], cache: str | None = None) -> EncodedWords:
        return self.encoder.encode(sentences, self._device, cache)

    @torch.no_grad()
    def scored(self, encoded: EncodedWords) -> Iterator[Scored]:
        for chosen in encoded.by_length():
            batch = encoded.batch(chosen).to(self._device)
            yield Scored(chosen.tolist(), batch.spans, self.network(batch))

    @torch.no_grad()
    def analyses(
        self, sentences: Sequence[Sequence[str]], encoded: EncodedWords
    ) -> Iterator[tuple[int, Analysis]]:
        """Each after its sentence's number, in any order."""
        grammar = self.encoder.grammar
        for rows, spans, scores in self.scored(encoded):
            machine = self.network.machine(scores.thresholds, spans, self.calibration.temperature)
            brackets = machine.brackets()
            for row, tags, thresholds, own, log_partition, chains in zip(
                rows,
                scores.tags.split(spans.lengths.tolist()),
                spans.by_sentence(scores.thresholds),
                spans.by_sentence(brackets),
                machine.log_partition.tolist(),
                machine.best_chains(brackets),
                strict=True,
            ):
                names = tuple(grammar.tags[tag] for tag in tags.argmax(1).tolist())
                tree = Bracketing(tuple(sentences[row]), names, chains)
                yield row, Analysis(tags, thresholds, own, log_partition, tree)

    @torch.no_grad()
    def parse_batch(
        self,
        sentences: Sequence[Sequence[str]],
        request: Request,
        sampling: Sampling | None = None,
        cache: str | None = None,
    ) -> list[Parse]:
        """In order. Each result's `sentence` is its words."""
        started = time.perf_counter()
        for words in sentences:
            check_preferences(self._labels, len(words), request.biases, request.couplings)
        is_steered = request.readings or any(
            [*request.biases.values(), *request.couplings.values()]
        )
        rows = [row for row, words in enumerate(sentences) if words]
        spoken = [sentences[row] for row in rows]
        parses = [replace(_EMPTY, marginals=() if request.marginals else None)] * len(sentences)
        for at, analysis in self.analyses(spoken, self.encode(spoken, cache)):
            if is_steered:
                parses[rows[at]] = self._steered(analysis, request, sampling or Sampling())
            else:
                parses[rows[at]] = self._plain(analysis, request)
        seconds = (time.perf_counter() - started) / max(len(sentences), 1)
        return [
            replace(parse, sentence=" ".join(words), seconds=seconds)
            for words, parse in zip(sentences, parses, strict=True)
        ]

    def machine(self, analysis: Analysis) -> SpanMachine:
        spans = Spans.of(np.array([len(analysis.tags)])).to(self._device)
        return self.network.machine(analysis.thresholds, spans, self.calibration.temperature)

    def likenesses(self, analysis: Analysis) -> Likenesses:
        marginals = analysis.brackets[:, : len(self.encoder.grammar.labels)].cpu().numpy()
        return likenesses(analysis.tree.words, analysis.tree.tags, marginals)

    def _plain(self, analysis: Analysis, request: Request) -> Parse:
        """The tree with the most brackets expected to be right."""
        tree, brackets, errors = analysis.tree, analysis.brackets, None
        machine, parse, held = self.machine(analysis), Parse("", "parsed", exact=True), 0.0
        if couplings := self._learned_couplings(analysis):
            draws = WeightedDraws(machine, self.likenesses(analysis), request.seed)
            brackets, errors, converged = draws.estimate(
                brackets.new_tensor(self._weights), brackets
            )
            tree = tree._replace(chains=machine.best_chains(brackets)[0])
            held = strength_held(set(tree.phrases()), {}, couplings)
            reason = None if converged else _FEW_DRAWS
            parse = Parse("", "parsed", reason=reason, exact=False, converged=converged)
        derivation = machine.grammar.derivation(tree)
        assert derivation is not None
        units, rules = np.pad(derivation[0], ((0, 0), (1, 0))), derivation[1]
        weight = machine.log_weight(*(torch.tensor(x, device=self._device) for x in (units, rules)))
        energy = max(analysis.log_partition - weight.item(), 0.0) - held
        marginals = self._listed(machine.spans, brackets, errors) if request.marginals else None
        return replace(parse, tree=tree.tree(), energy=energy, marginals=marginals)

    def _steered(self, analysis: Analysis, request: Request, sampling: Sampling) -> Parse:
        """The likeliest tree, by a written grammar's own means."""
        grammar, words = self.encoder.grammar, list(analysis.tree.words)
        # A word keeps its likeliest tag, unless a preference names a tag of that word.
        given = analysis.tags.cpu().double().numpy()
        tags = np.where(np.arange(len(grammar.tags)) == given.argmax(1)[:, None], 0.0, -np.inf)
        for label, start, end in chain(request.biases, *request.couplings):
            if label in grammar.tags and end == start + 1:
                tags[start] = given[start]
        couplings = self._learned_couplings(analysis)
        for pair, strength in request.couplings.items():
            couplings[pair] = couplings.get(pair, 0.0) + strength
        (parse,) = parse_by_blocks(
            [self._layer.scored(self.machine(analysis), tags)],
            [partial(self._layer.tree, words)],
            request._replace(couplings=couplings),
            sampling,
        )
        assert parse is not None
        if parse.marginals is None:
            return parse
        listed = (m for m in parse.marginals if m.probability >= LEAST_LISTED)
        return replace(parse, marginals=tuple(m for m in listed if m.label in grammar.labels))

    def _learned_couplings(self, analysis: Analysis) -> dict[tuple[Span, Span], float]:
        if not self.calibration.couplings:
            return {}
        labels, (pairs, kinds) = self.encoder.grammar.labels, self.likenesses(analysis)
        return {
            ((labels[a], *one), (labels[b], *other)): float(strength)
            for ((a, *one), (b, *other)), strength in zip(
                pairs.tolist(), kinds @ self._weights, strict=True
            )
        }

    def _listed(
        self, spans: Spans, brackets: Tensor, errors: Tensor | None
    ) -> tuple[Marginal, ...]:
        labels = self.encoder.grammar.labels
        span, label = (brackets[:, : len(labels)] >= LEAST_LISTED).nonzero().T
        chances = brackets[span, label].double().round(decimals=6)
        stated = torch.zeros_like(chances) if errors is None else errors[span, label]
        columns = (x.tolist() for x in (spans.start[span], spans.end[span], chances, stated))
        return in_order(map(Marginal, (labels[number] for number in label.tolist()), *columns))

    @cached_property
    def _layer(self) -> SpanLayer:
        weights = self.network.rule_weights.detach().cpu().numpy() / self.calibration.temperature
        return SpanLayer(self.encoder.grammar, weights)

    @cached_property
    def _labels(self) -> frozenset[str]:
        return frozenset([*self.encoder.grammar.labels, *self.encoder.grammar.tags])

    @property
    def _weights(self) -> np.ndarray:
        return np.array([self.calibration.couplings[kind] for kind in KINDS])

    @property
    def _device(self) -> torch.device:
        return self.network.rule_weights.device
