"""What extraction needs of a network, and running strings through it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.errors import InputError
from gramnet.sequences import Sequences


@runtime_checkable
class Recogniser(Protocol):
    """Anything with a start state, a step and a verdict. A state is one float vector."""

    def start(self) -> Tensor:
        """[dimensions]"""

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        """[batch, dimensions] and [batch] indices into the alphabet -> [batch, dimensions]"""

    def verdict(self, states: Tensor) -> Tensor:
        """[batch, dimensions] -> [batch] bool: whether a string that ends here is accepted"""


class TorchRecogniser:
    """A classifier built on `nn.RNN`, `nn.GRU` or `nn.LSTM`, of any depth, that starts at zero.

    `readout` takes the top layer's last output and gives one logit (above 0 accepts) or two (the
    larger second one accepts). `embedding` takes symbol indices; without it, they are one-hot.
    """

    def __init__(
        self,
        rnn: nn.RNNBase,
        readout: Callable[[Tensor], Tensor],
        embedding: Callable[[Tensor], Tensor] | None = None,
    ):
        if not isinstance(rnn, nn.RNNBase):
            raise InputError(f"expected an nn.RNN, nn.GRU or nn.LSTM, not {type(rnn).__name__}")
        if rnn.bidirectional:
            raise InputError("a bidirectional network has no state that reads left to right")
        self._rnn, self._readout, self._embedding = rnn, readout, embedding
        self._output_size = rnn.proj_size or rnn.hidden_size
        self._widths = [self._output_size] + [rnn.hidden_size] * isinstance(rnn, nn.LSTM)

    def start(self) -> Tensor:
        return next(self._rnn.parameters()).new_zeros(self._rnn.num_layers * sum(self._widths))

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        rnn = self._rnn
        with _evaluating(rnn, self._embedding):
            if self._embedding is None:
                inputs = nn.functional.one_hot(symbols, rnn.input_size).to(states.dtype)
            else:
                inputs = self._embedding(symbols)
            layers = states.unflatten(1, (rnn.num_layers, -1)).transpose(0, 1)
            parts = tuple(part.contiguous() for part in layers.split(self._widths, dim=2))
            is_lstm = len(parts) == 2
            _, after = rnn(inputs.unsqueeze(int(rnn.batch_first)), parts if is_lstm else parts[0])
        return (torch.cat(after, dim=2) if is_lstm else after).transpose(0, 1).flatten(1)

    def verdict(self, states: Tensor) -> Tensor:
        top = states.unflatten(1, (self._rnn.num_layers, -1))[:, -1, : self._output_size]
        with _evaluating(self._readout):
            logits = self._readout(top).reshape(len(states), -1)
        if logits.shape[1] > 2:
            raise InputError(f"the readout gives {logits.shape[1]} outputs; it must give 1 or 2")
        return logits[:, 0] > 0 if logits.shape[1] == 1 else logits[:, 1] > logits[:, 0]


@contextmanager
def _evaluating(*parts: object) -> Iterator[None]:
    """Turn dropout off, and leave the user's modules as they were."""
    layers = [m for part in parts if isinstance(part, nn.Module) for m in part.modules()]
    training = [layer for layer in layers if layer.training]
    for layer in training:
        layer.training = False
    try:
        yield
    finally:
        for layer in training:
            layer.training = True


@torch.no_grad()
def check_recogniser(recogniser: Recogniser, symbols: int) -> None:
    """Take one step on each symbol, to name a mistake in a user's network before any work."""
    if not isinstance(recogniser, Recogniser):
        raise InputError(
            f"a {type(recogniser).__name__} lacks start, step or verdict: wrap a torch network in "
            "gramnet.TorchRecogniser"
        )
    try:
        states = recogniser.start().repeat(symbols, 1)
        after = recogniser.step(states, torch.arange(symbols, device=states.device))
        verdicts = recogniser.verdict(after)
    except (IndexError, RuntimeError) as error:
        raise InputError(f"the network fails on an alphabet of {symbols}: {error}") from error
    if after.shape != states.shape or not after.isfinite().all():
        raise InputError(f"step must give finite states of shape [batch, {states.shape[1]}]")
    if verdicts.shape != (symbols,) or verdicts.dtype != torch.bool:
        raise InputError("verdict must give booleans of shape [batch]")


def _walk(
    recogniser: Recogniser, strings: Sequences, states: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Advance `states` in place. After each step, yield the rows that moved and their states."""
    order = np.argsort(-strings.lengths, kind="stable")
    rows = torch.from_numpy(order).to(states.device)
    columns = torch.from_numpy(strings[order].padded().T.astype(np.int64)).to(states.device)
    running = states[rows]
    sizes = (len(strings) - np.bincount(strings.lengths).cumsum()[:-1]).tolist()
    for column, size, going_on in zip(columns, sizes, [*sizes[1:], 0], strict=False):
        running = recogniser.step(running[:size], column[:size])
        states[rows[going_on:size]] = running[going_on:]
        yield rows[:size], running


@torch.no_grad()
def judge(recogniser: Recogniser, strings: Sequences, starts: Tensor | None = None) -> np.ndarray:
    """The verdict on each string, read from the start state or from its own row of `starts`."""
    states = recogniser.start().repeat(len(strings), 1) if starts is None else starts.clone()
    for _ in _walk(recogniser, strings, states):
        pass
    return recogniser.verdict(states).cpu().numpy()


@torch.no_grad()
def visited_states(recogniser: Recogniser, strings: Sequences) -> Tensor:
    """The state after each symbol, [symbols, dimensions], string by string."""
    states = recogniser.start().repeat(len(strings), 1)
    offsets = torch.from_numpy(strings.offsets[:-1]).to(states.device)
    visited = states.new_empty(int(strings.lengths.sum()), states.shape[1])
    for time, (rows, running) in enumerate(_walk(recogniser, strings, states)):
        visited[offsets[rows] + time] = running
    return visited
