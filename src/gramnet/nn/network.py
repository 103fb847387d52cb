"""A network: a recurrent cell between an input layer and a layer of output units."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.errors import InputError
from gramnet.nn.cells import (
    CELLS,
    Batch,
    ElmanCell,
    GRUCell,
    LSTMCell,
    check_users_cell,
    drive_of,
    full_precision,
    unroll,
)
from gramnet.parts import Part, made, maker_of, one_of
from gramnet.sections import Positive, Section, Width
from gramnet.sequences import Sequences

# Where a user names one of torch's cells, ours is the same cell with its step in two parts.
_OUR_VERSION: dict[Any, Any] = {nn.GRUCell: GRUCell, nn.LSTMCell: LSTMCell}


class Architecture(Section):
    """The `model` section of the config."""

    cell: Annotated[Part, one_of(CELLS)]
    activation: Literal["logistic", "tanh"]
    units: Width
    embedding: Width = 32  # the width of a symbol's vector, where the input is symbols
    init_range: Positive | None  # weights uniform in [-r, r]; None suits tanh

    def new_cell(self, input_size: int) -> Any:
        """The cell, with a `state_size`. The first `units` numbers of a state are its output."""
        maker = maker_of(self.cell, CELLS)
        if not getattr(maker, "keywords", None):
            maker = getattr(maker, "func", maker)
            maker = _OUR_VERSION.get(maker, maker)
        options = {"activation": self.activation} if maker is ElmanCell else {}
        make = partial(made, maker, "model.cell", input_size, self.units, **options)
        cell = make()
        if not isinstance(cell, nn.Module):
            raise InputError(f"model.cell: expected a torch module, not {type(cell).__name__}")
        if not hasattr(cell, "state_size"):
            cell.state_size = self.units  # type: ignore[assignment]
        if not isinstance(self.cell, str):
            with torch.random.fork_rng(devices=[]), full_precision():
                check_users_cell(cell, make(), input_size)
        return cell


class Network(nn.Module):
    """It reads vectors of `features` numbers or, if `symbolic`, one of `features` symbols.

    States start at zero. A classifier has an output for each label, the last label's first. So, as
    in Roa and Nino's network, output 0 is "grammatical" and 1 "ungrammatical".
    """

    def __init__(self, architecture: Architecture, features: int, symbolic: bool, outputs: int = 2):
        super().__init__()
        self.architecture = architecture
        self._input_size = width = architecture.embedding if symbolic else features
        self.embedding = (
            nn.Embedding(features, width, padding_idx=-1) if symbolic else nn.Identity()
        )
        self.cell = architecture.new_cell(width)
        self.readout = nn.Linear(architecture.units, outputs)
        self.initialise()

    @torch.no_grad()
    def initialise(self) -> None:
        """Draw new weights."""
        is_ours = self._has_our_cell
        for layer in self.modules() if is_ours else (self.embedding, self.readout):
            if isinstance(layer, nn.Linear | nn.Embedding | nn.RNNCellBase):
                layer.reset_parameters()
        if not is_ours:  # Its constructor knows how its weights should start.
            self.cell.load_state_dict(self.architecture.new_cell(self._input_size).state_dict())
        if (limit := self.architecture.init_range) is not None:
            for parameter in self.parameters():
                if parameter.requires_grad:
                    parameter.uniform_(-limit, limit)
            for table in self.embedding.parameters():
                table[-1] = 0  # the unknown symbol
        elif isinstance(self.cell, ElmanCell):
            # Near the identity, a state outlasts the symbols that shouldn't change it.
            self.cell.recurrent.weight.mul_(0.5).diagonal().add_(0.8)
            # A wide input would drown that memory.
            self.cell.input.weight.mul_(min(1, self.architecture.units / self._input_size))
            for table in self.embedding.parameters():
                table.mul_(0.5)

    @property
    def _has_our_cell(self) -> bool:
        return type(self.cell) in CELLS.values()

    def start(self) -> Tensor:
        """The state before the first input."""
        return self.readout.weight.new_zeros(self.cell.state_size)

    @full_precision()
    def step(self, states: Tensor, inputs: Tensor) -> Tensor:
        """Each state after one more input, [batch, state size]."""
        return self.cell(self.embedding(inputs), states)

    @full_precision()
    def potentials(self, states: Tensor) -> Tensor:
        """The output units' sums, before any activation, [batch, outputs]."""
        return self.readout(states[:, : self.architecture.units])

    @full_precision()
    def forward(
        self,
        batch: Batch,
        noise: float = 0.0,
        dropout: float = 0.0,
        first_steps: Tensor | None = None,
    ) -> Tensor:
        """Every state, [1 + steps, state size], with dropout on inputs and noise on potentials.

        No gradient passes to a sequence's steps before its entry in `first_steps`.
        """
        if isinstance(self.embedding, nn.Embedding) and self._has_our_cell and not dropout:
            # Project each symbol once.
            symbols = torch.arange(self.embedding.num_embeddings, device=batch.inputs.device)
            drive = drive_of(self.cell, self.embedding(symbols)).index_select(0, batch.inputs)
        else:
            vectors = nn.functional.dropout(self.embedding(batch.inputs), dropout)
            drive = drive_of(self.cell, vectors)
        if noise:
            limit = noise * 3**0.5
            drive = drive + torch.empty_like(drive).uniform_(-limit, limit)
        return unroll(self.cell, drive, batch, self.cell.state_size, first_steps)

    @torch.no_grad()
    def final_potentials(self, sequences: Sequences) -> Tensor:
        """The potentials after each sequence's last step, [sequences, outputs], on the host."""
        batches = (batch.to(self.readout.weight.device) for batch in Batch.in_order(sequences))
        return torch.cat([self.potentials(self(batch)[batch.last]) for batch in batches]).cpu()

    def chances(self, sequences: Sequences) -> np.ndarray:
        """[sequences, labels]: each label's probability."""
        return self.final_potentials(sequences).softmax(dim=1).flip(1).numpy()


def label_numbers(potentials: Tensor) -> Tensor:
    """For each row, the label whose output is the most active."""
    return potentials.flip(1).argmax(dim=1)
