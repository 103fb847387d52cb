"""What the parser returns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from html import escape
from typing import Any, Literal, NamedTuple

from gramnet.grammar.trees import Span, Tree
from gramnet.phrasing import counted
from gramnet.viz.trees import trees_svg


class Marginal(NamedTuple):
    """The probability that the sentence's tree has `label` over the words `start` to `end`."""

    label: str
    start: int
    end: int
    probability: float
    error: float  # the standard error; 0 if it is exact


class Reading(NamedTuple):
    """One of a sentence's trees, with its share of the probability."""

    tree: Tree
    share: float


class Fragment(NamedTuple):
    """A piece of a sentence that has no tree."""

    start: int
    end: int
    tree: Tree | str  # a bare word if it has no category of its own


class Diagnosis(NamedTuple):
    """The fewest fragments that cover a sentence, and the constraints that they leave unmet."""

    fragments: tuple[Fragment, ...]
    faults: tuple[str, ...]


class Applied(NamedTuple):
    """A preference that the tree meets, and the one or two constituents that meet it."""

    name: str
    strength: float
    constituents: tuple[Span, ...]
    heads: tuple[str, ...]  # their head words

    def __str__(self) -> str:
        pairs = zip(self.constituents, self.heads, strict=True)
        places = (f"{label}[{start}:{end}] (head {head!r})" for (label, start, end), head in pairs)
        return f"{self.name} ({self.strength:+g}) at {' and '.join(places)}"


class Edit(NamedTuple):
    """At `position` in the given words, `old` becomes `new`. None for either adds or drops one."""

    position: int
    old: str | None
    new: str | None

    def __str__(self) -> str:
        if self.old is None:
            place = f"after word {self.position}" if self.position else "at the start"
            return f"add {self.new!r} {place}"
        word = f"word {self.position + 1}, {self.old!r}"
        return f"drop {word}" if self.new is None else f"change {word}, to {self.new!r}"


class Repair(NamedTuple):
    """The nearest sentence of the grammar, the edits that lead to it, and its likeliest tree."""

    words: tuple[str, ...]
    edits: tuple[Edit, ...]
    tree: Tree

    def __str__(self) -> str:
        edits = "; ".join(map(str, self.edits)) or "unchanged"
        return f"{' '.join(self.words) or '(the empty sentence)'}  ({edits})"

    def _repr_svg_(self) -> str:
        return trees_svg([self.tree])


@dataclass(frozen=True)
class Parse:
    """A parser's answer for one sentence. In Jupyter it draws itself.

    Attributes:
        sentence: the text.
        status: "parsed"; "impossible", which is proved; or "not_found", when a search's budget ran
            out, which proves nothing.
        tree: the answer, with `label`, `children`, `words()` and `spans()`; None unless parsed.
        energy: minus the log of the tree's weight, with its preferences, biases and couplings.
        seconds: the time for this sentence, or its share of a batch's.
        reason: why there is no tree, or what is in doubt about a sampled answer.
        marginals: (label, start, end, probability, error) for each constituent, from a probability
            of 1e-12; None unless asked for. A learned parser lists phrases, from 0.001.
        readings: the likeliest (tree, share): as many as asked for. Marginals alone bring 20,
            except from a learned parser that is not steered.
        exact: whether all is computed. If not, the tree is the best met, and shares are estimates.
        converged: whether the chains behind the estimates agree; None without any.
        fragments: the fewest (start, end, tree) that cover an impossible sentence.
        reading_count: with readings, how many the sentence has in all, to 12 significant digits.
        stuck_at: in an impossible sentence, the place of the first word that can't follow those
            before it, from 0. It is the number of words if the sentence only stops too soon.
        expected: the words that could have stood there, with None for the end.
        applied: (name, strength, constituents, heads) for each place where the tree meets one of
            the `preferences`; None if none were given.
        searched: where a learned parser tried preferences only on its likeliest trees: within how
            many nats of the best those were. The shares are then among those alone.

    Example:
        >>> import gramnet
        >>> result = gramnet.compile_grammar("S -> 'otters' 'swim'").parse("otters swim")
        >>> print(result.tree, result.summary)
        (S otters swim) parsed, energy 0 (exact)
    """

    sentence: str
    status: Literal["parsed", "not_found", "impossible"]
    tree: Tree | None = None
    energy: float | None = None
    seconds: float = 0.0
    reason: str | None = None
    marginals: tuple[Marginal, ...] | None = None
    readings: tuple[Reading, ...] = ()
    exact: bool = False
    converged: bool | None = None
    fragments: tuple[Fragment, ...] = ()
    reading_count: int | None = None
    stuck_at: int | None = None
    expected: tuple[str | None, ...] = ()
    applied: tuple[Applied, ...] | None = None
    searched: float | None = None

    @property
    def summary(self) -> str:
        """The answer in a line."""
        if self.tree is None:
            kind = "proved" if self.exact else "sampled"
            return f"{self.status.replace('_', ' ')}: {self.reason} ({kind})"
        energy = "" if self.energy is None else f", energy {self.energy:.4g}"
        kinds = ["exact"] if self.exact else (["sampled"] if self.is_sampled else [])
        if self.searched is not None:
            kinds.append(f"searched within {self.searched:.1f} nats of the likeliest tree")
        return f"parsed{energy} ({'; '.join(filter(None, [*kinds, self.reason]))})"

    @property
    def is_sampled(self) -> bool:
        """Whether its figures come from random draws."""
        return not self.exact and (self.searched is None or self.converged is not None)

    @property
    def remarks(self) -> list[str]:
        """A line on the number of readings, and one for each preference that applied."""
        lines = []
        if (count := self.reading_count) is not None:
            is_whole = count < 10**12
            many = counted(count, "reading") if is_whole else f"about {Decimal(count):.3g} readings"
            lines.append(f"{many} in all")
        if self.applied is not None:
            lines += [f"preferred: {one}" for one in self.applied] or ["no preference applied"]
        return lines

    def to_json(self, repair: Repair | None = None) -> str:
        """Write the result as `gramnet parse --json` does.

        Args:
            repair: What `Parser.repair` gave for this sentence, to be included.

        Returns:
            One line of JSON.

        Example:
            json.loads(parser.parse("a b").to_json())["status"]
        """
        always = {
            "sentence": self.sentence,
            "status": self.status,
            "tree": None if self.tree is None else str(self.tree),
            "energy": self.energy,
            "seconds": self.seconds,
            "exact": self.exact,
        }
        where_known = {
            "converged": self.converged,
            "searched": self.searched,
            "reason": self.reason,
            "marginals": self.marginals,
            "readings": self.readings or None,
            "fragments": self.fragments or None,
            "reading_count": self.reading_count,
            "stuck_at": self.stuck_at,
            "expected": None if self.stuck_at is None else self.expected,
            "applied": self.applied,
            "repair": repair,
        }
        return json.dumps(
            always | {k: _as_json(v) for k, v in where_known.items() if v is not None}
        )

    def _repr_svg_(self) -> str:
        pieces = [fragment.tree for fragment in self.fragments] or self.sentence.split()
        return trees_svg(pieces if self.tree is None else [self.tree])

    def _repr_html_(self) -> str:
        picture = f'<div style="overflow-x: auto">{self._repr_svg_()}</div>'
        lines = "<br>".join(map(escape, [self.summary, *self.remarks]))
        return f"<div>{picture}<p>{lines}</p></div>"


def _as_json(value: Any) -> Any:
    """A tree becomes its text, and any other named tuple an object."""
    if isinstance(value, Tree):
        return str(value)
    if hasattr(value, "_fields"):
        return {name: _as_json(item) for name, item in value._asdict().items()}
    return list(map(_as_json, value)) if isinstance(value, tuple) else value


def sorted_marginals(marginals: Iterable[Marginal]) -> tuple[Marginal, ...]:
    return tuple(sorted(marginals, key=lambda m: (m.start, -m.end, m.label)))
