"""The short second phase of a parser's training, on the validation trees.

The network is too sure of the trees that it was trained on for those to teach anything more.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from torch import Tensor

from gramnet.progress import ProgressBar
from gramnet.tasks.treebank.bracketing import ROOT_LABELS, Bracketing
from gramnet.tasks.treebank.encoder import EncodedWords
from gramnet.tasks.treebank.evaluation import LEAST_CALIBRATED, Reliability
from gramnet.tasks.treebank.learned_parser import Calibration, LearnedParser
from gramnet.tasks.treebank.likeness import KINDS
from gramnet.tasks.treebank.weighted_draws import WeightedDraws

_TEMPERATURES = (0.8, 2.5)
_PRIOR_DEVIATION = 0.5  # of a kind's weight


def calibrated(
    parser: LearnedParser,
    trees: Sequence[Bracketing],
    words: EncodedWords,
    couplings: bool,
    seed: int,
) -> Calibration:
    if not trees:
        return Calibration()
    calibration = Calibration(best_temperature(parser, trees, words))
    if not couplings:
        return calibration
    parser = replace(parser, calibration=calibration)
    weights = coupling_weights(*coupling_statistics(parser, trees, words, seed))
    return replace(calibration, couplings=dict(zip(KINDS, weights.tolist(), strict=True)))


@torch.no_grad()
def best_temperature(
    parser: LearnedParser, trees: Sequence[Bracketing], words: EncodedWords
) -> float:
    """The one with the least calibration error plus squared error (Brier's score).

    The first alone can favour a machine so hot that it is calibrated, and sure of nothing.
    """
    labels = {label: number for number, label in enumerate(parser.encoder.grammar.labels)}
    counted = [number for label, number in labels.items() if label not in ROOT_LABELS]
    batches = []
    for rows, spans, scores in parser.scored(words):
        gold = scores.thresholds.new_zeros(len(spans.row), len(labels))
        for at, row in enumerate(rows):
            for label, start, end in trees[row].phrases():
                if label in labels:
                    gold[spans.number(at, start, end), labels[label]] = 1
        batches.append((scores.thresholds, spans, gold[:, counted]))
    brackets = max(sum(gold.sum().item() for _, _, gold in batches), 1)

    def error(temperature: float) -> float:
        rows, squares = [], 0.0
        for thresholds, spans, gold in batches:
            chances = parser.network.machine(thresholds, spans, temperature).brackets()[:, counted]
            rows.append(torch.stack([chances, gold], -1)[chances > LEAST_CALIBRATED])
            squares += (chances - gold).square().sum().item()
        return Reliability.binned(*torch.cat(rows).T.cpu().numpy()).error + squares / brackets

    found = minimize_scalar(error, bounds=_TEMPERATURES, method="bounded", options={"xatol": 0.03})
    return round(float(found.x), 3)


@torch.no_grad()
def coupling_statistics(
    parser: LearnedParser, trees: Sequence[Bracketing], words: EncodedWords, seed: int
) -> tuple[Tensor, Tensor]:
    """How many couplings of each kind are on: clamped [sentences, kinds], and in draws from the
    machine without couplings [sentences, draws, kinds]."""
    labels, clamped, drawn = parser.encoder.grammar.labels, [], []
    with ProgressBar("couplings", len(trees), unit="sentence", leave=False) as bar:
        for row, analysis in parser.analyses([tree.words for tree in trees], words):
            coupled, gold = parser.likenesses(analysis), set(trees[row].phrases())
            if len(coupled.kinds):
                pairs = coupled.constituents.tolist()
                on = [all((labels[x], *span) in gold for x, *span in pair) for pair in pairs]
                clamped.append(torch.tensor(coupled.kinds[on].sum(0)))
                draws = WeightedDraws(parser.machine(analysis), coupled, seed + row)
                drawn.append(draws.statistics.cpu())
            bar.update()
    if not clamped:
        return torch.zeros(1, len(KINDS)), torch.zeros(1, 1, len(KINDS))
    return torch.stack(clamped), torch.stack(drawn)


def coupling_weights(clamped: Tensor, drawn: Tensor) -> np.ndarray:
    """The Boltzmann rule, with the same draws weighed anew at each step (Geyer and Thompson 1992).

    The gold tree counts as a draw, or the likelihood of one that beats every draw has no bound.
    """
    drawn = torch.cat([drawn, clamped[:, None]], 1).double()

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.tensor(values)
        log_weights, pull = drawn @ weights, weights / _PRIOR_DEVIATION**2
        free = (log_weights.softmax(1)[..., None] * drawn).sum(1)
        loss = (log_weights.logsumexp(1) - log_weights[:, -1]).sum() + pull @ weights / 2
        return loss.item(), (pull - (clamped - free).sum(0)).numpy()

    return minimize(loss_and_gradient, np.zeros(clamped.shape[1]), jac=True).x
