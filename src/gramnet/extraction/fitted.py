"""A probabilistic automaton in the making: states are split, merged and rewired to fit forecasts.

Only the transitions are searched for. Given those, a state's best probabilities are the mean of
the forecasts for the prefixes that end in it. An *edge* is a transition that some prefix takes, or
the arrow into the start.
"""

from functools import cached_property

import numpy as np

from gramnet.automata.walks import visited_states
from gramnet.extraction.forecasts import STORED_OUTCOMES, Forecasts
from gramnet.kernels import kernel

_SLOTS = 64  # An edge's errors are summed in so many numbers, however large the alphabet.
_DISCOUNT = 0.7  # of an error, for each symbol that it lies further on
# An edge gets so many prefixes' worth of its symbol's mean, so that a rare one follows the others.
_LIKE_ITS_SYMBOL = 0.5
_LEAST_GAIN = 0.05  # nats, over all the forecasts, for which an edge is moved or a state split
_TRIES = 3  # at rewiring, each with a quarter of the edges of the one before


class FittedAutomaton:
    """It starts in state 0, and each state is reached by some prefix."""

    def __init__(self, forecasts: Forecasts, table: np.ndarray, start: int = 0):
        swapped = np.arange(len(table), dtype=np.int32)
        swapped[[0, start]] = start, 0
        table = swapped[table[swapped]]
        states = visited_states(table, forecasts.strings).values
        visits = np.bincount(states, minlength=len(table))
        # States that no prefix reaches are dropped, and the busiest takes their place.
        numbers = (np.cumsum(visits > 0) - 1).astype(np.int32)
        numbers[visits == 0] = numbers[visits.argmax()]
        self.table, self.states = numbers[table[visits > 0]], numbers[states]
        self.forecasts, self.counts = forecasts, counts_by_state(forecasts, self.states, self.table)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[states, symbols + 1], smoothed towards the mean of all forecasts, and never 0."""
        size = self.counts.shape[1]
        floor, prior = 1e-3, 1e-2  # counts: of each outcome overall, and of that mean in each state
        if size > STORED_OUTCOMES:  # The forecasts are then draws, which miss most outcomes.
            floor, prior = 1 / STORED_OUTCOMES, size / (8 * STORED_OUTCOMES)
        overall = self.counts.sum(0) + floor
        smoothed = self.counts + prior * overall / overall.sum()
        return smoothed / smoothed.sum(1, keepdims=True)

    @cached_property
    def loss(self) -> float:
        """The cross-entropy with the forecasts, in nats, summed."""
        return float(-np.vdot(self.counts, np.log(self.probabilities)))

    def rewired(self) -> "FittedAutomaton":
        """Send each edge to the state that best predicts what follows it: policy iteration.

        Each gain assumes that the other edges stay, so on failure only the largest are taken.
        """
        targets, best = self._targets, self._extra_losses.argmin(1)
        rows = np.arange(len(best))
        gains = self._extra_losses[rows, targets] - self._extra_losses[rows, best]
        moved = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > _LEAST_GAIN)]
        for _ in range(_TRIES if len(moved) else 0):
            changed = targets.copy()
            changed[moved] = best[moved]
            if (fitted := self._with(changed, np.arange(len(self)))).loss < self.loss:
                return fitted
            moved = moved[: 1 + len(moved) // 4]
        return self

    def merged(self, size: int) -> "FittedAutomaton":
        """Drop the states whose edges lose least by leading to others, down to about `size`."""
        targets, rows = self._targets, np.arange(len(self._targets))
        extra_losses = self._extra_losses - self._extra_losses[rows, targets, None]
        extra_losses[rows, targets] = np.inf
        # Two states that are alike are both cheap to drop, but one must stay to take over.
        is_kept, takes_over = np.ones(len(self), bool), np.zeros(len(self), bool)
        prices = np.bincount(targets, extra_losses.min(1), len(self))
        for _ in range(len(self) - size):
            offers = np.where(is_kept & ~takes_over, prices, np.inf)
            if not np.isfinite(offers.min()):
                break
            state = offers.argmin()
            own = np.flatnonzero(targets == state)
            is_kept[state] = False
            takes_over[extra_losses[own[self._edges[2][own].argmax()]].argmin()] = True
            # Edges that would have come here must look further.
            displaced = np.flatnonzero(
                extra_losses[:, state] <= extra_losses.min(1, where=is_kept, initial=np.inf)
            )
            before = extra_losses[displaced].min(1)
            extra_losses[:, state] = np.inf
            prices += np.bincount(
                targets[displaced], extra_losses[displaced].min(1) - before, len(self)
            )
        lost_target = ~is_kept[targets]
        return self._with(
            np.where(lost_target, extra_losses.argmin(1), targets), np.flatnonzero(is_kept)
        )

    def with_split_states(self, size: int, rng: np.random.Generator) -> "FittedAutomaton":
        """Split states, up to `size`, where some edges into one are followed by other errors."""
        (keys, edges, visits), forecasts = self._edges, self.forecasts
        # See `_add_errors` for these.
        shifts, roots = rng.integers(_SLOTS, size=len(self)), np.sqrt(self.probabilities)
        signs = rng.choice([-1.0, 1.0], roots.shape)
        slots = (np.arange(roots.shape[1]) + shifts[:, None]) % _SLOTS
        slots += _SLOTS * np.arange(len(self))[:, None]
        centres = np.bincount(slots.ravel(), (signs * roots).ravel(), _SLOTS * len(self))
        errors = np.zeros((len(keys), _SLOTS))
        _add_errors(
            errors,
            (signs / roots).astype(np.float32),  # Squared, errors are then twice the loss in nats.
            centres.reshape(-1, _SLOTS).astype(np.float32),
            shifts,
            _DISCOUNT,
            forecasts.offsets,
            self.states,
            edges,
            forecasts.outcomes,
            forecasts.shares,
        )
        targets, splits = self._targets.copy(), []
        order = np.argsort(targets, kind="stable")
        for state, own in enumerate(np.split(order, np.bincount(targets).cumsum()[:-1])):
            if len(own) > 1:
                gain, leaving = _best_split(errors[own], visits[own])
                splits.append((gain, state, own[leaving]))
        splits = sorted((s for s in splits if s[0] > _LEAST_GAIN), key=lambda s: -s[0])
        del splits[max(0, size - len(self)) :]
        for number, (_, _, leaving) in enumerate(splits, len(self)):
            targets[leaving] = number
        table = self.table.copy()
        table.flat[keys[:-1]] = targets[:-1]
        copies = table[[state for _, state, _ in splits]]
        return FittedAutomaton(forecasts, np.concatenate([table, copies]), targets[-1])

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each edge's place in the table, each row's edge, and each edge's number of rows.

        The last edge is the arrow into the start.
        """
        arrivals = self.forecasts.arrivals
        keys = np.roll(self.states, 1) * self.table.shape[1] + arrivals
        keys[arrivals < 0] = self.table.size
        visits = np.bincount(keys)
        used = np.flatnonzero(visits)
        return used, (np.cumsum(visits > 0, dtype=np.int32) - 1)[keys], visits[used]

    @cached_property
    def _targets(self) -> np.ndarray:
        return np.append(self.table, 0)[self._edges[0]]

    @cached_property
    def _own_extra_losses(self) -> np.ndarray:
        """[edges, states]: the loss that would be added if the edge led there."""
        forecasts = self.forecasts
        extra_losses = np.zeros((len(self._targets), len(self)), np.float32)
        _add_extra_losses(
            extra_losses,
            np.ascontiguousarray(self.table.T),
            np.ascontiguousarray(-np.log(self.probabilities.T), np.float32),
            forecasts.offsets,
            forecasts.arrivals,
            self.states,
            self._edges[1],
            forecasts.outcomes,
            forecasts.shares,
        )
        return extra_losses

    @cached_property
    def _symbol_extra_losses(self) -> np.ndarray:
        """[symbols, states]: the same, as a mean over all of a symbol's edges."""
        keys, _, visits = self._edges
        count = self.table.shape[1]
        symbols, totals = keys[:-1] % count, np.zeros((count, len(self)), np.float32)
        np.add.at(totals, symbols, self._own_extra_losses[:-1])
        totals /= np.bincount(symbols, visits[:-1], count).clip(1)[:, None]
        return totals

    @cached_property
    def _extra_losses(self) -> np.ndarray:
        """[edges, states]: each edge's own, and a little of its symbol's."""
        pooled = self._symbol_extra_losses[self._edges[0][:-1] % self.table.shape[1]]
        return self._own_extra_losses + np.pad(_LIKE_ITS_SYMBOL * pooled, ((0, 1), (0, 0)))

    def _with(self, targets: np.ndarray, kept: np.ndarray) -> "FittedAutomaton":
        """With these targets for the edges, among the `kept` states.

        A transition that no prefix takes leads to its symbol's best state, or else to the busiest.
        """
        kept = kept[np.argsort(-self.counts[kept].sum(1), kind="stable")]
        usual = kept[self._symbol_extra_losses[:, kept].argmin(1)].astype(np.int32)
        table = np.tile(usual, (len(self), 1))
        table.flat[self._edges[0][:-1]] = targets[:-1]
        return FittedAutomaton(self.forecasts, table, targets[-1])


def counts_by_state(forecasts: Forecasts, states: np.ndarray, table: np.ndarray) -> np.ndarray:
    """[states, symbols + 1]: the forecasts, summed by state."""
    counts = np.zeros((len(table), table.shape[1] + 1))
    _add_counts(counts, states, forecasts.outcomes, forecasts.shares)
    return counts


def _best_split(sums: np.ndarray, visits: np.ndarray) -> tuple[float, np.ndarray]:
    """Cut some edges in two, across their errors' first principal axis.

    Returns the gain in nats, and the edges on one side.
    """
    sums = sums - np.outer(visits, sums.sum(0) / visits.sum())
    spread = sums / np.sqrt(visits)[:, None]
    axis = spread[np.square(spread).sum(1).argmax()]
    for _ in range(4):  # power iteration
        axis = (spread @ (axis / (np.linalg.norm(axis) or 1))) @ spread
    order = np.argsort(sums @ axis / visits, kind="stable")
    sizes = visits[order].cumsum()[:-1]
    squares = np.square(sums[order].cumsum(0)[:-1]).sum(1)
    gains = squares * (1 / sizes + 1 / (visits.sum() - sizes)) / 2
    return float(gains.max()), order[: gains.argmax() + 1]


@kernel
def _add_counts(
    counts: np.ndarray, states: np.ndarray, outcomes: np.ndarray, shares: np.ndarray
) -> None:
    """To `counts` [states, outcomes]."""
    for row in range(len(states)):
        for column in range(outcomes.shape[1]):
            counts[states[row], outcomes[row, column]] += shares[row, column]


@kernel
def _add_extra_losses(
    extra_losses: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    offsets: np.ndarray,
    arrivals: np.ndarray,
    states: np.ndarray,
    edges: np.ndarray,
    outcomes: np.ndarray,
    shares: np.ndarray,
) -> None:
    """To `extra_losses` [edges, states]: what the rest of each string would add from there.

    `targets` [symbols, states] and `costs` [outcomes, states] are the automaton, transposed.
    """
    size = costs.shape[1]
    now, later = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for string in range(len(offsets) - 1):
        now[:] = 0
        for row in range(offsets[string + 1] - 1, offsets[string] - 1, -1):
            for column in range(outcomes.shape[1]):
                share, cost = shares[row, column], costs[outcomes[row, column]]
                for state in range(size):
                    now[state] += share * cost[state]
            own, total = now[states[row]], extra_losses[edges[row]]
            for state in range(size):
                later[state] = now[state] - own
                total[state] += later[state]
            if arrivals[row] >= 0:
                target = targets[arrivals[row]]
                for state in range(size):
                    now[state] = later[np.uint32(target[state])]


@kernel
def _add_errors(
    errors: np.ndarray,
    scales: np.ndarray,
    centres: np.ndarray,
    shifts: np.ndarray,
    discount: float,
    offsets: np.ndarray,
    states: np.ndarray,
    edges: np.ndarray,
    outcomes: np.ndarray,
    shares: np.ndarray,
) -> None:
    """To `errors` [edges, a power of 2]: what the states mispredict from each row on, discounted.

    An outcome's error goes to the slot `outcome + shifts[state]`, times its signed `scales`: a
    count sketch (Charikar et al. 2002). `centres` are the sketches of the states' own predictions.
    """
    size = errors.shape[1]
    ahead, fade = np.zeros(size, np.float32), np.float32(discount)
    for string in range(len(offsets) - 1):
        ahead[:] = 0
        for row in range(offsets[string + 1] - 1, offsets[string] - 1, -1):
            state, total = states[row], errors[edges[row]]
            for slot in range(size):
                ahead[slot] = fade * ahead[slot] - centres[state, slot]
            for column in range(outcomes.shape[1]):
                outcome = outcomes[row, column]
                slot = (outcome + shifts[state]) & (size - 1)
                ahead[slot] += shares[row, column] * scales[state, outcome]
            for slot in range(size):
                total[slot] += ahead[slot]
