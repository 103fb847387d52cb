"""What an extraction found, and how it shows itself."""

from dataclasses import dataclass, field, replace
from typing import Any

from gramnet.automata.description import Description, Usage
from gramnet.automata.tables import Label
from gramnet.checks import whole_number
from gramnet.extraction.budget import Stop
from gramnet.gas.gas import GrowingNeuralGas, GrowthRecord
from gramnet.phrasing import counted, percent
from gramnet.viz.pictures import templates

_LISTED_SIZES = 12
_LISTED_LABELS = 12
_LARGE = 20  # states. A larger automaton is shown beside a small one.
_SMALL = 12  # states, that the small one should have at most


@dataclass(frozen=True)
class Extraction:
    """What `extract` found. It prints a summary, and draws itself in Jupyter.

    Attributes:
        automaton: An `Automaton`, or a `MooreMachine` where the labels are not booleans, or a
            tagger's `MealyMachine`.
        fidelity: The share of new strings like the given ones on which it agrees with the model;
            for a tagger, the share of their symbols. It is measured on held-out strings, and is
            None where there are too few of those.
        fidelity_interval: A 95% interval for it, or None.
        why_no_figure: In words, if `fidelity` is None.
        notes: Sentences on what the figures cover.
        looks_regular: Whether the best automaton also holds on near misses and longer strings.
        regularity: What was seen there, in words.
        stop_reason: A member of `Stop`, which is also a clause in words.
        queries: How many strings the model was asked about.
        measured_on: The strings behind `fidelity` and `tradeoff`, in words.
        label_fidelity: `fidelity` for each of the model's labels that held-out strings have.
        mutation_fidelity: Agreement on strings made from pieces of the given ones, or NaN.
        disagreements: The shortest strings that it is known to get wrong.
        candidates: The best automaton of each size tried, the smallest first.
        tradeoff: (states, agreement) for each of those.
        choosing_losses: For each of those sizes, its loss on the strings that chose the size.
        usage: The sentences that `describe` counts.
        interrupted: Whether Ctrl-C ended the search.
        gas, quantization_error, growth: The gas, its error on the data's hidden states, and its
            first growth. None, NaN and empty where no hidden states were clustered.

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
    fidelity_interval: tuple[float, float] | None = field(repr=False)
    why_no_figure: str = field(repr=False)
    notes: list[str] = field(repr=False)
    measured_on: str = field(repr=False)
    label_fidelity: dict[Label, float] = field(repr=False)
    mutation_fidelity: float = field(repr=False)
    disagreements: list[tuple[str, ...]] = field(repr=False)
    candidates: list[Any] = field(repr=False)
    tradeoff: list[tuple[int, float]] = field(repr=False)
    choosing_losses: dict[int, float] = field(repr=False)
    interrupted: bool = field(repr=False)
    gas: GrowingNeuralGas | None = field(repr=False)
    quantization_error: float = field(repr=False)
    growth: list[GrowthRecord] = field(repr=False)
    usage: Usage = field(repr=False)

    def describe(self, max_states: int | None = None) -> Description:
        """The automaton in words, from the strings or sentences that it was extracted on.

        Args:
            max_states: If the automaton has more, the best candidate that doesn't is described.

        Returns:
            A description that prints, and shows itself in Jupyter.

        Example:
            print(found.describe(max_states=8))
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
        sizes = [states for states in self._frontier if 1 < states <= _LARGE]
        if len(self.automaton) <= _LARGE or not sizes:
            return None
        return self._best_within(max(_SMALL, sizes[0]))

    def _best_within(self, max_states: int) -> Any:
        """Not by `tradeoff`: the best of many figures would overstate."""
        size = max(states for states in self._frontier if states <= max_states)
        return next(each for each in self.candidates if len(each) == size)

    @property
    def _frontier(self) -> list[int]:
        """The sizes that do better than all smaller ones."""
        kept: list[int] = []
        for states, loss in sorted(self.choosing_losses.items()):
            if not kept or loss < self.choosing_losses[kept[-1]]:
                kept.append(states)
        return kept

    @property
    def verdict(self) -> str:
        """`looks_regular` and what was seen, as a sentence."""
        verdict = "looks regular" if self.looks_regular else "was not shown to be regular"
        found = f"The model {verdict}: {self.regularity}."
        has_no_grammar = self.automaton.is_mealy or len(self.automaton.labels) > 2
        if self.looks_regular or self.interrupted or has_no_grammar or not self.disagreements:
            return found
        return f"{found} If its strings nest, try extract_grammar, or extract.grammar=true."

    @property
    def summary(self) -> list[str]:
        """The findings, a sentence each."""
        kind = "A Mealy machine" if self.automaton.is_mealy else "An automaton"
        name = f"{kind} of {counted(len(self.automaton), 'state')}"
        if self.fidelity is None or self.fidelity_interval is None:
            lines = [
                f"{name} was found. There is no figure for its fidelity: {self.why_no_figure}."
            ]
        else:
            low, high = map(percent, self.fidelity_interval)
            by_label = [f"{k!r} {percent(own)}" for k, own in self.label_fidelity.items()]
            unit = "the symbols of " if self.automaton.is_mealy else ""
            lines = [
                f"{name} agrees with the model on {percent(self.fidelity, 2)} of "
                f"{unit}new strings (95% interval: {low} to {high}), going by {self.measured_on}."
            ]
            if len(by_label) <= _LISTED_LABELS:
                lines.append(f"Fidelity by label: {', '.join(by_label)}.")
        return [
            *lines[:1],
            *self.notes,
            *lines[1:],
            self.verdict,
            f"The search stopped after {counted(self.queries, 'query', 'queries')}: "
            f"{self.stop_reason}. Nothing is proved about strings that were not asked.",
        ]

    def __str__(self) -> str:
        if self.fidelity is None:
            return "\n".join(self.summary)
        curve = self._frontier
        sizes = {len(self.automaton), *curve[:: -(-len(curve) // _LISTED_SIZES)][:-1], curve[-1]}
        rows = [f"{n:6,}  {percent(share, 2):>9}" for n, share in self.tradeoff if n in sizes]
        return "\n".join([*self.summary, "states   fidelity", *rows])

    def _repr_html_(self) -> str:
        page = templates("gramnet.extraction").get_template("result.html")
        curve = None if self.fidelity is None else self._curve()
        return page.render(found=self, curve=curve, counted=counted)

    def _curve(self) -> str:
        from gramnet.viz.plots import picture_of, size_against_fidelity  # Slow to load.

        small = self.sketch and len(self.sketch)
        figure = size_against_fidelity(self.tradeoff, len(self.automaton), small, "chosen")
        return picture_of(figure, "sizes").svg
