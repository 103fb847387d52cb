"""A recurrent cell between an input layer and two output units."""

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.networks.batch import Batch, Sequences
from gramnet.networks.cells import ElmanCell, GRUCell, LSTMCell
from gramnet.training.recipe import Architecture


class Network(nn.Module):
    """Output 0 stands for "grammatical" and output 1 for "ungrammatical". States start at zero.

    It reads vectors of `features` numbers or, if `symbolic`, one of `features` symbols.
    """

    def __init__(self, architecture: Architecture, features: int, symbolic: bool):
        super().__init__()
        self.architecture = architecture
        width, units = architecture.embedding if symbolic else features, architecture.units
        self.embedding = (
            nn.Embedding(features, width, padding_idx=-1) if symbolic else nn.Identity()
        )
        self.cell: ElmanCell | GRUCell | LSTMCell
        if architecture.cell == "elman":
            self.cell = ElmanCell(width, units, architecture.activation)
        else:
            self.cell = {"gru": GRUCell, "lstm": LSTMCell}[architecture.cell](width, units)
        self.readout = nn.Linear(units, 2)
        self.initialise()

    @torch.no_grad()
    def initialise(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Embedding | nn.RNNCellBase):
                layer.reset_parameters()
        if (limit := self.architecture.init_range) is not None:
            for parameter in self.parameters():
                parameter.uniform_(-limit, limit)
            for table in self.embedding.parameters():
                table[-1] = 0  # the unknown symbol
        elif isinstance(self.cell, ElmanCell):
            # Near the identity, a state outlasts the symbols that shouldn't change it.
            self.cell.recurrent.weight.mul_(0.5).diagonal().add_(0.8)
            # A wide input would drown that memory.
            self.cell.input.weight.mul_(min(1, self.cell.state_size / self.cell.input.in_features))
            for table in self.embedding.parameters():
                table.mul_(0.5)

    def start(self) -> Tensor:
        return self.readout.weight.new_zeros(self.cell.state_size)

    def step(self, states: Tensor, inputs: Tensor) -> Tensor:
        return self.cell(self.embedding(inputs), states)

    def potentials(self, states: Tensor) -> Tensor:
        return self.readout(states[:, : self.architecture.units])

    def forward(
        self,
        batch: Batch,
        noise: float = 0.0,
        dropout: float = 0.0,
        first_steps: Tensor | None = None,
    ) -> Tensor:
        """Every state, [1 + steps, state size], with dropout and uniform noise on the way in.

        No gradient passes to a sequence's steps before its entry in `first_steps`.
        """
        if isinstance(self.cell, ElmanCell) and first_steps is None:
            if isinstance(self.embedding, nn.Embedding) and not dropout:  # Project symbols once.
                symbols = torch.arange(self.embedding.num_embeddings, device=batch.inputs.device)
                drive = self.cell.input(self.embedding(symbols)).index_select(0, batch.inputs)
            else:
                drive = self.cell.input(self._vectors(batch, dropout))
            return self.cell.unroll(_shaken(drive, noise), batch)

        sizes, inputs = batch.sizes, _shaken(self._vectors(batch, dropout), noise)
        states = [self.start()[None]]
        state = states[0].expand(len(batch.labels), -1)
        steps = zip(sizes, inputs.split(sizes), batch.owner.split(sizes), strict=True)
        for time, (size, step_inputs, owners) in enumerate(steps):
            state = state[:size]
            if first_steps is not None:
                state = torch.where((first_steps[owners] == time)[:, None], state.detach(), state)
            state = self.cell(step_inputs, state)
            states.append(state)
        return torch.cat(states)

    def _vectors(self, batch: Batch, dropout: float) -> Tensor:
        return nn.functional.dropout(self.embedding(batch.inputs), dropout)

    @torch.no_grad()
    def final_potentials(self, sequences: Sequences) -> Tensor:
        """[sequences, 2], on the host."""
        batches = (batch.to(self.readout.weight.device) for batch in sequences.in_order())
        return torch.cat([self.potentials(self(batch)[batch.last]) for batch in batches]).cpu()

    def scores(self, sequences: Sequences) -> np.ndarray:
        return score(self.final_potentials(sequences)).numpy()


def score(potentials: Tensor) -> Tensor:
    """From 0 to 1, and over 0.5 where the "grammatical" unit is the more active."""
    return potentials.softmax(dim=1)[:, 0]


def _shaken(values: Tensor, deviation: float) -> Tensor:
    limit = deviation * 3**0.5
    return values + torch.empty_like(values).uniform_(-limit, limit) if deviation else values
