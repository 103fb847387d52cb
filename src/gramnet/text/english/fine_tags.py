"""English as a small alphabet: function words as they are, content words as fine tags."""

from gramnet.text.english.tagging import TAGGER, Word, tagged_words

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
    if word.part not in _PARTS:
        return word.text
    kind = _KINDS.get(word.kind, "")
    if word.part == "noun" and word.form == "pl" and kind:
        kind = "person"  # No plural pronoun shows gender.
    if word.part == "adjective" and following not in _COMPLEMENT_STARTS:
        kind = ""  # Its frame says nothing here, and would only add a rare symbol.
    return ".".join(filter(None, (_PARTS[word.part], kind, word.form)))
