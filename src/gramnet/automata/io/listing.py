"""An automaton as text formats give it: named states, and transitions that may be missing."""

from dataclasses import dataclass, field

import numpy as np

from gramnet.automata.io.tables import VERDICTS, Label, Tables, check_size
from gramnet.errors import InputError


@dataclass
class Listing:
    """Gathers transitions. The first state to be named is the start."""

    states: dict[str, int] = field(default_factory=dict)
    targets: dict[str, dict[int, int]] = field(default_factory=dict)  # symbol, source -> target
    accepting: set[int] = field(default_factory=set)
    outputs: dict[int, Label] = field(default_factory=dict)  # Of a Moore machine's states.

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

    def completed(self, alphabet: list[str], unknown: str | None = None) -> Tables:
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
        if not self.outputs:
            accepting = np.isin(np.arange(states), list(self.accepting))
            return Tables(tuple(alphabet), table, accepting, VERDICTS, unknown)
        if states > sink:
            state, column = np.argwhere(table == sink)[0]
            raise InputError(
                f"state {list(self.states)[state]} has no transition on {alphabet[column]!r}, and "
                "a Moore machine has no label for a missing transition"
            )
        by_state = [self.outputs[state] for state in range(states)]
        index = {label: number for number, label in enumerate(dict.fromkeys(by_state))}
        outputs = np.array([index[label] for label in by_state])
        return Tables(tuple(alphabet), table, outputs, tuple(index), unknown)
