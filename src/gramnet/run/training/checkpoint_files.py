"""Checkpoints as files. They hold tensors and plain values only, so reading one runs no code."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from pickle import UnpicklingError
from typing import IO, Any, TypeVar

import torch
from torch import nn

from gramnet.errors import InputError
from gramnet.files import replacing
from gramnet.run.training.random_state import keeping_random_state

Checkpoint = dict[str, Any]
Module = TypeVar("Module", bound=nn.Module)


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    with replacing(path) as scratch:
        torch.save(checkpoint, scratch)


def read_checkpoint(file: Path | IO[bytes]) -> Checkpoint:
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
    """A new network with the weights of the trained module's `network`."""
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
