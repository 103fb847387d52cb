"""A network that predicts each next symbol of a string, and its end."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.nn.batch import Batch
from gramnet.nn.cells import ElmanCell
from gramnet.nn.network import Architecture, Network
from gramnet.sections import Width
from gramnet.sequences import Sequences

_POTENTIALS_AT_ONCE = 2**22
_STRINGS_AT_ONCE = 512
_MOST_UNTIED, _NARROW = 256, 32  # symbols, and the width of their vectors


class LanguageArchitecture(Architecture):
    embedding: Width | None  # type: ignore[assignment]  # None suits the alphabet.


class LanguageNetwork(Network):
    """The index after the last symbol's is the boundary: read first, and predicted last."""

    def __init__(self, architecture: LanguageArchitecture, symbols: int):
        # A rare word learns far sooner if one vector serves to read and to predict it.
        is_tied = architecture.embedding is None and symbols > _MOST_UNTIED
        width = architecture.units if is_tied else architecture.embedding or _NARROW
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

    def _states(self, read: Sequences) -> Iterator[tuple[np.ndarray, Tensor]]:
        rows = max(1, _POTENTIALS_AT_ONCE // (self.boundary + 1))
        for batch in Batch.in_order(read, _STRINGS_AT_ONCE):
            states = self(batch.to(self.readout.weight.device))[1:]
            for places, some in zip(batch.places.split(rows), states.split(rows), strict=True):
                yield places.numpy(), some


def log_probabilities(surprisals: Sequences) -> np.ndarray:
    return -np.add.reduceat(surprisals.values, surprisals.offsets[:-1])


def perplexity(surprisals: Sequences) -> float:
    """For each symbol, the end included."""
    return float(np.exp(surprisals.values.mean()))
