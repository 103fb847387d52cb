"""An automaton's states, transitions and symbols as tables."""

import numpy as np

from gramnet.automata.description import Description, gloss_rows, state_rows
from gramnet.automata.dfa import Automaton
from gramnet.report.page import Block, Table

_UNFOLDED_ROWS = 30
_LISTED_SYMBOLS = 60  # of a state's widest edge; past that it is "every other symbol"
_MOST_ROWS, _MOST_SYMBOLS = 10_000, 100_000  # in a table of transitions


def states_table(description: Description) -> Table:
    rows = state_rows(description)
    caption = (
        f"The commonest beginnings that reach each state, in {description.sentences:,} training "
        "sentences of both labels, and what follows there. In brackets: how often. Beginnings with "
        "the same symbols count as one, under their commonest wording."
    )
    folded = f"The {len(rows):,} states in words" * (len(rows) > _UNFOLDED_ROWS)
    return Table(("State", "Reached after", "What follows"), rows, caption, folded=folded)


def transitions_table(automaton: Automaton) -> Table:
    rows: list[tuple[int, str, str]] = []
    alphabet, listed = np.array(automaton.alphabet, object), 0
    caption = "One row for each edge, with all its symbols."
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
    is_short = len(rows) <= _UNFOLDED_ROWS
    folded = "" if is_short else f"The transitions as a table: {len(rows):,} rows"
    return Table(("From", "To", "Symbols"), rows, caption, folded=folded)


def groups_table(description: Description) -> Block:
    """A symbol that is no word has its commonest word beside it."""

    def named(symbol: str) -> str:
        gloss = description.glosses.get(symbol)
        return f"{symbol} ({gloss.words[0]})" if gloss and gloss.words else symbol

    rows = [(" | ".join(map(named, group)),) for group in description.groups if len(group) > 1]
    if not rows:
        return "No two symbols behave alike in every state of this automaton."
    caption = "In every state of this automaton, the symbols of a row lead to the same state."
    folded = f"{len(rows):,} groups of symbols that behave alike" * (len(rows) > _UNFOLDED_ROWS)
    return Table(("Symbols that behave alike",), rows, caption, folded=folded)


def glossary(description: Description) -> list[Block]:
    rows = gloss_rows(description)
    caption = (
        "The examples are the commonest in the training sentences or, for a symbol that those "
        "lack, from the lexicon."
    )
    tags = [row for row in rows if not row[1].startswith("the word itself")]
    words = [row[:2] for row in rows if row not in tags]
    tables = [
        Table(("Symbol", "Meaning", "Examples"), tags, caption),
        Table(("Symbol", "Meaning"), words, folded=f"The {len(words):,} function words"),
    ]
    return [table for table in tables if table.rows]
