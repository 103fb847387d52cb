"""The LightningModule that every recipe trains.

One Lightning epoch is a *round* of one or more epochs, since a small corpus's epoch costs less
than Lightning's own bookkeeping. Validation and checkpoints happen between rounds.
"""

import copy
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from gramnet.networks.batch import NO_HINT, Batch, Sequences
from gramnet.networks.cells import ElmanCell
from gramnet.networks.classifier import Network
from gramnet.training.bptt import first_trained_step, squared_error
from gramnet.training.fused_sgd import fused_epochs
from gramnet.training.recipe import Architecture, Recipe, fits_the_kernel
from gramnet.training.schedules import SearchThenConverge, cooldown


class Epochs(NamedTuple):
    """A step for the fused kernel: whole epochs, each in its own order."""

    sequences: Sequences
    orders: np.ndarray  # [epochs, sequences]


class MiniBatch(NamedTuple):
    """A step for autograd."""

    batch: Batch
    ends_epoch: bool


@dataclass
class Progress:
    """Where training stands. With the seed, it fixes every random choice of the next round."""

    epoch: int = 0
    attempt: int = 0
    attempt_start: int = 0
    taught: bool = False  # this attempt also learns from the teacher's strings


class Classifier(LightningModule):
    """Its arguments are plain values, so that its checkpoints load with `weights_only`."""

    def __init__(
        self,
        architecture: dict[str, Any],
        recipe: dict[str, Any],
        features: int,
        symbolic: bool = False,
        hint_classes: int = 0,
        teacher_states: int = 0,
        grammatical_share: float = 0.5,
        seed: int = 0,
    ):
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.automatic_optimization = False
        self.recipe, self.seed, self.progress = Recipe(**recipe), seed, Progress()
        self._seed_torch()
        self.network = Network(Architecture(**architecture), features, symbolic)
        state_size = self.network.cell.state_size
        self.hint_readout = nn.Linear(state_size, hint_classes) if hint_classes else None
        self.state_readout = nn.Linear(state_size, teacher_states) if teacher_states else None
        share = grammatical_share if self.recipe.balance else 0.5
        self.label_weights = (0.5 / (1 - share), 0.5 / share)
        self._outputs: list[Tensor] = []
        self._epoch_figures: list[dict[str, float]] = []

    def is_fused(self, device: torch.device) -> bool:
        reads_vectors = device.type == "cpu" and not self.hparams["symbolic"]
        return reads_vectors and fits_the_kernel(self.network.architecture, self.recipe)

    def configure_optimizers(self) -> Any:
        recipe = self.recipe
        make = torch.optim.SGD if recipe.optimizer == "sgd" else torch.optim.AdamW
        optimizer = make(
            self.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        if recipe.schedule == "cooldown":
            return [optimizer], [
                LambdaLR(optimizer, partial(cooldown, epochs=cast(int, recipe.epochs)))
            ]
        return [optimizer], [SearchThenConverge(optimizer, recipe.tau)]

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch if isinstance(batch, Epochs) else batch._replace(batch=batch.batch.to(device))

    def on_train_epoch_start(self) -> None:
        self._seed_torch(self.global_rank + 1)

    def training_step(self, step: Epochs | MiniBatch) -> None:
        if isinstance(step, Epochs):
            self._fused_step(step)
            return
        optimizer = self.trainer.optimizers[0]
        optimizer.zero_grad()
        loss, potentials = self.loss(step.batch)
        self.manual_backward(loss)
        if self.recipe.clip is not None:
            nn.utils.clip_grad_norm_(self.parameters(), self.recipe.clip, foreach=True)
        cast(Any, self.optimizers()).step()
        # Kept on the device until the round ends, so that no step waits for the host.
        self._outputs.append(torch.cat([potentials.detach(), step.batch.labels[:, None]], dim=1))
        if step.ends_epoch:
            self._end_epoch()

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The batch's mean loss, and its output potentials."""
        states = self.network(
            batch, self.recipe.noise, self.recipe.dropout, self._first_steps(batch.lengths)
        )
        potentials = self.network.potentials(states.index_select(0, batch.last))
        if self.recipe.loss == "squared":
            losses = squared_error(potentials, batch.labels)
        else:
            wanted = (~batch.labels).long()
            losses = nn.functional.cross_entropy(potentials, wanted, reduction="none")
        if self.recipe.balance:
            losses = losses * torch.where(batch.labels, *self.label_weights[::-1])
        loss = losses.mean()
        readout, weight = self.hint_readout, self.recipe.hint_weight
        if self.progress.taught:
            readout, weight = self.state_readout, 1.0
        if readout is not None:
            missed = nn.functional.cross_entropy(readout(states[1:]), batch.hints, reduction="sum")
            loss = loss + weight * missed / ((batch.hints != NO_HINT).sum() + 1)
        return loss, potentials

    def round_figures(self) -> list[dict[str, float]]:
        """Hand over this round's curves: by epoch from the kernel, else one mean."""
        if self._outputs:
            seen = torch.cat(self._outputs)
            potentials, labels = seen[:, :2], seen[:, 2].bool()
            right = (potentials[:, 0] > potentials[:, 1]) == labels
            means = torch.stack([squared_error(potentials, labels).mean(), right.float().mean()])
            error, accuracy = self.trainer.strategy.reduce(means).tolist()
            rate = self._scheduler.get_last_lr()[0]
            self._note_epoch(self.progress.epoch, error, accuracy, float(rate))
        figures, self._epoch_figures, self._outputs = self._epoch_figures, [], []
        return figures

    def restart(self, taught: bool) -> None:
        """Begin a new attempt, from new weights."""
        self.progress.attempt += 1
        self.progress.attempt_start, self.progress.taught = self.progress.epoch, taught
        self._seed_torch()
        self.network.initialise()
        if self.hint_readout is not None:
            self.hint_readout.reset_parameters()
        self.trainer.optimizers[0].state.clear()
        self._scheduler.last_epoch = -1
        self._scheduler.step()

    def weights(self) -> dict[str, Tensor]:
        return copy.deepcopy(self.state_dict())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["progress"] = asdict(self.progress)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.progress = Progress(**checkpoint["progress"])

    @property
    def _scheduler(self) -> LRScheduler:
        return self.trainer.lr_scheduler_configs[0].scheduler

    def _fused_step(self, step: Epochs) -> None:
        # Without gradients this moves no weight; it keeps Lightning's step count.
        cast(Any, self.optimizers()).step()
        first_epoch, rates = self.progress.epoch + 1, []
        for _ in step.orders:
            rates.append(float(self._scheduler.get_last_lr()[0]))
            self._end_epoch()
        lengths = torch.from_numpy(np.diff(step.sequences.offsets))
        first_steps = self._first_steps(lengths)
        figures = fused_epochs(
            cast(ElmanCell, self.network.cell),
            self.network.readout,
            step.sequences,
            (torch.zeros_like(lengths) if first_steps is None else first_steps).numpy(),
            step.orders,
            rates,
        )
        for index, (error, accuracy) in enumerate(figures.tolist()):
            self._note_epoch(first_epoch + index, error, accuracy, rates[index])

    def _first_steps(self, lengths: Tensor) -> Tensor | None:
        if self.recipe.bptt == "epochwise":
            return None
        return first_trained_step(lengths, self.recipe.h, self.recipe.h_prime)

    def _end_epoch(self) -> None:
        self.progress.epoch += 1
        self._scheduler.step()

    def _note_epoch(self, epoch: int, error: float, accuracy: float, rate: float) -> None:
        self._epoch_figures.append(
            {"epoch": epoch, "train/error": error, "train/accuracy": accuracy, "lr": rate}
        )

    def _seed_torch(self, stream: int = 0) -> None:
        entropy = np.random.SeedSequence([self.seed, self.progress.epoch, stream])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
