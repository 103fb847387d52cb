"""What each class and fine tag means, with words for one that a run's sentences don't show."""

from collections import defaultdict
from functools import cache

from gramnet.text.english import lexicon
from gramnet.text.english.fine_tags import tag_of
from gramnet.text.english.tagging import Word

ITSELF = "the word itself"  # how a function word's meaning starts
_CLASSES = {
    "n1": ("wh-pronoun", "who what"),
    "n2": ("common noun", "teacher books"),
    "n3": ("expletive, or empty subject", "it there"),
    "n4": ("name or pronoun", "John I herself"),
    "v1": ("modal, or auxiliary do or have", "will does"),
    "v2": ("be, or a linking verb", "am become"),
    "v3": ("raising verb: its subject belongs to the infinitive", "seem appear"),
    "v4": ("verb without an object", "sleep"),
    "v5": ("verb with an object", "hit admire"),
    "v6": ("verb with two objects", "give"),
    "v7": ("verb with an object and an infinitive", "persuade"),
    "v8": ("verb with an infinitive", "want try"),
    "v9": ("verb with a clause", "believe wonder"),
    "a1": ("plain adjective", "tall"),
    "a2": ("adjective whose subject is the infinitive's too", "eager proud"),
    "a3": ("raising adjective: its subject belongs to the infinitive", "likely"),
    "a4": ("adjective said of a clause", "possible easy"),
    "p1": ("to or of", "to of"),
    "p2": ("preposition other than to and of", "in with"),
    "c": ("word that opens a clause, or conjunction", "that for and"),
    "det": ("determiner or number", "the her three"),
    "adv": ("adverb, or not", "here often"),
    "mrkr": ("the possessive marker", "'s"),
}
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


def class_gloss(name: str) -> tuple[str, tuple[str, ...]]:
    meaning, words = _CLASSES[name]
    return meaning, tuple(words.split())


def tag_gloss(symbol: str) -> tuple[str, tuple[str, ...]]:
    """A function word stands for itself, and so needs no examples."""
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
