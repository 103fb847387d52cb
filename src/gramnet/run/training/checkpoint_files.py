"""What a training leaves behind: its checkpoints, and the record that they hold.

A checkpoint holds tensors and plain values only, so reading one runs no code. Opening a run needs
this module, so it doesn't import Lightning, which is slow to load.
"""

import io
import random
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from gramnet.errors import InputError
from gramnet.files import replacing

Checkpoint = dict[str, Any]
Module = TypeVar("Module", bound=nn.Module)


@dataclass
class Record:
    """The curves, and all that a resumed training needs to decide as an unbroken one would.

    The fields' names are part of the stored format. A *merit* is what a module's `rank` gave.
    """

    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)  # (epoch, value)
    best_merit: list[float] = field(default_factory=list)  # over all attempts
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)  # none without validation
    best_is_taught: bool = False
    attempt_merit: list[float] = field(default_factory=list)  # the best of this attempt
    idle_rounds: int = 0  # since this attempt's best
    perfect_rounds: int = 0  # in a row
    finished: bool = False
    seconds: float = 0.0

    @property
    def last_epoch(self) -> int:
        return max(points[-1][0] for points in self.curves.values())

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "Record":
        return cls(**checkpoint["callbacks"]["supervisor"])


def best_of(last: Checkpoint) -> Checkpoint:
    """A finished training's last checkpoint, with the weights that validation chose."""
    return last | {"state_dict": Record.of(last).best_weights or last["state_dict"]}


def is_same(one: Any, other: Any) -> bool:
    """Whether two entries of a state_dict are equal. A user's cell may add plain values."""
    return torch.equal(one.cpu(), other.cpu()) if torch.is_tensor(one) else repr(one) == repr(other)


def as_file(checkpoint: Checkpoint) -> io.BytesIO:
    """The checkpoint as a file in memory."""
    torch.save(_without_numpy(checkpoint), file := io.BytesIO())
    return file


def _without_numpy(value: Any) -> Any:
    """A NumPy number, as from a grid of settings, would make a checkpoint unsafe to load."""
    if type(value) is dict:
        return {key: _without_numpy(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(_without_numpy, value))
    return value.item() if isinstance(value, np.generic) else value


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    # Left to write the file, torch would report a full disk as "unexpected pos".
    with replacing(path) as scratch:
        scratch.write_bytes(as_file(checkpoint).getbuffer())


def read_checkpoint(file: Path | io.BytesIO) -> Checkpoint:
    """The checkpoint, with its tensors on the host."""
    name = file if isinstance(file, Path) else "the checkpoint"
    try:
        with zipfile.ZipFile(file) as archive:  # torch doesn't verify the checksums.
            if archive.testzip() is not None:
                raise ValueError("a checksum fails")
        if not isinstance(file, Path):
            file.seek(0)
        return torch.load(file, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    except UnpicklingError as error:
        raise InputError(
            f"{name}: holds more than tensors and plain values; the state_dict of a cell, "
            "optimiser, schedule or callback may hold nothing else"
        ) from error
    except (ValueError, RuntimeError, zipfile.BadZipFile) as error:
        raise InputError(f"{name}: damaged: {str(error).splitlines()[0]}") from error


def restored(make: Callable[[], Module], checkpoint: Checkpoint) -> Module:
    """A new network from `make`, with the weights of the trained module's `network`."""
    with keeping_random_state():
        network = make()
    try:
        weights = checkpoint["state_dict"].items()
        network.load_state_dict(
            {k.removeprefix("network."): v for k, v in weights if k.startswith("network.")}
        )
    except (RuntimeError, KeyError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"the stored weights don't fit the network: {cause}") from error
    return network.eval()


@contextmanager
def keeping_random_state(device: torch.device | None = None) -> Iterator[None]:
    """Put the caller's random generators back afterwards: Python's, NumPy's and torch's."""
    pythons, numpys = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([device.index or 0] if device and device.type == "cuda" else []):
            yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)
