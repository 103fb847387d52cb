"""A network seen through its gas: one state for each unit."""

import numpy as np
import torch
from torch import Tensor

from gramnet.automata.dfa import Automaton
from gramnet.extraction.evidence import Evidence
from gramnet.extraction.paths import paths
from gramnet.extraction.recogniser import Recogniser, judge
from gramnet.gas.gas import GrowingNeuralGas

_STEPS_AT_ONCE = 2**15


class Quantised:
    """State 0 is the network's start state, and state 1 + u is the gas's unit u.

    Each transition is asked of the network, by a step from the state's vector, so those that the
    data never showed are there too.
    """

    @torch.no_grad()
    def __init__(self, recogniser: Recogniser, gas: GrowingNeuralGas, alphabet: tuple[str, ...]):
        self._recogniser = recogniser
        start = recogniser.start()
        self.vectors = torch.cat([start[None], gas.vectors.to(start.dtype)])
        edges = torch.arange(len(self.vectors) * len(alphabet), device=start.device)
        targets = [
            1 + gas(recogniser.step(self.vectors[some // len(alphabet)], some % len(alphabet)))
            for some in edges.split(_STEPS_AT_ONCE)
        ]
        transitions = torch.cat(targets).view(-1, len(alphabet)).cpu().numpy()
        accepting = recogniser.verdict(self.vectors).cpu().numpy()
        self.automaton = Automaton(alphabet, transitions, accepting)

    @torch.no_grad()
    def missing_units(self, missed: Evidence) -> Tensor:
        """Where the gas needs units, given evidence that the automaton gets wrong.

        Let the automaton read a prefix and the network the rest: the verdict is right for the
        empty prefix and wrong for the whole string. Bisection finds a transition at which it
        turns (Rivest and Schapire 1993). The network's step there has no unit that stands for it.
        The transitions that cost the most come first.
        """
        strings, verdicts = missed.strings, missed.verdicts
        visited = paths(self.automaton.transitions, strings)
        states, firsts = visited.values, visited.offsets[:-1]
        right, wrong = np.zeros_like(strings.lengths), strings.lengths
        while (wrong - right > 1).any():
            middle = (right + wrong) // 2
            starts = self.vectors[states[firsts + middle].tolist()]
            holds = judge(self._recogniser, strings.suffixes(middle), starts) == verdicts
            right, wrong = np.where(holds, middle, right), np.where(holds, wrong, middle)
        read = strings.values[strings.offsets[:-1] + right]
        at_fault = np.stack([states[firsts + right], read], axis=1)
        edges, edge = np.unique(at_fault, axis=0, return_inverse=True)
        costs = np.bincount(edge, missed.weights)
        ranked = torch.from_numpy(edges[np.argsort(-costs, kind="stable")])
        sources, symbols = ranked.to(self.vectors.device, torch.int64).T
        return self._recogniser.step(self.vectors[sources], symbols)
