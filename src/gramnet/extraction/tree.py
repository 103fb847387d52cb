"""Learning from queries alone, with a discrimination tree (Kearns and Vazirani 1994), in batches.

A state is a string that leads to it. Each inner node of the tree holds a suffix, and has a child
for each label that the model gives to a string with that suffix after it. The leaves are states.
"""

from collections.abc import Callable

import numpy as np

from gramnet.sequences import Sequences

Ask = Callable[[Sequences], np.ndarray]  # the model's label for each string, as an index


class DiscriminationTree:
    """Transitions are sifted only when asked for, so a large alphabet costs what is used of it."""

    def __init__(self, ask: Ask, symbols: int):
        self._ask, self._symbols = ask, symbols
        self.access = Sequences.of([()])  # for each state
        self.suffixes = Sequences.of([()])  # The root's is empty, so it tells a state's label.
        label = int(ask(self.access)[0])
        self.outputs = [label]
        self._guesses = np.zeros(symbols, np.int64)  # the targets of transitions not yet sifted
        self._label_at = [-1, label]  # of the strings that come to each node
        self._children = {(0, label): 1}  # (node, label) -> node
        self._suffix_at, self._state_at = [0, -1], [-1, 0]  # for each node
        self._leaf, self._last_suffix = [1], [0]  # for each state
        self._at = np.zeros(symbols, np.int64)  # the node that each transition has come down to

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def unsifted(self) -> np.ndarray:
        """[transitions] bool"""
        return np.array(self._suffix_at)[self._at] >= 0

    def table(self) -> np.ndarray:
        """[states, symbols]. Until sifted, a transition leads where it did before."""
        targets = np.where(self.unsifted, self._guesses, np.array(self._state_at)[self._at])
        return targets.astype(np.int32).reshape(-1, self._symbols)

    def sift(self, edges: np.ndarray) -> None:
        """Bring these transitions, each as state * symbols + symbol, down to their leaves."""
        suffix_at = np.array(self._suffix_at)
        while True:
            suffixes = suffix_at[self._at[edges]]
            edges, suffixes = edges[suffixes >= 0], suffixes[suffixes >= 0]
            if not len(edges):
                return
            labels = self._ask(self.spelled(edges).followed_by(self.suffixes[suffixes]))
            keys = list(zip(self._at[edges].tolist(), labels.tolist(), strict=True))
            # An answer that no state has given here shows a new state.
            new = {
                key: edge
                for key, edge in zip(keys, edges.tolist(), strict=True)
                if key not in self._children
            }
            for node, label in new:
                self._add_leaf(node, label, len(self._leaf))
            if new:
                self._add_states(np.array([*new.values()]), self._guesses[[*new.values()]])
                suffix_at = np.array(self._suffix_at)
            self._at[edges] = [self._children[key] for key in keys]

    def telling(self, states: np.ndarray) -> Sequences:
        """For each state, the suffix that tells it from those most like it."""
        return self.suffixes[np.array(self._last_suffix)[states]]

    def read_on(self, states: np.ndarray, endings: Sequences) -> np.ndarray:
        return self._ask(self.access[states].followed_by(endings))

    def split(self, edges: np.ndarray, suffixes: Sequences, most: int) -> None:
        """Make a state of each transition that its suffix tells from its target, first to last."""
        while len(edges) and len(self) < most:
            self.sift(np.unique(edges))
            targets = np.array(self._state_at)[self._at[edges]]
            both = self.spelled(edges) + self.access[targets]
            own, theirs = self._ask(both.followed_by(suffixes + suffixes)).reshape(2, -1)
            differing = np.flatnonzero(own != theirs)
            firsts = np.sort(np.unique(targets[differing], return_index=True)[1])
            rows = differing[firsts][: max(0, most - len(self))]
            self._guesses = self.table().ravel()
            for number, row in enumerate(rows.tolist()):
                node = self._leaf[targets[row]]
                self._suffix_at[node], self._state_at[node] = len(self.suffixes) + number, -1
                self._add_leaf(node, int(theirs[row]), int(targets[row]))
                self._add_leaf(node, int(own[row]), len(self._leaf))
            self.suffixes += suffixes[rows]
            self._add_states(edges[rows], targets[rows])
            waiting = np.delete(differing, firsts)
            edges, suffixes = edges[waiting], suffixes[waiting]

    def spelled(self, edges: np.ndarray) -> Sequences:
        sources, symbols = np.divmod(edges, self._symbols)
        return self.access[sources].followed_by(Sequences.of_singles(symbols))

    def _add_leaf(self, parent: int, label: int, state: int) -> None:
        self._children[parent, label] = len(self._state_at)
        self._leaf[state : state + 1] = [len(self._state_at)]
        self._last_suffix[state : state + 1] = [self._suffix_at[parent]]
        self._label_at.append(self._label_at[parent] if parent else label)
        self.outputs[state : state + 1] = [self._label_at[-1]]
        self._suffix_at.append(-1)
        self._state_at.append(state)

    def _add_states(self, edges: np.ndarray, alike: np.ndarray) -> None:
        """Each is guessed to go on as the state that it was taken for."""
        if len(edges):
            self.access += self.spelled(edges)
            rows = self._guesses.reshape(-1, self._symbols)[alike].ravel()
            self._guesses = np.append(self._guesses, rows)
            self._at = np.append(self._at, np.zeros_like(rows))
