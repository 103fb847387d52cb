"""The LightningModule that every network is trained in. Each task has a subclass.

Epochs are grouped into *rounds* of about 100 updates, since one epoch of a small corpus changes
too little to judge. Weights are compared, and checkpoints written, between rounds. Every random
choice in a round follows from the seed and the epoch, so resuming needs no generator's state.
"""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn

from gramnet.errors import InputError
from gramnet.run.settings import TrainingSection
from gramnet.run.training.checkpoint_files import Checkpoint, keeping_random_state

Metrics = dict[str, float]

_POINTS_AT_ONCE = 5  # of a curve, where the paper's kernel makes many rounds in one call


@dataclass
class Progress:
    """Where training stands. Checkpoints store these fields."""

    epoch: int = 0  # how many are done, over all attempts
    attempt: int = 0
    attempt_start: int = 0
    taught: bool = False  # This attempt learns from a teacher's strings.


class Epoch(NamedTuple):
    number: int  # from 1
    rate: float
    outputs: list[Tensor]  # of each batch; left on the device, so that no step waits for the host


class TrainingModule(LightningModule):
    """A subclass holds its data, and the network to be kept as `self.network`.

    It gives `batch`, `loss` and `training_metrics`; with validation data, `validate` and `rank`.
    """

    network: Any
    attempts = 1  # the most starts from new weights
    has_user_callbacks = False  # If so, they get fresh figures after every epoch

    def __init__(self, settings: TrainingSection, seed: int, examples: int):
        super().__init__()
        self.settings, self.seed, self.examples = settings, seed, examples
        self.epoch_steps = settings.batches(examples)
        self.round_epochs = settings.round_epochs(examples)
        self.attempt_epochs = settings.attempt_epochs(examples)
        self.progress = Progress()
        self.round: list[Epoch] = []  # the present round, so far
        self._plotted = 0  # how many of those the curves have

    # What a task gives.

    def batch(self, chosen: np.ndarray) -> Any:
        """These training examples, as tensors that Lightning can move to the device."""
        raise NotImplementedError

    def loss(self, batch: Any) -> tuple[Tensor, Tensor]:
        """The batch's mean loss, and rows of outputs for `training_metrics`."""
        raise NotImplementedError

    def training_metrics(self, outputs: Tensor) -> dict[str, Tensor]:
        """Means over the rows of outputs, with the loss first."""
        raise NotImplementedError

    def validate(self) -> Metrics:
        """Metrics on held-out data. With none, every epoch runs and the last weights are kept."""
        return {}

    def rank(self, figures: Metrics) -> list[float]:
        """How good a round's figures are. The greatest wins, and later entries break ties."""
        raise NotImplementedError

    def main_loss(self, figures: Metrics) -> float:
        """The figure that callbacks find as `loss` in any task, with or without validation."""
        return figures.get("val/loss", next(iter(figures.values())))

    def is_perfect(self, figures: Metrics) -> bool:
        return False

    def tries_again(self, figures: Metrics, best_rank: list[float]) -> bool:
        """When an attempt is over: `restart` and return True, or return False to stop."""
        return False

    def epoch_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        """One epoch's examples, in `epoch_steps` batches."""
        return np.array_split(rng.permutation(self.examples), self.epoch_steps)

    # Attempts, rounds and epochs.

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Draw an attempt's first weights in here. The caller's random state is put back."""
        with keeping_random_state(self.device):
            self._seed(stream=0)
            yield

    def restart(self) -> None:
        """Begin a new attempt, with a fresh optimiser. The caller then draws new weights."""
        self.progress.attempt += 1
        self.progress.attempt_start = self.progress.epoch
        parts: list[Any] = [self.trainer.optimizers[0], self.lr_schedulers()]
        for part, state in zip(parts, self._fresh_states, strict=True):
            part.load_state_dict(copy.deepcopy(state))

    def epochs_ahead(self, most: int) -> range:
        """The next epochs, as far as the attempt and the Trainer allow."""
        done, attempt_end = self.progress.epoch, self.progress.attempt_start + self.attempt_epochs
        return range(done, min(done + most, attempt_end, self.trainer.max_epochs or attempt_end))

    @property
    def round_is_over(self) -> bool:
        return len(self.round) >= self.round_epochs or not self.epochs_ahead(1)

    def shuffler(self, epoch: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, epoch])

    def steps(self) -> Iterator[Any]:
        """This process's share of each batch of the next epoch."""
        for chosen in self.epoch_batches(self.shuffler(self.progress.epoch)):
            yield self.batch(chosen[self.global_rank :: self.trainer.world_size])

    def begin_epoch(self) -> Epoch:
        rate = float(self.trainer.optimizers[0].param_groups[0]["lr"])
        self.round.append(Epoch(self.progress.epoch + 1, rate, []))
        return self.round[-1]

    def new_points(self) -> dict[int, Metrics]:
        """The training figures since the last call, by epoch. A point spans a round at most."""
        new, self._plotted = self.round[self._plotted :], len(self.round)
        spans = [new[at : at + self.round_epochs] for at in range(0, len(new), self.round_epochs)]
        spans = spans[:: -max(1, len(spans) // _POINTS_AT_ONCE)][::-1]
        # An epoch that the Trainer cut short isn't counted.
        return {min(span[-1].number, self.progress.epoch): self._figures(span) for span in spans}

    def end_round(self) -> Metrics:
        """Return the round's training figures, and begin the next."""
        figures = self._figures(self.round)
        self.round, self._plotted = [], 0
        return figures

    def _figures(self, epochs: list[Epoch]) -> Metrics:
        means = self.training_metrics(torch.cat([rows for e in epochs for rows in e.outputs]))
        values = self.trainer.strategy.reduce(torch.stack(list(means.values()))).tolist()
        return dict(zip(means, values, strict=True)) | {"lr": epochs[-1].rate}

    def _seed(self, stream: int) -> None:
        entropy = np.random.SeedSequence([self.seed, self.progress.epoch, stream])
        seed = int(entropy.generate_state(1)[0])
        random.seed(seed)  # for a user's parts, as NumPy's is
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)

    # Lightning's hooks.

    def train_dataloader(self) -> "_Loader":
        return _Loader(self)

    def configure_optimizers(self) -> Any:
        optimizer = self.settings.new_optimizer(self.parameters())
        schedule = self.settings.new_schedule(optimizer, self.attempt_epochs)
        self._fresh_states = copy.deepcopy([optimizer.state_dict(), schedule.state_dict()])
        return [optimizer], [schedule]

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Batches are made on the host, so a CPU is spared the walk through their tensors."""
        return batch if device.type == "cpu" else move_data_to_device(batch, device)

    def on_train_epoch_start(self) -> None:
        if not self.round:
            self._seed(stream=self.global_rank + 1)

    def training_step(self, batch: Any, batch_idx: int) -> Tensor | None:
        epoch = self.round[-1] if batch_idx else self.begin_epoch()
        loss, outputs = self.loss(batch)
        epoch.outputs.append(outputs.detach())
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.progress.epoch += batch_idx + 1 == self.epoch_steps

    def on_train_epoch_end(self) -> None:
        """Lightning calls this after the callbacks that log, and before those that monitor."""
        known = self.trainer.callback_metrics
        for callback in self.trainer.callbacks if self.has_user_callbacks else ():  # type: ignore[attr-defined]
            name = getattr(callback, "monitor", None)
            if isinstance(name, str) and name not in known and getattr(callback, "strict", True):
                raise InputError(
                    f"{type(callback).__name__} monitors {name}, but this training has only "
                    f"{', '.join(known)}; the val/ figures need data.validation_share over 0"
                )

    def on_save_checkpoint(self, checkpoint: Checkpoint) -> None:
        checkpoint["progress"] = asdict(self.progress)

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.progress = Progress(**checkpoint["progress"])
        # Put Lightning at the start of our next epoch. Under `max_steps` it would take up the last
        # one again, and in a checkpoint of gramnet 0.2 or of the kernel it has counted fewer.
        loop, done = checkpoint["loops"]["fit_loop"], self.progress.epoch
        for counts in loop["epoch_progress"].values():
            counts.update(dict.fromkeys(counts, done))
        batches = loop["epoch_loop.batch_progress"]
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)


class AveragingModule(TrainingModule):
    """Updates go to `learner`. `network` is its running average, with far less of their noise.

    The average reaches back over about one in `averaging` of the updates so far.
    """

    learner: Any
    averaging: int

    def start_average(self, learner: nn.Module) -> None:
        self.learner, self.network = learner, copy.deepcopy(learner).requires_grad_(False)

    @torch.no_grad()
    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        super().on_train_batch_end(outputs, batch, batch_idx)
        is_due = (batch_idx + 1) % self.trainer.accumulate_grad_batches == 0
        if not (is_due or self.trainer.is_last_batch):
            return  # Its gradient was only accumulated.
        share = self.averaging / (self.averaging + self.global_step)
        for mean, weights in zip(self.network.parameters(), self.learner.parameters(), strict=True):
            mean.lerp_(weights, share)
        for kept, current in zip(self.network.buffers(), self.learner.buffers(), strict=True):
            kept.copy_(current)


class _Loader:
    """Each pass over it is the next epoch."""

    def __init__(self, module: TrainingModule):
        self._module = module

    def __len__(self) -> int:
        """Lightning applies accumulated gradients, and steps the schedule, at the last batch."""
        return self._module.epoch_steps

    def __iter__(self) -> Iterator[Any]:
        return self._module.steps()
