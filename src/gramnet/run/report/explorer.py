"""The parts of a page that a script runs: an automaton's diagram, and the box that traces text."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from gramnet.automata.dfa import Automaton
from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.automata.usage import Worded
from gramnet.plurals import counted
from gramnet.run.report.page import render
from gramnet.text.english.lexicon import CLOSED_CLASS
from gramnet.text.examples import MAX_SENTENCE_WORDS
from gramnet.text.symbols import STOPS, TAG, Encoding
from gramnet.text.windows import DiscreteEncoder
from gramnet.viz.automaton_svg import edges_note, weighted_note
from gramnet.viz.diagram import Diagram

_ENGLISH_PROMPT = "Type symbols, or one of the run's sentences"
_PROMPTS = {
    "words": "Type words or symbols, separated by spaces",
    "characters": "Type a string: each character is a symbol",
    "tags": _ENGLISH_PROMPT,
    "classes": _ENGLISH_PROMPT,
}


def viewer(diagram: Diagram[Automaton], picture: Markup, name: str) -> Markup:
    """A second diagram, which traces nothing. Its ids are kept apart from the first's."""
    picture = Markup(str(picture).replace(' id="', f' id="{name}-'))
    return render("viewer.html", id=name, picture=picture, caption=_caption(diagram), traces=False)


def verdict_explorer(
    diagram: Diagram[Automaton],
    picture: Markup,
    encoder: DiscreteEncoder,
    sentences: Sequence[tuple[str, Sequence[Worded]]],
) -> Markup:
    """The box gives the verdicts of `gramnet classify --with automaton`, or none."""
    automaton, is_english = diagram.automaton, encoder.kind != "symbols"
    data = _tracing_data(automaton, encoder) | {
        "accepting": automaton.accepting.tolist(),
        "live": automaton.live.tolist(),
        "sentences": [
            [text, *(each._asdict() for each in encodings if is_english)]
            for text, encodings in sentences
        ],
    }
    caption = _caption(diagram)
    if diagram.edges_left_out:
        caption += " Where a traced string takes another edge, it is dashed."
    symbols = counted(len(automaton.alphabet), "symbol")
    return _explorer("verdicts.html", data, picture=picture, caption=caption, symbols=symbols)


def surprisal_explorer(
    diagram: Diagram[ProbabilisticAutomaton],
    picture: Markup,
    encoder: DiscreteEncoder,
    examples: Sequence[tuple[str, Encoding]],
) -> Markup:
    """The box gives the figures of `gramnet score --with automaton`, or none."""
    data = _tracing_data(diagram.automaton, encoder) | {
        "probabilities": _packed(diagram.automaton.probabilities, "<f8"),
        "examples": examples,
    }
    caption = (
        "An edge is as thick as it is likely. Its label gives its likeliest symbols, and the "
        f"probability of all its symbols together. {weighted_note(diagram)}"
    )
    return _explorer("surprisals.html", data, picture=picture, caption=caption)


def _explorer(template: str, data: dict[str, Any], **values: object) -> Markup:
    prompt = _PROMPTS[data["reading"]["unit"]]
    return render(template, data=data, prompt=prompt, id="diagram", traces=True, **values)


def _tracing_data(
    automaton: Automaton | ProbabilisticAutomaton, encoder: DiscreteEncoder
) -> dict[str, Any]:
    """What tracing.js needs, to run the automaton and to know when it reads as the encoder does."""
    tags: Sequence[str] = ()
    stops = ""  # that are split from the last word
    if encoder.kind == "windows":
        unit, tags = "classes", encoder.alphabet
    elif encoder.kind == "tags":
        unit, tags = "tags", [*filter(TAG.fullmatch, encoder.alphabet)]
    else:
        unit, stops = encoder.split, STOPS if encoder.splits_stop else ""
    # The tagger leaves these as they are, whatever stands beside them.
    plain = [s for s in encoder.alphabet if unit == "tags" and s in CLOSED_CLASS and s.isalpha()]
    reading = {"unit": unit, "tags": tags, "plain": plain, "stops": stops}
    return {
        "alphabet": automaton.alphabet,
        "unknown": automaton.unknown,
        "transitions": _packed(automaton.transitions, "<u2"),
        "reading": reading | {"longest": MAX_SENTENCE_WORDS},
    }


def _packed(table: np.ndarray, dtype: str) -> str:
    return base64.b64encode(table.astype(dtype).tobytes()).decode()


def _caption(diagram: Diagram[Automaton]) -> str:
    if not diagram.automaton.live[0]:
        return "This automaton rejects every string."
    text = "Double circles accept."
    if not diagram.automaton.live.all():
        text += " The sink, from which nothing is accepted, is hidden, with the edges into it."
    if diagram.edges_left_out:
        text += (
            f" {edges_note(diagram)} It keeps a way to each state, then the edges that the "
            "sentences use most or that carry most symbols."
        )
    return text
