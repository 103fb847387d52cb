"""What an extraction found, and how it shows itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gramnet.automata.description import Description, Usage
from gramnet.automata.tables import Label
from gramnet.checks import whole_number
from gramnet.extraction.budget import Stop
from gramnet.gas.gas import GrowingNeuralGas, GrowthRecord
from gramnet.percentages import percent
from gramnet.plurals import counted
from gramnet.viz.pictures import templates

_LISTED_SIZES = 12
_LARGE, _SMALL = 20, 12  # states: past the first, an automaton is shown with one up to the second


@dataclass(frozen=True)
class Extraction:
    """What `extract` found. It prints a summary, and draws itself in Jupyter.

    Attributes:
        automaton: An `Automaton`, or a `MooreMachine` where the labels are not booleans.
        fidelity: The share of new strings like the given ones on which it agrees with the model.
            It is measured on held-out strings, and is None where there are too few of those.
        looks_regular: Whether the best automaton also holds on near misses and longer strings.
        regularity: What was seen there, in words.
        stop_reason: A member of `Stop`, which is also a clause in words.
        queries: How many strings the model was asked about.
        measured_on: The strings behind `fidelity` and `tradeoff`, in words.
        label_fidelity: `fidelity` for each of the model's labels that held-out strings have.
        mutation_fidelity: Agreement on strings made from pieces of the given ones, or None.
        disagreements: The shortest strings that it is known to get wrong.
        candidates: The best automaton of each size tried, the smallest first.
        tradeoff: (states, agreement) for each of those.
        interrupted: Whether Ctrl-C ended the search.
        gas, quantization_error, growth: The gas, its error on the data's hidden states, and its
            first growth. None and empty where no hidden states were clustered.

    Example:
        >>> found = extract(lambda strings: ["a" in s for s in strings], "ab", ["ab", "b"])
        >>> found.automaton.accepts("bba"), found.looks_regular
        (True, True)
    """

    automaton: Any
    fidelity: float | None
    looks_regular: bool
    regularity: str
    stop_reason: Stop
    queries: int
    measured_on: str = field(repr=False)
    label_fidelity: dict[Label, float] = field(repr=False)
    mutation_fidelity: float | None = field(repr=False)
    disagreements: list[tuple[str, ...]] = field(repr=False)
    candidates: list[Any] = field(repr=False)
    tradeoff: list[tuple[int, float]] = field(repr=False)
    interrupted: bool = field(repr=False)
    gas: GrowingNeuralGas | None = field(repr=False)
    quantization_error: float | None = field(repr=False)
    growth: list[GrowthRecord] = field(repr=False)
    usage: Usage = field(repr=False)  # the sentences that `describe` counts

    def describe(self, max_states: int | None = None) -> Description:
        """The automaton in words, from the strings or sentences that it was extracted on.

        If it has more than `max_states`, the most faithful of the candidates that don't.
        """
        automaton = self.automaton
        if max_states is not None and len(automaton) > whole_number(max_states, "max_states", 1):
            automaton = self._best_within(max_states)
        fidelity = None if self.fidelity is None else dict(self.tradeoff)[len(automaton)]
        return replace(self.usage.describe(automaton, fidelity), _judged_on=self.measured_on)

    @property
    def sketch(self) -> Any:
        """A candidate that is small enough to read, if the automaton is not. Otherwise None."""
        # One state shows nothing, so a few more than `_SMALL` are allowed if no fewer do better.
        sizes = [states for states, _ in _frontier(self.tradeoff) if 1 < states <= _LARGE]
        if len(self.automaton) <= _LARGE or not sizes:
            return None
        return self._best_within(max(_SMALL, sizes[0]))

    def _best_within(self, max_states: int) -> Any:
        shares = dict(self.tradeoff)
        allowed = [each for each in self.candidates if len(each) <= max_states]
        return max(allowed, key=lambda each: (shares[len(each)], -len(each)))

    @property
    def verdict(self) -> str:
        """`looks_regular` and what was seen, as a sentence."""
        verdict = "looks regular" if self.looks_regular else "was not shown to be regular"
        found = f"The model {verdict}: {self.regularity}."
        if self.looks_regular or self.interrupted or len(self.automaton.labels) > 2:
            return found
        return f"{found} If its strings nest, try extract_grammar, or extract.grammar=true."

    @property
    def summary(self) -> list[str]:
        """The findings, a sentence each."""
        size = counted(len(self.automaton), "state")
        if self.fidelity is None:
            lines = [
                f"An automaton of {size} was found. There is no figure for its fidelity: too few "
                "different strings could be held out of the search. Give more, or longer ones."
            ]
        else:
            share = percent(self.fidelity, 2)
            by_label = (f"{k!r} {percent(own, 2)}" for k, own in self.label_fidelity.items())
            lines = [
                f"An automaton of {size} agrees with the model on {share} of {self.measured_on}.",
                f"Fidelity by label: {', '.join(by_label)}.",
            ]
        return [
            *lines,
            self.verdict,
            f"The search stopped after {counted(self.queries, 'query', 'queries')}: "
            f"{self.stop_reason}. Nothing is proved about strings that were not asked.",
        ]

    def __str__(self) -> str:
        curve = _frontier(self.tradeoff)
        curve = curve[:: -(-len(curve) // _LISTED_SIZES)][:-1] + curve[-1:]
        sizes = {len(self.automaton), *dict(curve)}
        rows = [f"{n:6,}  {percent(share, 2):>9}" for n, share in self.tradeoff if n in sizes]
        return "\n".join([*self.summary, f"states  agreement on {self.measured_on}", *rows])

    def _repr_html_(self) -> str:
        page = templates("gramnet.extraction").get_template("result.html")
        return page.render(found=self, curve=self._curve(), counted=counted)

    def _curve(self) -> str:
        from gramnet.viz.plots import picture_of, size_against_fidelity  # Slow to load.

        small = self.sketch and len(self.sketch)
        figure = size_against_fidelity(self.tradeoff, len(self.automaton), small, "chosen")
        return picture_of(figure, "sizes").svg


def _frontier(tradeoff: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    """The sizes that are more faithful than all smaller ones."""
    kept: list[tuple[int, float]] = []
    for states, fidelity in sorted(tradeoff):
        if not kept or fidelity > kept[-1][1]:
            kept.append((states, fidelity))
    return kept
