"""The `tempering` and `annealing` methods: search for one tree, then watch the machine wander.

At temperature 1 the states of zero penalty follow the posterior whatever the stiffness, so the
time spent in each tree is its share. The stiffness only decides how often trees come up, and how
fast they change.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from gramnet.chart.exact import possible_spans
from gramnet.chart.rules import Span
from gramnet.parser.chains import (
    BEST_MET,
    Sampling,
    chains_agree,
    loosened,
    sampling_caveat,
    standard_errors,
    widest_errors,
)
from gramnet.parser.request import Request
from gramnet.parser.results import Marginal, Parse, Reading, sorted_marginals
from gramnet.parser.single_units.machine import BoltzmannMachine, ReplicaRecord
from gramnet.parser.single_units.network import ClampedNetwork
from gramnet.parser.single_units.schedules import (
    Annealing,
    anneal,
    make_sampler,
    record_annealing,
    temper,
)
from gramnet.phrasing import counted

# The search. A *price* is what a loose fragment costs: the stiffness less the tilt.
_SEARCH_RUNGS, _MELTING_PRICE = 4, 1.5
_SIDES = (None, "right", "left")  # the end of the sentence that is pulled, in each attempt in turn
_PULL = 0.8  # taken off a fragment's price for each word that it holds
_TENSOR_CHAINS, _TENSOR_ROUND = 8, 50  # A batch of chains costs a device little more than one.

# The time averages
_CHAINS, _RUNGS, _LOWEST_PRICE = 12, 5, 0.7
_ROUND = 250  # sweeps, in which each replica hands in one tree
_BURN_IN, _FIRST_LOOK = 4, 16  # rounds that are thrown away; rounds before the first check
_GROWTH = 1.5  # of the rounds, from one check to the next

_WATCHED_TEMPERATURES, _WATCHED_SWEEPS = (6.0, 4.0, 3.5, 3.0, 2.5, 2.0, 1.5, 1.0, 0.5), 2000

Units = tuple[int, ...]  # those that a tree has on


def parse_by_single_units(
    batch: Sequence[ClampedNetwork | None], request: Request, sampling: Sampling, pruned: bool
) -> list[Parse | None]:
    """A result for each network, without its text; None where there is no network."""
    advice = (
        "though the pruning chart shows that there is one; try more sweeps, or the method blocks"
        if pruned
        else "which doesn't prove that there is none; the method blocks, or pruning, would tell"
    )
    reason = f"no tree in {counted(sampling.sweeps, 'sweep')}, {advice}"
    networks = [clamped for clamped in batch if clamped]
    parses: dict[ClampedNetwork | None, Parse] = dict.fromkeys(
        networks, Parse("", "not_found", reason=reason)
    )
    for clamped, state in _find_trees(networks, sampling, request.generator()).items():
        parses[clamped] = _from_first_tree(clamped, state, request, sampling)
    return list(map(parses.get, batch))


def watch_annealing(
    clamped: ClampedNetwork, rng: np.random.Generator, device: str | None
) -> Annealing:
    """Cool the search's machine, at its coldest stiffness, from where the words are all loose."""
    extra = (max(_WATCHED_TEMPERATURES) - 1) * clamped.tilt  # The tilt must hold when hot too.
    machine, names = clamped.tilted(extra, weighted=False), clamped.unit_names()
    stiffness = clamped.holding_price + clamped.tilt + extra
    return record_annealing(
        machine, names, stiffness, _WATCHED_TEMPERATURES, _WATCHED_SWEEPS, rng, device
    )


def _find_trees(
    networks: Sequence[ClampedNetwork], sampling: Sampling, rng: np.random.Generator
) -> dict[ClampedNetwork, np.ndarray]:
    """The first state of zero penalty of each network that reaches one within the budget."""
    found: dict[ClampedNetwork, np.ndarray] = {}
    for records in _search_rounds(networks, sampling, rng) if networks else ():
        for clamped, record in zip(networks, records, strict=True):
            if record.tree_time.any():
                found.setdefault(clamped, record.tree[record.tree_time.argmax()])
        if len(found) == len(networks):
            break
    return found


def _search_rounds(
    networks: Sequence[ClampedNetwork], sampling: Sampling, rng: np.random.Generator
) -> Iterator[list[ReplicaRecord]]:
    """Run the unweighted machines until the budget is spent, starting afresh now and then."""
    # The sweeps on one rung: enough to be worth the kernel's first pass over all the units.
    spell = 400 + max(clamped.machine.size for clamped in networks) // 20
    chains, sweeps = (1, spell) if sampling.device is None else (_TENSOR_CHAINS, _TENSOR_ROUND)
    sweeps, replicas = min(sweeps, sampling.sweeps), chains * _SEARCH_RUNGS

    def attempts() -> Iterator[list[ReplicaRecord]]:
        for attempt in count():
            turn, side = divmod(attempt, len(_SIDES))
            machines, ladder = zip(*(_pulled(n, _SIDES[side]) for n in networks), strict=True)
            sampler = make_sampler(machines, replicas, rng, sampling.device)
            if sampling.method == "annealing":
                rounds = anneal(sampler, np.array(ladder), replicas, sweeps)
            else:
                rounds = temper(sampler, np.array(ladder), chains, sweeps, rng, until_tree=True)
            yield from islice(rounds, (turn + 1) * _SEARCH_RUNGS * spell // sweeps)

    return islice(attempts(), sampling.sweeps // sweeps)


def _pulled(clamped: ClampedNetwork, side: str | None) -> tuple[BoltzmannMachine, np.ndarray]:
    """The machine and its rungs' stiffness, with wide fragments made cheaper at that end.

    A deep one-sided tree must grow word by word from one end, while the other words stay loose.
    Without the pull, they bind into fragments that lead nowhere.
    """
    length, (_, starts, ends) = len(clamped.words), clamped.network.nodes.T
    extra = _PULL * length / 2 if side else 0.0  # more tilt, or guesses would take the discounts
    machine = clamped.tilted(extra, weighted=False)
    if side:
        discounts = _PULL * (ends - starts) * (starts == 0 if side == "left" else ends == length)
        machine = machine.shifted(np.concatenate([discounts, discounts, np.zeros(length)]))
    steps = np.arange(_SEARCH_RUNGS) / (_SEARCH_RUNGS - 1)
    prices = _MELTING_PRICE + (clamped.holding_price - _MELTING_PRICE) * steps
    return machine, prices + clamped.tilt + extra


def _from_first_tree(
    clamped: ClampedNetwork, first: np.ndarray, request: Request, sampling: Sampling
) -> Parse:
    """Sample further if shares or weights matter: the search took no notice of them."""
    if not request.readings_listed and not clamped.is_weighted:
        return Parse("", "parsed", clamped.tree(first), clamped.energy(first))
    sampling = sampling if request.marginals else loosened(sampling)
    found = _average_over_time(clamped, first, sampling, request.generator())

    def state(on: Units) -> np.ndarray:
        return np.bincount(on, minlength=len(first)).astype(np.int8)

    # Of trees that tie, the one met first stays first.
    met = sorted(found.shares, key=lambda on: clamped.energy(state(on)))[: request.trees_wanted]
    readings = tuple(Reading(clamped.tree(state(on)), found.shares[on]) for on in met)
    parse = Parse("", "parsed", readings[0].tree, clamped.energy(state(met[0])))
    remarks = [BEST_MET if clamped.is_weighted else None]
    if request.readings_listed:
        # No chain can show what none reached, so the chart lists what there was to reach.
        possible = possible_spans(clamped.network.grammar.scored(clamped.words), sampling.device)
        missed = possible - {span for span, (share, _) in found.marginals.items() if share > 0}
        rows = found.marginals | dict.fromkeys(missed, (0.0, 0.0))
        if not (converged := found.converged and not missed):
            rows = {span: (share, float(widest_errors(share))) for span, (share, _) in rows.items()}
        largest = max(error for _, error in rows.values())
        remarks.append(
            f"not converged: no chain reached {len(missed):,} of the possible constituents"
            if missed
            else sampling_caveat(converged, largest, sampling.tolerance, request.marginals)
        )
        marginals = sorted_marginals(Marginal(*span, *row) for span, row in rows.items())
        parse = replace(parse, marginals=marginals, readings=readings, converged=converged)
    return replace(parse, reason="; ".join(filter(None, remarks)) or None)


class _TimeAverages(NamedTuple):
    shares: dict[Units, float]  # of the trees, in the order met
    marginals: dict[Span, tuple[float, float]]  # probability and error, of the constituents met
    converged: bool


def _average_over_time(
    clamped: ClampedNetwork, first: np.ndarray, sampling: Sampling, rng: np.random.Generator
) -> _TimeAverages:
    """Temper from the first tree until the chains agree within the tolerance, or sweeps run out."""
    prices = np.geomspace(_LOWEST_PRICE, clamped.holding_price, _RUNGS)
    sweeps = min(_ROUND, sampling.sweeps)
    budget = sampling.sweeps // sweeps
    burn_in, look = min(_BURN_IN, budget - 1), min(_FIRST_LOOK, budget)
    machines = [clamped.tilted(weighted=True)]
    sampler = make_sampler(machines, _CHAINS * _RUNGS, rng, sampling.device, start=first)
    rounds = temper(sampler, clamped.tilt + prices[None], _CHAINS, sweeps, rng)
    times: dict[Units, np.ndarray] = defaultdict(lambda: np.zeros(_CHAINS))
    times[tuple(first.nonzero()[0].tolist())] = np.zeros(_CHAINS)
    for turn, (record,) in enumerate(islice(rounds, burn_in, budget), burn_in + 1):
        for replica in np.flatnonzero(record.tree_time).tolist():
            on = tuple(record.tree[replica].nonzero()[0].tolist())
            times[on][replica // _RUNGS] += record.tree_time[replica]
        if turn == look:
            found = _estimate(clamped, times, _CHAINS * (turn - burn_in))
            largest = max(error for _, error in found.marginals.values())
            if found.converged and largest <= sampling.tolerance:
                break
            look = min(math.ceil(_GROWTH * look), budget)
    return found


def _estimate(clamped: ClampedNetwork, times: dict[Units, np.ndarray], draws: int) -> _TimeAverages:
    """`times` has the time that each chain spent in each tree."""
    spent = np.array(list(times.values()))  # [trees, chains]
    held_a_tree = spent.any(axis=0)
    if held_a_tree.sum() < 2:  # Nothing is known but the trees met.
        spent = np.ones_like(spent)
    spent = spent[:, spent.any(axis=0)]
    spent /= spent.sum(axis=0)
    by_unit = np.zeros((clamped.machine.size, spent.shape[1]))
    for units, shares in zip(times, spent, strict=True):
        by_unit[list(units)] += shares
    met = np.unique(np.concatenate([np.array(units, dtype=int) for units in times]))
    constituents = clamped.network.constituents(clamped.units[met])
    means = np.array([list(u.values()) @ by_unit[met[list(u)]] for u in constituents.values()]).T
    means = means.clip(0, 1)
    rows = zip(means.mean(axis=0).tolist(), standard_errors(means, draws).tolist(), strict=True)
    return _TimeAverages(
        dict(zip(times, spent.mean(axis=1).tolist(), strict=True)),
        dict(zip(constituents, rows, strict=True)),
        bool(held_a_tree.all()) and chains_agree(means),
    )
