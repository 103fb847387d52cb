"""What `extract_grammar` found, and how it shows itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gramnet.chart.exact import Question, solve
from gramnet.extraction.context_free.readable import as_text, by_category, for_people
from gramnet.extraction.strings import String
from gramnet.files import as_path, write_text
from gramnet.grammar.binary import binary_form
from gramnet.grammar.language import StringDrawer, recognises
from gramnet.grammar.reading import grammar_as_nltk
from gramnet.grammar.rules import Grammar
from gramnet.phrasing import counted, percent
from gramnet.viz.pictures import abridged, templates
from gramnet.viz.trees import trees_svg

_PHRASES, _LONGEST_PHRASE = 3, 40  # examples of a category; symbols
_SHOWN_DISAGREEMENTS = 5


class Share(NamedTuple):
    """So many strings of so many."""

    hits: int
    total: int

    @classmethod
    def joined(cls, shares: Iterable["Share"]) -> "Share":
        return cls(*map(sum, zip(*shares, strict=True)))

    @property
    def value(self) -> float | None:
        return self.hits / self.total if self.total else None

    def __str__(self) -> str:
        return f"{percent(self.hits / self.total)} of {self.total:,}" if self.total else "-"


class Band(NamedTuple):
    """Grammar against model, on new strings of `shortest` to `longest` symbols."""

    shortest: int
    longest: int
    precision: Share  # of the grammar's random strings, those that the model accepts
    recall: Share  # of the accepted strings, held out or found nearby, those that it derives


def shown(string: Sequence[str], alphabet: Sequence[str]) -> str:
    """On one line: characters side by side if a space is among the symbols, else with spaces."""
    symbols = (symbol if symbol.isprintable() else repr(symbol)[1:-1] for symbol in string)
    return abridged(("" if " " in alphabet else " ").join(symbols), 200) or "the empty string"


@dataclass(frozen=True)
class GrammarExtraction:
    """What `extract_grammar` found. It prints its rules and a summary, and draws itself in Jupyter.

    Attributes:
        grammar: An `nltk.CFG`, which `compile_grammar` takes.
        fidelity: The share of `measured_on` on which grammar and model agree. None if there was no
            time, or no new string, to measure it by.
        looks_context_free: Whether precision and recall both reach 90% at the given lengths. None
            if there was no time to tell.
        evidence: Those two figures, in words.
        by_length: A `Band` for each range of lengths, with its `precision` and `recall`.
        disagreements: The shortest strings on which the two are known to differ.
        label: The model's label for the strings of the grammar.
        queries: How many strings the model was asked about.
        stop_reason: Why the search ended, in words.
        interrupted: Whether Ctrl-C ended it.

    Example:
        >>> from gramnet import extract_grammar
        >>> mirrored = lambda strings: [string == string[::-1] for string in strings]
        >>> found = extract_grammar(mirrored, "ab", ["a", "bb", "aba", "abba"])
        >>> found.accepts("babab"), found.looks_context_free
        (True, True)
    """

    rules: Grammar = field(repr=False)
    fidelity: float | None
    looks_context_free: bool | None
    queries: int
    evidence: str = field(repr=False)
    measured_on: str = field(repr=False)
    by_length: list[Band] = field(repr=False)
    disagreements: list[String] = field(repr=False)
    label: Any = field(repr=False)
    stop_reason: str = field(repr=False)
    interrupted: bool = field(repr=False)

    @cached_property
    def grammar(self) -> Any:
        return grammar_as_nltk(self.rules, weighted=False)

    def accepts(self, symbols: Sequence[str]) -> bool:
        """Whether the grammar derives a string.

        Args:
            symbols: A list or a tuple of symbols, or text. Text is read as characters if each of
                the grammar's symbols is one, and otherwise split at its spaces.

        Returns:
            True or False. The class has an example.
        """
        if isinstance(symbols, str) and max(map(len, self.rules.terminals)) > 1:
            symbols = symbols.split()
        return recognises(self.rules, symbols)

    def save(self, path: str | Path) -> None:
        """Write the rules as text that `compile_grammar` and `nltk.CFG.fromstring` read.

        Args:
            path: The file, such as "found.cfg". A comment above each category has some phrases.
        """
        lines = [
            f"# {left}, as in: {phrases}\n{left} -> {as_text(rights)}\n"
            for (left, rights), (*_, phrases) in zip(
                by_category(self.rules).items(), self.lines, strict=True
            )
        ]
        write_text(as_path(path), "".join(lines))

    @cached_property
    def lines(self) -> list[tuple[str, str, str]]:
        """For each category: its name, its rules for people, and a few of its phrases."""
        return [
            (left, for_people(left, rights), ", ".join(f"“{self._shown(p)}”" for p in phrases))
            for left, rights in by_category(self.rules).items()
            for phrases in [self._phrases(left)[:_PHRASES]]
        ]

    def _phrases(self, category: str) -> list[String]:
        """Some different phrases of a category: first one for each of its shortest lengths."""
        drawer = StringDrawer(Grammar(category, self.rules.rules), _LONGEST_PHRASE)
        rng, lengths = np.random.default_rng(0), [n for n in drawer.lengths if n][: 2 * _PHRASES]
        return list(dict.fromkeys(drawer.draw(length, rng) for length in lengths * 3 * _PHRASES))

    def _shown(self, string: String) -> str:
        return shown(string, self.rules.terminals)

    @property
    def bands(self) -> list[Band]:
        """Those of `by_length` that have a figure."""
        return [band for band in self.by_length if band.precision.total or band.recall.total]

    @property
    def differences(self) -> list[tuple[str, str]]:
        """The first few disagreements: who alone accepts each, and the string as text."""
        return [
            ("grammar" if self.accepts(string) else "model", self._shown(string))
            for string in self.disagreements[:_SHOWN_DISAGREEMENTS]
        ]

    @property
    def summary(self) -> list[str]:
        """The findings, a sentence each."""
        subject = f"A grammar of {counted(len(self.rules.rules), 'rule')}"
        if self.label != 1:
            subject += f", for the label {self.label!r},"
        verdict = "looks" if self.looks_context_free else "was not shown to be"
        return [
            f"{subject} was found. It was measured on too few new strings for a figure."
            if self.fidelity is None
            else f"{subject} agrees with the model on {percent(self.fidelity, 2)} of "
            f"{self.measured_on}.",
            f"The model {verdict} context-free: {self.evidence}.",
            f"The search stopped after {counted(self.queries, 'query', 'queries')}: "
            f"{self.stop_reason}. Nothing is proved about strings that were not asked.",
        ]

    def __str__(self) -> str:
        rules = [f"{left} -> {rights}\n    as in {phrases}" for left, rights, phrases in self.lines]
        rows = [(f"{b.shortest}-{b.longest}", b.precision, b.recall) for b in self.bands]
        rows = [("symbols", "precision", "recall"), *rows] if rows else []  # type: ignore[list-item]
        table = [f"{lengths:>8}{one!s:>17}{other!s:>17}" for lengths, one, other in rows]
        differences = [f"Only the {who} accepts: {string}" for who, string in self.differences]
        return "\n".join([*rules, "", *self.summary, *table, *differences])

    def _repr_html_(self) -> str:
        page = templates("gramnet.extraction").get_template("grammar.html")
        return page.render(found=self, tree=self._tree())

    def _tree(self) -> str:
        """A picture of one sentence's tree."""
        if not (sentences := self._phrases(self.rules.start)):
            return ""
        binary, words = binary_form(self.rules), max(sentences, key=len)
        (solution,) = solve([binary.scored(words)], Question(), None)
        return trees_svg([binary.tree(words, solution.derivations[0])])
