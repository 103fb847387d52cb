"""Roa and Nino's automaton: the transitions that were observed between the gas's winner units."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from gramnet.automata.dot import acceptor_node, digraph_lines, escaped
from gramnet.files import write_text
from gramnet.kernels import kernel


@dataclass(frozen=True, eq=False)
class WinnerAutomaton:
    """A non-deterministic automaton with a state for each unit that was ever a winner.

    A state accepts if more grammatical than ungrammatical strings ended in it. A string is
    accepted if some path of observed transitions reads it and ends in an accepting state, so a
    transition that was never observed rejects.
    """

    alphabet: tuple[str, ...]
    units: np.ndarray  # [states]: each state's unit in the gas
    starts: np.ndarray  # states
    transitions: np.ndarray  # [transitions, 3]: source state, symbol, target state; sorted
    accepting: np.ndarray  # [states] bool

    @classmethod
    def observe(
        cls,
        alphabet: Sequence[str],
        paths: Sequence[Sequence[int]],
        strings: Sequence[Sequence[int]],
        labels: Sequence[bool],
    ) -> "WinnerAutomaton":
        """`paths` holds each string's winners: the start state's, then one after each symbol."""
        sizes = np.fromiter(map(len, paths), np.int64)
        symbols = np.fromiter(chain.from_iterable(strings), np.int64)
        winners = np.fromiter(chain.from_iterable(paths), np.int64)
        units, states = np.unique(winners, return_inverse=True)
        lasts = sizes.cumsum() - 1
        firsts = lasts - sizes + 1

        shape = (len(units), len(alphabet), len(units))
        triples = (np.delete(states, lasts), symbols, np.delete(states, firsts))
        observed = np.unravel_index(np.unique(np.ravel_multi_index(triples, shape)), shape)
        votes = np.bincount(states[lasts], np.where(labels, 1, -1), minlength=len(units))
        starts = np.unique(states[firsts])
        return cls(tuple(alphabet), units, starts, np.stack(observed, axis=1), votes > 0)

    def __len__(self) -> int:
        return len(self.units)

    @cached_property
    def _successors(self) -> tuple[np.ndarray, np.ndarray]:
        """The transitions, as `offsets` and `targets`.

        With key = symbol * states + source, they lead to `targets[offsets[key]:offsets[key + 1]]`.
        """
        sources, symbols, targets = self.transitions.T
        keys = symbols * len(self) + sources
        offsets = np.zeros(len(self.alphabet) * len(self) + 1, np.uint32)
        np.add.at(offsets, keys + 1, 1)
        return offsets.cumsum(dtype=np.uint32), targets[keys.argsort()].astype(np.uint32)

    def accepts_all(self, strings: Sequence[Sequence[str]]) -> np.ndarray:
        """[strings] bool. A symbol outside the alphabet was never observed, so it rejects."""
        index = {symbol: number for number, symbol in enumerate(self.alphabet)}
        symbols = np.fromiter(map(index.get, chain.from_iterable(strings), repeat(-1)), np.int64)
        bounds = np.cumsum([0, *map(len, strings)])
        return _run_strings(*self._successors, self.starts, self.accepting, symbols, bounds)

    def save(self, path: Path) -> None:
        """Write JSON if the suffix is `.json`, or else DOT. A state is named by its gas unit."""
        starts = self.units[self.starts].tolist()
        sources, symbols, targets = self.transitions.T
        rows = np.stack([self.units[sources], symbols, self.units[targets]], axis=1).tolist()
        if path.suffix == ".json":
            stored = {
                "format": "gramnet-winner-automaton",
                "version": 1,
                "alphabet": self.alphabet,
                "states": self.units.tolist(),
                "starts": starts,
                "accepting": self.units[self.accepting].tolist(),
                "transitions": rows,
            }
            write_text(path, json.dumps(stored) + "\n")
        else:
            labels = [f'"{escaped(symbol)}"' for symbol in self.alphabet]
            edges = (f"s{source} -> s{to} [label={labels[on]}];\n" for source, on, to in rows)
            nodes = map(acceptor_node, self.units.tolist(), self.accepting.tolist())
            write_text(path, "".join(digraph_lines(nodes, starts, edges)))


@kernel
def _run_strings(
    offsets: np.ndarray,
    targets: np.ndarray,
    starts: np.ndarray,
    accepting: np.ndarray,
    symbols: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Follow all paths at once. `current[:count]` holds the states that a prefix can end in.

    SciPy's sparse products take 7 to 13 times as long, on automata of 100 and 500 states.
    """
    states = len(accepting)
    verdicts = np.zeros(len(bounds) - 1, np.bool_)
    current, following = np.empty(states + 1, np.int64), np.empty(states + 1, np.int64)
    reached_at = np.full(states, -1)
    for string in range(len(verdicts)):
        count = len(starts)
        for slot in range(count):
            current[slot] = starts[slot]
        for position in range(bounds[string], bounds[string + 1]):
            found = 0
            if symbols[position] >= 0:
                for source in current[:count]:
                    key = symbols[position] * states + source
                    for slot in range(offsets[key], offsets[key + 1]):
                        target = targets[slot]
                        # A target that was already reached is overwritten by the next one.
                        following[found] = target
                        found += reached_at[target] != position
                        reached_at[target] = position
            current, following, count = following, current, found
        for state in current[:count]:
            verdicts[string] |= accepting[state]
    return verdicts
