"""The network that sets a learned parser's thresholds: Elman cells, run both ways over words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad, silu

from gramnet.chart.span_chart import Spans
from gramnet.nn.cells import Batch, ElmanCell, drive_of, unroll
from gramnet.nn.network import Architecture
from gramnet.sections import Width
from gramnet.sequences import Sequences
from gramnet.tasks.treebank.span_machine import SpanGrammar
from gramnet.tasks.treebank.tokeniser import Tokeniser
from gramnet.tasks.treebank.words import Spelling, WordVectors

_WIDTHS = 32  # Wider spans share one vector.
_RARE_THRESHOLD = -4.0  # of the units that share a symbol, before training


class SpanArchitecture(Architecture):
    """The `model` section of a treebank run. `units` counts those of one direction."""

    init_range: None = None
    layers: int = Field(ge=1, le=12)
    span_units: Width
    symbols: int = Field(ge=4, le=64)
    couplings: bool


class WordBatch(NamedTuple):
    """Sentences by time step, as in `Batch`."""

    steps: Batch  # whose inputs are the features of each word's spelling
    mirror: Tensor  # [steps] the step that is as far from its sentence's other end
    vectors: Tensor  # [steps, width] a language model's; of width 0 without one
    spans: Spans

    def to(self, device: torch.device) -> "WordBatch":
        mirror, vectors = (part.to(device, non_blocking=True) for part in self[1:3])
        return WordBatch(self.steps.to(device), mirror, vectors, self.spans.to(device))


class EncodedWords(NamedTuple):
    """The network's input for many sentences, from which batches are cut."""

    spellings: Sequences
    vectors: Sequences

    def batch(self, chosen: np.ndarray) -> WordBatch:
        """Of the sentences with these numbers."""
        steps = Batch.of(self.spellings, chosen)
        firsts = (steps.lengths.cumsum(0) - steps.lengths)[steps.owner]
        opposite = firsts + steps.lengths[steps.owner] - 1 - steps.time
        mirror = steps.by_sequence(torch.arange(len(firsts)))[opposite]
        vectors = torch.from_numpy(self.vectors.values[steps.places.numpy()]).float()
        return WordBatch(steps, mirror, vectors, Spans.of(self.spellings.lengths[chosen]))

    def rearranged(self, places: Sequence[Sequence[int]]) -> "EncodedWords":
        """New sentences, each made of the words at these places among all the words."""
        rows = Sequences.of(places)
        return EncodedWords(*(Sequences(part.values[rows.values], rows.offsets) for part in self))


@dataclass(frozen=True)
class TreebankEncoder:
    """All that a parser reads off its treebank before training."""

    grammar: SpanGrammar
    tokeniser: Tokeniser
    spelling: Spelling
    vectors: WordVectors | None

    def encode(
        self, sentences: Sequence[Sequence[str]], device: torch.device, cache: str | None = None
    ) -> EncodedWords:
        """A language model, if there is one, runs on `device` and keeps its vectors in `cache`."""
        spellings = self.spelling.encode(sentences)
        if self.vectors is None or not sentences:
            none = np.empty((len(spellings.values), 0), np.float16)
            return EncodedWords(spellings, Sequences(none, spellings.offsets))
        return EncodedWords(spellings, self.vectors.encode(sentences, device, cache))

    def new_network(self, architecture: SpanArchitecture) -> "SpanNetwork":
        """An untrained network for this grammar and these words."""
        width = 0 if self.vectors is None else self.vectors.width
        return SpanNetwork(architecture, self.grammar, len(self.spelling), width)


class Scores(NamedTuple):
    """What the network makes of a batch."""

    tags: Tensor  # [words, tags] log probabilities, one sentence after another
    thresholds: Tensor  # [spans, units]


class SpanNetwork(nn.Module):
    """Scores each word's tags from its state, and each span's units from those at its ends."""

    def __init__(
        self, architecture: SpanArchitecture, grammar: SpanGrammar, features: int, vector_width: int
    ):
        super().__init__()
        self.grammar, width, hidden = grammar, 2 * architecture.units, architecture.span_units
        self.embedding = nn.Embedding(features, architecture.embedding)
        self.vector_mean = nn.Buffer(torch.zeros(vector_width))
        self.vector_deviation = nn.Buffer(torch.ones(vector_width))
        self.entry = nn.Linear(architecture.embedding + vector_width, width)
        self.layers = nn.ModuleList(_BothWays(architecture) for _ in range(architecture.layers))
        self.norm = nn.LayerNorm(width)
        self.tagger = nn.Linear(width, len(grammar.tags))
        self.opening, self.closing = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.span_width = nn.Embedding(_WIDTHS, hidden)
        self.readout = nn.Linear(hidden, grammar.units)
        self.rule_weights = nn.Parameter(torch.zeros((grammar.symbols,) * 3))
        with torch.no_grad():
            self.embedding.weight.mul_(0.1)
            self.span_width.weight.zero_()
            self.readout.weight.mul_(0.1)
            self.readout.bias[grammar.symbols - 1 :] = _RARE_THRESHOLD

    def forward(self, batch: WordBatch, dropout: float = 0.0) -> Scores:
        steps, spans = batch.steps, batch.spans
        vectors = (batch.vectors - self.vector_mean) / self.vector_deviation
        spelling = embedding_bag(steps.inputs, self.embedding.weight, mode="sum")
        states = self.entry(_dropped(torch.cat([spelling, vectors], 1), dropout))
        for layer in self.layers:
            states = states + layer(states, batch, dropout)
        order = steps.by_sequence(torch.arange(len(states), device=states.device))
        states = _dropped(self.norm(states), dropout)

        # A boundary is the forward half of the word before it and the backward half of the next.
        forward, backward = states.chunk(2, 1)
        before = pad(forward, (0, 0, 1, 0)).index_select(0, steps.previous)
        after = pad(backward.index_select(0, batch.mirror), (0, 0, 1, 0))
        after = after.index_select(0, steps.previous[batch.mirror])
        first = (spans.lengths.cumsum(0) - spans.lengths)[spans.row]
        opening = self.opening(torch.cat([before, backward], 1))
        closing = self.closing(torch.cat([forward, after], 1))
        # A span's hidden layer sums three rows of this table, all in one pass.
        table = torch.cat([opening, closing, self.span_width.weight])
        rows = (
            order[first + spans.start],
            order[first + spans.end - 1] + len(order),
            (spans.end - spans.start).clamp(max=_WIDTHS - 1) + 2 * len(order),
        )
        hidden = embedding_bag(torch.stack(rows, 1), table, mode="sum").relu_()
        tags = self.tagger(states).index_select(0, order).log_softmax(1)
        return Scores(tags, self.readout(hidden))


class _BothWays(nn.Module):
    """A cell in each direction. A gate on their outputs, outside the recurrence, chooses what each
    word takes from them."""

    def __init__(self, architecture: SpanArchitecture):
        super().__init__()
        self.units, width = architecture.units, 2 * architecture.units
        self.norm, self.gate = nn.LayerNorm(width), nn.Linear(width, width)
        self.cells = nn.ModuleList(architecture.new_cell(width) for _ in range(2))
        for cell in self.cells:
            if isinstance(cell, ElmanCell):  # Near the identity, a state lasts some words.
                cell.recurrent.weight.data.mul_(0.3).diagonal().add_(0.5)

    def forward(self, states: Tensor, batch: WordBatch, dropout: float) -> Tensor:
        inputs = _dropped(self.norm(states), dropout)
        forward = self._outputs(self.cells[0], inputs, batch)
        backward = self._outputs(self.cells[1], inputs.index_select(0, batch.mirror), batch)
        both = torch.cat([forward, backward.index_select(0, batch.mirror)], 1)
        return both * silu(self.gate(inputs))

    def _outputs(self, cell: Any, inputs: Tensor, batch: WordBatch) -> Tensor:
        return unroll(cell, drive_of(cell, inputs), batch.steps, cell.state_size)[1:, : self.units]


def _dropped(values: Tensor, share: float) -> Tensor:
    """Dropout. torch's own draws its mask several times more slowly on a CPU."""
    return values * torch.rand_like(values).ge_(share).div_(1 - share) if share else values
