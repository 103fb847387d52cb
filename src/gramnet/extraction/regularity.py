"""Does a model look regular? Only if its automaton also holds away from what it learned from.

Any model is like some automaton on short strings. So the automaton is tried on near misses of the
given strings, and on longer strings than it learned from. Those come from *pumping*: u v w x y
becomes u v^i w x^j y. A context-free language that isn't regular has parts v and x whose counts
must match, as a's and b's or two brackets do, and no automaton can keep that up.
"""

from typing import NamedTuple

import numpy as np

from gramnet.automata.machines import MooreMachine
from gramnet.automata.walks import final_states
from gramnet.extraction.evidence import Evidence
from gramnet.extraction.oracle import UNASKED, Oracle
from gramnet.extraction.strings import edits
from gramnet.percentages import percent
from gramnet.sequences import Sequences

_ON_NEAR_MISSES = 0.98
_FAITHFUL = 0.9  # on longer strings, where a network's state drifts a little, and for each label
_FEWEST = 10  # strings of a kind or a label, to judge by
_NEAR_MISSES, _LONGER = 2000, 500  # strings
_PAIRS_A_STRING, _MOST_PAIRS = 100, 100_000  # of parts, that the automaton sorts with no query
_DOUBLED_PAIRS, _LINKED_PAIRS = 5000, 300  # of those, that are pumped once, and then far
_PART_LENGTH = 2.5  # symbols, on average
_FEWEST_WITNESSES = 3


class Regularity(NamedTuple):
    holds: bool
    seen: str  # a clause for the user
    evidence: Evidence  # all that was asked


def regularity(
    machine: MooreMachine, oracle: Oracle, data: Evidence, learned: int, rng: np.random.Generator
) -> Regularity:
    """`learned` is the length of the longest string that the machine was learned from."""
    data = data[data.strings.lengths > 0]
    length = int(min(1.5 * learned + 10, oracle.budget.max_length))
    count = min(_PAIRS_A_STRING * len(data) + _LONGER, _MOST_PAIRS)
    # Places in the data, with all labels and all symbols alike: a bracket may be rare.
    (owners, columns), symbols = data.strings.places(), data.strings.values
    weights = data.balanced(1).weights[owners] / np.bincount(symbols)[symbols]
    places = rng.choice(len(owners), count, p=weights / weights.sum())
    parents = data[owners[places]]
    near = Evidence.asked(oracle, edits(parents.strings, _NEAR_MISSES, rng), 0.3)
    if failure := _failure(machine, near, _ON_NEAR_MISSES, "near misses of the given strings"):
        return Regularity(False, failure, near)
    if length <= learned:
        return Regularity(False, "max_length leaves no room to try longer strings", near)

    pairs = _Pairs.drawn(parents.strings, columns[places], rng)
    some = pairs[np.arange(_LONGER)]
    times = some.most_times(length)
    longer = Evidence.asked(oracle, some.pumped(times, times), 0.4)
    cuts = oracle.budget.cuts
    # Parts that go together can be dropped together. The automaton knows such short strings.
    outputs = [machine.outputs[final_states(machine.transitions, s)] for s in pairs.trio(0, 1)]
    rows = np.flatnonzero(_are_linked(parents.labels, *outputs))[:_DOUBLED_PAIRS]
    rows = rows[oracle.within(pairs[rows].pumped(2, 2), 0.2) == parents.labels[rows]]
    rows = rows[oracle.within(pairs[rows].pumped(2, 1), 0.2) != parents.labels[rows]]
    linked = pairs[rows[:_LINKED_PAIRS]]
    times = linked.most_times(length)
    trio = linked.trio(times, np.maximum(times - 1, 0))
    labels = [
        oracle.within(strings, share) for strings, share in zip(trio, (0.3, 0.5, 1), strict=True)
    ]
    wrong = [Evidence(s, k, k).wrong(machine) for s, k in zip(trio, labels, strict=True)]
    counted = _are_linked(labels[0], *labels) & (np.min(labels, axis=0) != UNASKED)
    witnesses = int((counted & np.any(wrong, axis=0)).sum())
    matched = Evidence.asked(oracle, trio[0] + trio[1] + trio[2], None)
    asked = near + longer + matched

    if witnesses >= max(_FEWEST_WITNESSES, (1 - _FAITHFUL) * counted.sum()):
        seen = (
            "the model matches the counts of two parts of a string, so the states needed grow with "
            f"the length: the automaton fails {witnesses} of {counted.sum()} such tests at about "
            f"{length} symbols"
        )
        return Regularity(False, seen, asked)
    if failure := _failure(machine, longer, _FAITHFUL, f"strings of about {length} symbols"):
        return Regularity(False, f"{failure}, having learned from up to {learned}", asked)
    if oracle.budget.cuts > cuts:
        return Regularity(False, "there was no time to finish trying longer strings", asked)
    seen = f"the automaton also holds on near misses, and on strings of about {length} symbols"
    return Regularity(True, seen, asked)


def _failure(machine: MooreMachine, tests: Evidence, least: float, name: str) -> str | None:
    if tests.weights.sum() < _FEWEST:
        return f"there was no time to try {name}"
    if (fidelity := tests.fidelity(machine)) < least:
        return f"the automaton is right on only {percent(fidelity)} of {name}"
    counts, by_label = np.bincount(tests.labels), tests.label_fidelity(machine)
    worst = min((share for k, share in by_label.items() if counts[k] >= _FEWEST), default=1)
    if worst < _FAITHFUL:
        return f"for one label, the automaton is right on only {percent(worst)} of {name}"
    return None


def _are_linked(
    label: np.ndarray, both: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Whether pumping both parts alike keeps the label, and pumping them unlike changes it."""
    return (both == label) & ((first != label) | (second != label))


class _Pairs(NamedTuple):
    """Strings cut into five parts, u v w x y."""

    strings: Sequences
    cuts: np.ndarray  # [pairs, 6]: places in `strings.values`

    @classmethod
    def drawn(cls, strings: Sequences, starts: np.ndarray, rng: np.random.Generator) -> "_Pairs":
        """v or x begins at `starts`. v is never empty, and x only where v reaches the end."""
        ends = strings.lengths
        v, x = np.sort([starts, rng.integers(ends)], axis=0)
        v_size, x_size = rng.geometric(1 / _PART_LENGTH, (2, len(ends)))
        x = np.maximum(x, v + 1)
        cuts = [0 * v, v, np.minimum(v + v_size, x), x, np.minimum(x + x_size, ends), ends]
        return cls(strings, np.stack(cuts, axis=1) + strings.offsets[:-1, None])

    def __getitem__(self, rows: np.ndarray) -> "_Pairs":  # type: ignore[override]
        return _Pairs(self.strings, self.cuts[rows])

    def most_times(self, length: int) -> np.ndarray:
        """How often v and x can both come in a string of this length."""
        sizes = np.diff(self.cuts)
        return (length - sizes[:, ::2].sum(1)) // sizes[:, 1::2].sum(1)

    def pumped(self, v_times: np.ndarray | int, x_times: np.ndarray | int) -> Sequences:
        sizes = np.diff(self.cuts)
        times = np.ones_like(sizes)
        times[:, 1], times[:, 3] = v_times, x_times
        starts, lengths = (np.repeat(a, times.ravel()) for a in (self.cuts[:, :-1], sizes))
        values = self.strings.pieces(starts, lengths).values
        return Sequences.of_flat(values, (sizes * times).sum(1))

    def trio(self, times: np.ndarray | int, other: np.ndarray | int) -> list[Sequences]:
        """Both parts `times` times; then v, and then x, an `other` number of times."""
        return [self.pumped(times, times), self.pumped(other, times), self.pumped(times, other)]
