"""What the parser returns."""

import json
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gramnet.grammar.trees import Tree


class Marginal(NamedTuple):
    label: str
    start: int
    end: int
    probability: float
    error: float  # the standard error


class Reading(NamedTuple):
    tree: Tree
    share: float


@dataclass(frozen=True)
class Parse:
    """`not_found` means that the budget ran out, which proves nothing; `impossible` is proved."""

    sentence: str
    status: Literal["parsed", "not_found", "impossible"]
    tree: Tree | None = None
    energy: float | None = None  # -log of the reading's weight
    seconds: float = 0.0
    reason: str | None = None  # why there is no tree, or what is in doubt about it
    marginals: tuple[Marginal, ...] | None = None  # None unless they were asked for
    readings: tuple[Reading, ...] = ()  # the likeliest, if they or the marginals were asked for

    def to_json(self) -> str:
        fields: dict[str, object] = {
            "sentence": self.sentence,
            "status": self.status,
            "tree": None if self.tree is None else str(self.tree),
            "energy": self.energy,
            "seconds": self.seconds,
        }
        if self.reason is not None:
            fields["reason"] = self.reason
        if self.marginals is not None:
            fields["marginals"] = [marginal._asdict() for marginal in self.marginals]
        if self.readings:
            fields["readings"] = [{"tree": str(tree), "share": s} for tree, s in self.readings]
        return json.dumps(fields)
