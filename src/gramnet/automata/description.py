"""An automaton in words: which beginnings of real sentences reach each state, and what follows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from html import escape
from typing import Any, NamedTuple

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.automata.tables import VERDICTS, Label
from gramnet.automata.walks import access_strings
from gramnet.phrasing import counted, percent
from gramnet.viz.pictures import abridged, alternatives

_MOST_SENTENCES, _MOST_SYMBOLS = 5000, 100_000  # A larger corpus is sampled down to this.
# How many examples are kept: beginnings for a state, words for a step, and words for a symbol.
_KEPT_BEGINNINGS, _KEPT_WORDS, _GLOSSED_WORDS = 3, 3, 5
# How much is printed: states, steps of a state, symbols of a step, and symbols of a group.
_LISTED_STATES, _LISTED_STEPS, _LISTED_SYMBOLS, _LISTED_GROUP = 40, 5, 6, 60
_LONGEST_BEGINNING = 70  # letters
_CLITIC = re.compile(r"(?<=\w) (?='s\b)")  # the space in "John 's"


@dataclass(frozen=True)
class Beginning:
    """The first symbols of some sentences."""

    text: str  # the commonest wording of these symbols
    symbols: tuple[str, ...]
    count: int  # sentences that begin with these symbols


@dataclass(frozen=True)
class Continuation:
    """The symbols that were seen to lead from a state to `target`, the commonest first."""

    symbols: tuple[str, ...]
    words: tuple[str, ...]  # the commonest words that these symbols stood for
    target: int
    count: int


@dataclass(frozen=True)
class State:
    """What reaches a state, and what follows there."""

    label: Label | None  # For an acceptor, whether it accepts. In a Mealy machine, None.
    visits: int  # A sentence that passes twice counts twice.
    beginnings: tuple[Beginning, ...]  # the commonest that lead here
    follows: tuple[Continuation, ...]
    ends: int  # sentences that end here
    shortest: tuple[str, ...]  # symbols that lead here, whether or not a sentence does


@dataclass(frozen=True)
class Gloss:
    """What an English tag or class means, with example words."""

    meaning: str  # Empty for a symbol that is its own word.
    words: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Description:
    """What an automaton's states and symbols stand for, counted over some sentences.

    `describe` gives one. Printed, it lists the 40 busiest states; `states` has them all.
    """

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
            lines += [
                f"  {alternatives(group, _LISTED_GROUP)}" for group in groups[:_LISTED_STATES]
            ]
        lines += ["", "Symbols:"] if self.glosses else []
        for symbol, gloss in self.glosses.items():
            words = f" ({', '.join(gloss.words)})" if gloss.words else ""
            lines.append(f"  {symbol}: {gloss.meaning}{words}")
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
        if size > _LISTED_STATES:
            text += f" These are the {_LISTED_STATES} busiest states."
        return text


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
        if label is None:
            return str(number)
        if automaton.labels != VERDICTS:
            return f"{number}\n{label}"
        return (
            f"{number}\n{'accepts' if label else 'rejects' if automaton.live[number] else 'sink'}"
        )

    return [(name(n), _beginnings(states[n], n), _follows(states[n], n, automaton)) for n in order]


def _beginnings(state: State, number: int) -> str:
    shortened = partial(abridged, most=_LONGEST_BEGINNING, keep_end=True)
    lines = [f"{shortened(x.text) or '(the start)'} ({x.count:,})" for x in state.beginnings]
    if lines or not (state.shortest or number == 0):
        return "\n".join(lines) or "(nothing leads here)"
    return f"(no sentence; the shortest way is: {shortened(' '.join(state.shortest))})"


def _follows(state: State, number: int, automaton: Machine) -> str:
    lines = []
    for step in state.follows[:_LISTED_STEPS]:
        are_own_words = set(step.words) <= set(step.symbols)
        words = "" if are_own_words else f", as in {', '.join(step.words)}"
        symbols = alternatives(automaton._captions(number, step.symbols), _LISTED_SYMBOLS)
        lines.append(f"→ {step.target}: {symbols}{words} ({step.count:,})")
    if rest := state.follows[_LISTED_STEPS:]:
        lines.append(f"→ elsewhere ({sum(step.count for step in rest):,})")
    return "\n".join(lines + ([f"the end ({state.ends:,})"] if state.ends else []))


class Worded(NamedTuple):
    """One encoding of a sentence."""

    symbols: tuple[str, ...]
    words: tuple[str, ...]  # the text that each symbol stands for


@dataclass(frozen=True)
class Usage:
    """Sentences, each with all its encodings, and what their symbols mean."""

    sentences: Sequence[Sequence[Worded]] = ()
    glosses: dict[str, Gloss] = field(default_factory=dict)  # Their words are only a fallback.

    def describe(self, automaton: Machine, fidelity: float | None = None) -> Description:
        """Run the sentences through the automaton, and count what each state sees."""
        arrivals: dict[int, list[_Prefix]] = defaultdict(list)
        for prefix in _prefixes(self.sentences, automaton):
            arrivals[prefix.state].append(prefix)
        is_mealy, columns = automaton.is_mealy, automaton.transitions.T
        labels = [None if is_mealy else automaton.labels[k] for k in automaton.outputs]
        states = tuple(
            _state(labels[number], arrivals[number], automaton.alphabet, shortest)
            for number, shortest in enumerate(access_strings(automaton.transitions).tuples())
        )
        alike: dict[bytes, list[str]] = defaultdict(list)
        columns = np.hstack([columns, automaton.outputs.T]) if is_mealy else columns
        for symbol, column in zip(automaton.alphabet, columns, strict=True):
            alike[column.tobytes()].append(symbol)
        groups = tuple(sorted(map(tuple, alike.values()), key=lambda group: -len(group)))
        return Description(
            automaton, states, groups, self._glosses(), len(self.sentences), fidelity
        )

    def _glosses(self) -> dict[str, Gloss]:
        words: dict[str, Counter[str]] = defaultdict(Counter)
        for sentence in self.sentences if self.glosses else ():
            # Of a sentence's encodings, only the last is sure to hold every word.
            for symbol, word in zip(*sentence[-1], strict=True):
                words[symbol][word] += word.lower() != symbol.lower()
        for seen in words.values():  # Count "The" as "the", if both were seen.
            for word in [word for word in seen if word != word.lower() and word.lower() in seen]:
                seen[word.lower()] += seen.pop(word)
        return {
            symbol: Gloss(gloss.meaning, _commonest(+words[symbol], _GLOSSED_WORDS) or gloss.words)
            for symbol, gloss in self.glosses.items()
        }


def sampled_rows(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Which of the sentences to count: all or, of too many, always the same random ones."""
    rows = np.random.default_rng(0).permutation(len(lengths))[:_MOST_SENTENCES]
    sizes = np.asarray(lengths, np.int64)[rows]
    return np.sort(rows[sizes.cumsum() - sizes < _MOST_SYMBOLS])


@dataclass
class _Prefix:
    """Symbols that some sentences begin with: a node of their prefix tree."""

    state: int
    length: int
    owners: dict[int, Worded] = field(default_factory=dict)  # by sentence, so each counts once
    longer: dict[str, "_Prefix"] = field(default_factory=dict)
    ends: int = 0


def _prefixes(sentences: Sequence[Sequence[Worded]], automaton: Machine) -> list[_Prefix]:
    found = [_Prefix(0, 0)]
    for number, sentence in enumerate(sentences):
        for worded in sentence:
            prefix = found[0]
            prefix.owners[number] = worded
            states = automaton.path(worded.symbols)[1:]  # It ends at a symbol that can't be read.
            for symbol, state in zip(worded.symbols, states, strict=False):
                if symbol not in prefix.longer:
                    found.append(_Prefix(state, prefix.length + 1))
                    prefix.longer[symbol] = found[-1]
                prefix = prefix.longer[symbol]
                prefix.owners[number] = worded
            prefix.ends += prefix.length == len(worded.symbols)
    return found if sentences else []


def _state(
    label: Label | None,
    prefixes: list[_Prefix],
    alphabet: Sequence[str],
    shortest: Iterable[int],
) -> State:
    beginnings = []
    for prefix in sorted(prefixes, key=lambda p: (-len(p.owners), p.length))[:_KEPT_BEGINNINGS]:
        owners = list(prefix.owners.values())
        wordings = Counter(" ".join(each.words[: prefix.length]) for each in owners)
        text = _CLITIC.sub("", _commonest(wordings)[0])
        beginnings.append(Beginning(text, owners[0].symbols[: prefix.length], len(owners)))

    symbols: dict[int, Counter[str]] = defaultdict(Counter)  # by the state that they lead to
    words: dict[int, Counter[str]] = defaultdict(Counter)
    for prefix in prefixes:
        for symbol, longer in prefix.longer.items():
            symbols[longer.state][symbol] += len(longer.owners)
            words[longer.state].update(each.words[prefix.length] for each in longer.owners.values())
    follows = [
        Continuation(_commonest(seen), _commonest(words[target], _KEPT_WORDS), target, seen.total())
        for target, seen in symbols.items()
    ]
    return State(
        label,
        sum(len(prefix.owners) for prefix in prefixes),
        tuple(beginnings),
        tuple(sorted(follows, key=lambda step: -step.count)),
        sum(prefix.ends for prefix in prefixes),
        tuple(alphabet[column] for column in shortest),
    )


def _commonest(counts: Counter[str], most: int | None = None) -> tuple[str, ...]:
    return tuple(text for text, _ in counts.most_common(most))
