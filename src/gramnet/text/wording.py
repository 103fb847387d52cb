"""The words behind an encoder's symbols, for showing an automaton with real sentences."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence

from gramnet.automata.description import Gloss, Usage, Worded, sampled_rows
from gramnet.text.encoders import DiscreteEncoder
from gramnet.text.english.classes import class_gloss
from gramnet.text.english.fine_tags import tag_gloss


def usage_of(texts: Sequence[str], encoder: DiscreteEncoder) -> Usage:
    """A sample of the sentences with their symbols, and what each English symbol means."""
    chosen = [texts[row] for row in sampled_rows([len(text.split()) for text in texts])]
    found = {text: worded(text, encoder) for text in set(chosen)}
    glosses = {}
    if encoder.kind != "symbols":
        gloss = tag_gloss if encoder.kind == "tags" else class_gloss
        glosses = {symbol: Gloss(*gloss(symbol)) for symbol in encoder.alphabet}
        if encoder.unknown is not None:
            glosses[encoder.unknown] = Gloss("any symbol that training never showed", ())
    return Usage([found[text] for text in chosen], glosses)


def worded(text: str, encoder: DiscreteEncoder) -> list[Worded]:
    """Each encoding with its words. A word that an encoding leaves out joins the next."""
    encodings = encoder.encodings(text)
    if encoder.kind == "symbols":
        return [Worded(encodings[0], encodings[0])]
    words = _as_written(encoder.words(text), text)
    found = []
    for symbols in encodings:
        pieces: list[list[str]] = [[]]
        for word, own in zip(words, encodings[-1], strict=True):
            pieces[-1].append(word)
            if own == symbols[len(pieces) - 1]:
                pieces.append([])
        found.append(Worded(symbols, tuple(map(" ".join, pieces[:-1]))))
    return found


def _as_written(words: Sequence[str], text: str) -> list[str]:
    """The tagger's words with the capitals that they have in the text."""
    written: dict[str, deque[str]] = defaultdict(deque)
    for word in re.findall(r"\w+(?:-\w+)*", text):
        written[word.lower()].append(word)
    return [written[word].popleft() if written[word] else word for word in words]
