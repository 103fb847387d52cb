"""English as a small alphabet: function words as they are, content words as fine tags."""

import re
from collections import defaultdict
from functools import cache

from gramnet.text.english import lexicon
from gramnet.text.english.tagging import TAGGER, Word, tagged_words

TAG = re.compile(r"(N|NAME|V|ADJ|ADV|NUM)(\.[a-z0-9.]+)?")
ITSELF = "the word itself"  # how a function word's meaning starts

_PARTS = {
    "noun": "N",
    "name": "NAME",
    "verb": "V",
    "adjective": "ADJ",
    "open_adverb": "ADV",
    "number": "NUM",
}
_KINDS = {
    "intransitive": "intr",
    "transitive": "tr",
    "ergative": "erg",
    "ditransitive": "ditr",
    "clausal": "clause",
    "declarative": "that",
    "interrogative": "wh",
    "raising": "raise",
    "linking": "raise",
    "control": "inf",
    "object_control": "obj",
    "impersonal": "it",
    "female": "f",
    "male": "m",
    "person": "person",
    "mass": "mass",
}
_COMPLEMENT_STARTS = {"to", "for", "that"}

# A tag's part of speech, then the meaning of each piece that can follow it.
_TAGS = {
    "N": (
        "common noun",
        {"f": "female", "m": "male", "person": "for people", "mass": "not counted"}
        | {"sg": "singular", "pl": "plural"},
    ),
    "NAME": ("name", {"f": "female", "m": "male"}),
    "V": (
        "verb",
        {
            "intr": "takes no object",
            "tr": "needs an object",
            "ditr": "takes two objects",
            "erg": "its object can become its subject",
            "raise": "raising or linking",
            "inf": "takes an infinitive",
            "obj": "takes an object and an infinitive",
            "that": "takes a that-clause",
            "wh": "takes a question",
            "clause": "takes a that-clause or a question",
            "base": "bare form",
            "s": "-s form",
            "ing": "-ing form",
            "past": "past tense",
            "en": "past participle",
            "ed": "past tense or participle",
        },
    ),
    "ADJ": (
        "adjective",
        {
            "inf": "its subject is the infinitive's too",
            "raise": "its subject belongs to the infinitive",
            "it": "said of a clause",
            "er": "comparative",
            "est": "superlative",
            "past": "a verb's past tense in an adjective's place",
        },
    ),
    "ADV": ("adverb", {}),
    "NUM": ("number", {}),
}
# Example words for the tags that no word of the lexicon has.
_UNLISTED = {
    "N": "sheep",
    "NAME": "London",
    "ADJ": "tall",
    "ADJ.er": "taller",
    "ADJ.est": "tallest",
    "ADJ.past": "broke",
    "ADV": "quickly",
    "NUM": "three",
}
_FUNCTION_WORDS = {
    "be": "form of be",
    "expletive": "pronoun or empty subject",
    "possessive": "the possessive marker, or short for is or has",
    "wh_pronoun": "wh-pronoun",
}


def fine_tags(text: str, tagger: int = TAGGER) -> tuple[str, ...]:
    """Return one symbol a word: "The dogs don't sleep." gives the N.pl do n't V.intr.base."""
    words = tagged_words(text, tagger)
    return tuple(map(tag_of, words, [*(word.text for word in words[1:]), ""]))


def without_kind(symbol: str) -> str:
    """Only the part of speech and the inflection: V.intr.s gives V.s, and NAME.f gives NAME."""
    part, *pieces = symbol.split(".")
    if part not in _PARTS.values():
        return symbol
    return ".".join([part, *(piece for piece in pieces if piece not in _KINDS.values())])


def tag_of(word: Word, following: str) -> str:
    """A word's symbol. `following` is the next word, which shows if an adjective takes a clause."""
    if word.part not in _PARTS:
        return word.text
    kind = _KINDS.get(word.kind, "")
    if word.part == "noun" and word.form == "pl" and kind:
        kind = "person"  # No plural pronoun shows gender.
    if word.part == "adjective" and following not in _COMPLEMENT_STARTS:
        kind = ""  # Its frame says nothing here, and would only add a rare symbol.
    return ".".join(filter(None, (_PARTS[word.part], kind, word.form)))


def tag_gloss(symbol: str) -> tuple[str, tuple[str, ...]]:
    """What a symbol means, and some of its words. A function word needs no examples."""
    part, *pieces = symbol.split(".")
    if part in _TAGS:
        name, meanings = _TAGS[part]
        known = _words_by_tag()
        words = known.get(symbol) or known.get(".".join([part, *pieces[:1]]), [])
        return "; ".join([name, *(meanings[piece] for piece in pieces)]), tuple(words[:3])
    if symbol == ",":
        return "comma, colon or semicolon", ()
    kind = lexicon.CLOSED_CLASS.get(symbol, "function word")
    return f"{ITSELF}: {_FUNCTION_WORDS.get(kind, kind)}", ()


@cache
def _words_by_tag() -> dict[str, list[str]]:
    listed = [
        *(Word(w, "verb", form, kind) for w, (kind, form) in lexicon.VERB_FRAME_AND_FORM.items()),
        *(Word(w, "noun", form, kind) for w, (kind, form) in lexicon.NOUN_KIND_AND_NUMBER.items()),
        *(Word(w, "adjective", kind=kind) for w, kind in lexicon.ADJECTIVE_FRAME.items()),
        *(Word(w.title(), "name", kind=kind) for w, kind in lexicon.NAME_GENDER.items()),
    ]
    words = defaultdict(list, {tag: [word] for tag, word in _UNLISTED.items()})
    for word in sorted(listed, key=lambda word: len(word.text)):  # Short words are common ones.
        words[tag_of(word, "to")].append(word.text)
    return dict(words)
