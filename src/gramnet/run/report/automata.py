"""An automaton on a page: its diagram, the box that traces a text through it, and its tables."""

import base64
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from markupsafe import Markup

from gramnet.automata.description import Description, Gloss, state_rows
from gramnet.automata.machines import Automaton, Machine
from gramnet.automata.probabilistic import UNKNOWN_SURPRISAL, ProbabilisticAutomaton
from gramnet.phrasing import counted
from gramnet.run.report.page import Block, Table, render
from gramnet.text.encoders import STOPS, DiscreteEncoder
from gramnet.text.english import tagging
from gramnet.text.english.fine_tags import ITSELF, TAG
from gramnet.text.examples import MAX_SENTENCE_WORDS
from gramnet.viz.diagram import LEAST_DRAWN, plan_diagram, plan_weighted_diagram
from gramnet.viz.pictures import Picture

_HELD_LETTERS = 100_000  # of the run's sentences, that a page holds
_EXAMPLES = 8  # sentences that a language model's page offers
_OPTIONAL = "({})"  # a symbol that one of a sentence's two encodings leaves out
_DRAWN_STATES = 300  # More could not be read, and take many seconds to lay out.
_UNFOLDED_ROWS = 30
_LISTED_SYMBOLS = 60  # An edge with more symbols may be listed as "every other symbol".
_MOST_ROWS, _MOST_SYMBOLS = 10_000, 100_000  # in a table of transitions
_MOST_STEPS = 20_000  # in a table of probabilities
_TRANSITIONS = "The transitions as a table"
_ENGLISH_PROMPT = "Type a sentence of the run's words, or the automaton's symbols"
_PROMPTS = {
    "words": "Type words or symbols, separated by spaces",
    "characters": "Type a string: each character is a symbol",
    "tags": _ENGLISH_PROMPT,
    "classes": _ENGLISH_PROMPT,
}


def machine_blocks(
    description: Description,
    name: str,
    texts: Sequence[str],
    encoder: DiscreteEncoder,
    traces: bool = True,
) -> list[Block]:
    """The diagram and the tables. The run's `texts` choose which edges to draw, if not all fit.

    With `traces`, a box gives the verdicts of `gramnet classify --with automaton`. A page has room
    for one such box.
    """
    automaton = description.automaton
    live = np.flatnonzero(automaton.live).tolist()
    busiest = sorted(live, key=lambda state: (state > 0, -description.states[state].visits))
    strings = [symbols for text in _held(texts) for symbols in encoder.encodings(text)]
    diagram = plan_diagram(automaton, strings, np.sort(busiest[:_DRAWN_STATES]))
    is_acceptor = isinstance(automaton, Automaton)
    caption = "Double circles accept." if is_acceptor else "A string gets its last state's label."
    if len(live) > _DRAWN_STATES:
        caption += f" Drawn: the {_DRAWN_STATES} busiest of {len(automaton):,} states."
    if not automaton.live.all():
        caption += " The sink, from which nothing is accepted, is hidden, with the edges into it."
    if diagram.note:
        caption += (
            f" {diagram.note} It keeps a way to each state, then the edges that the sentences use "
            "most or that carry most symbols."
        ) + (" Where a traced string takes another edge, it is dashed." if traces else "")
    caption = caption if automaton.live[0] else "This automaton rejects every string."
    svg = replace(diagram, note="").svg()
    states = {}
    for title, beginnings, follows in state_rows(description):
        number, _, label = title.partition("\n")
        if int(number) in diagram.styles:
            follows = f"\nWhat follows:\n{follows}" if follows else ""
            states[number] = f"State {number}: {label}\nReached after:\n{beginnings}{follows}"
    shown = {"caption": caption, "states": states}
    if traces:
        data = {
            "isAcceptor": is_acceptor,
            "labels": [str(label) for label in automaton.labels],
            "outputs": automaton.outputs.tolist(),
            "live": automaton.live.tolist(),
        }
        viewer = _tracer("verdicts.html", automaton, encoder, texts, data, picture=svg, **shown)
    else:
        own_ids = svg.replace(' id="', f' id="{name}-')
        viewer = render("viewer.html", id=name, picture=own_ids, traces=False, **shown)
    tables = _states_table(description), _groups_table(description), transitions_table(automaton)
    return [Picture(name, svg, viewer=viewer), *tables]


def probabilistic_blocks(
    automaton: ProbabilisticAutomaton, encoder: DiscreteEncoder, texts: Sequence[str]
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
        "leastListed": LEAST_DRAWN,
        "examples": list(dict.fromkeys(texts))[:_EXAMPLES],
    }
    table, svg = probabilities_table(automaton), diagram.svg()
    states = {
        state: f"State {state}\nWhat follows: {steps}"
        for state, steps in table.rows
        if state in diagram.styles
    }
    shown = {"picture": svg, "caption": caption, "states": states}
    texts = texts if encoder.kind == "tags" else ()  # The page needs them only to tag by.
    viewer = _tracer("surprisals.html", automaton, encoder, texts, data, **shown)
    return [Picture("automaton", svg, viewer=viewer), table]


def _held(texts: Sequence[str]) -> list[str]:
    """The first of the run's sentences, as many as a page has room for."""
    distinct = dict.fromkeys(texts)
    return [*compress(distinct, np.cumsum([len(text) for text in distinct]) <= _HELD_LETTERS)]


def _tracer(
    template: str,
    automaton: Machine | ProbabilisticAutomaton,
    encoder: DiscreteEncoder,
    texts: Sequence[str],
    data: dict[str, Any],
    **shown: Any,
) -> Markup:
    """The diagram with a box to type in. Its script gets the automaton, and how to read a text."""
    data = data | {
        "alphabet": automaton.alphabet,
        "unknown": automaton.unknown,
        "transitions": _packed(automaton.transitions, "<u4"),
        "sentences": _held(texts),
        "longest": MAX_SENTENCE_WORDS,
    }
    if encoder.kind == "symbols":
        data["reading"] = {
            "unit": encoder.split,
            "stops": STOPS * encoder.splits_stop,  # the marks that are split off the last word
            "hasShortSymbols": encoder.has_short_symbols,
        }
    else:
        data["reading"] = _english(encoder, texts)
    return render(
        template,
        data=data,
        prompt=_PROMPTS[data["reading"]["unit"]],
        is_english=encoder.kind != "symbols",
        id="diagram",
        traces=True,
        symbols=counted(len(automaton.alphabet), "symbol"),
        **shown,
    )


def _english(encoder: DiscreteEncoder, texts: Sequence[str]) -> dict[str, Any]:
    """A page has no tagger. It gets the symbols of its sentences, and of every word of the run."""
    held, seen = dict.fromkeys(_held(texts)), set[str]()
    lexicon: dict[str, Counter[str]] = defaultdict(Counter)
    tagged = []
    for text in dict.fromkeys(texts):
        if text in held or not seen.issuperset(text.split()):
            seen.update(text.split())
            tagged.append(symbols := _with_optional_symbols(encoder.encodings(text)))
            for word, symbol in zip(encoder.words(text), symbols, strict=True):
                lexicon[word.lower()][symbol] += 1
    is_tags = encoder.kind == "tags"
    letter = r"[\p{L}\p{N}]"  # JavaScript's \w is ASCII alone.
    return {
        "unit": "tags" if is_tags else "classes",
        "tags": [*filter(TAG.fullmatch, encoder.alphabet)] if is_tags else encoder.alphabet,
        "tagged": [" ".join(symbols) for symbols in tagged[: len(held)]],
        "lexicon": [[word, *(x for x, _ in own.most_common())] for word, own in lexicon.items()],
        "token": tagging.TOKEN.pattern.replace(r"[^\W_]", letter).replace(r"\w", letter),
        "shortForms": [*tagging.SHORT_FORMS.items()],
        "beforeNot": [*tagging.BEFORE_NOT.items()],
    }


def _with_optional_symbols(encodings: Sequence[Sequence[str]]) -> list[str]:
    """The last encoding, with a mark on each symbol that the first leaves out."""
    found, shorter = [], list(encodings[0][::-1])
    for symbol in encodings[-1]:
        found.append(shorter.pop() if shorter[-1:] == [symbol] else _OPTIONAL.format(symbol))
    return found


def _packed(table: np.ndarray, dtype: str) -> str:
    return base64.b64encode(table.astype(dtype).tobytes()).decode()


def _states_table(description: Description) -> Table:
    rows = state_rows(description)
    caption = (
        "The commonest beginnings that reach each state, in "
        f"{counted(description.sentences, 'training sentence')} of any label, and what follows "
        "there. “→ 2: a | b” means that a or b leads on to state 2. In brackets: how often. "
        "Beginnings with the same symbols count as one, under their commonest wording."
    )
    if sum(state.ends for state in description.states) > description.sentences:
        caption += " A sentence with two encodings ends twice."
    folded = _folded("The states in words", len(rows))
    return Table(("State", "Reached after", "What follows"), rows, caption, folded=folded)


def transitions_table(automaton: Machine) -> Table:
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
