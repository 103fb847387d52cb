"""Roa and Nino's (2003) encoding: each word as one of 23 classes in 8 lexical categories.

The paper gives the number of classes but not their members; docs/encoding.md defines ours.
"""

from collections import Counter
from functools import lru_cache
from itertools import takewhile
from string import digits

from gramnet.text.english.tagging import (
    CLAUSE_TAKING,
    REMEMBERED_SENTENCES,
    TAGGER,
    VERBAL,
    Word,
    tagged_words,
)

# Each class, with its meaning and example words. Its letters are its category.
_MEANINGS = {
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
CLASSES: tuple[str, ...] = tuple(_MEANINGS)
_CATEGORY_SIZES = Counter(name.rstrip(digits) for name in CLASSES)

_BY_PART = {
    "wh_pronoun": "n1",
    "noun": "n2",
    "expletive": "n3",
    "name": "n4",
    "pronoun": "n4",
    "auxiliary": "v1",
    "be": "v2",
    "preposition": "p2",
    "conjunction": "c",
    "determiner": "det",
    "number": "det",
    "adverb": "adv",
    "open_adverb": "adv",
    "possessive": "mrkr",
}
_VERB_FRAMES = {
    "linking": "v2",
    "raising": "v3",
    "intransitive": "v4",
    "transitive": "v5",
    "ditransitive": "v6",
    "object_control": "v7",
    "control": "v8",
    **dict.fromkeys(CLAUSE_TAKING, "v9"),
}
_ADJECTIVE_FRAMES = {"": "a1", "control": "a2", "raising": "a3", "impersonal": "a4"}

_HEADS = {"noun", "name", "pronoun", "expletive"}
_NOMINAL = _HEADS | {"determiner", "number"}
_MODIFIERS = {"adjective", "number"}
_HAVE_AND_DO = {"have", "has", "had", "having", "do", "does", "did"}
_NEVER_PRONOUNS = {"a", "an", "the", "every", "no", "my", "your", "its", "our", "their"}
# Infinitival "to": Table 1 encodes each sentence once without it, and once with it as p1.
_INFINITIVAL = "to"
# How far, in words, a class may depend on its neighbours.
_REACH = 12
_NOTHING = Word("", "")


def class_vector(name: str) -> tuple[float, ...]:
    """Return the 8 inputs for a class: its category's value, from 0.5 to 1, and 0 elsewhere."""
    category = name.rstrip(digits)
    size = _CATEGORY_SIZES[category]
    value = 0.5 + 0.5 * (int(name[-1]) - 1) / (size - 1) if size > 1 else 1.0
    return tuple(value * (other == category) for other in _CATEGORY_SIZES)


def class_gloss(name: str) -> tuple[str, tuple[str, ...]]:
    """What a class means, and some of its words."""
    meaning, words = _MEANINGS[name]
    return meaning, tuple(words.split())


def encodings(text: str, tagger: int = TAGGER) -> list[tuple[str, ...]]:
    """Return the one or two encodings of English text; text made of classes is its own."""
    return list(_encodings(text, tagger))


@lru_cache(maxsize=REMEMBERED_SENTENCES)
def _encodings(text: str, tagger: int) -> list[tuple[str, ...]]:
    symbols = tuple(text.lower().split())
    if all(symbol in _MEANINGS for symbol in symbols):
        return [symbols]
    words = [word for word in tagged_words(text, tagger) if word.part != "comma"]
    classes = [
        _class_of(word, words[max(0, index - _REACH) : index], words[index + 1 : index + _REACH])
        for index, word in enumerate(words)
    ]
    without_to = tuple(name for name in classes if name != _INFINITIVAL)
    with_to = tuple("p1" if name == _INFINITIVAL else name for name in classes)
    return [without_to] if without_to == with_to else [without_to, with_to]


def _class_of(word: Word, before: list[Word], after: list[Word]) -> str:
    if word.part == "verb":
        return _VERB_FRAMES.get(word.kind) or ("v5" if _has_object(before, after) else "v4")
    if word.part == "adjective":
        return _ADJECTIVE_FRAMES[word.kind]
    return _ambiguous_function_word(word, before, after) or _BY_PART[word.part]


def _ambiguous_function_word(word: Word, before: list[Word], after: list[Word]) -> str | None:
    """The class of a word such as "to" or "that", where it is not that of its part of speech."""
    following = after[0] if after else _NOTHING
    head = next((other for other in after if other.part not in _MODIFIERS), _NOTHING)
    match word.text:
        case "to":
            return _INFINITIVAL if _starts_with_verb(after) else "p1"
        case "of":
            return "p1"
        case "for":
            subject = _NOMINAL | _MODIFIERS | {"possessive"}
            rest = after[len(list(takewhile(lambda other: other.part in subject, after))) :]
            return "c" if rest and rest[0].text == "to" and _starts_with_verb(rest[1:]) else None
        case "that":
            if head.part == "noun" and head.form == "sg":
                return "det"
            return "n4" if not after or (not before and following.part in VERBAL) else None
        case "her":
            return "det" if head.part == "noun" else None
        case "there":
            inverted = len(before) == 1 and before[0].part in VERBAL
            return None if inverted or following.part in VERBAL or following.text == "to" else "adv"
        case "'s":
            owner = bool(before) and before[-1].part in ("noun", "name")
            return None if owner and head.part in ("noun", "name") else "v2"
    if word.text in _HAVE_AND_DO:
        clause = takewhile(lambda other: other.text != "to" and other.part != "conjunction", after)
        has_verb = any(other.part in VERBAL for other in clause)
        return "v5" if following.part in _NOMINAL and not has_verb else None
    if word.part == "determiner" and word.text not in _NEVER_PRONOUNS:
        return "n4" if following.part in VERBAL | {"preposition", ""} else None
    return None


def _starts_with_verb(words: list[Word]) -> bool:
    first = next((word for word in words if word.part not in ("adverb", "open_adverb")), _NOTHING)
    return first.part in VERBAL


def _has_object(before: list[Word], after: list[Word]) -> bool:
    """An object follows, or has moved to the front as in "what did John eat"."""
    if after and (after[0].part in _NOMINAL or after[0].part == "adjective"):
        return True
    if after and after[0].text == "that":
        return _ambiguous_function_word(after[0], before, after[1:]) is not None
    parts = [word.part for word in before]
    if "wh_pronoun" not in parts or parts[-1] in ("conjunction", "verb"):
        return False
    return not _HEADS.isdisjoint(parts[parts.index("wh_pronoun") :])
