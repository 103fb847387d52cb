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
from gramnet.phrasing import counted
from gramnet.sequences import Sequences

# The shares of strings that the automaton must have right.
_ON_NEAR_MISSES = 0.98
_ON_OTHERS = 0.9  # for each label, and on longer strings, where a network's state drifts a little
_FEWEST_WITNESSES = 3  # different strings that the automaton gets wrong, to fail a test

_NEAR_MISSES, _LONGER, _CUT_STRINGS = 2000, 900, 500  # strings that each test asks about
_FEWEST_LONGER = 40  # strings that a pass needs, if there is no time for all
# More longer strings are made than are asked about, so that some have a rare label.
_MOST_MADE, _MADE_SYMBOLS = 5000, 1_000_000
# Pairs of parts to pump. Few have counts that must match, so the automaton sorts many, with no
# query. Fewer are then doubled, and fewer still are pumped far.
_PAIRS_PER_STRING, _MOST_PAIRS, _DOUBLED_PAIRS, _LINKED_PAIRS = 100, 100_000, 5000, 300
_MAKING_SECONDS = 4  # With less time left, fewer pairs and longer strings are made.
_PART_LENGTH = 2.5  # symbols, on average
# `max_length` must be so many symbols over the longest string learned from, and so many times the
# longest given one.
_LEAST_ROOM, _LEAST_GROWTH = 3, 1.25


class Regularity(NamedTuple):
    holds: bool
    seen: str  # a clause for the user
    evidence: Evidence  # all that was asked


def regularity(
    machine: Machine,
    oracle: Oracle,
    data: Evidence,
    outliers: Evidence,
    longest_learned: int,
    rng: np.random.Generator,
) -> Regularity:
    """`longest_learned` is the length of the longest string that the machine was learned from.

    `outliers` are the user's strings that were too long to learn from.
    """
    tests = _Tests(machine, oracle, rng)
    try:
        return Regularity(True, tests.run(data, outliers, longest_learned), tests.asked)
    except _Failed as failure:
        return Regularity(False, str(failure), tests.asked)


class _Failed(Exception):
    """Its message is a clause for the user."""


class _Tests:
    """Each raises `_Failed` unless the machine passes."""

    def __init__(self, machine: Machine, oracle: Oracle, rng: np.random.Generator):
        self._machine, self._oracle, self._rng, self.asked = machine, oracle, rng, Evidence.none()
        other = f"another automaton, of {counted(len(machine), 'state')},"
        self._name = "the automaton" if oracle.budget.fits(machine) else other
        self._scale = float(np.clip(oracle.budget.left / _MAKING_SECONDS, 0, 1))

    def run(self, data: Evidence, outliers: Evidence, longest_learned: int) -> str:
        """Returns a clause on what held."""
        oracle, most = self._oracle, self._oracle.budget.max_length
        known = (
            np.array(oracle.taggings.numbered(outliers.tags)) if outliers.tags else outliers.labels
        )
        self.asked += outliers
        self._require(outliers.strings, known, "given strings that were too long to learn from")
        data = data[data.strings.lengths > 0]
        parents, columns = self._places_in(data)
        if parents.tags:
            self._test_looking_ahead(parents.strings, parents.tags, columns)
        self._test_near_misses(parents.strings)
        if most < max(longest_learned + _LEAST_ROOM, _LEAST_GROWTH * data.strings.lengths.max()):
            raise _Failed("max_length leaves too little room to try longer strings")

        pairs = _Pairs.drawn(parents.strings, columns, self._rng)
        longest = int(min(max(2 * longest_learned, longest_learned + 20), most))
        longer, kinds = self._longer(parents, pairs, range(longest_learned + 1, longest + 1))
        labels, name = self._ask(longer, 0.7), f"strings of up to {longest:,} symbols"
        # A tagger's strings have no label to keep: counting shows in the tags.
        if not parents.tags:
            self._test_matched_counts(
                parents.labels, pairs, int(min(1.5 * longest_learned + 10, most))
            )
        # A rare label is judged on its own, whether the model or the machine gives it.
        for which, groups in {
            "": None,
            " to which the model gives the same label": labels,
            " that were made in the same way": kinds,
            " to which it gives the same label": self._outputs(longer),
        }.items():
            what = f"{name}{which} (the search went up to {longest_learned:,})"
            self._require(longer, labels, what, groups)
        if (answered := np.count_nonzero(labels != UNASKED)) < _FEWEST_LONGER:
            raise _Failed("there was no time to try longer strings")
        return f"{self._name} also holds on near misses, and on {answered} {name}"

    def _places_in(self, data: Evidence) -> tuple[Evidence, np.ndarray]:
        """Random strings of the data, and a position in each.

        All labels are drawn equally often, and so are all symbols, since a bracket may be rare.
        """
        most = _FEWEST_LONGER + int(self._scale * _MOST_PAIRS)
        count = min(_PAIRS_PER_STRING * len(data) + _LONGER, most)
        (owners, columns), symbols = data.strings.places(), data.strings.values
        weights = data.balanced(1).weights[owners] / np.bincount(symbols)[symbols]
        places = self._rng.choice(len(owners), count, p=weights / weights.sum())
        return data[owners[places]], columns[places]

    def _test_looking_ahead(self, strings: Sequences, tags: Sequences, lengths: np.ndarray) -> None:
        """Cutting a tagger's strings to these lengths must not change the tags that are left."""
        oracle = self._oracle
        rows = np.flatnonzero(lengths)[: oracle.affordable(_CUT_STRINGS, 0.1)]
        strings, cut = strings[rows], strings[rows].prefixes(lengths[rows])
        answers = oracle.within(cut, 0.2)
        wanted = oracle.taggings.numbered(tags[rows].prefixes(lengths[rows]))
        changed = np.flatnonzero((answers != UNASKED) & (answers != wanted))
        if len(changed) >= _FEWEST_WITNESSES:
            shortest = changed[strings.lengths[changed].argmin(0, keepdims=True)]
            start, whole = map(
                " ".join, decoded(cut[shortest] + strings[shortest], oracle.alphabet)
            )
            raise _Failed(
                f"it looks ahead, as no Mealy machine can: {start!r:.80} gets other labels alone "
                f"than in {whole!r:.80}. Try reversing the strings, or giving each label some "
                "symbols later"
            )

    def _test_near_misses(self, strings: Sequences) -> None:
        near = edits(strings, self._oracle.affordable(_NEAR_MISSES, 0.1), self._rng)
        near = near[near.lengths > 0]
        is_new, labels = self._oracle.known(near) == UNASKED, self._ask(near, 0.3)
        what = "near misses of the given strings"
        self._require(near[is_new], labels[is_new], what, least=_ON_NEAR_MISSES)
        self._require(near, labels, "near misses that have one label", labels)

    def _test_matched_counts(self, own: np.ndarray, pairs: "_Pairs", length: int) -> None:
        """Pump parts whose counts must match for a string to keep its `own` label."""
        oracle = self._oracle
        # Parts that go together can be dropped together. The automaton knows such short strings.
        rows = np.flatnonzero(_are_linked(own, *map(self._outputs, pairs.trio(0, 1))))
        rows = rows[: oracle.affordable(_DOUBLED_PAIRS, 0.1)]
        rows = rows[oracle.within(pairs[rows].pumped(2, 2), 0.2) == own[rows]]
        rows = rows[oracle.within(pairs[rows].pumped(2, 1), 0.2) != own[rows]]
        linked = pairs[rows[:_LINKED_PAIRS]]
        times = linked.most_times(length)
        trio = linked.trio(times, np.maximum(times - 1, 0))
        labels = np.array([*map(self._ask, trio, (0.3, 0.5, 1))])
        is_test = _are_linked(labels[0], *labels) & (labels != UNASKED).all(0)
        failed = int((is_test & (labels != [*map(self._outputs, trio)]).any(0)).sum())
        if failed >= max(_FEWEST_WITNESSES, (1 - _ON_OTHERS) * is_test.sum()):
            raise _Failed(
                f"{self._name} fails {failed} of {is_test.sum()} tests that repeat two parts of a "
                f"string, to about {length} symbols. Either the model is noise there, or it "
                "counts, and the states needed grow with the length"
            )

    def _longer(
        self, parents: Evidence, pairs: "_Pairs", lengths: range
    ) -> tuple[Sequences, np.ndarray]:
        """Strings of these lengths, and each one's kind: its way of making, and its parent's label.

        The two ways and the machine's labels take turns, so that a rare label is among them too.
        """
        most = np.clip(_MADE_SYMBOLS // lengths[-1], _LONGER, _MOST_MADE)
        rows = np.arange(_FEWEST_LONGER + int(self._scale * most)) % len(parents)
        parents, pairs, rng = parents[rows], pairs[rows], self._rng
        wanted = rng.integers(lengths.start, lengths.stop, len(rows))
        times = pairs.most_times(wanted)
        strings = pairs.pumped(times, times) + _stretched(parents.strings, wanted, rng)
        ways = np.repeat([0, 1], len(rows))
        rows = np.flatnonzero(strings.lengths >= lengths.start)
        rows = rows[_in_turns((2 * self._outputs(strings) + ways)[rows])]
        rows = rows[: self._oracle.affordable(_LONGER, 0.3)]
        return strings[rows], (2 * np.tile(parents.labels, 2) + ways)[rows]

    def _require(
        self,
        strings: Sequences,
        labels: np.ndarray,
        what: str,
        groups: np.ndarray | None = None,
        least: float = _ON_OTHERS,
    ) -> None:
        """The machine must give the model's `labels` to the share `least` of each group."""
        is_answered = labels != UNASKED
        groups = (np.zeros(len(labels), int) if groups is None else groups)[is_answered]
        strings = strings[is_answered]
        wrong = self._outputs(strings) != labels[is_answered]
        errors, totals = np.bincount(groups, wrong).astype(int), np.bincount(groups)
        for group in np.flatnonzero(errors > (1 - least) * totals):
            if len(set(self._oracle.keys(strings[wrong & (groups == group)]))) >= _FEWEST_WITNESSES:
                counts = f"{errors[group]:,} of {totals[group]:,}"
                raise _Failed(f"{self._name} is wrong on {counts} {what}")

    def _ask(self, strings: Sequences, share: float) -> np.ndarray:
        labels = self._oracle.within(strings, share)
        self.asked += Evidence.known(self._oracle, strings)
        return labels

    def _outputs(self, strings: Sequences) -> np.ndarray:
        """[strings]: the machine's answers, numbered as the oracle's are."""
        outputs = self._machine.outputs.take(output_places(self._machine, strings))
        if taggings := self._oracle.taggings:
            return np.array(taggings.numbered(Sequences(outputs, strings.offsets)), int)
        return outputs


def _in_turns(keys: np.ndarray) -> np.ndarray:
    """An order that has the first of each key, then the second of each, and so on."""
    order = np.argsort(keys, kind="stable")
    ranks = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return order[np.argsort(ranks, kind="stable")]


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

    def trio(self, times: np.ndarray | int, other: np.ndarray | int) -> list[Sequences]:
        """Both parts `times` times; then v, and then x, an `other` number of times."""
        return [self.pumped(times, times), self.pumped(other, times), self.pumped(times, other)]
