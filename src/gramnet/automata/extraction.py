"""From a recurrent network to a small automaton: quantise, refine, merge."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from gramnet.automata.dfa import Automaton, check_size
from gramnet.automata.merging import Evidence, merged
from gramnet.automata.probes import mutations, transition_cover
from gramnet.automata.quantised import Quantised
from gramnet.automata.recogniser import Recogniser, judge, visited_states
from gramnet.automata.strings import Strings
from gramnet.errors import InputError
from gramnet.gng.gas import GrowingNeuralGas, GrowthRecord

MAX_UNITS = 1000  # by default
_MOST_STRINGS = 20_000  # of the data; past that, a sample
_MOST_STATES = 30_000  # that the gas is fitted to
_PROBES = 8000  # of each kind, a round
_PROBE_WEIGHT = 0.1  # far from its data a network is often noise, so a probe counts for less
_PRICES = [0.05, 0.15, 0.35, 0.75, 1.5, 3.0, 6.0, 12.0, 24.0, 48.0, 96.0]
_STATE_WORTH = 1.5  # disagreements on the data that a state must save
_SHOWN_DISAGREEMENTS = 10


@dataclass(frozen=True)
class Extraction:
    automaton: Automaton
    fidelity: float  # agreement with the network on the validation strings
    tradeoff: list[tuple[int, float]]  # (states, fidelity) of every size tried
    disagreements: list[tuple[str, ...]]  # the shortest that are known
    stop_reason: str
    gas: GrowingNeuralGas
    quantization_error: float  # of the gas, on the states that the data visit
    growth: list[GrowthRecord]


def extract(
    network: Recogniser,
    alphabet: Sequence[str],
    strings: Iterable[Sequence[str]],
    *,
    validation: Iterable[Sequence[str]] | None = None,
    initial_units: int = 100,
    max_units: int = MAX_UNITS,
    target_error: float = 0.0,
    rounds: int = 12,
    seed: int = 0,
) -> Extraction:
    """Extract a complete, deterministic, minimal automaton that agrees with `network`.

    `alphabet[i]` names the symbol that the network knows as i. `strings` show where the network
    is used; they need no labels. The automaton's size is chosen on `validation` or, without it,
    on mutations of `strings` that nothing else sees.
    """
    names, rng = tuple(alphabet), np.random.default_rng(seed)
    check_size(max_units + 1, len(names))

    def ask(asked: Strings, weight: float) -> Evidence:
        return Evidence(asked, judge(network, asked), np.full(len(asked), weight))

    data = encoded(strings, names).sample(_MOST_STRINGS, rng)
    held_out = mutations(data, _PROBES, rng) if validation is None else encoded(validation, names)
    seen, unseen = ask(data, 1.0), ask(held_out.sample(_MOST_STRINGS, rng), 1.0)
    states = visited_states(
        network, data.sample(math.ceil(_MOST_STATES / data.lengths.mean()), rng)
    )
    gas = GrowingNeuralGas(states.shape[1], max_units).to(states.device)
    growth = gas.fit(states, seed, target_error, min(initial_units, max_units))
    gas.polish(states)

    quantised = Quantised(network, gas, names)
    stop_reason = f"the budget of {rounds} rounds ran out"
    for _ in range(rounds):
        cover = transition_cover(quantised.automaton.minimised(), data, _PROBES, rng)
        evidence = seen + ask(mutations(data, _PROBES, rng) + cover, _PROBE_WEIGHT)
        missed = evidence.missed_by(quantised.automaton)
        if not missed.any():
            stop_reason = "no disagreement was found"
            break
        units = len(gas.vectors)
        # Faults on the data come first; the gas at most grows by half a round.
        faults = [
            quantised.missing_units(evidence.strings[rows], evidence.verdicts[rows])
            for weight in (1.0, _PROBE_WEIGHT)
            if len(rows := np.flatnonzero(missed & (evidence.weights == weight))[:4000])
        ]
        if not gas.insert(torch.cat(faults)[: max(20, units // 2)]):
            stop_reason = f"the gas reached its {max_units} units"
            break
        quantised = Quantised(network, gas, names)

    evidence = seen + ask(mutations(data, 2 * _PROBES, rng), _PROBE_WEIGHT)
    vectors = quantised.vectors.cpu().numpy()
    whole = quantised.automaton.minimised()
    best = whole
    for _ in range(2):  # The second pass also sees a cover of what the first one chose.
        evidence += ask(transition_cover(best, data, _PROBES, rng), _PROBE_WEIGHT)
        candidates = [whole, *merged(quantised.automaton, vectors, evidence, _PRICES, rng)]
        best = _choose(candidates, seen, unseen)

    tradeoff: dict[int, float] = {}
    for candidate in [*candidates, best]:
        tradeoff[len(candidate)] = 1 - float(unseen.missed_by(candidate).mean())
    known = evidence + unseen
    wrong = sorted(set(known.strings[known.missed_by(best)].tuples()), key=lambda s: (len(s), s))
    shortest = [tuple(names[i] for i in string) for string in wrong[:_SHOWN_DISAGREEMENTS]]
    error = gas.quantization_error(states)
    return Extraction(
        best,
        tradeoff[len(best)],
        sorted(tradeoff.items()),
        shortest,
        stop_reason,
        gas,
        error,
        growth,
    )


def _choose(candidates: list[Automaton], seen: Evidence, unseen: Evidence) -> Automaton:
    """Of those within a standard error of the best validation fidelity, the most economical."""
    misses = [int(unseen.missed_by(candidate).sum()) for candidate in candidates]
    allowed = min(misses) + math.sqrt(min(misses) + 1)
    costs = {
        index: seen.missed_by(candidate).sum() + misses[index] + _STATE_WORTH * len(candidate)
        for index, candidate in enumerate(candidates)
        if misses[index] <= allowed
    }
    return candidates[min(costs, key=costs.__getitem__)]


def encoded(strings: Iterable[Sequence[str]], alphabet: Sequence[str]) -> Strings:
    index = {symbol: number for number, symbol in enumerate(alphabet)}
    try:
        result = Strings.of([[index[symbol] for symbol in string] for string in strings])
    except KeyError as error:
        raise InputError(f"the symbol {error} is not in the alphabet") from error
    if not result.lengths.any():
        raise InputError("extraction needs at least one string that isn't empty")
    return result
