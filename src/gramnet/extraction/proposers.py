"""Two ways to propose an automaton's states: from a network's hidden states, or from queries.

Both grow in the same way. A string that the automaton gets wrong is searched for the transition at
fault, and that transition gets a new state to lead to.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from gramnet.automata.machines import Machine
from gramnet.automata.tables import MAX_STATES
from gramnet.automata.walks import visited_states
from gramnet.extraction.evidence import Evidence, numbered_machine, output_places
from gramnet.extraction.oracle import UNASKED, Oracle
from gramnet.extraction.recogniser import Recogniser, hidden_states, judge
from gramnet.extraction.strings import one_of_each
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.sequences import Sequences

_FEWEST_SEARCHED, _SEARCHED_PER_STATE = 16, 2  # missed strings at a time
_FEWEST_NEW = 8  # states at a time; otherwise half as many as there are
_CLUSTERED = 30_000  # hidden states, that the gas is fitted to
_STEPS_AT_ONCE = 2**12
# If more transitions than this are guessed, each is worked out only once it is found at fault.
_FEWEST_SIFTED, _SIFTED_PER_STATE = 128, 8


class Proposer(ABC):
    """A transition is numbered state * symbols + symbol."""

    capacity = float("inf")  # states

    def __init__(self, oracle: Oracle, rng: np.random.Generator):
        self.oracle, self._rng = oracle, rng

    @abstractmethod
    def machine(self) -> Machine:
        """The present proposal. It asks nothing, so it can be had when time is up."""

    def complete(self) -> None:  # noqa: B027
        """Work out any transitions that are only guessed."""

    def split(self, missed: Evidence, most: int) -> bool:
        """Add states, up to `most`, where these strings go wrong. Say whether anything changed."""
        before = self.machine()
        if len(before) >= min(most, self.capacity):
            return False
        count = max(_FEWEST_SEARCHED, _SEARCHED_PER_STATE * len(before))
        edges, endings = self._faults(before, missed[self._rng.permutation(len(missed))[:count]])
        # Those at fault most often come first, each with its shortest ending.
        _, edge, votes = np.unique(edges, return_inverse=True, return_counts=True)
        order = np.lexsort((endings.lengths, -votes[edge]))
        most = min(most, len(before) + max(_FEWEST_NEW, len(before) // 2))
        self._add(edges[order], endings[order], most)
        return self.machine() != before

    def _faults(self, machine: Machine, missed: Evidence) -> tuple[np.ndarray, Sequences]:
        """For each string: a transition at fault, and the ending after it.

        Let the automaton read a prefix and the model the rest: the label is right for the empty
        prefix and wrong for the whole string. Bisection finds a transition at which it turns
        (Rivest and Schapire 1993).
        """
        wrong, table = self._wrong_after(machine, missed), machine.transitions
        missed, wrong = missed[wrong > 0], wrong[wrong > 0]
        strings, right = missed.strings, np.zeros_like(wrong)
        visited = visited_states(table, strings)
        states, firsts = visited.values.astype(np.int64), visited.offsets[:-1]
        while len(rows := np.flatnonzero(wrong - right > 1)):
            middle = (right[rows] + wrong[rows]) // 2
            labels = self._read_on(states[firsts[rows] + middle], strings[rows].suffixes(middle))
            holds = labels == self._wanted(missed, rows, middle)
            right[rows[holds]], wrong[rows[~holds]] = middle[holds], middle[~holds]
        read = strings.values[strings.offsets[:-1] + right]
        return states[firsts + right] * table.shape[1] + read, strings.suffixes(wrong)

    def _wrong_after(self, machine: Machine, missed: Evidence) -> np.ndarray:
        """For each string: a number of symbols, after which the machine is in a wrong state."""
        return missed.strings.lengths

    def _wanted(self, missed: Evidence, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """What `_read_on` should give for these strings' endings, from `starts` on."""
        return missed.labels[rows]

    @abstractmethod
    def _read_on(self, states: np.ndarray, endings: Sequences) -> np.ndarray:
        """The model's label for each ending, read on from one of the automaton's states."""

    @abstractmethod
    def _add(self, edges: np.ndarray, endings: Sequences, most: int) -> None:
        """Give these transitions targets of their own, the first first, up to `most` states."""


class Clusters(Proposer):
    """Each unit of a gas over the network's hidden states is a state (after Roa and Nino 2003).

    State 0 is the network's start, and state 1 + u is unit u. A transition is a step of the network
    from a unit's vector, so there are also those that the data never showed. `numbered` turns the
    network's verdicts into the oracle's numbers.
    """

    def __init__(
        self,
        oracle: Oracle,
        rng: np.random.Generator,
        network: Recogniser,
        numbered: Callable[[np.ndarray], list[int]],
        gas: GrowingNeuralGas,
    ):
        super().__init__(oracle, rng)
        self._network, self._numbered, self.gas = network, numbered, gas
        self.capacity = 1 + len(gas.positions)

    @torch.no_grad()
    def fit(self, strings: Sequences, units: int, target_error: float = 0.0) -> "Clusters":
        """Place the first units among the hidden states that the strings visit."""
        self.states = hidden_states(self._network, strings[strings.offsets[:-1] < _CLUSTERED])
        self.gas.to(self.states.device)
        seed = int(self._rng.integers(2**32))
        self.growth = self.gas.fit(self.states, seed, target_error, units)
        if units == len(self.gas.positions):  # No later unit can make up for a badly placed one.
            self.gas.polish(self.states)
        # For each transition: its nearest unit, and the squared distance to that.
        self._winners, self._distances = self.gas.nearest(self.states[:0])
        self._connect(len(self.gas.vectors))
        return self

    def machine(self) -> Machine:
        return self._machine

    def _read_on(self, states: np.ndarray, endings: Sequences) -> np.ndarray:
        self.oracle.budget.check()
        starts = self._vectors[torch.from_numpy(states).to(self._vectors.device)]
        return np.array(self._numbered(judge(self._network, endings, starts)))

    @torch.no_grad()
    def _add(self, edges: np.ndarray, endings: Sequences, most: int) -> None:
        edges = edges[np.sort(np.unique(edges, return_index=True)[1])][: most - len(self._machine)]
        if len(edges) and (added := self.gas.insert(self._stepped(torch.from_numpy(edges)))):
            self._connect(added)

    def _connect(self, added: int) -> None:
        """Find the new states' transitions, and the old ones that are nearer to a new unit."""
        start, alphabet = self._network.start(), self.oracle.alphabet
        self._vectors = vectors = torch.cat([start[None], self.gas.vectors.to(start.dtype)])
        known, edges = len(self._winners), torch.arange(len(vectors) * len(alphabet))
        winners, distances = self._nearest(edges[:known], len(self.gas.vectors) - added)
        new_winners, new_distances = self._nearest(edges[known:], 0)
        winners = torch.where(distances < self._distances, winners, self._winners)
        self._winners = torch.cat([winners, new_winners])
        self._distances = torch.cat([distances.minimum(self._distances), new_distances])
        table = 1 + self._winners.view(len(vectors), -1).cpu().numpy()
        outputs = self._numbered(self._network.verdict(vectors).cpu().numpy())
        self._machine = numbered_machine(alphabet, table, np.array(outputs))

    def _nearest(self, edges: Tensor, first: int) -> tuple[Tensor, Tensor]:
        """For each transition: the nearest of the units from `first` on, and how far that is."""
        parts = map(self._stepped, edges.split(_STEPS_AT_ONCE)) if len(edges) else [self.states[:0]]
        winners, distances = zip(*(self.gas.nearest(some, first) for some in parts), strict=True)
        return torch.cat(winners), torch.cat(distances)

    def _stepped(self, edges: Tensor) -> Tensor:
        edges, symbols = edges.to(self._vectors.device), len(self.oracle.alphabet)
        return self._network.step(self._vectors[edges // symbols], edges % symbols)


class DiscriminationTree(Proposer):
    """States from queries alone (Kearns and Vazirani 1994), asked in batches.

    A state is a string that leads to it. Each inner node of the tree holds an ending, and has a
    child for each label that the model gives to a string with that ending after it. The leaves are
    the states. To *sift* a transition is to bring its string down to a leaf, which is its target.
    `ask` gives the labels, by default the oracle's.
    """

    def __init__(
        self,
        oracle: Oracle,
        rng: np.random.Generator,
        ask: Callable[[Sequences], np.ndarray] | None = None,
    ):
        super().__init__(oracle, rng)
        self._ask, self._symbols = ask or oracle, len(oracle.alphabet)
        self._access = Sequences.of([()])  # for each state
        self._endings = Sequences.of([()])  # The root's is empty, so it tells a state's label.
        label = int(self._answers(self._access, self._endings)[0])
        self._children = {(0, label): 1}  # (node, label) -> node
        # For each node. A leaf has no ending, and an inner node no state: both are then -1.
        self._ending_at, self._state_at, self._label_at = [0, -1], [-1, 0], [-1, label]
        self._leaf = [1]  # for each state
        # For each transition: the node that it has come down to, and its target until it is sifted.
        self._at, self._guesses = np.zeros((2, self._symbols), np.int64)

    def machine(self) -> Machine:
        outputs = np.array(self._label_at)[self._leaf]
        table = self._targets().reshape(-1, self._symbols)
        return numbered_machine(self.oracle.alphabet, table, outputs)

    def complete(self) -> None:
        size = 0
        while size < len(self._at):  # Sifting may find new states, with transitions of their own.
            size = len(self._at)
            self._sift(np.arange(size), MAX_STATES)

    def _read_on(self, states: np.ndarray, endings: Sequences) -> np.ndarray:
        return self._answers(self._access[states], endings)

    def _answers(self, beginnings: Sequences, endings: Sequences) -> np.ndarray:
        return self._ask(beginnings.followed_by(endings))

    def _add(self, edges: np.ndarray, endings: Sequences, most: int) -> None:
        """Split each target's leaf by the ending, if that sets the transition apart from it."""
        while len(edges) and len(self._leaf) < most:
            self._sift(np.unique(edges), most)
            targets = np.array(self._state_at)[self._at[edges]]
            both = self._strings_of(edges) + self._access[targets]
            own, theirs = self._answers(both, endings + endings).reshape(2, -1)
            # A query past max_length has no answer, and sets nothing apart.
            is_known = (targets >= 0) & (own != UNASKED) & (theirs != UNASKED)
            differing = np.flatnonzero(is_known & (own != theirs))
            # A leaf is split once in a pass. The other transitions to it are sifted again.
            firsts = np.sort(np.unique(targets[differing], return_index=True)[1])
            rows = differing[firsts][: max(0, most - len(self._leaf))]
            self._guesses = self._targets()
            for number, row in enumerate(rows.tolist(), len(self._endings)):
                node = self._leaf[targets[row]]
                self._ending_at[node], self._state_at[node] = number, -1
                self._add_leaf(node, int(theirs[row]), int(targets[row]))
                self._add_leaf(node, int(own[row]), len(self._leaf))
            self._endings += endings[rows]
            self._add_states(edges[rows], targets[rows])
            waiting = np.delete(differing, firsts)
            edges, endings = edges[waiting], endings[waiting]
        # So that a large alphabet costs queries only for the transitions that strings take.
        unsifted = np.flatnonzero(np.array(self._state_at)[self._at] < 0)
        if len(unsifted) <= max(_FEWEST_SIFTED, _SIFTED_PER_STATE * len(self._leaf)):
            self._sift(unsifted, most)

    def _targets(self) -> np.ndarray:
        states = np.array(self._state_at)[self._at]
        return np.where(states < 0, self._guesses, states)

    def _sift(self, edges: np.ndarray, most: int) -> None:
        while len(edges := edges[np.array(self._state_at)[self._at[edges]] < 0]):
            endings = self._endings[np.array(self._ending_at)[self._at[edges]]]
            labels = self._answers(self._strings_of(edges), endings)
            edges, labels = edges[labels != UNASKED], labels[labels != UNASKED]
            keys = list(zip(self._at[edges].tolist(), labels.tolist(), strict=True))
            # An answer that no state has given here shows a new state, if there is room for one.
            pairs = zip(keys, edges.tolist(), strict=True)
            new = {key: edge for key, edge in pairs if key not in self._children}
            new = dict(islice(new.items(), max(0, most - len(self._leaf))))
            for node, label in new:
                self._add_leaf(node, label, len(self._leaf))
            found = np.array([*new.values()], np.int64)
            self._add_states(found, self._guesses[found])
            children = np.array([self._children.get(key, 0) for key in keys], np.int64)
            edges = edges[children > 0]
            self._at[edges] = children[children > 0]

    def _strings_of(self, edges: np.ndarray) -> Sequences:
        sources, symbols = np.divmod(edges, self._symbols)
        return self._access[sources].followed_by(Sequences.of_singles(symbols))

    def _add_leaf(self, parent: int, label: int, state: int) -> None:
        self._children[parent, label] = len(self._state_at)
        self._leaf[state : state + 1] = [len(self._state_at)]
        self._label_at.append(self._label_at[parent] if parent else label)
        self._ending_at.append(-1)
        self._state_at.append(state)

    def _add_states(self, edges: np.ndarray, alike: np.ndarray) -> None:
        """A state for each of these transitions. It is guessed to go on as its `alike` does."""
        self._access += self._strings_of(edges)
        rows = self._guesses.reshape(-1, self._symbols)[alike].ravel()
        self._guesses = np.append(self._guesses, rows)
        self._at = np.append(self._at, np.zeros_like(rows))


class TaggerTree(DiscriminationTree):
    """The same tree for a Mealy machine. The answer to an ending is all the tags of its symbols.

    A transition's output is the last tag of its string. It is guessed, at first from the machine
    `start` of one state, until some evidence contradicts it.
    """

    def __init__(self, oracle: Oracle, rng: np.random.Generator, start: Machine):
        super().__init__(oracle, rng)
        self._outputs = start.outputs.copy()

    def machine(self) -> Machine:
        table = self._targets().reshape(self._outputs.shape)
        return numbered_machine(self.oracle.alphabet, table, self._outputs)

    def complete(self) -> None:
        super().complete()
        self._ask_outputs(np.arange(self._outputs.size))

    def split(self, missed: Evidence, most: int) -> bool:
        """First ask for the outputs that the strings contradict. Only then add states."""
        before = self.machine()
        blamed = output_places(before, missed.strings)[missed.wrong(before)]
        self._ask_outputs(np.flatnonzero(np.bincount(blamed)))
        missed = missed.missed_by(after := self.machine())
        return (len(missed) > 0 and super().split(missed, most)) or (
            after != before and len(after) < most
        )

    def _wrong_after(self, machine: Machine, missed: Evidence) -> np.ndarray:
        """The place of a random wrong tag. The first might be wrong only for what follows it."""
        owners, places = (part[missed.wrong(machine)] for part in missed.strings.places())
        return places[one_of_each(owners, np.arange(len(missed)), self._rng)]

    def _wanted(self, missed: Evidence, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        assert missed.tags is not None
        return np.array(self.oracle.taggings.numbered(missed.tags[rows].suffixes(starts)))

    def _answers(self, beginnings: Sequences, endings: Sequences) -> np.ndarray:
        # The root's ending has no tags, and needs no query.
        beginnings = beginnings.prefixes(beginnings.lengths * (endings.lengths > 0))
        numbers, taggings = super()._answers(beginnings, endings), self.oracle.taggings
        tags = taggings[numbers].suffixes(beginnings.lengths * (numbers != UNASKED))
        return np.where(numbers == UNASKED, UNASKED, taggings.numbered(tags))

    def _ask_outputs(self, edges: np.ndarray) -> None:
        numbers = self.oracle(self._strings_of(edges))
        is_known = numbers != UNASKED
        self._outputs.put(edges[is_known], self.oracle.taggings[numbers[is_known]].lasts())

    def _add_states(self, edges: np.ndarray, alike: np.ndarray) -> None:
        super()._add_states(edges, alike)
        self._outputs = np.vstack([self._outputs, self._outputs[alike]])
