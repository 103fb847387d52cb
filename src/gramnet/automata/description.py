"""An automaton in words, and how that reads in a terminal, a notebook and a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from gramnet.automata.io.tables import VERDICTS, Label
from gramnet.percentages import percent
from gramnet.plurals import counted

_LISTED_STATES = 40  # in a terminal or a notebook
_LISTED_STEPS, _LISTED_SYMBOLS, _LISTED_GROUP = 5, 6, 60
_LETTERS = 70  # of a beginning


@dataclass(frozen=True)
class Beginning:
    text: str  # the commonest wording of these symbols
    symbols: tuple[str, ...]
    count: int  # sentences that begin with these symbols


@dataclass(frozen=True)
class Continuation:
    """The symbols that were seen to lead from a state to `target`, the commonest first."""

    symbols: tuple[str, ...]
    words: tuple[str, ...]  # the commonest behind them
    target: int
    count: int


@dataclass(frozen=True)
class State:
    label: Label  # For an acceptor, whether it accepts.
    visits: int
    beginnings: tuple[Beginning, ...]  # the commonest that lead here
    follows: tuple[Continuation, ...]
    ends: int  # sentences that end here
    shortest: tuple[str, ...]  # symbols that lead here, whether or not a sentence does


@dataclass(frozen=True)
class Gloss:
    meaning: str  # Empty for a symbol that is its own word.
    words: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Description:
    """What an automaton's states and symbols stand for, counted over some sentences."""

    automaton: Any
    states: tuple[State, ...]  # by their numbers
    groups: tuple[tuple[str, ...], ...]  # symbols that have the same transitions from every state
    glosses: dict[str, Gloss]  # of tags and classes; empty for other alphabets
    sentences: int  # that were counted
    fidelity: float | None = None
    _judged_on: str = field(default="held-out strings", compare=False)

    def __repr__(self) -> str:
        lines = [self._summary]
        for name, beginnings, follows in state_rows(self)[:_LISTED_STATES]:
            lines += ["", f"State {', '.join(name.splitlines())}"]
            for lead, cell in (("after", beginnings), ("then", follows)):
                lines += [f"  {lead * (not at):6}{x}" for at, x in enumerate(cell.splitlines())]
        if groups := [group for group in self.groups if len(group) > 1]:
            lines += ["", "Symbols that behave alike:"]
            lines += [f"  {_listed(group, _LISTED_GROUP)}" for group in groups[:_LISTED_STATES]]
        lines += ["", "Symbols:"] * bool(self.glosses)
        lines += [f"  {s}: {m}" + f" ({w})" * bool(w) for s, m, w in gloss_rows(self)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        picture = f'<div style="overflow: auto">{self.automaton._repr_svg_()}</div>'
        return f"<div>{picture}<pre>{escape(repr(self))}</pre></div>"

    @property
    def _summary(self) -> str:
        size = len(self.states)
        text = f"An automaton of {counted(size, 'state')}"
        if self.fidelity is not None:
            text += f", with a fidelity of {percent(self.fidelity, 2)} on {self._judged_on}"
        sentences = counted(self.sentences, "sentence")
        text += f". In brackets: how often those symbols came, in {sentences}."
        return text + f" These are the {_LISTED_STATES} busiest states." * (size > _LISTED_STATES)


def state_rows(description: Description) -> list[tuple[str, str, str]]:
    """Each state's name, beginnings and continuations, a line for each.

    They come by number or, where there are many, the busiest first.
    """
    states, automaton = description.states, description.automaton
    order = list(range(len(states)))
    if len(order) > _LISTED_STATES:
        order.sort(key=lambda number: (number > 0, -states[number].visits))

    def name(number: int) -> str:
        label = states[number].label
        if automaton.labels != VERDICTS:
            return f"{number}\n{label}"
        return (
            f"{number}\n{'accepts' if label else 'rejects' if automaton.live[number] else 'sink'}"
        )

    return [(name(n), _beginnings(states[n], n), _follows(states[n])) for n in order]


def gloss_rows(description: Description) -> list[tuple[str, str, str]]:
    return [
        (symbol, gloss.meaning, ", ".join(gloss.words))
        for symbol, gloss in description.glosses.items()
    ]


def _beginnings(state: State, number: int) -> str:
    lines = [
        f"{_abridged(each.text) or '(the start)'} ({each.count:,})" for each in state.beginnings
    ]
    if lines or not (state.shortest or number == 0):
        return "\n".join(lines) or "(nothing leads here)"
    return f"(no sentence; the shortest way is: {_abridged(' '.join(state.shortest))})"


def _follows(state: State) -> str:
    lines = []
    for step in state.follows[:_LISTED_STEPS]:
        are_own_words = set(step.words) <= set(step.symbols)
        words = "" if are_own_words else f", as in {', '.join(step.words)}"
        symbols = _listed(step.symbols, _LISTED_SYMBOLS)
        lines.append(f"→ {step.target}: {symbols}{words} ({step.count:,})")
    if rest := state.follows[_LISTED_STEPS:]:
        lines.append(f"→ elsewhere ({sum(step.count for step in rest):,})")
    return "\n".join(lines + [f"the end ({state.ends:,})"] * bool(state.ends))


def _listed(symbols: Sequence[str], most: int) -> str:
    more = [f"+{len(symbols) - most:,} more"] * (len(symbols) > most)
    return " | ".join([*symbols[:most], *more])


def _abridged(text: str) -> str:
    return text if len(text) <= _LETTERS else f"…{text[1 - _LETTERS :]}"
