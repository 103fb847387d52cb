"""An automaton on a page: its diagram, the box that traces a text through it, and its tables."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from markupsafe import Markup

from gramnet.automata.description import Description, Gloss, Worded, state_rows
from gramnet.automata.machines import Automaton
from gramnet.automata.probabilistic import UNKNOWN_SURPRISAL, ProbabilisticAutomaton
from gramnet.plurals import counted
from gramnet.run.report.page import Block, Table, render
from gramnet.text.encoders import STOPS, DiscreteEncoder, Encoding
from gramnet.text.english.fine_tags import ITSELF, TAG
from gramnet.text.english.lexicon import CLOSED_CLASS
from gramnet.text.sentences import MAX_SENTENCE_WORDS
from gramnet.viz.diagram import LEAST_DRAWN, plan_diagram, plan_weighted_diagram
from gramnet.viz.pictures import Picture

Sentences = Sequence[tuple[str, Sequence[Worded]]]  # each with its encodings

_DRAWN_STATES = 300  # More could not be read, and take many seconds to lay out.
_UNFOLDED_ROWS = 30
_LISTED_SYMBOLS = 60  # An edge with more symbols may be listed as "every other symbol".
_MOST_ROWS, _MOST_SYMBOLS = 10_000, 100_000  # in a table of transitions
_MOST_STEPS = 20_000  # in a table of probabilities
_TRANSITIONS = "The transitions as a table"
_ENGLISH_PROMPT = "Type symbols, or one of the run's sentences"
_PROMPTS = {
    "words": "Type words or symbols, separated by spaces",
    "characters": "Type a string: each character is a symbol",
    "tags": _ENGLISH_PROMPT,
    "classes": _ENGLISH_PROMPT,
}


def acceptor_blocks(
    description: Description, name: str, sentences: Sentences, encoder: DiscreteEncoder | None
) -> list[Block]:
    """The diagram and the tables. The `sentences` choose which edges to draw, if not all fit.

    With an `encoder` there is a box that gives the verdicts of `gramnet classify --with automaton`.
    A page has room for one such box.
    """
    automaton = description.automaton
    live = np.flatnonzero(automaton.live).tolist()
    busiest = sorted(live, key=lambda state: (state > 0, -description.states[state].visits))
    strings = [each.symbols for _, own in sentences for each in own]
    diagram = plan_diagram(automaton, strings, np.sort(busiest[:_DRAWN_STATES]))
    caption = "Double circles accept."
    if len(live) > _DRAWN_STATES:
        caption += f" Drawn: the {_DRAWN_STATES} busiest of {len(automaton):,} states."
    if not automaton.live.all():
        caption += " The sink, from which nothing is accepted, is hidden, with the edges into it."
    if diagram.note:
        caption += (
            f" {diagram.note} It keeps a way to each state, then the edges that the sentences use "
            "most or that carry most symbols."
        ) + " Where a traced string takes another edge, it is dashed." * bool(encoder)
    caption = caption if automaton.live[0] else "This automaton rejects every string."
    svg = replace(diagram, note="").svg()
    if encoder is None:
        own_ids = Markup(svg.replace(' id="', f' id="{name}-'))
        viewer = render("viewer.html", id=name, picture=own_ids, caption=caption, traces=False)
    else:
        is_english = encoder.kind != "symbols"
        data = {
            "accepting": automaton.accepting.tolist(),
            "live": automaton.live.tolist(),
            "sentences": [
                [text, *(each._asdict() for each in encodings if is_english)]
                for text, encodings in sentences
            ],
        }
        viewer = _tracer("verdicts.html", automaton, encoder, svg, caption, data)
    tables = _states_table(description), _groups_table(description), transitions_table(automaton)
    return [Picture(name, svg, viewer=viewer), *tables]


def probabilistic_blocks(
    automaton: ProbabilisticAutomaton,
    encoder: DiscreteEncoder,
    examples: Sequence[tuple[str, Encoding]],
) -> list[Block]:
    """The diagram, a box with the figures of `gramnet score --with automaton`, and a table."""
    diagram = plan_weighted_diagram(
        automaton.alphabet, automaton.transitions, automaton.probabilities
    )
    caption = (
        "An edge is as thick as it is likely. Its label gives its likeliest symbols, and the "
        f"probability of all its symbols together. {diagram.note}"
    )
    data = {
        "probabilities": _packed(automaton.probabilities, "<f8"),
        "unknownSurprisal": UNKNOWN_SURPRISAL,
        "examples": examples,
    }
    viewer = _tracer("surprisals.html", automaton, encoder, svg := diagram.svg(), caption, data)
    return [Picture("automaton", svg, viewer=viewer), probabilities_table(automaton)]


def _tracer(
    template: str,
    automaton: Automaton | ProbabilisticAutomaton,
    encoder: DiscreteEncoder,
    svg: str,
    caption: str,
    data: dict[str, Any],
) -> Markup:
    """The diagram with a box to type in. Its script gets the automaton, and how to read a text."""
    tags: Sequence[str] = ()
    stops = ""  # the marks, such as a full stop, that are split off the last word
    if encoder.kind == "windows":
        unit, tags = "classes", encoder.alphabet
    elif encoder.kind == "tags":
        unit, tags = "tags", [*filter(TAG.fullmatch, encoder.alphabet)]
    else:
        unit, stops = encoder.split, STOPS if encoder.splits_stop else ""
    # Function words are their own symbols in any context, so the script needs no tagger for them.
    plain = [s for s in encoder.alphabet if unit == "tags" and s in CLOSED_CLASS and s.isalpha()]
    reading = {"unit": unit, "tags": tags, "plain": plain, "stops": stops}
    data = data | {
        "alphabet": automaton.alphabet,
        "unknown": automaton.unknown,
        "transitions": _packed(automaton.transitions, "<u4"),
        "reading": reading | {"longest": MAX_SENTENCE_WORDS},
    }
    return render(
        template,
        data=data,
        prompt=_PROMPTS[unit],
        id="diagram",
        traces=True,
        picture=Markup(svg),
        caption=caption,
        symbols=counted(len(automaton.alphabet), "symbol"),
    )


def _packed(table: np.ndarray, dtype: str) -> str:
    return base64.b64encode(table.astype(dtype).tobytes()).decode()


def _states_table(description: Description) -> Table:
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


def _groups_table(description: Description) -> Block:
    """The symbols that behave alike. A tag or a class has its commonest word beside it."""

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
    """What each English tag or class means. Empty for other alphabets."""
    tags, words = [], []
    for symbol, gloss in glosses.items():
        if gloss.meaning.startswith(ITSELF):
            words.append((symbol, gloss.meaning))
        else:
            tags.append((symbol, gloss.meaning, ", ".join(gloss.words)))
    folded = f"Function words, which stand for themselves: {counted(len(words), 'row')}"
    return [
        Table(("Symbol", "Meaning", "Examples"), tags, caption),
        Table(("Symbol", "Meaning"), words, folded=folded),
    ]


def _folded(title: str, rows: int) -> str:
    return f"{title}: {rows:,} rows" if rows > _UNFOLDED_ROWS else ""
