"""A model whose states are at hand, and running strings through it."""

from collections.abc import Iterator
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from gramnet.errors import InputError
from gramnet.extraction.torch_recogniser import TorchRecogniser
from gramnet.sequences import Sequences


@runtime_checkable
class Recogniser(Protocol):
    """Anything with a start state, a step and a verdict. A state is one float vector."""

    def start(self) -> Tensor:
        """[dimensions]"""

    def step(self, states: Tensor, symbols: Tensor) -> Tensor:
        """[batch, dimensions] and [batch] indices into the alphabet -> [batch, dimensions]"""

    def verdict(self, states: Tensor) -> Tensor:
        """[batch, dimensions] -> [batch] booleans or integers: the label of a string ending here"""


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
    """Advance `states` in place. After each step, yield the rows that moved and their states."""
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
    if type(recogniser) is TorchRecogniser:  # A subclass may step in its own way.
        states = recogniser._read(states, strings)
    else:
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
