"""Describing an automaton by running real sentences through it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gramnet.automata.description import Beginning, Continuation, Description, Gloss, State
from gramnet.automata.io.tables import Label
from gramnet.automata.machine import Machine
from gramnet.automata.walks import access_strings

_MOST_SENTENCES, _MOST_SYMBOLS = 5000, 100_000
_CLITIC = re.compile(r"(?<=\w) (?='s\b)")
_BEGINNINGS, _WORDS, _GLOSSED_WORDS = 3, 3, 5


class Worded(NamedTuple):
    """One encoding of a sentence."""

    symbols: tuple[str, ...]
    words: tuple[str, ...]  # the text behind each


@dataclass(frozen=True)
class Usage:
    """Sentences, each with all its encodings, and what their symbols mean."""

    sentences: Sequence[Sequence[Worded]] = ()
    glosses: dict[str, Gloss] = field(default_factory=dict)  # with words for want of real ones

    def describe(self, automaton: Machine, fidelity: float | None = None) -> Description:
        arrivals: dict[int, list[_Prefix]] = defaultdict(list)
        for prefix in _prefixes(self.sentences, automaton):
            arrivals[prefix.state].append(prefix)
        states = tuple(
            _state(automaton.labels[output], arrivals[number], automaton.alphabet, shortest)
            for number, (output, shortest) in enumerate(
                zip(automaton.outputs, access_strings(automaton.transitions).tuples(), strict=True)
            )
        )
        alike: dict[bytes, list[str]] = defaultdict(list)
        for symbol, column in zip(automaton.alphabet, automaton.transitions.T, strict=True):
            alike[column.tobytes()].append(symbol)
        groups = tuple(sorted(map(tuple, alike.values()), key=lambda group: -len(group)))
        return Description(
            automaton, states, groups, self._glosses(), len(self.sentences), fidelity
        )

    def _glosses(self) -> dict[str, Gloss]:
        words: dict[str, Counter[str]] = defaultdict(Counter)
        for sentence in self.sentences if self.glosses else ():
            for symbol, word in zip(*sentence[-1], strict=True):  # The last leaves no word out.
                words[symbol][word] += word.lower() != symbol.lower()
        for seen in words.values():  # "The" is "the".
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
    label: Label,
    prefixes: list[_Prefix],
    alphabet: Sequence[str],
    shortest: Iterable[int],
) -> State:
    beginnings = []
    for prefix in sorted(prefixes, key=lambda p: (-len(p.owners), p.length))[:_BEGINNINGS]:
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
        Continuation(_commonest(seen), _commonest(words[target], _WORDS), target, seen.total())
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
