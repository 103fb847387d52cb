"""Extraction from a network's hidden states: quantise, refine, merge."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gramnet.automata.dfa import MooreMachine
from gramnet.extraction.evidence import Evidence, hypothesis
from gramnet.extraction.faults import faults
from gramnet.extraction.probes import mutations, transition_cover
from gramnet.extraction.recogniser import Recogniser, hidden_states, judge
from gramnet.extraction.search import NO_DISAGREEMENT, Search
from gramnet.gas.gas import GrowingNeuralGas, GrowthRecord
from gramnet.plurals import counted
from gramnet.sequences import Sequences

_MOST_STATES = 30_000  # that the gas is fitted to
_ROUND_SYMBOLS = 80_000  # in each kind of probe, a round
_MERGING_SYMBOLS = 1_600_000  # in the mutations that merging goes by
# In strings of the data. Far from its data a network is often noise, so a probe counts for less.
_PROBE_WEIGHT = 0.02
_STEPS_AT_ONCE = 2**15


@dataclass(frozen=True)
class GasSettings:
    initial_units: int
    max_units: int
    target_error: float
    seed: int
    batched: bool


class StateLearner:
    """An automaton's state 0 is the network's start, and its state 1 + u is the gas's unit u."""

    def __init__(self, network: Recogniser, settings: GasSettings):
        self._network, self._settings = network, settings
        with torch.no_grad():
            self._start = network.start()
        self.gas = GrowingNeuralGas(len(self._start), settings.max_units, batched=settings.batched)
        self.gas.to(self._start.device)
        self.growth: list[GrowthRecord] = []
        self.states: Tensor | None = None  # that the data visit, once the gas is fitted to them

    def _fit(self, strings: Sequences) -> None:
        states, settings = hidden_states(self._network, strings), self._settings
        units = min(settings.initial_units, settings.max_units)
        self.growth = self.gas.fit(states, settings.seed, settings.target_error, units)
        self.gas.polish(states)
        self.states = states

    def run(self, search: Search, rounds: int) -> str:
        """Returns why refinement stopped."""
        search.hold_out(_ROUND_SYMBOLS)
        strings = search.data[search.data.lengths > 0][: search.count(_MOST_STATES)]
        self._fit(strings)
        machine, reason = self._refine(search, rounds)
        pool = search.seen + self._mutations(search, _MERGING_SYMBOLS)
        if reason == NO_DISAGREEMENT and not (pool + search.unseen + search.mutated).loss(machine):
            search.flawless = machine
        for price in search.rising(_PROBE_WEIGHT, pool):
            evidence = (pool + self._cover(search, machine)).balanced().shuffled(search.rng)
            machine = search.simplified(machine, evidence, price, _PROBE_WEIGHT / 2)
            if len(machine) == 1:
                break
        self._cover(search, search.best())
        if reason == NO_DISAGREEMENT and search.flawless is None:
            return "refinement found no disagreement, though a wider search found some"
        return reason

    def _refine(self, search: Search, rounds: int) -> tuple[MooreMachine, str]:
        """Grow the gas where its automaton and the network disagree. Also say why that stopped."""
        gas = self.gas
        for rounds_left in search.budget.paced(range(rounds, -1, -1)):
            vectors = torch.cat([self._start[None], gas.vectors.to(self._start.dtype)])
            quantised = self._quantised(search, vectors)
            machine = quantised.minimised()
            evidence = search.seen + self._mutations(search, _ROUND_SYMBOLS)
            evidence += self._cover(search, machine)
            search.offer(machine)
            missed = evidence[evidence.missed_by(machine)]
            if not len(missed):
                return machine, NO_DISAGREEMENT
            if not rounds_left:
                break
            units = self._missing_units(search, vectors, quantised.transitions, missed)
            if not gas.insert(units[: max(20, len(gas.vectors) // 2)]):
                return machine, (
                    "it came to its normal end, having sorted the model's hidden states into as "
                    f"many clusters as it could ({len(gas.vectors):,})"
                )
        return machine, f"the budget of {counted(rounds, 'round')} ran out"

    def _mutations(self, search: Search, symbols: int) -> Evidence:
        drawn = mutations(search.data, max(4, search.count(symbols)), search.rng)
        answered = search.oracle.evidence(drawn, 0.3)
        search.studied.append(answered.strings)
        return answered * _PROBE_WEIGHT

    def _cover(self, search: Search, machine: MooreMachine) -> Evidence:
        drawn = transition_cover(machine, search.data, search.count(_ROUND_SYMBOLS), search.rng)
        search.probed = search.oracle.evidence(drawn, 0.3)
        if search.flawless and search.probed.loss(search.flawless):
            search.flawless = None
        return search.probed * _PROBE_WEIGHT

    @torch.no_grad()
    def _quantised(self, search: Search, vectors: Tensor) -> MooreMachine:
        """Each transition is a step of the network, so those the data never showed are there."""
        symbols, targets = len(search.alphabet), []
        edges = torch.arange(len(vectors) * symbols, device=vectors.device)
        for some in search.budget.paced(edges.split(_STEPS_AT_ONCE)):
            targets.append(
                1 + self.gas(self._network.step(vectors[some // symbols], some % symbols))
            )
        table = torch.cat(targets).view(-1, symbols).cpu().numpy()
        outputs = search.oracle.labels.numbered(self._network.verdict(vectors), len(vectors))
        return hypothesis(search.alphabet, table, np.array(outputs))

    @torch.no_grad()
    def _missing_units(
        self, search: Search, vectors: Tensor, table: np.ndarray, missed: Evidence
    ) -> Tensor:
        """Where the gas needs units: the network's steps at fault, the most costly first."""

        def read_on(states: np.ndarray, endings: Sequences) -> np.ndarray:
            search.budget.check()
            verdicts = judge(self._network, endings, vectors[states.tolist()])
            return np.array(search.oracle.labels.numbered(verdicts, len(endings)))

        edges, edge = np.unique(faults(table, missed, read_on)[0], return_inverse=True)
        costs = np.bincount(edge, missed.weights)
        ranked = torch.from_numpy(edges[np.argsort(-costs, kind="stable")]).to(vectors.device)
        return self._network.step(vectors[ranked // table.shape[1]], ranked % table.shape[1])
