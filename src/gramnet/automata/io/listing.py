"""An automaton as text formats give it: named states, and transitions that may be missing."""

from dataclasses import dataclass, field

import numpy as np

from gramnet.automata.dfa import Automaton, check_size
from gramnet.errors import InputError


@dataclass
class Listing:
    """Gathers transitions. The first state to be named is the start."""

    states: dict[str, int] = field(default_factory=dict)
    targets: dict[str, dict[int, int]] = field(default_factory=dict)  # symbol, source -> target
    accepting: set[int] = field(default_factory=set)

    def state(self, name: str) -> int:
        if name not in self.states:
            check_size(len(self.states) + 1, len(self.targets))
            self.states[name] = len(self.states)
        return self.states[name]

    def add(self, source: str, symbol: str, target: str) -> None:
        origin, destination = self.state(source), self.state(target)
        if self.targets.setdefault(symbol, {}).setdefault(origin, destination) != destination:
            raise InputError(
                f"state {source} has two transitions on {symbol!r}, "
                "so the automaton is not deterministic"
            )

    def completed(self, alphabet: list[str], unknown: str | None = None) -> Automaton:
        """The automaton, with a sink for the missing transitions if there are any."""
        if not alphabet:
            raise InputError("holds no transitions")
        sink = len(self.states)
        listed = sum(map(len, self.targets.values()))
        states = sink + (listed < sink * len(alphabet))
        check_size(states, len(alphabet))
        table = np.full((states, len(alphabet)), sink, np.int32)
        for column, symbol in enumerate(alphabet):
            targets = self.targets.get(symbol, {})
            table[list(targets), column] = list(targets.values())
        accepting = np.isin(np.arange(states), list(self.accepting))
        return Automaton(tuple(alphabet), table, accepting, unknown)
