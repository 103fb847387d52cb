"""The LightningModule that every network is trained in.

One Lightning epoch is a *round* of one or more epochs, since a small corpus's epoch costs less
than Lightning's own bookkeeping. Validation and checkpoints happen between rounds. Every random
choice in a round follows from the seed and the epoch, so resuming needs no generator's state.
"""

import copy
import inspect
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from gramnet.errors import InputError
from gramnet.parts import made, maker_of
from gramnet.run.training.optimisers import OPTIMIZERS, schedules
from gramnet.run.training.random_state import keeping_random_state
from gramnet.run.training.recipe import Recipe

Figures = dict[str, float]


@dataclass
class Progress:
    """Where training stands. Checkpoints store these fields."""

    epoch: int = 0
    attempt: int = 0
    attempt_start: int = 0
    taught: bool = False  # This attempt learns from a teacher's strings.


class MiniBatch(NamedTuple):
    batch: Any  # has `to(device)`
    ends_epoch: bool

    def to(self, device: torch.device, **options: Any) -> "MiniBatch":
        return self._replace(batch=self.batch.to(device))


class RoundModule(LightningModule):
    """A subclass holds its data, and what is to be kept in `self.network`.

    It gives `batch`, `loss` and `training_figures`; with validation data, `validate` and `merit`.
    """

    def __init__(self, recipe: Recipe, seed: int, examples: int):
        super().__init__()
        self.recipe, self.seed, self.examples = recipe, seed, examples
        self.attempt_epochs = recipe.attempt_epochs(examples)
        self.progress = Progress()
        self._outputs: list[Tensor] = []
        self._rate = 0.0  # of the latest epoch

    def batch(self, chosen: np.ndarray) -> Any:
        """These training examples, as an object with `to(device)`."""
        raise NotImplementedError

    def loss(self, batch: Any) -> tuple[Tensor, Tensor]:
        """The batch's mean loss, and rows of outputs for `training_figures`."""
        raise NotImplementedError

    def training_figures(self, outputs: Tensor) -> dict[str, Tensor]:
        """Means over a round's rows of outputs."""
        raise NotImplementedError

    def validate(self) -> Figures:
        """Figures on held-out data. With none, every epoch runs and the last weights are kept."""
        return {}

    def merit(self, figures: Figures) -> list[float]:
        """Of a round's figures. The greatest wins, and its later entries break ties."""
        raise NotImplementedError

    def is_perfect(self, figures: Figures) -> bool:
        return False

    def tries_again(self, figures: Figures, best_merit: list[float]) -> bool:
        """When an attempt is over: `restart` and return True, or return False to stop."""
        return False

    def epoch_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        """One epoch's examples, in `recipe.batches(examples)` batches."""
        return np.array_split(rng.permutation(self.examples), self.recipe.batches(self.examples))

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Draw an attempt's first weights in here. The caller's random state is put back."""
        with keeping_random_state(self.device):
            self._seed(stream=0)
            yield

    def restart(self) -> None:
        """Begin a new attempt. The caller then draws new weights."""
        self.progress.attempt += 1
        self.progress.attempt_start = self.progress.epoch
        for part, state in zip(self._optimiser_and_schedule, self._fresh_states, strict=True):
            part.load_state_dict(copy.deepcopy(state))

    def epochs_ahead(self, most: int) -> range:
        """The next epochs, as far as the attempt and the Trainer allow."""
        progress, limit = self.progress, self.trainer.max_epochs or -1
        end = min(progress.epoch + most, progress.attempt_start + self.attempt_epochs)
        return range(progress.epoch, end if limit < 0 else min(end, limit))

    def shuffler(self, epoch: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, epoch])

    def steps_a_round(self) -> int:
        return self.recipe.round_epochs(self.examples) * self.recipe.batches(self.examples)

    def round_steps(self) -> Iterator[Any]:
        for epoch in self.epochs_ahead(self.recipe.round_epochs(self.examples)):
            batches = self.epoch_batches(self.shuffler(epoch))
            for number, chosen in enumerate(batches, 1):
                share = chosen[self.global_rank :: self.trainer.world_size]
                yield MiniBatch(self.batch(share), ends_epoch=number == len(batches))

    def end_epoch(self) -> float:
        """Move the schedule on. Return the learning rate that the epoch had."""
        optimizer, schedule = self._optimiser_and_schedule
        self._rate = float(optimizer.param_groups[0]["lr"])
        self.progress.epoch += 1
        schedule.step()
        return self._rate

    def round_figures(self) -> dict[int, Figures]:
        """Hand over the curves' new points, by epoch."""
        means = self.training_figures(torch.cat(self._outputs))
        values = self.trainer.strategy.reduce(torch.stack(list(means.values()))).tolist()
        self._outputs = []
        rate = self._rate or float(self._optimiser_and_schedule[0].param_groups[0]["lr"])
        return {self.progress.epoch: dict(zip(means, values, strict=True)) | {"lr": rate}}

    def train_dataloader(self) -> "_Rounds":
        return _Rounds(self)

    def configure_optimizers(self) -> Any:
        recipe = self.recipe
        maker, options = maker_of(recipe.optimizer, OPTIMIZERS), {"lr": recipe.learning_rate}
        # Some optimisers decay by default, so they must be told of a decay of 0 too.
        if recipe.weight_decay or "weight_decay" in inspect.signature(maker).parameters:
            options["weight_decay"] = recipe.weight_decay
        optimizer = made(maker, "training.optimizer", self.parameters(), **options)
        if not isinstance(optimizer, Optimizer):
            raise InputError("training.optimizer: expected a torch optimiser")
        maker = maker_of(recipe.schedule, schedules(recipe.tau, self.attempt_epochs))
        schedule = made(maker, "training.schedule", optimizer)
        if not isinstance(schedule, LRScheduler) or isinstance(schedule, ReduceLROnPlateau):
            raise InputError("training.schedule: expected a torch scheduler that needs no metric")
        self._fresh_states = copy.deepcopy([optimizer.state_dict(), schedule.state_dict()])
        return [optimizer], [schedule]

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """Lightning would step it once a round. `end_epoch` does instead."""

    def on_train_epoch_start(self) -> None:
        self._seed(stream=self.global_rank + 1)

    def training_step(self, step: Any) -> Tensor | None:
        loss, outputs = self.loss(step.batch)
        # Kept on the device until the round ends, so that no step waits for the host.
        self._outputs.append(outputs.detach())
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if isinstance(batch, MiniBatch) and batch.ends_epoch:
            self.end_epoch()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["progress"] = asdict(self.progress)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.progress = Progress(**checkpoint["progress"])

    @property
    def _optimiser_and_schedule(self) -> tuple[Any, Any]:
        return self.trainer.optimizers[0], self.trainer.lr_scheduler_configs[0].scheduler

    def _seed(self, stream: int) -> None:
        entropy = np.random.SeedSequence([self.seed, self.progress.epoch, stream])
        seed = int(entropy.generate_state(1)[0])
        random.seed(seed)  # for a user's parts, as NumPy's is
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)


class _Rounds:
    """Each pass over it is the next round."""

    def __init__(self, module: RoundModule):
        self._module = module

    def __len__(self) -> int:
        """The most steps in a round. Knowing it, Lightning doesn't read ahead."""
        return self._module.steps_a_round()

    def __iter__(self) -> Iterator[Any]:
        return self._module.round_steps()
