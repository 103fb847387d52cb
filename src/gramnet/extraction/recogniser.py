"""A model whose hidden states are at hand, and running strings through it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.sequences import Sequences

TensorFunction = Callable[[Tensor], Tensor]

_PROBES = 64  # random inputs, on which a readout is checked


@runtime_checkable
class Recogniser(Protocol):
    """Anything with a start state, a step and a verdict. A state is one float vector.

    `extract` clusters such a model's states. `TorchRecogniser` is one.

    Example:
        class Parity:  # of the symbols 1
            start = staticmethod(lambda: torch.zeros(1))
            step = staticmethod(lambda states, symbols: (states + symbols[:, None]) % 2)
            verdict = staticmethod(lambda states: states[:, 0] == 0)
    """

    def start(self) -> Tensor:
        """[dimensions]"""

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        """[batch, dimensions] and [batch] indices into the alphabet -> [batch, dimensions]"""

    def verdict(self, states: Tensor) -> Tensor:
        """[batch, dimensions] -> [batch] booleans or integers: the label of a string ending here"""


class TorchRecogniser:
    """A classifier built on `nn.RNN`, `nn.GRU` or `nn.LSTM`, of any depth.

    Args:
        rnn: The recurrent layers. They must read left to right.
        readout: A module or function, or a list of them to apply in order. It gives one logit
            (above 0 accepts), two (the larger second one accepts), or one for each label. Leave
            out a last sigmoid or argmax.
        embedding: From symbols' indices to vectors. Without it, they are one-hot.
        begin, end: The indices of markers that the network reads around each string.
        start: A learned first state, [layers, size], or a pair of them for an LSTM.
        layers: "top" gives the readout the top layer's last output, and "all" every layer's, side
            by side from the bottom up.
        forward: The classifier as a function that `extract` would take. Extraction compares the
            two on some of the strings, and stops if they disagree.

    Example:
        extract(TorchRecogniser(model.gru, model.head, model.embedding), alphabet, strings)
    """

    def __init__(
        self,
        rnn: nn.RNNBase,
        readout: TensorFunction | Sequence[TensorFunction],
        embedding: TensorFunction | None = None,
        *,
        begin: int | None = None,
        end: int | None = None,
        start: Tensor | tuple[Tensor, Tensor] | None = None,
        layers: Literal["top", "all"] = "top",
        forward: Callable[[list[tuple[str, ...]]], Any] | None = None,
    ):
        if not isinstance(rnn, nn.RNNBase):
            raise InputError(f"expected an nn.RNN, nn.GRU or nn.LSTM, not {type(rnn).__name__}")
        if rnn.bidirectional:
            raise InputError(
                "a bidirectional network has no state that reads left to right: give extract a "
                "function from a list of strings to their labels"
            )
        if layers not in ("top", "all"):
            raise InputError(f"layers must be 'top' or 'all', not {layers!r}")
        self._readout = [*readout] if isinstance(readout, Sequence | nn.ModuleList) else [readout]
        optional = [part for part in (embedding, forward) if part is not None]
        if not all(map(callable, self._readout + optional)):
            raise InputError("readout, embedding and forward must be modules or functions")
        self._rnn, self._embedding, self._layers, self.forward = rnn, embedding, layers, forward
        self.begin = None if begin is None else whole_number(begin, "begin", least=0)
        self.end = None if end is None else whole_number(end, "end", least=0)
        self._output_size = rnn.proj_size or rnn.hidden_size
        self._widths = [self._output_size] + ([rnn.hidden_size] if isinstance(rnn, nn.LSTM) else [])
        self._start = None if start is None else self._checked_start(start)

    def start(self) -> Tensor:
        """The state of all layers after any `begin`, [dimensions]."""
        state = next(self._rnn.parameters()).new_zeros(1, self._rnn.num_layers * sum(self._widths))
        if self._start is not None:
            parts = [part.detach().reshape(self._rnn.num_layers, -1) for part in self._start]
            state = torch.cat(parts, dim=1).reshape(1, -1).to(state)
        return self._after(self.begin, state)[0]

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        """The next states. Each holds every layer's output and, in an LSTM, its cell after that."""
        layers = states.unflatten(1, (self._rnn.num_layers, -1)).transpose(0, 1)
        parts = tuple(part.contiguous() for part in layers.split(self._widths, dim=2))
        is_lstm, embed = len(parts) == 2, self._embedding
        with evaluating(self._rnn, embed):
            if embed is None:
                inputs = nn.functional.one_hot(symbols, self._rnn.input_size).to(states.dtype)
            else:
                inputs = embed(symbols)
            _, after = self._rnn(
                inputs.unsqueeze(int(self._rnn.batch_first)), parts if is_lstm else parts[0]
            )
        return (torch.cat(after, dim=2) if is_lstm else after).transpose(0, 1).flatten(1)

    def verdict(self, states: Tensor) -> Tensor:
        """The label of a string that ends in each state, after any `end`."""
        by_layer = self._after(self.end, states).unflatten(1, (self._rnn.num_layers, -1))
        outputs = by_layer[:, :, : self._output_size]
        logits = self._logits(outputs)
        if logits.isnan().any():
            raise InputError("the network's readout gives NaN")
        if logits.shape[1] == 1 and not logits.is_floating_point() and (logits > 1).any():
            raise InputError(
                "the readout gives whole numbers above 1, where logits are expected: leave out "
                "the argmax"
            )
        if logits.shape[1] > 2:
            return logits.argmax(1)
        return logits[:, 0] > 0 if logits.shape[1] == 1 else logits[:, 1] > logits[:, 0]

    @torch.no_grad()
    def check_readout(self) -> None:
        """Refuse one that gives a probability: read as a logit, it would accept every string."""
        shape = (_PROBES, self._rnn.num_layers, self._output_size)
        outputs = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        # Inputs of growing size would drive a logit out of that range.
        outputs *= torch.logspace(-1, 3, _PROBES)[:, None, None]
        logits = self._logits(outputs.to(self.start())).float()
        is_bounded = logits.shape[1] == 1 and ((logits >= 0) & (logits <= 1)).all()
        if is_bounded and logits.frac().any():
            raise InputError(
                "the readout gives only numbers from 0 to 1, where a logit is expected, so it "
                "would accept every string: leave out the last sigmoid"
            )

    def _logits(self, outputs: Tensor) -> Tensor:
        """[batch, layers, size] -> [batch, logits]"""
        logits = outputs.flatten(1) if self._layers == "all" else outputs[:, -1]
        with evaluating(*self._readout):
            for layer in self._readout:
                logits = layer(logits)
        return logits.reshape(len(outputs), -1)

    def _after(self, marker: int | None, states: Tensor) -> Tensor:
        if marker is None:
            return states
        return self.step(states, torch.full((len(states),), marker, device=states.device))

    def _checked_start(self, start: Any) -> list[Tensor]:
        parts = list(start) if isinstance(start, tuple | list) else [start]
        sizes = [part.numel() if isinstance(part, Tensor) else None for part in parts]
        if sizes != [self._rnn.num_layers * width for width in self._widths]:
            shapes = " and ".join(f"[{self._rnn.num_layers}, {width}]" for width in self._widths)
            kind = "a pair of tensors" if len(self._widths) == 2 else "a tensor"
            raise InputError(f"start must be {kind} of shape {shapes}, for one string")
        return parts


@contextmanager
def evaluating(*parts: object) -> Iterator[None]:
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
    try:
        states = recogniser.start().repeat(symbols, 1)
        after = recogniser.step(states, torch.arange(symbols, device=states.device))
        verdicts = recogniser.verdict(after)
    except (IndexError, RuntimeError) as error:
        raise InputError(f"the network fails on an alphabet of {symbols}: {error}") from error
    if not isinstance(after, Tensor) or after.shape != states.shape or not after.isfinite().all():
        raise InputError(
            f"step must give finite states, with no NaN, of shape [batch, {states.shape[1]}]"
        )
    is_tensor = isinstance(verdicts, Tensor)
    if not is_tensor or verdicts.shape != (symbols,) or verdicts.is_floating_point():
        raise InputError("verdict must give booleans or integers, in a tensor of shape [batch]")


def _walk(
    recogniser: Recogniser, strings: Sequences, states: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Read the strings from `states`, and leave the last states there.

    After each step, yield the strings that are still being read, and their states. They are sorted
    by length, so those are always the first few.
    """
    order = np.argsort(-strings.lengths, kind="stable")
    rows = torch.from_numpy(order).to(states.device)
    symbols = torch.from_numpy(strings.values.astype(np.int64)).to(states.device)
    starts = torch.from_numpy(strings.offsets[order]).to(states.device)
    running = states[rows]
    sizes = (len(strings) - np.bincount(strings.lengths).cumsum()).tolist()
    for time in range(len(sizes) - 1):
        size, going_on = sizes[time : time + 2]
        running = recogniser.step(running[:size], symbols[starts[:size] + time])
        if going_on < size:
            states[rows[going_on:size]] = running[going_on:]
        yield rows[:size], running


@torch.no_grad()
def judge(recogniser: Recogniser, strings: Sequences, starts: Tensor | None = None) -> np.ndarray:
    """The verdict on each string, read from the start state or from its own row of `starts`."""
    states = recogniser.start().repeat(len(strings), 1) if starts is None else starts.clone()
    for _ in _walk(recogniser, strings, states):
        pass
    if states.isnan().any():
        raise InputError("the network's state becomes NaN on some strings")
    return recogniser.verdict(states).cpu().numpy()


@torch.no_grad()
def hidden_states(recogniser: Recogniser, strings: Sequences) -> Tensor:
    """The state after each symbol, [symbols, dimensions], string by string."""
    states = recogniser.start().repeat(len(strings), 1)
    offsets = torch.from_numpy(strings.offsets[:-1]).to(states.device)
    visited = states.new_empty(int(strings.lengths.sum()), states.shape[1])
    for time, (rows, running) in enumerate(_walk(recogniser, strings, states)):
        visited[offsets[rows] + time] = running
    return visited
