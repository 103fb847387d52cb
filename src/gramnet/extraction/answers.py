"""Reading a model's answers as labels, and naming what is wrong with them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any

import numpy as np
from torch import Tensor, nn

from gramnet.automata.io.tables import Label
from gramnet.errors import InputError
from gramnet.plurals import counted

MAX_LABELS = 1000
_DROPOUT = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.AlphaDropout)


class Labels:
    """Numbers the labels in the order in which the model first gives them."""

    def __init__(self) -> None:
        self._numbers: dict[Label, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Label]:
        return iter(self._numbers)

    def numbered(self, answer: Any, count: int) -> list[int]:
        """From what a model gives for `count` strings."""
        values = _listed(answer, count)
        try:
            return [self._numbers[value] for value in values]
        except (KeyError, TypeError):
            numbers = [self._numbers.setdefault(_label(v), len(self._numbers)) for v in values]
        if len(self) > MAX_LABELS:
            raise InputError(f"the model gives more than {MAX_LABELS:,} different labels")
        return numbers


def _listed(answer: Any, count: int) -> list[Any]:
    shape, strings = tuple(getattr(answer, "shape", (count,))), counted(count, "string")
    if count == 1 and not shape:  # `squeeze()` takes the batch's dimension too.
        return [answer]
    if len(shape) > 1 and shape != (count, 1):
        raise InputError(
            f"the model's answer for {strings} has the shape {list(shape)}: it must give one "
            "label for each, so take the argmax of scores"
        )
    if not shape or not isinstance(answer, Iterable) or isinstance(answer, str | Mapping | Set):
        raise InputError(
            f"the model gave a single {type(answer).__name__} for a list of {strings}: it "
            "must give a list with one label for each"
        )
    if hasattr(answer, "shape"):
        answer = (answer if isinstance(answer, Tensor) else np.asarray(answer)).reshape(-1).tolist()
    values = list(answer)
    if len(values) != count:
        labels = counted(len(values), "label")
        raise InputError(f"the model's answer has the wrong length: {labels} for {strings}")
    return values


def _label(value: Any) -> Label:
    if isinstance(value, Tensor | np.ndarray | np.generic) and math.prod(value.shape) == 1:
        value = value.item()
    if isinstance(value, float):
        if math.isnan(value):
            raise InputError("the model answered NaN, which is no label")
        if not value.is_integer():
            raise InputError(
                f"the model answered {value:.4g}, which is a score and no label: compare it with a "
                "threshold, or take the argmax"
            )
        return int(value)
    if isinstance(value, Tensor | np.ndarray | list | tuple):
        raise InputError(
            f"the model's answer has the wrong shape: {len(value)} values for one string, where it "
            "must give one label, so take the argmax of scores"
        )
    if not isinstance(value, int | str):
        advice = ", so wrap a match in bool()" if isinstance(value, re.Match | None) else ""
        raise InputError(
            f"the model answered {value!r:.80}: a label is a boolean, an integer or text{advice}"
        )
    return value


@contextmanager
def refusing_training_mode() -> Iterator[None]:
    """Stop at a torch module that would answer at random, wherever the model hides it."""

    def check(module: nn.Module, _: object) -> None:
        if module.training and (cause := _unsteady(module)):
            raise InputError(
                f"the model's {type(module).__name__} is in training mode, where {cause} changes "
                "its answers: call .eval() on the model first"
            )

    with nn.modules.module.register_module_forward_pre_hook(check):
        yield


def _unsteady(module: nn.Module) -> str | None:
    if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
        return "batch normalisation"
    drops = (
        (isinstance(module, _DROPOUT) and module.p)
        or (isinstance(module, nn.MultiheadAttention) and module.dropout)
        or (isinstance(module, nn.RNNBase) and module.num_layers > 1 and module.dropout)
    )
    return "dropout" if drops else None
