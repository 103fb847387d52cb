"""A network that predicts each next symbol, and the figures that its surprisals give."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.errors import InputError
from gramnet.nn.cells import Batch, ElmanCell
from gramnet.nn.network import Architecture, Network
from gramnet.sections import Width
from gramnet.sequences import Sequences

_POTENTIALS_AT_ONCE = 2**22
_STRINGS_AT_ONCE = 512
_MOST_UNTIED_SYMBOLS = 256
_UNTIED_WIDTH = 32  # of a symbol's vector


class LanguageArchitecture(Architecture):
    """A language model's `model` section."""

    embedding: Width | None  # type: ignore[assignment]  # None suits the alphabet.


class LanguageNetwork(Network):
    """The index after the last symbol's is the boundary: read first, and predicted last."""

    def __init__(self, architecture: LanguageArchitecture, symbols: int):
        # A rare word learns far sooner if one vector serves to read and to predict it.
        is_tied = architecture.embedding is None and symbols > _MOST_UNTIED_SYMBOLS
        width = architecture.units if is_tied else architecture.embedding or _UNTIED_WIDTH
        sized = architecture.model_copy(update={"embedding": width})
        super().__init__(sized, symbols + 1, symbolic=True, outputs=symbols + 1)
        self.boundary = symbols
        if is_tied:
            assert isinstance(self.embedding, nn.Embedding)
            self.embedding.weight = self.readout.weight
            if isinstance(self.cell, ElmanCell) and architecture.init_range is None:
                # These vectors are short, and the latest word tells most about the next.
                self.cell.input.weight.data.mul_(2)
                self.cell.recurrent.weight.data.diagonal().sub_(0.5)

    def framed(self, strings: Sequences) -> tuple[Sequences, np.ndarray]:
        """What is read, and for each of its values what should then be predicted."""
        read = np.insert(strings.values, strings.offsets[:-1], self.boundary)
        wanted = np.insert(strings.values, strings.offsets[1:], self.boundary)
        return Sequences.of_flat(read, strings.lengths + 1), wanted.astype(np.int64)

    @torch.no_grad()
    def surprisals(self, strings: Sequences) -> Sequences:
        """Minus the natural log probability of each symbol, and then of the end."""
        read, wanted = self.framed(strings)
        found = np.empty(len(wanted))
        for places, states in self._states(read):
            targets = torch.from_numpy(wanted[places]).to(states.device)
            losses = nn.functional.cross_entropy(self.potentials(states), targets, reduction="none")
            found[places] = losses.cpu().numpy()
        return Sequences(found, read.offsets)

    @torch.no_grad()
    def next_symbols(self, prefix: Sequences) -> np.ndarray:
        """[symbols + 1]: the probability of each symbol after one prefix, and then of the end."""
        states = self(Batch.of(self.framed(prefix)[0]).to(self.readout.weight.device))
        return self.potentials(states[-1:])[0].cpu().double().softmax(0).numpy()

    @torch.no_grad()
    def sample(self, count: int, rng: np.random.Generator, longest: int) -> list[list[int]]:
        """Independent strings. The lots come from the host, so a seed suits every device."""
        strings: list[list[int]] = [[] for _ in range(count)]
        for first in range(0, count, _STRINGS_AT_ONCE):
            rows = np.arange(first, min(first + _STRINGS_AT_ONCE, count))
            states = self.start().expand(len(rows), -1)
            symbols = torch.full((len(rows),), self.boundary, device=states.device)
            while len(rows):
                if len(strings[rows[0]]) > longest:
                    raise InputError(f"a draw passes the limit of {longest:,} symbols")
                states = self.step(states, symbols)
                bounds = self.potentials(states).float().softmax(1).cumsum(1)
                lots = torch.from_numpy(rng.random((len(rows), 1))).to(bounds) * bounds[:, -1:]
                symbols = (bounds[:, :-1] <= lots).sum(1)
                drawn = symbols.cpu().numpy()
                going = np.flatnonzero(drawn != self.boundary)
                rows, states, symbols = rows[going], states[going], symbols[going]
                for row, symbol in zip(rows.tolist(), drawn[going].tolist(), strict=True):
                    strings[row].append(symbol)
        return strings

    def _states(self, read: Sequences) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Places in `read.values` and the states there, in pieces that bound the memory."""
        rows = max(1, _POTENTIALS_AT_ONCE // (self.boundary + 1))
        for batch in Batch.in_order(read, _STRINGS_AT_ONCE):
            states = self(batch.to(self.readout.weight.device))[1:]
            for places, some in zip(batch.places.split(rows), states.split(rows), strict=True):
                yield places.numpy(), some


def log_probabilities(surprisals: Sequences) -> np.ndarray:
    """For each string, its end included."""
    return -np.add.reduceat(surprisals.values, surprisals.offsets[:-1])


def perplexity(surprisals: Sequences) -> float:
    """For each symbol, the end included."""
    return float(np.exp(surprisals.values.mean()))
