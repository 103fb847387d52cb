"""The DataModule: shuffled rounds that depend on nothing but the seed and the epoch."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np
from lightning import LightningDataModule, Trainer

from gramnet.networks.batch import Sequences
from gramnet.training.classifier_module import Classifier, Epochs, MiniBatch

# A round is the fewest whole epochs that reach this much work.
ROUND_UPDATES = 100
FUSED_ROUND_UPDATES = 40_000


class SentenceData(LightningDataModule):
    """`lessons` replace the training set, in epochs of the same size, in a taught attempt."""

    def __init__(self, train: Sequences, lessons: Sequences | None = None):
        super().__init__()
        self.train, self.lessons = train, lessons

    def train_dataloader(self) -> "_Rounds":
        return _Rounds(self, cast(Trainer, self.trainer))


class _Rounds:
    """Each pass over it is the next round. It reads the module's progress as the round begins."""

    def __init__(self, data: SentenceData, trainer: Trainer):
        self.data, self.trainer = data, trainer
        self.module = cast(Classifier, trainer.lightning_module)
        self.fused = self.module.is_fused(trainer.strategy.root_device)
        self.batches = max(1, len(data.train) // self.module.recipe.batch_size)
        updates = FUSED_ROUND_UPDATES if self.fused else ROUND_UPDATES
        self.epochs = math.ceil(updates / self.batches)

    def __len__(self) -> int:
        """The most steps in a round. Knowing it, Lightning doesn't read ahead."""
        return 1 if self.fused else self.epochs * self.batches

    def __iter__(self) -> Iterator[Epochs | MiniBatch]:
        progress, train = self.module.progress, self.data.train
        end = progress.attempt_start + cast(int, self.module.recipe.epochs)
        pool = cast(Sequences, self.data.lessons) if progress.taught else train
        epochs = range(progress.epoch, min(progress.epoch + self.epochs, end))
        shufflers = (np.random.default_rng([self.module.seed, epoch]) for epoch in epochs)
        orders = np.stack([rng.permutation(len(pool))[: len(train)] for rng in shufflers])
        if self.fused:
            yield Epochs(pool, orders)
            return
        for order in orders:
            for number, chosen in enumerate(np.array_split(order, self.batches), 1):
                share = chosen[self.trainer.global_rank :: self.trainer.world_size]
                yield MiniBatch(pool.batch(share), ends_epoch=number == self.batches)
