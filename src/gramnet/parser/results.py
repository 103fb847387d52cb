"""What the parser returns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Literal, NamedTuple

from gramnet.grammar.trees import Tree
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


@dataclass(frozen=True)
class Parse:
    """A parser's answer for one sentence. In Jupyter it draws itself.

    Attributes:
        sentence: the text.
        status: "parsed"; "impossible", which is proved; or "not_found", when a search's budget ran
            out, which proves nothing.
        tree: the answer, with `label`, `children`, `words()` and `spans()`; None unless parsed.
        energy: minus the log of the tree's weight.
        seconds: the time for this sentence, or its share of a batch's.
        reason: why there is no tree, or what is in doubt about a sampled answer.
        marginals: (label, start, end, probability, error) for each constituent; None unless they
            were asked for.
        readings: the likeliest (tree, share), if they or the marginals were asked for.
        exact: whether all is computed. If not, the tree is the best met, and shares are estimates.
        converged: whether the chains behind the estimates agree; None without any.
        fragments: the fewest (start, end, tree) that cover an impossible sentence.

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

    @property
    def summary(self) -> str:
        """The answer in a line."""
        if self.tree is None:
            kind = "proved" if self.exact else "sampled"
            return f"{self.status.replace('_', ' ')}: {self.reason} ({kind})"
        energy = "" if self.energy is None else f", energy {self.energy:.4g}"
        remarks = filter(None, ["exact" if self.exact else "sampled", self.reason])
        return f"parsed{energy} ({'; '.join(remarks)})"

    def to_json(self) -> str:
        """One line, as `gramnet parse --json` prints it."""
        fields: dict[str, object] = {
            "sentence": self.sentence,
            "status": self.status,
            "tree": None if self.tree is None else str(self.tree),
            "energy": self.energy,
            "seconds": self.seconds,
            "exact": self.exact,
        }
        if self.converged is not None:
            fields["converged"] = self.converged
        if self.reason is not None:
            fields["reason"] = self.reason
        if self.marginals is not None:
            fields["marginals"] = [marginal._asdict() for marginal in self.marginals]
        if self.readings:
            fields["readings"] = [{"tree": str(tree), "share": s} for tree, s in self.readings]
        if self.fragments:
            fields["fragments"] = [f._asdict() | {"tree": str(f.tree)} for f in self.fragments]
        return json.dumps(fields)

    def _repr_svg_(self) -> str:
        pieces = [fragment.tree for fragment in self.fragments] or self.sentence.split()
        return trees_svg(pieces if self.tree is None else [self.tree])

    def _repr_html_(self) -> str:
        picture = f'<div style="overflow-x: auto">{self._repr_svg_()}</div>'
        return f"<div>{picture}<p>{escape(self.summary)}</p></div>"


def in_order(marginals: Iterable[Marginal]) -> tuple[Marginal, ...]:
    return tuple(sorted(marginals, key=lambda m: (m.start, -m.end, m.label)))
