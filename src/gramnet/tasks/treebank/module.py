"""Training a parser by the Boltzmann rule.

A tree's log probability is its log weight less the log partition. The gradient of the first is
the units' and rules' counts with the tree clamped on; that of the second is their mean counts with
the machine running free, which the chart gives exactly.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.run.training.module import AveragingModule, Metrics
from gramnet.sequences import Sequences
from gramnet.tasks.treebank.bracketing import Bracketing, Comparison
from gramnet.tasks.treebank.grafting import Grafter
from gramnet.tasks.treebank.learned_parser import Calibration, LearnedParser
from gramnet.tasks.treebank.network import (
    EncodedWords,
    SpanArchitecture,
    TreebankEncoder,
    WordBatch,
)
from gramnet.tasks.treebank.settings import TreebankTraining
from gramnet.tasks.treebank.span_machine import SpanMachine
from gramnet.tasks.treebank.words import SLOTS

# Besides `word_dropout`, a feature seen n times passes for unknown this / (this + n) of the time.
_RARITY = 0.7
_GRAFTED_EPOCHS = 0.95  # as a share of all. The rest have the treebank's own trees.
_LENGTH_JITTER = 4  # words, so that batches differ between epochs
_SAMPLED_WORDS = 50_000  # whose vectors give the mean and the deviation that standardise all


class Examples(NamedTuple):
    trees: Sequence[Bracketing]
    words: EncodedWords


class TreeBatch(NamedTuple):
    words: WordBatch
    tags: Tensor  # [words]
    units: Tensor  # [units, (sentence, start, end, unit)]
    rules: Tensor  # [rules, (parent, left, right)]


class TreebankModule(AveragingModule):
    settings: TreebankTraining
    averaging = 6

    def __init__(
        self,
        architecture: SpanArchitecture,
        settings: TreebankTraining,
        encoder: TreebankEncoder,
        train: Examples,
        validation: Examples,
        seed: int,
        tensor_ops: bool = False,
    ):
        super().__init__(settings, seed, len(train.trees))
        self._tensor_ops = tensor_ops
        self._encoder, self._train, self._validation = encoder, train, validation
        self._grafter = Grafter(train.trees) if settings.grafts else None
        self._learn_from(train)
        counts = np.bincount(train.words.spellings.values.ravel(), minlength=len(encoder.spelling))
        hidden = torch.tensor(settings.word_dropout + _RARITY / (_RARITY + counts)).float()
        self._hidden_share = torch.nn.Buffer(hidden, persistent=False)
        with self.seeded(), torch.no_grad():
            network = encoder.new_network(architecture)
            # Halved, since the thresholds will say much of what the counts do.
            counted = encoder.grammar.rule_weights(self._rules.values)
            network.rule_weights.copy_(torch.tensor(counted) / 2)
            if (vectors := train.words.vectors.values).size:
                some = torch.tensor(vectors[:: len(vectors) // _SAMPLED_WORDS + 1]).float()
                network.vector_mean.copy_(some.mean(0))
                network.vector_deviation.copy_(some.std(0, correction=0).clamp(min=1e-4))
        self.start_average(network)

    def steps(self) -> Iterator[TreeBatch]:
        """Each epoch has trees with new grafts. The last few have the treebank's own."""
        if self._grafter:
            epoch, (trees, words) = self.progress.epoch, self._train
            rng = self.shuffler(epoch).spawn(1)[0]
            mean = self.settings.grafts * (epoch + 1 <= _GRAFTED_EPOCHS * self.attempt_epochs)
            grafts = enumerate(rng.poisson(mean, len(trees)))
            new, places = zip(*(self._grafter.grafted(*each, rng) for each in grafts), strict=True)
            self._learn_from(Examples(new, words.rearranged(places)))
        yield from super().steps()

    def _learn_from(self, examples: Examples) -> None:
        (trees, self._words), grammar = examples, self._encoder.grammar
        numbers = {tag: number for number, tag in enumerate(grammar.tags)}
        self._tags = Sequences.of([[numbers[tag] for tag in tree.tags] for tree in trees])
        self._units, self._rules = (
            Sequences.of_flat(np.concatenate(tables), [len(table) for table in tables])
            for tables in zip(*map(grammar.derivation, trees), strict=True)
        )

    def epoch_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Sentences of like length, and about as many words in each batch."""
        lengths, count = self._tags.lengths, self.epoch_steps
        order = np.argsort(lengths + rng.uniform(0, _LENGTH_JITTER, len(lengths)))
        cuts = np.searchsorted(lengths[order].cumsum(), np.arange(1, count) * lengths.sum() / count)
        least = self.settings.processes  # sentences in a batch
        cuts = least * np.arange(1, count) + cuts * (len(order) - least * count) // len(order)
        batches = np.split(order, cuts)
        return [batches[number] for number in rng.permutation(count)]

    def batch(self, chosen: np.ndarray) -> TreeBatch:
        units = self._units[chosen]
        return TreeBatch(
            self._words.batch(chosen),
            torch.tensor(self._tags[chosen].values).long(),
            torch.tensor(np.c_[units.places()[0], units.values]),
            torch.tensor(self._rules[chosen].values),
        )

    def loss(self, batch: TreeBatch) -> tuple[Tensor, Tensor]:
        words, features = batch.words, batch.words.steps.inputs
        if self.training:  # Rare features pass for unknown ones, so that those are learned too.
            shares = self._hidden_share[features]
            unknown = torch.arange(SLOTS, device=features.device)
            features = torch.where(torch.rand_like(shares) < shares, unknown, features)
            words = words._replace(steps=words.steps._replace(inputs=features))
        scores = self.learner(words, self.settings.dropout * self.training)
        weights = self.learner.rule_weights, scores.thresholds
        machine = SpanMachine(self._encoder.grammar, *weights, words.spans, self._tensor_ops)
        trees = machine.log_partition.sum() - machine.log_weight(batch.units, batch.rules)
        tags = torch.nn.functional.nll_loss(scores.tags, batch.tags, reduction="sum")
        losses = torch.stack([trees, tags]) / len(batch.tags)
        return losses[0] + self.settings.tag_weight * losses[1], losses[None]

    def training_metrics(self, outputs: Tensor) -> dict[str, Tensor]:
        return dict(zip(("train/tree_loss", "train/tag_loss"), outputs.mean(0), strict=True))

    def validate(self) -> Metrics:
        trees, words = self._validation
        if not trees:
            return {}
        parser = LearnedParser(self.network, self._encoder, Calibration(), self._tensor_ops)
        found = {row: a.tree for row, a in parser.analyses([tree.words for tree in trees], words)}
        return {"val/f1": Comparison(trees, [found[row] for row in range(len(trees))]).total().f1}

    def rank(self, figures: Metrics) -> list[float]:
        return [figures["val/f1"], -figures["train/tree_loss"]]

    def main_loss(self, figures: Metrics) -> float:
        return 1 - figures["val/f1"] if "val/f1" in figures else figures["train/tree_loss"]
