"""Training a network to predict the next symbol."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gramnet.nn.cells import Batch
from gramnet.nn.language import LanguageArchitecture, LanguageNetwork, perplexity
from gramnet.run.training.module import AveragingModule, Metrics
from gramnet.sequences import Sequences
from gramnet.tasks.language_model.settings import LanguageTraining

_MOST_DROPOUT = 0.4
_MOST_STEPS, _FEWEST_EPOCHS = 3_000_000, 5  # symbols read in all, where `epochs` is None
_UNSEEN_COUNT = 0.01  # added to each symbol's count, so that its log is finite
_MOST_OUTCOMES = 1024  # Past that, the softmax is sampled,
_SAMPLED_OUTCOMES = 400  # with this many outcomes beside the batch's own.


class _Steps(NamedTuple):
    read: Batch
    wanted: Tensor  # [steps] indices into `outcomes`
    outcomes: Tensor  # those that compete in the softmax
    log_weights: Tensor  # [outcomes]: how many each stands for


class LanguageModule(AveragingModule):
    averaging = 10

    def __init__(
        self,
        architecture: LanguageArchitecture,
        settings: LanguageTraining,
        symbols: int,
        train: Sequences,
        validation: Sequences,
        seed: int = 0,
    ):
        super().__init__(settings, seed, len(train))
        with self.seeded():
            learner = LanguageNetwork(architecture, symbols)
        self._read, self._wanted = learner.framed(train)
        self._validation = validation
        # It starts out knowing how common each symbol is.
        counts = np.bincount(self._wanted, minlength=symbols + 1) + _UNSEEN_COUNT
        learner.readout.bias.data.copy_(torch.from_numpy(np.log(counts / counts.sum())))
        self.start_average(learner)

        steps = len(self._wanted)
        if settings.epochs is None:
            affordable = max(_FEWEST_EPOCHS, _MOST_STEPS // steps)
            self.attempt_epochs = min(self.attempt_epochs, affordable)
        # Dropout helps where pairs of symbols far outnumber the data, and hurts where they don't.
        scarcity = 1 / (1 + steps / (10 * (symbols + 1) ** 2))
        suited = round(_MOST_DROPOUT * scarcity, 1)
        self._dropout = suited if settings.dropout is None else settings.dropout

    def batch(self, chosen: np.ndarray) -> _Steps:
        read = Batch.of(self._read, chosen)
        wanted, size = self._wanted[read.places.numpy()], self.learner.boundary + 1
        outcomes, log_weights = np.arange(size), np.zeros(size, np.float32)
        if size > _MOST_OUTCOMES:
            # The batch's own outcomes and a sample of the rest estimate the softmax's sum.
            own, wanted = np.unique(wanted, return_inverse=True)
            rest = np.delete(outcomes, own)
            drawn = np.random.default_rng(chosen).permutation(rest)[:_SAMPLED_OUTCOMES]
            outcomes = np.concatenate([own, drawn])
            log_weights = log_weights[: len(outcomes)]
            log_weights[len(own) :] = np.log(max(1, len(rest) / _SAMPLED_OUTCOMES))
        return _Steps(read, *map(torch.from_numpy, (wanted, outcomes, log_weights)))

    def loss(self, batch: _Steps) -> tuple[Tensor, Tensor]:
        states = self.learner(batch.read, dropout=self._dropout)[1:]
        readout = self.learner.readout
        potentials = nn.functional.linear(
            nn.functional.dropout(states[:, : readout.in_features], self._dropout),
            readout.weight.index_select(0, batch.outcomes),
            readout.bias.index_select(0, batch.outcomes) + batch.log_weights,
        )
        total = nn.functional.cross_entropy(potentials, batch.wanted, reduction="sum")
        # Dividing by this batch's own steps would favour short strings.
        usual_steps = len(batch.read.lengths) * len(self._wanted) / self.examples
        return total / usual_steps, torch.stack([total, torch.full_like(total, len(states))])[None]

    def training_metrics(self, outputs: Tensor) -> dict[str, Tensor]:
        total, steps = outputs.sum(0)
        return {"train/loss": total / steps}

    def validate(self) -> Metrics:
        surprisals = self.network.surprisals(self._validation)
        return {
            "val/perplexity": perplexity(surprisals),
            "val/loss": float(surprisals.values.mean()),
        }

    def rank(self, figures: Metrics) -> list[float]:
        return [-figures["val/loss"]]
