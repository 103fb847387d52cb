"""What the parser returns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Literal, NamedTuple

from gramnet.grammar.trees import Tree
from gramnet.parser.fragments import Fragment
from gramnet.viz.trees import trees_svg


class Marginal(NamedTuple):
    label: str
    start: int
    end: int
    probability: float
    error: float  # the standard error; 0 if it is exact


class Reading(NamedTuple):
    tree: Tree
    share: float


@dataclass(frozen=True)
class Parse:
    """`not_found` means that the budget ran out, which proves nothing; `impossible` is proved."""

    sentence: str
    status: Literal["parsed", "not_found", "impossible"]
    tree: Tree | None = None
    energy: float | None = None  # -log of the tree's weight
    seconds: float = 0.0
    reason: str | None = None  # why there is no tree, or what is in doubt about it
    marginals: tuple[Marginal, ...] | None = None  # None unless they were asked for
    readings: tuple[Reading, ...] = ()  # the likeliest, if they or the marginals were asked for
    exact: bool = False  # If not, the tree is the best met, and shares are estimates.
    converged: bool | None = None  # whether the chains behind the estimates agree; None without any
    fragments: tuple[Fragment, ...] = ()  # the fewest pieces that cover an impossible sentence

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


def doubts(converged: bool, error: float, tolerance: float, marginals: bool) -> str | None:
    """The `reason` of a sampled result."""
    if not converged:
        advice = "try more sweeps" + ", with marginals" * (not marginals)
        return f"not converged: the chains disagree or were too short, so trust no figure; {advice}"
    if error <= tolerance:
        return None
    if marginals:
        return f"the marginals' error is still up to {error:.3f}; more sweeps help"
    return "the readings were sampled only roughly; marginals sample for longer"
