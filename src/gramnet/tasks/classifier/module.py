"""Training a network to judge sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.nn.network import Architecture, Network, score
from gramnet.run.training.recipe import ClassifierRecipe
from gramnet.run.training.round_module import Figures, RoundModule
from gramnet.tasks.classifier.bptt import first_trained_step, squared_error
from gramnet.tasks.classifier.fused_sgd import fused_epochs
from gramnet.tasks.classifier.label_metrics import balanced_accuracy
from gramnet.tasks.classifier.labelled import NO_HINT, LabelledBatch, LabelledSequences
from gramnet.tasks.classifier.teacher import Teaching, teach

_MOST_HINTED_SYMBOLS = 1000  # Past that, predicting them would cost more than all the rest.
_STALLED_BELOW = 0.999  # training accuracy
UNWATCHED_UPDATES = 40_000  # a call of the kernel, where nothing happens between rounds


class _Epochs(NamedTuple):
    """A step for the fused kernel: whole epochs, each in its own order."""

    orders: np.ndarray  # [epochs, sequences]


class ClassifierModule(RoundModule):
    """With `fused`, the compiled kernel makes the updates that autograd would.

    Unless a callback is `watching` or there is validation data, it takes many rounds at a time.
    """

    recipe: ClassifierRecipe

    def __init__(
        self,
        architecture: Architecture,
        recipe: ClassifierRecipe,
        features: int,
        train: LabelledSequences,
        validation: LabelledSequences | None = None,
        *,
        seed: int = 0,
        fused: bool = False,
        watching: bool = False,
    ):
        super().__init__(recipe, seed, len(train))
        symbolic = train.sequences.values.ndim == 1
        is_hinted = bool(recipe.hint_weight) and features <= _MOST_HINTED_SYMBOLS
        self._train = train.with_next_symbols(end=features) if is_hinted else train
        self._validation, self._teaching = validation, Teaching()
        if recipe.teacher and validation is not None:
            self._teaching = teach(train, validation, features, seed)
        with self.seeded():
            self.network = Network(architecture, features, symbolic)
            size, states = self.network.cell.state_size, self._teaching.states
            self.hint_readout = nn.Linear(size, features + 1) if is_hinted else None
            self.state_readout = nn.Linear(size, states) if states else None
        share = float(train.labels.mean()) if recipe.balance else 0.5
        self._label_weights = (0.5 / share, 0.5 / (1 - share))  # grammatical, ungrammatical
        self._fused, self._unwatched = fused, validation is None and not watching
        self._kernel_figures: dict[int, Figures] = {}

    @property
    def _pool(self) -> LabelledSequences:
        """In a taught attempt the lessons replace the training set, in epochs of the same size."""
        return (self.progress.taught and self._teaching.lessons) or self._train

    def epoch_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        order = rng.permutation(len(self._pool))[: self.examples]
        return np.array_split(order, self.recipe.batches(self.examples))

    def batch(self, chosen: np.ndarray) -> LabelledBatch:
        return self._pool.batch(chosen)

    def loss(self, batch: LabelledBatch) -> tuple[Tensor, Tensor]:
        steps, labels, hints = batch
        recipe = self.recipe
        states = self.network(steps, recipe.noise, recipe.dropout, self._first_steps(steps.lengths))
        potentials = self.network.potentials(states.index_select(0, steps.last))
        if recipe.loss == "squared":
            losses = squared_error(potentials, labels)
        else:
            losses = nn.functional.cross_entropy(potentials, (~labels).long(), reduction="none")
        if recipe.balance:
            losses = losses * torch.where(labels, *self._label_weights)
        loss = losses.mean()
        readout, weight = self.hint_readout, recipe.hint_weight
        if self.progress.taught:
            readout, weight = self.state_readout, 1.0
        if readout is not None:
            missed = nn.functional.cross_entropy(readout(states[1:]), hints, reduction="sum")
            loss = loss + weight * missed / ((hints != NO_HINT).sum() + 1)
        return loss, torch.cat([potentials.detach(), labels[:, None]], dim=1)

    def training_figures(self, outputs: Tensor) -> dict[str, Tensor]:
        potentials, labels = outputs[:, :2], outputs[:, 2].bool()
        return {
            "train/error": squared_error(potentials, labels).mean(),
            "train/accuracy": ((potentials[:, 0] > potentials[:, 1]) == labels).float().mean(),
        }

    def validate(self) -> Figures:
        if self._validation is None:
            return {}
        potentials = self.network.final_potentials(self._validation.sequences)
        labels = self._validation.labels
        loss = nn.functional.cross_entropy(potentials, torch.tensor(~labels).long())
        accuracy = balanced_accuracy(score(potentials).numpy() > 0.5, labels)
        return {"val/balanced_accuracy": accuracy, "val/loss": loss.item()}

    def merit(self, figures: Figures) -> list[float]:
        return [figures["val/balanced_accuracy"], figures["train/accuracy"], -figures["val/loss"]]

    def is_perfect(self, figures: Figures) -> bool:
        return figures["val/balanced_accuracy"] == figures["train/accuracy"] == 1

    def tries_again(self, figures: Figures, best_merit: list[float]) -> bool:
        progress = self.progress
        # The teacher fits the training set, so it also wins a tie with a network that doesn't.
        teacher_is_ahead = [self._teaching.accuracy, 1.0] > best_merit[:2]
        unfitted = figures["train/accuracy"] < _STALLED_BELOW
        stalled = unfitted and best_merit[0] < 1 and not progress.taught
        if progress.attempt + 1 >= self.recipe.attempts or not (stalled or teacher_is_ahead):
            return False
        self.restart()
        progress.taught = teacher_is_ahead
        with self.seeded():
            self.network.initialise()
            if self.hint_readout is not None:
                self.hint_readout.reset_parameters()
        return True

    def steps_a_round(self) -> int:
        return 1 if self._fused else super().steps_a_round()

    def round_steps(self) -> Iterator[Any]:
        if not self._fused:
            yield from super().round_steps()
            return
        epochs = self.recipe.round_epochs(self.examples)
        if self._unwatched:
            epochs *= max(1, UNWATCHED_UPDATES // (epochs * self.examples))
        shufflers = map(self.shuffler, self.epochs_ahead(epochs))
        yield _Epochs(np.stack([rng.permutation(self.examples) for rng in shufflers]))

    def training_step(self, step: Any) -> Tensor | None:
        if not self._fused:
            return super().training_step(step)
        first_epoch, rates = self.progress.epoch, [self.end_epoch() for _ in step.orders]
        lengths = torch.from_numpy(self._train.sequences.lengths)
        first_steps = self._first_steps(lengths)
        figures = fused_epochs(
            self.network.cell,
            self.network.readout,
            self._train,
            (torch.zeros_like(lengths) if first_steps is None else first_steps).numpy(),
            step.orders,
            rates,
        )
        size = self.recipe.round_epochs(self.examples)
        for start in range(0, len(rates), size):
            end = min(start + size, len(rates))
            error, accuracy = figures[start:end].mean(axis=0).tolist()
            point = {"train/error": error, "train/accuracy": accuracy, "lr": rates[end - 1]}
            self._kernel_figures[first_epoch + end] = point
        return None

    def round_figures(self) -> dict[int, Figures]:
        figures, self._kernel_figures = self._kernel_figures, {}
        return figures or super().round_figures()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        states = checkpoint["callbacks"]
        if self._fused and "digest" not in states:  # of format 1
            rounds = self.recipe.rounds_in_one_of_format_1(self.examples)
            states["supervisor"]["idle_rounds"] *= rounds

    def _first_steps(self, lengths: Tensor) -> Tensor | None:
        if self.recipe.bptt == "epochwise":
            return None
        return first_trained_step(lengths, self.recipe.h, self.recipe.h_prime)
