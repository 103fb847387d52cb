"""Does a model look regular? Only if its automaton also holds away from what it learned from.

Any model is like some automaton on short strings. So the automaton is tried on near misses of the
given strings, and on longer strings than it learned from. Those come from *pumping*: u v w x y
becomes u v^i w x^j y. A context-free language that isn't regular has parts v and x whose counts
must match, as a's and b's or two brackets do, and no automaton can keep that up. Where more parts
must match, they come from *stretching*: a b c becomes a^i b^i c^i.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.extraction.evidence import Evidence, output_places
from gramnet.extraction.oracle import UNASKED, Oracle
from gramnet.extraction.strings import decoded, edits
from gramnet.sequences import Sequences

_ON_NEAR_MISSES = 0.98
_FAITHFUL = 0.9  # on longer strings, where a network's state drifts a little, and for each label
_FEWEST_WITNESSES = 3  # different strings that the automaton gets wrong, to fail a test
_NEAR_MISSES, _LONGER, _CUT_STRINGS = 2000, 900, 500  # strings
_FEWEST_LONGER = 40  # to pass on, if there is no time for all
_MOST_MADE, _MADE_SYMBOLS = 5000, 1_000_000  # longer strings of each kind, of which few are asked
_PAIRS_PER_STRING, _MOST_PAIRS = 100, 100_000  # of parts, that the automaton sorts with no query
_DOUBLED_PAIRS, _LINKED_PAIRS = 5000, 300  # of those, that are pumped once, and then far
_MAKING_SECONDS = 4  # With less time left, fewer pairs and longer strings are made.
_PART_LENGTH = 2.5  # symbols, on average
_LEAST_ROOM, _LEAST_GROWTH = 3, 1.25  # symbols past the learned; times the longest of the data


class Regularity(NamedTuple):
    holds: bool
    seen: str  # a clause for the user, which may begin with {} for the automaton
    evidence: Evidence  # all that was asked


def regularity(
    machine: Machine,
    oracle: Oracle,
    data: Evidence,
    outliers: Evidence,
    learned: int,
    rng: np.random.Generator,
) -> Regularity:
    """`learned` is the length of the longest string that the machine was learned from.

    `outliers` are the user's strings that were too long to learn from.
    """
    if failure := _failure(machine, oracle, outliers.strings, outliers.labels, _FAITHFUL):
        seen = f"{failure} given strings that were too long to learn from"
        return Regularity(False, seen, outliers)
    data, budget = data[data.strings.lengths > 0], oracle.budget
    scale = float(np.clip(budget.left / _MAKING_SECONDS, 0, 1))
    count = min(_PAIRS_PER_STRING * len(data) + _LONGER, _FEWEST_LONGER + int(scale * _MOST_PAIRS))
    # Places in the data, with all labels and all symbols alike: a bracket may be rare.
    (owners, columns), symbols = data.strings.places(), data.strings.values
    weights = data.balanced(1).weights[owners] / np.bincount(symbols)[symbols]
    places = rng.choice(len(owners), count, p=weights / weights.sum())
    parents = data[owners[places]]

    if oracle.taggings and (witness := _looking_ahead(oracle, parents, columns[places])):
        return Regularity(False, witness, Evidence.none())
    near = edits(parents.strings, oracle.affordable(_NEAR_MISSES, 0.1), rng)
    near = near[near.lengths > 0]
    is_new, labels = oracle.known(near) == UNASKED, oracle.within(near, 0.3)
    asked = Evidence.asked(oracle, near, None)
    if failure := _failure(machine, oracle, near[is_new], labels[is_new], _ON_NEAR_MISSES):
        return Regularity(False, f"{failure} near misses of the given strings", asked)
    if failure := _failure(machine, oracle, near, labels, _FAITHFUL, labels):
        return Regularity(False, f"{failure} near misses that have one label", asked)
    if budget.max_length < max(learned + _LEAST_ROOM, _LEAST_GROWTH * data.strings.lengths.max()):
        return Regularity(False, "max_length leaves too little room to try longer strings", asked)

    pairs = _Pairs.drawn(parents.strings, columns[places], rng)
    longest = int(min(max(2 * learned, learned + 20), budget.max_length))
    made = _FEWEST_LONGER + int(scale * np.clip(_MADE_SYMBOLS // longest, _LONGER, _MOST_MADE))
    rows, lengths = np.arange(made) % len(parents), range(learned + 1, longest + 1)
    longer, kinds = _longer(machine, oracle, parents[rows], pairs[rows], lengths, rng)
    longer = longer[: oracle.affordable(_LONGER, 0.3)]
    labels, kinds = oracle.within(longer, 0.7), kinds[: len(longer)]
    asked += Evidence.asked(oracle, longer, None)
    if oracle.taggings:  # Its strings have no label to keep, and any counting shows in the tags.
        parents, pairs = parents[:0], pairs[:0]
    matched = int(min(1.5 * learned + 10, budget.max_length))
    witnesses, tests, trios = _matched_counts(machine, oracle, parents.labels, pairs, matched)
    asked += trios
    if witnesses >= max(_FEWEST_WITNESSES, (1 - _FAITHFUL) * tests):
        seen = (
            f"{{}} fails {witnesses} of {tests} tests that repeat two parts of a string, to about "
            f"{matched} symbols, as it would if the model were noise, or if it counted so that the "
            "states needed grow with the length"
        )
        return Regularity(False, seen, asked)
    name = f"strings of up to {longest:,} symbols"
    # A rare label is judged on its own, whichever of the two gives it.
    groupings = {"": None, " that have one label": labels, " of one kind": kinds}
    groupings[" to which it gives one label"] = _outputs(machine, oracle, longer)
    for which, groups in groupings.items():
        if failure := _failure(machine, oracle, longer, labels, _FAITHFUL, groups):
            seen = f"{failure} {name}{which}, having learned from up to {learned:,}"
            return Regularity(False, seen, asked)
    if (answered := np.count_nonzero(labels != UNASKED)) < _FEWEST_LONGER:
        return Regularity(False, "there was no time to try longer strings", asked)
    return Regularity(True, f"{{}} also holds on near misses, and on {answered} {name}", asked)


def _looking_ahead(oracle: Oracle, data: Evidence, lengths: np.ndarray) -> str | None:
    """A clause, if cutting a tagger's strings to these lengths changes the tags that are left."""
    assert data.tags is not None
    rows = np.flatnonzero(lengths)[: oracle.affordable(_CUT_STRINGS, 0.1)]
    cut, wanted = (
        data.strings[rows].prefixes(lengths[rows]),
        data.tags[rows].prefixes(lengths[rows]),
    )
    answers = oracle.within(cut, 0.2)
    changed = np.flatnonzero((answers != UNASKED) & (answers != oracle.taggings.numbered(wanted)))
    if len(changed) < _FEWEST_WITNESSES:
        return None
    shortest = changed[data.strings.lengths[rows[changed]].argmin(0, keepdims=True)]
    start, whole = map(
        " ".join, decoded(cut[shortest] + data.strings[rows[shortest]], oracle.alphabet)
    )
    return (
        f"it looks ahead, as no Mealy machine can: {start!r:.80} gets other labels alone than in "
        f"{whole!r:.80}. Try reversing the strings, or giving each label some symbols later"
    )


def _outputs(machine: Machine, oracle: Oracle, strings: Sequences) -> np.ndarray:
    """[strings]: the machine's answers, numbered as the oracle's are."""
    outputs = machine.outputs.take(output_places(machine, strings))
    if oracle.taggings:
        return np.array(oracle.taggings.numbered(Sequences(outputs, strings.offsets)), int)
    return outputs


def _failure(
    machine: Machine,
    oracle: Oracle,
    strings: Sequences,
    labels: np.ndarray,
    least: float,
    groups: np.ndarray | None = None,
) -> str | None:
    """The start of a clause, if the machine has less than `least` of any group's strings right."""
    answered = labels != UNASKED
    groups = np.zeros(answered.sum(), int) if groups is None else groups[answered]
    strings = strings[answered]
    wrong = _outputs(machine, oracle, strings) != labels[answered]
    errors, totals = np.bincount(groups[wrong], minlength=1), np.bincount(groups, minlength=1)
    for group in np.flatnonzero(errors > (1 - least) * totals[: len(errors)]):
        if len(set(oracle.keys(strings[wrong & (groups == group)]))) >= _FEWEST_WITNESSES:
            return f"{{}} is wrong on {errors[group]:,} of {totals[group]:,}"
    return None


def _longer(
    machine: Machine,
    oracle: Oracle,
    parents: Evidence,
    pairs: "_Pairs",
    lengths: range,
    rng: np.random.Generator,
) -> tuple[Sequences, np.ndarray]:
    """Strings of these lengths, and each one's kind: its way of making, and its parent's label.

    The ways and the machine's labels take turns, so that the first few hold any rare label too.
    """
    count = len(parents)
    wanted = rng.integers(lengths.start, lengths.stop, count)
    times = pairs.most_times(wanted)
    strings = pairs.pumped(times, times) + pairs.pumped_unevenly(wanted, rng)
    strings += _stretched(parents.strings, wanted, rng)
    ways = np.repeat(np.arange(3), count)
    rows = np.flatnonzero(strings.lengths >= lengths.start)
    turns = (3 * _outputs(machine, oracle, strings) + ways)[rows]
    order = np.argsort(turns, kind="stable")
    ranks = np.arange(len(rows)) - np.searchsorted(turns[order], turns[order])
    rows = rows[order[np.argsort(ranks, kind="stable")]]
    return strings[rows], (3 * np.tile(parents.labels, 3) + ways)[rows]


def _stretched(strings: Sequences, lengths: np.ndarray, rng: np.random.Generator) -> Sequences:
    """Each with symbols repeated alike, up to its length.

    Half of the strings spare some symbols of the alphabet, and half repeat only a run's first.
    """
    (owners, columns), count = strings.places(), len(strings)
    is_spared = (rng.random((count, 32)) < 0.3) & (rng.random((count, 1)) < 0.5)
    goes_on = (strings.values == np.roll(strings.values, 1)) & (columns > 0)
    grows = ~is_spared[owners, strings.values % 32] & ~(goes_on & (rng.random(count) < 0.5)[owners])
    growing = np.bincount(owners[grows], minlength=count)
    more = (lengths - strings.lengths) // np.maximum(growing, 1)
    values = np.repeat(strings.values, 1 + grows * more[owners])
    return Sequences.of_flat(values, strings.lengths + growing * more)


def _matched_counts(
    machine: Machine, oracle: Oracle, own: np.ndarray, pairs: "_Pairs", length: int
) -> tuple[int, int, Evidence]:
    """Pump parts whose counts must match for a string to keep its `own` label.

    Returns how many such tests the machine fails, their number, and their strings.
    """
    # Parts that go together can be dropped together. The automaton knows such short strings.
    rows = np.flatnonzero(
        _are_linked(own, *(_outputs(machine, oracle, s) for s in pairs.trio(0, 1)))
    )
    rows = rows[: oracle.affordable(_DOUBLED_PAIRS, 0.1)]
    rows = rows[oracle.within(pairs[rows].pumped(2, 2), 0.2) == own[rows]]
    rows = rows[oracle.within(pairs[rows].pumped(2, 1), 0.2) != own[rows]]
    linked = pairs[rows[:_LINKED_PAIRS]]
    times = linked.most_times(length)
    trio = linked.trio(times, np.maximum(times - 1, 0))
    labels = [oracle.within(s, share) for s, share in zip(trio, (0.3, 0.5, 1), strict=True)]
    wrong = [_outputs(machine, oracle, s) != k for s, k in zip(trio, labels, strict=True)]
    counted = _are_linked(labels[0], *labels) & (np.min(labels, axis=0) != UNASKED)
    asked = Evidence.asked(oracle, trio[0] + trio[1] + trio[2], None)
    return int((counted & np.any(wrong, axis=0)).sum()), int(counted.sum()), asked


def _are_linked(
    label: np.ndarray, both: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Whether pumping both parts alike keeps the label, and pumping them unlike changes it."""
    return (both == label) & ((first != label) | (second != label))


@dataclass(frozen=True)
class _Pairs:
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

    def __getitem__(self, rows: np.ndarray | slice) -> "_Pairs":
        return _Pairs(self.strings, self.cuts[rows])

    def most_times(self, length: np.ndarray | int) -> np.ndarray:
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

    def pumped_unevenly(self, lengths: np.ndarray, rng: np.random.Generator) -> Sequences:
        """v takes a random part of the room up to each length, and x the rest."""
        sizes = np.diff(self.cuts)
        room, v, x = lengths - sizes.sum(1), sizes[:, 1], sizes[:, 3]
        more = np.where(x > 0, rng.integers(room + 1), room) // v
        return self.pumped(1 + more, 1 + (room - more * v) // np.maximum(x, 1))

    def trio(self, times: np.ndarray | int, other: np.ndarray | int) -> list[Sequences]:
        """Both parts `times` times; then v, and then x, an `other` number of times."""
        return [self.pumped(times, times), self.pumped(other, times), self.pumped(times, other)]
