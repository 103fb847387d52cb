"""Training a network to judge sentences."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.errors import InputError
from gramnet.nn.cells import Batch
from gramnet.nn.network import Architecture, Network, label_numbers
from gramnet.run.training.module import Metrics, TrainingModule
from gramnet.tasks.classifier.data import LabelledSequences, balanced_accuracy
from gramnet.tasks.classifier.equations import (
    first_trained_step,
    kernel_epochs,
    output_units,
    squared_error,
)
from gramnet.tasks.classifier.settings import ClassifierTraining
from gramnet.tasks.classifier.teacher import Teaching, teach

NO_HINT = -100  # what torch's cross-entropy ignores
_MOST_HINTED_SYMBOLS = 1000  # Past that, predicting them would cost more than all the rest.
_STALLED_BELOW = 0.999  # training accuracy
_KERNEL_UPDATES = 40_000  # in one call, where nothing needs to happen between rounds


class LabelledBatch(NamedTuple):
    steps: Batch
    wanted: Tensor  # [sequences] output units
    weights: Tensor  # [sequences] that make all labels count alike
    hints: Tensor  # [steps] a class for each state to predict, or NO_HINT


def with_next_symbols(data: LabelledSequences, end: int, labels: int = 2) -> LabelledSequences:
    """Ask each state for the next symbol, or `end` (Elman 1991). Of two labels, only the good."""
    lengths = data.sequences.lengths
    hints = np.roll(data.sequences.values.astype(np.int64), -1)
    hints[data.sequences.offsets[1:][lengths > 0] - 1] = end
    return replace(
        data, hints=np.where(np.repeat((data.labels > 0) | (labels > 2), lengths), hints, NO_HINT)
    )


class ClassifierModule(TrainingModule):
    """With `use_kernel`, the paper's compiled kernel makes the updates that autograd would.

    Its epoch takes less time than Lightning's bookkeeping for one. So unless a user's callback is
    watching, which needs an epoch to be an epoch, it makes many in one of Lightning's.
    """

    settings: ClassifierTraining

    def __init__(
        self,
        architecture: Architecture,
        settings: ClassifierTraining,
        features: int,
        train: LabelledSequences,
        validation: LabelledSequences | None = None,
        *,
        labels: int = 2,
        seed: int = 0,
        use_kernel: bool = False,
    ):
        super().__init__(settings, seed, len(train))
        symbolic = train.sequences.values.ndim == 1
        is_hinted = bool(settings.hint_weight) and features <= _MOST_HINTED_SYMBOLS
        self._train = with_next_symbols(train, features, labels) if is_hinted else train
        self._validation, self._teaching = validation, Teaching()
        if settings.teacher and validation is not None:
            self._teaching = teach(train, validation, features, seed)
        with self.seeded():
            self.network = Network(architecture, features, symbolic, labels)
            size, states = self.network.cell.state_size, self._teaching.states
            self.hint_readout = nn.Linear(size, features + 1) if is_hinted else None
            self.state_readout = nn.Linear(size, states) if states else None
        self._labels, sizes = labels, np.bincount(train.labels, minlength=labels).clip(1)
        self._label_weights = (len(train) / labels / sizes).astype(np.float32)
        self.attempts, self._use_kernel = settings.attempts, use_kernel
        if use_kernel:
            self.epoch_steps = 1

    @property
    def _pool(self) -> LabelledSequences:
        """In a taught attempt the lessons replace the training set, in epochs of the same size."""
        return (self.progress.taught and self._teaching.lessons) or self._train

    def epoch_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        order = rng.permutation(len(self._pool))[: self.examples]
        return np.array_split(order, self.epoch_steps)

    def batch(self, chosen: np.ndarray) -> LabelledBatch:
        pool = self._pool
        steps, labels = Batch.of(pool.sequences, chosen), pool.labels[chosen].astype(np.int64)
        places = steps.places.numpy()
        hints = np.full(len(places), NO_HINT) if pool.hints is None else pool.hints[places]
        columns = output_units(labels, self._labels), self._label_weights[labels], hints
        return LabelledBatch(steps, *map(torch.from_numpy, columns))

    def loss(self, batch: LabelledBatch) -> tuple[Tensor, Tensor]:
        steps, wanted, weights, hints = batch
        settings = self.settings
        states = self.network(
            steps, settings.noise, settings.dropout, self._first_steps(steps.lengths)
        )
        potentials = self.network.potentials(states.index_select(0, steps.last))
        if settings.loss == "squared":
            losses = squared_error(potentials, wanted)
        else:
            losses = nn.functional.cross_entropy(potentials, wanted, reduction="none")
        loss = (losses * weights if settings.balance else losses).mean()
        # The hints are each next symbol or, in a taught attempt, the teacher's states.
        readout, weight = self.hint_readout, settings.hint_weight
        if self.progress.taught:
            readout, weight = self.state_readout, 1.0
        if readout is not None:
            missed = nn.functional.cross_entropy(readout(states[1:]), hints, reduction="sum")
            loss = loss + weight * missed / ((hints != NO_HINT).sum() + 1)
        return loss, torch.cat([potentials.detach(), wanted[:, None]], dim=1)

    def training_metrics(self, outputs: Tensor) -> dict[str, Tensor]:
        if self._use_kernel:  # a row for each epoch
            return dict(zip(("train/error", "train/accuracy"), outputs.mean(0), strict=True))
        potentials, wanted = outputs[:, :-1], outputs[:, -1].long()
        is_right = label_numbers(potentials) == self._labels - 1 - wanted
        return {
            "train/error": squared_error(potentials, wanted).mean(),
            "train/accuracy": is_right.float().mean(),
        }

    def validate(self) -> Metrics:
        if self._validation is None:
            return {}
        potentials = self.network.final_potentials(self._validation.sequences)
        labels = self._validation.labels
        wanted = torch.from_numpy(output_units(labels, self._labels))
        loss = nn.functional.cross_entropy(potentials, wanted)
        accuracy = balanced_accuracy(label_numbers(potentials).numpy(), labels)
        return {"val/balanced_accuracy": accuracy, "val/loss": loss.item()}

    def rank(self, figures: Metrics) -> list[float]:
        return [figures["val/balanced_accuracy"], figures["train/accuracy"], -figures["val/loss"]]

    def is_perfect(self, figures: Metrics) -> bool:
        return figures["val/balanced_accuracy"] == figures["train/accuracy"] == 1

    def tries_again(self, figures: Metrics, best_rank: list[float]) -> bool:
        progress = self.progress
        # The teacher fits the training set, so it also wins a tie with a network that doesn't.
        teacher_is_ahead = [self._teaching.accuracy, 1.0] > best_rank[:2]
        unfitted = figures["train/accuracy"] < _STALLED_BELOW
        stalled = unfitted and best_rank[0] < 1 and not progress.taught
        if not (stalled or teacher_is_ahead):
            return False
        self.restart()
        progress.taught = teacher_is_ahead
        with self.seeded():
            self.network.initialise()
            if self.hint_readout is not None:
                self.hint_readout.reset_parameters()
        return True

    def steps(self) -> Iterator[Any]:
        """The kernel's one step is the order of the sentences, [epochs, sentences]."""
        if not self._use_kernel:
            yield from super().steps()
            return
        epochs = 1 if self.has_user_callbacks else self.round_epochs
        if not self.has_user_callbacks and self._validation is None:
            epochs *= max(1, _KERNEL_UPDATES // (epochs * self.examples))
        shufflers = map(self.shuffler, self.epochs_ahead(epochs))
        yield np.stack([rng.permutation(self.examples) for rng in shufflers])

    def training_step(self, batch: Any, batch_idx: int) -> Tensor | None:
        if not self._use_kernel:
            return super().training_step(batch, batch_idx)
        options = self.trainer.optimizers[0].param_groups[0]
        is_plain = not (options["momentum"] or options["weight_decay"])
        is_plain &= self.trainer.accumulate_grad_batches == 1
        if not (is_plain and all(weights.requires_grad for weights in self.parameters())):
            raise InputError(
                "a callback froze weights or changed the updates, which the paper's compiled "
                "kernel can't follow: set training.kernel=false"
            )
        schedule: Any = self.lr_schedulers()
        epochs = [self.begin_epoch()]
        for _ in batch[1:]:  # Lightning ends the last epoch; those before it end here.
            self.progress.epoch += 1
            schedule.step()
            epochs.append(self.begin_epoch())
        lengths = torch.from_numpy(self._train.sequences.lengths)
        first_steps = self._first_steps(lengths)
        figures = kernel_epochs(
            self.network.cell,
            self.network.readout,
            self._train,
            (torch.zeros_like(lengths) if first_steps is None else first_steps).numpy(),
            batch,
            [epoch.rate for epoch in epochs],
        )
        for epoch, row in zip(epochs, torch.from_numpy(figures).split(1), strict=True):
            epoch.outputs.append(row)
        return None

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        states = checkpoint["callbacks"]
        if self._use_kernel and "digest" not in states:  # Format 1 counted longer rounds.
            rounds = self.settings.rounds_in_one_of_format_1(self.examples)
            states["supervisor"]["idle_rounds"] *= rounds

    def _first_steps(self, lengths: Tensor) -> Tensor | None:
        """Where backpropagation stops in each sentence. None lets it reach every start."""
        if self.settings.bptt == "epochwise":
            return None
        return first_trained_step(lengths, self.settings.h, self.settings.h_prime)
