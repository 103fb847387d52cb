"""The couplings that a parser can learn, between constituents that are alike.

Each joins two constituents, which a chart of thresholds can't do. Its strength is the sum of the
weights of the kinds that it is of. They are weak, so importance sampling serves: exact draws from
the machine without them, weighed by them. That costs far less than Gibbs sampling. It fails where
couplings are strong, and the effective number of draws shows that.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from gramnet.chart.dense_kernel import span_number
from gramnet.chart.span_chart import span_ends
from gramnet.grammar.trees import Span
from gramnet.parser.request import Request
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.span_machine import SpanMachine

# Runs store their weights under these names.
KINDS = (
    "conjuncts",  # on either side of a conjunction
    "conjuncts with one label",
    "conjuncts of like length",  # neither more than half as long again as the other
    "conjuncts with one first tag",
    "conjuncts with one last word",
    "repeated words",  # two or more, under one label
    "repeated tags",  # three or more, under one label
)
MAX_COUPLINGS = 100  # in a sentence: those of which the machine is least sure
DRAWS = 256

_CONJUNCTIONS = ("CC", "CCONJ", "CONJ", "KON")
_LEAST_PROBABILITY = 0.02  # A less likely constituent is not coupled.
_LEAST_VARIANCE = 0.005  # Nor is a pair whose being on is more certain than this.
_LEAST_EFFECTIVE = 30  # With fewer effective draws, an estimate is not trusted.
# For a user's couplings, the draws come in rounds.
_SPANS_A_ROUND, _MOST_DRAWS = 4_000_000, 5000  # a round's draws times spans; and its draws
_MOST_ROUNDS = 40
_FEW_HITS = 10  # A pair that is drawn less often may matter more than the draws show.
_PRIOR_DEVIATION = 0.5  # of a kind's weight


class CoupledPairs(NamedTuple):
    """The pairs of one sentence's constituents that are coupled."""

    pairs: list[tuple[Span, Span]]
    kinds: np.ndarray  # [pairs, KINDS] 0 or 1

    def held_by(self, tree: Bracketing) -> np.ndarray:
        """[KINDS] how many pairs of each kind the tree holds."""
        phrases = set(tree.phrases())
        return self.kinds[[phrases.issuperset(pair) for pair in self.pairs]].sum(0)


def likenesses(
    words: Sequence[str], tags: Sequence[str], labels: Sequence[str], brackets: np.ndarray
) -> CoupledPairs:
    """Find the pairs to couple. `brackets` [spans, brackets] are the uncoupled probabilities."""
    span, label = np.nonzero(brackets[:, : len(labels)] >= _LEAST_PROBABILITY)
    last, start = (index[span] for index in span_ends(len(words)))
    end, probability = last + 1, brackets[span, label]
    a, b = np.nonzero(end[:, None] <= start)  # every pair in which a comes before b
    variance = probability[a] * probability[b] * (1 - probability[a] * probability[b])

    def alike(values: Sequence[object] | np.ndarray) -> np.ndarray:
        return np.asarray(values)[a] == np.asarray(values)[b]

    def repeated(symbols: Sequence[str], least: int) -> np.ndarray:
        numbers: dict[tuple[str, ...], int] = {}
        runs = (tuple(symbols[i:j]) for i, j in zip(start, end, strict=True))
        is_same = alike([numbers.setdefault(run, len(numbers)) for run in runs])
        return is_same & alike(label) & (width[a] >= least)

    lower, width, gap = [word.lower() for word in words], end - start, start[b] - end[a]
    is_joined = np.isin(tags, _CONJUNCTIONS)[start[b] - 1]
    conjuncts = is_joined & ((gap == 1) | ((gap == 2) & (np.array(lower)[end[a]] == ",")))
    kinds = np.stack(
        [
            conjuncts,
            conjuncts & alike(label),
            conjuncts & (2 * np.maximum(width[a], width[b]) <= 3 * np.minimum(width[a], width[b])),
            conjuncts & alike(np.array(tags)[start]),
            conjuncts & alike(np.array(lower)[last]),
            repeated(lower, 2),
            repeated(tags, 3),
        ],
        1,
    )
    kept = np.flatnonzero(kinds.any(1) & (variance >= _LEAST_VARIANCE))
    kept = kept[np.argsort(-variance[kept], kind="stable")[:MAX_COUPLINGS]]
    named = [(labels[x], i, j) for x, i, j in np.stack([label, start, end], 1).tolist()]
    return CoupledPairs([(named[a[k]], named[b[k]]) for k in kept], kinds[kept].astype(np.float32))


class WeightedDraws:
    """Trees drawn from a machine with one sentence, on the host, to be weighed by its couplings."""

    def __init__(
        self, machine: SpanMachine, coupled: CoupledPairs, seed: int, draws: int = DRAWS
    ) -> None:
        self._holds = machine.holds
        self._units = machine.draw(draws, torch.Generator().manual_seed(seed))
        labels = machine.grammar.labels
        numbered = [[(labels.index(x), i, j) for x, i, j in pair] for pair in coupled.pairs]
        label, start, end = torch.tensor(numbered).unbind(-1)
        on = self._holds[self._units[:, machine.spans.number(0, start, end)], label]
        # [draws, kinds]: how many couplings of each kind have both their constituents on
        self.statistics = on.prod(-1) @ on.new_tensor(coupled.kinds)

    def estimate(self, weights: Tensor, uncoupled: Tensor) -> tuple[Tensor, Tensor, bool]:
        """The brackets' probabilities, their standard errors, and whether enough draws count.

        The draws estimate only how far the couplings move the exact `uncoupled` probabilities.
        """
        shares = (self.statistics @ weights).softmax(0)
        shifts = shares - 1 / len(shares)
        marginals = (uncoupled + self._summed(shifts)).clamp(0, 1)
        squares = shifts.square()  # The variance is the sum of shift² (on - marginal)².
        variance = self._summed(squares) * (1 - 2 * marginals) + squares.sum() * marginals.square()
        is_enough = bool(1 / shares.square().sum() >= _LEAST_EFFECTIVE)
        return marginals, variance.clamp(min=0).sqrt(), is_enough

    def _summed(self, by_draw: Tensor) -> Tensor:
        """[spans, brackets]: the sum over the draws that hold each."""
        units = self._units.T
        sums = by_draw.new_zeros(len(units), len(self._holds))
        return sums.scatter_add_(1, units, by_draw.expand_as(units)) @ self._holds


def weighed_marginals(
    machine: SpanMachine, request: Request, tolerance: float, best_gain: float
) -> tuple[float, Tensor, Tensor] | None:
    """What a request's couplings add to the log partition; the brackets' marginals; their errors.

    It takes rounds of `WeightedDraws`, and gives None if the couplings are too strong for them.
    """
    pairs, uncoupled = list(request.couplings), machine.brackets()
    strengths = torch.tensor(list(request.couplings.values()), dtype=torch.float32)
    labels, coupled = machine.grammar.labels, CoupledPairs(pairs, np.eye(len(pairs)))
    ends = [[uncoupled[span_number(i, j), labels.index(x)] for x, i, j in pair] for pair in pairs]
    draws = min(max(_SPANS_A_ROUND // len(uncoupled), DRAWS), _MOST_DRAWS)
    held, marginals, variances = torch.zeros(0, len(pairs)), torch.zeros(()), torch.zeros(())
    for rounds, seed in enumerate(request.generator().integers(2**63, size=_MOST_ROUNDS), 1):
        drawn = WeightedDraws(machine, coupled, int(seed), draws)
        estimate, error, is_enough = drawn.estimate(strengths, uncoupled)
        held, marginals = torch.cat([held, drawn.statistics]), marginals + estimate
        variances = variances + error.square() + 1 / draws**2  # for trees too rare to be drawn
        log_total, hits = (held @ strengths).logsumexp(0).item(), held.sum(0)
        # A pair that was hardly drawn is this likely at most, and its coupling may make up for it.
        chances = torch.minimum(torch.tensor(ends).amin(1), (hits + 3) / len(held))
        unseen = (chances * (hits < _FEW_HITS)) @ strengths.expm1().clamp(min=0)
        needed = max(variances.max() / rounds / tolerance**2, rounds * unseen / tolerance)
        # The draws also fail if the likeliest tree alone would hold much of their weight.
        if (
            not is_enough
            or needed > _MOST_ROUNDS
            or best_gain > log_total - math.log(_LEAST_EFFECTIVE)
        ):
            break
        if needed <= rounds:
            return log_total - math.log(len(held)), marginals / rounds, variances.sqrt() / rounds
    return None


def coupling_weights(clamped: Tensor, drawn: Tensor) -> np.ndarray:
    """The Boltzmann rule, with the same draws weighed anew at each step (Geyer and Thompson 1992).

    `clamped` [sentences, kinds] and `drawn` [sentences, draws, kinds] count the pairs that are on.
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
