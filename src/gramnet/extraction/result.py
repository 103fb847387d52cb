"""What an extraction found, and how it shows itself."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gramnet.automata.description import Description
from gramnet.automata.io.tables import Label
from gramnet.automata.usage import Usage
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.gas.gas import GrowingNeuralGas, GrowthRecord
from gramnet.percentages import percent
from gramnet.plurals import counted
from gramnet.viz.templating import templates

_LISTED_SIZES = 12
_LARGE, _SMALL = 20, 12  # states: past the first, an automaton is shown with one up to the second


@dataclass(frozen=True)
class Extraction:
    automaton: Any  # an Automaton, or a MooreMachine where the labels are not booleans
    fidelity: float  # agreement with the model on the validation strings
    mutation_fidelity: float  # likewise, on fresh mutations of the data
    tradeoff: list[tuple[int, float]]  # (states, fidelity) of every size tried
    disagreements: list[tuple[str, ...]]  # the shortest that are known
    stop_reason: str
    gas: GrowingNeuralGas | None = field(repr=False)  # None for a model with no states
    quantization_error: float = field(repr=False)  # of the gas, on the states that the data visit
    growth: list[GrowthRecord] = field(repr=False)
    candidates: list[Any] = field(default_factory=list, repr=False)  # in the order of `tradeoff`
    label_fidelity: dict[Label, float] = field(default_factory=dict)
    queries: int = 0  # strings that the model was asked about
    looks_regular: bool = True
    interrupted: bool = field(default=False, repr=False)
    _judged_on: str = field(default="the validation strings", repr=False)
    _usage: Usage = field(default_factory=Usage, repr=False)

    def describe(self, max_states: int | None = None) -> Description:
        """The automaton in words, from the strings or sentences that it was extracted on.

        If it has more than `max_states`, the most faithful of the candidates that don't.
        """
        best: tuple[Any, float] | None = self.automaton, self.fidelity
        if max_states is not None and len(self.automaton) > whole_number(max_states, "max_states"):
            best = self._best_within(max_states)
        if best is None:
            raise InputError(f"max_states={max_states}: no automaton that small was tried")
        return replace(self._usage.describe(*best), _judged_on=self._judged_on)

    def _best_within(self, max_states: int) -> tuple[Any, float] | None:
        tried = zip(self.candidates, (fidelity for _, fidelity in self.tradeoff), strict=False)
        allowed = [pair for pair in tried if len(pair[0]) <= max_states]
        return max(allowed, key=lambda pair: (pair[1], -len(pair[0])), default=None)

    @property
    def _small(self) -> tuple[Any, float] | None:
        """A candidate that can be read, with its fidelity, where the automaton is too large to."""
        # One state shows nothing, so a few more than `_SMALL` are allowed if no fewer do better.
        sizes = [states for states, _ in _frontier(self.tradeoff) if 1 < states <= _LARGE]
        if len(self.automaton) <= _LARGE or not sizes:
            return None
        return self._best_within(max(_SMALL, sizes[0]))

    def __str__(self) -> str:
        by_label = ", ".join(
            f"{k!r} {percent(share, 2)}" for k, share in self.label_fidelity.items()
        )
        curve = _frontier(self.tradeoff)
        curve = curve[:: -(-len(curve) // _LISTED_SIZES)][:-1] + curve[-1:]
        curve = sorted((dict(curve) | {len(self.automaton): self.fidelity}).items())
        return "\n".join(
            [
                self._headline,
                f"Fidelity by label: {by_label}.",
                self._searched,
                "states  fidelity",
                *(f"{states:6,}  {percent(fidelity, 2):>8}" for states, fidelity in curve),
            ]
        )

    def _repr_html_(self) -> str:
        page = templates("gramnet.extraction").get_template("result.html")
        return page.render(
            found=self,
            headline=self._headline,
            searched=self._searched,
            curve=self._curve(),
            counted=counted,
            percent=percent,
        )

    @property
    def _headline(self) -> str:
        size = counted(len(self.automaton), "state")
        share = percent(self.fidelity, 2)
        return f"An automaton of {size} agrees with the model on {share} of {self._judged_on}."

    @property
    def _searched(self) -> str:
        return (
            f"The search stopped after {counted(self.queries, 'query', 'queries')}: "
            f"{self.stop_reason}. Nothing is proved about strings that were not asked."
        )

    def _curve(self) -> str:
        from gramnet.viz.sizes import size_against_fidelity  # Matplotlib is slow to load.
        from gramnet.viz.style import styled

        small = len(self._small[0]) if self._small else None
        figure = size_against_fidelity(self.tradeoff, len(self.automaton), small, "chosen")
        styled(figure.savefig)(picture := io.StringIO(), format="svg", metadata={"Date": None})
        return "<svg" + picture.getvalue().partition("<svg")[2]


def _frontier(tradeoff: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    """The sizes that are more faithful than all smaller ones."""
    kept: list[tuple[int, float]] = []
    for states, fidelity in sorted(tradeoff):
        if not kept or fidelity > kept[-1][1]:
            kept.append((states, fidelity))
    return kept
