"""From a recurrent network to a small automaton: quantise, refine, merge."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from gramnet.automata.dfa import Automaton, check_size
from gramnet.errors import InputError
from gramnet.extraction.evidence import Evidence
from gramnet.extraction.merging import merged, rewired
from gramnet.extraction.probes import mutations, novel_mutations, sample, transition_cover, typical
from gramnet.extraction.quantised import Quantised
from gramnet.extraction.recogniser import Recogniser, check_recogniser, visited_states
from gramnet.gas.gas import GrowingNeuralGas, GrowthRecord
from gramnet.sequences import Sequences

_MOST_STRINGS = 20_000  # of the data; past that, a sample
_MOST_STATES = 30_000  # that the gas is fitted to
_ROUND_SYMBOLS = 80_000  # in each kind of probe, a round
_MERGING_SYMBOLS = 1_600_000  # in the mutations that merging goes by
# In strings of the data. Far from its data a network is often noise, so a probe counts for less.
_PROBE_WEIGHT = 0.02
_PRICES = [0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.5, 3.0, 6.0, 12.0, 24.0, 48.0, 96.0]
_STATE_WORTH = 1.5  # disagreements on the data that a state must save
_SHOWN_DISAGREEMENTS = 10


@dataclass(frozen=True)
class Extraction:
    automaton: Automaton
    fidelity: float  # agreement with the network on the validation strings
    mutation_fidelity: float  # likewise, on fresh mutations of the data
    tradeoff: list[tuple[int, float]]  # (states, fidelity) of every size tried
    disagreements: list[tuple[str, ...]]  # the shortest that are known
    stop_reason: str
    gas: GrowingNeuralGas = field(repr=False)
    quantization_error: float = field(repr=False)  # of the gas, on the states that the data visit
    growth: list[GrowthRecord] = field(repr=False)


def extract(
    network: Recogniser,
    alphabet: Sequence[str],
    strings: Iterable[Sequence[str]],
    *,
    validation: Iterable[Sequence[str]] | None = None,
    initial_units: int = 100,
    max_units: int | None = None,
    target_error: float = 0.0,
    rounds: int = 12,
    seed: int = 0,
    backend: str = "auto",
) -> Extraction:
    """Extract a complete, deterministic, minimal automaton that agrees with `network`.

    `alphabet[i]` names the symbol that the network knows as i. `strings` show where the network
    is used; they need no labels. The automaton's size is chosen on `validation` or, without it,
    on mutations of `strings`, drawn for that alone.
    """
    if isinstance(alphabet, Mapping | Set):
        raise InputError("the alphabet must be a list of symbols, in the order of their indices")
    if seed < 0:
        raise InputError("the seed must be at least 0")
    if backend not in ("auto", "torch"):
        raise InputError(f"the backend must be 'auto' or 'torch', not {backend!r}")
    names, rng = tuple(alphabet), np.random.default_rng(seed)
    check_recogniser(network, len(names))
    data = typical(encoded(_sample(strings, rng), names))
    if max_units is None:  # A round costs units squared, times symbols.
        max_units = min(2000, math.isqrt(100_000_000 // len(names)))
    check_size(max_units + 1, len(names))
    probe = _Prober(network, data, rng)
    if probe.seen.verdicts.all() or not probe.seen.verdicts.any():
        warnings.warn(
            "the network gives one verdict on all the strings: is it trained, and does its readout "
            "give logits rather than probabilities?",
            stacklevel=2,
        )
    given = [] if validation is None else _sample(validation, rng)
    held_out = encoded(given, names) if any(map(len, given)) else probe.novel()
    unseen = Evidence.asked(network, held_out, 1.0)

    states = visited_states(network, sample(data, probe.count(_MOST_STATES), rng))
    gas = GrowingNeuralGas(states.shape[1], max_units, batched=backend == "torch").to(states.device)
    growth = gas.fit(states, seed, target_error, min(initial_units, max_units))
    gas.polish(states)
    whole, stop_reason = _refine(network, gas, names, probe, rounds)
    candidates = _simplify(whole, probe, rng)
    best = _choose(candidates, probe.seen, unseen)

    tradeoff = {len(tried): unseen.fidelity(tried) for tried in [whole, *candidates, best]}
    mutated = Evidence.asked(network, probe.novel(), 1.0)
    known = (probe.seen, unseen, mutated, probe.cover(best))
    missed = {string for part in known for string in part[part.missed_by(best)].strings.tuples()}
    wrong = sorted(missed, key=lambda string: (len(string), string))
    return Extraction(
        best,
        tradeoff[len(best)],
        mutated.fidelity(best),
        sorted(tradeoff.items()),
        [tuple(names[index] for index in string) for string in wrong[:_SHOWN_DISAGREEMENTS]],
        stop_reason,
        gas,
        gas.quantization_error(states),
        growth,
    )


class _Prober:
    """Asks the network about the data, and about new strings like them."""

    def __init__(self, network: Recogniser, data: Sequences, rng: np.random.Generator):
        self._network, self._data, self._rng = network, data, rng
        self.seen = Evidence.asked(network, data, 1.0)

    def count(self, symbols: int) -> int:
        """How many strings hold about this many symbols."""
        return math.ceil(symbols / max(self._data.lengths.mean(), 4))

    def novel(self) -> Sequences:
        return novel_mutations(self._data, self.count(_ROUND_SYMBOLS), self._rng)

    def mutations(self, symbols: int) -> Evidence:
        drawn = mutations(self._data, self.count(symbols), self._rng)
        return Evidence.asked(self._network, drawn, _PROBE_WEIGHT)

    def cover(self, automaton: Automaton) -> Evidence:
        drawn = transition_cover(automaton, self._data, self.count(_ROUND_SYMBOLS), self._rng)
        return Evidence.asked(self._network, drawn, _PROBE_WEIGHT)


def _refine(
    network: Recogniser,
    gas: GrowingNeuralGas,
    alphabet: tuple[str, ...],
    probe: _Prober,
    rounds: int,
) -> tuple[Automaton, str]:
    """Grow the gas where its automaton and the network disagree. Also say why that stopped."""
    for rounds_left in range(max(rounds, 0), -1, -1):
        quantised = Quantised(network, gas, alphabet)
        automaton = quantised.automaton.minimised()
        evidence = probe.seen + probe.mutations(_ROUND_SYMBOLS) + probe.cover(automaton)
        missed = evidence[evidence.missed_by(automaton)]
        if not len(missed.strings):
            return automaton, "no disagreement was found"
        if not rounds_left:
            break
        if not gas.insert(quantised.missing_units(missed)[: max(20, len(gas.vectors) // 2)]):
            return automaton, f"the gas could grow no further, at {len(gas.vectors):,} units"
    return automaton, f"the budget of {rounds} rounds ran out"


def _simplify(whole: Automaton, probe: _Prober, rng: np.random.Generator) -> list[Automaton]:
    """Ever smaller automata, each from the one before, as the price of a state rises."""
    candidates, pool = [whole], probe.seen + probe.mutations(_MERGING_SYMBOLS)
    for price in _PRICES:
        evidence = pool + probe.cover(candidates[-1])
        simpler = merged(candidates[-1], evidence, price, rng)
        if simpler != candidates[-1] or price < _STATE_WORTH:
            candidates.append(rewired(simpler, evidence, _PROBE_WEIGHT / 2, rng))
    return candidates[1:]


def _choose(candidates: list[Automaton], seen: Evidence, unseen: Evidence) -> Automaton:
    """Of those within a standard error of the best validation fidelity, the most economical."""
    fewest = min(map(unseen.loss, candidates))
    close = (tried for tried in candidates if unseen.loss(tried) <= fewest + math.sqrt(fewest + 1))
    return min(close, key=lambda a: seen.loss(a) + unseen.loss(a) + _STATE_WORTH * len(a))


def _sample(strings: Iterable[Sequence[str]], rng: np.random.Generator) -> list[Sequence[str]]:
    listed = list(strings)
    if len(listed) <= _MOST_STRINGS:
        return listed
    return [listed[index] for index in rng.permutation(len(listed))[:_MOST_STRINGS]]


def encoded(strings: Iterable[Sequence[str]], alphabet: Sequence[str]) -> Sequences:
    index = {symbol: number for number, symbol in enumerate(alphabet)}
    try:
        result = Sequences.of([[index[symbol] for symbol in string] for string in strings])
    except KeyError as error:
        raise InputError(f"the symbol {error} is not in the alphabet") from error
    if not result.lengths.any():
        raise InputError("extraction needs at least one string that isn't empty")
    return result
