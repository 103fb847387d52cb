"""An automaton's states, transitions and symbols as tables."""

from collections.abc import Mapping

import numpy as np

from gramnet.automata.description import Description, Gloss, state_rows
from gramnet.automata.dfa import Automaton
from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.plurals import counted
from gramnet.run.report.page import Block, Table
from gramnet.text.english.glosses import ITSELF
from gramnet.viz.diagram import LEAST_DRAWN

_UNFOLDED_ROWS = 30
_LISTED_SYMBOLS = 60  # of a state's widest edge; past that it is "every other symbol"
_MOST_ROWS, _MOST_SYMBOLS = 10_000, 100_000  # in a table of transitions
_MOST_STEPS = 20_000  # in a table of probabilities
_TRANSITIONS = "The transitions as a table"


def states_table(description: Description) -> Table:
    rows = state_rows(description)
    caption = (
        "The commonest beginnings that reach each state, in "
        f"{counted(description.sentences, 'training sentence')} of either label, and what follows "
        "there. “→ 2: a | b” means that a or b leads on to state 2. In brackets: how often. "
        "Beginnings with the same symbols count as one, under their commonest wording."
    )
    if sum(state.ends for state in description.states) > description.sentences:
        caption += " A sentence with two encodings ends twice."
    folded = _folded("The states in words", len(rows))
    return Table(("State", "Reached after", "What follows"), rows, caption, folded=folded)


def transitions_table(automaton: Automaton) -> Table:
    rows: list[tuple[int, str, str]] = []
    alphabet, listed = np.array(automaton.alphabet, object), 0
    caption = "The transitions: one row for each edge, with all its symbols."
    for state, targets in enumerate(automaton.transitions):
        if len(rows) > _MOST_ROWS or listed > _MOST_SYMBOLS:
            caption += f" It stops before state {state:,}; automaton.dot has the rest."
            break
        distinct, sizes = np.unique(targets, return_counts=True)
        widest = distinct[sizes.argmax()] if sizes.max() > _LISTED_SYMBOLS else None
        for target in sorted(distinct, key=lambda target: target == widest):
            if target == widest:
                symbols = ["(every other symbol)" if len(distinct) > 1 else "(every symbol)"]
            else:
                symbols = alphabet[targets == target].tolist()
            listed += len(symbols)
            name = str(target) if automaton.live[target] else f"{target} (sink)"
            rows.append((state, name, " | ".join(symbols)))
    return Table(("From", "To", "Symbols"), rows, caption, folded=_folded(_TRANSITIONS, len(rows)))


def probabilities_table(automaton: ProbabilisticAutomaton) -> Table:
    """Each state's likely steps, the likeliest first."""
    rows: list[tuple[int, str]] = []
    caption = (
        f"What follows in each state with a probability of {LEAST_DRAWN} or more. “a → 2 (0.300)” "
        "means that a has a probability of 0.3, and leads on to state 2."
    )
    listed = 0
    for state, chances in enumerate(automaton.probabilities):
        if listed > _MOST_STEPS:
            caption += f" It stops before state {state:,}; automaton.dot has the rest."
            break
        likely = np.flatnonzero(chances >= LEAST_DRAWN)
        steps = []
        for column in likely[np.argsort(-chances[likely], kind="stable")]:
            step = "the end"
            if column < len(automaton.alphabet):
                step = f"{automaton.alphabet[column]} → {automaton.transitions[state, column]}"
            steps.append(f"{step} ({chances[column]:.3f})".replace(" ", "\N{NO-BREAK SPACE}"))
        listed += len(steps)
        rows.append((state, " | ".join(steps)))
    return Table(("State", "What follows"), rows, caption, folded=_folded(_TRANSITIONS, len(rows)))


def groups_table(description: Description) -> Block:
    """A symbol that is no word has its commonest word beside it."""

    def named(symbol: str) -> str:
        gloss = description.glosses.get(symbol)
        return f"{symbol} ({gloss.words[0]})" if gloss and gloss.words else symbol

    rows = [(" | ".join(map(named, group)),) for group in description.groups if len(group) > 1]
    if not rows:
        return "No two symbols behave alike in every state of this automaton."
    caption = "In every state of this automaton, the symbols of a row lead to the same state."
    folded = _folded("The symbols that behave alike", len(rows))
    return Table(("Symbols that behave alike",), rows, caption, folded=folded)


def glossary(glosses: Mapping[str, Gloss], caption: str) -> list[Block]:
    tags, words = [], []
    for symbol, gloss in glosses.items():
        if gloss.meaning.startswith(ITSELF):
            words.append((symbol, gloss.meaning))
        else:
            tags.append((symbol, gloss.meaning, ", ".join(gloss.words)))
    folded = f"Function words, which stand for themselves: {counted(len(words), 'row')}"
    tables = [
        Table(("Symbol", "Meaning", "Examples"), tags, caption),
        Table(("Symbol", "Meaning"), words, folded=folded),
    ]
    return [table for table in tables if table.rows]


def _folded(title: str, rows: int) -> str:
    return f"{title}: {rows:,} rows" if rows > _UNFOLDED_ROWS else ""
