"""English as a small alphabet: function words as they are, content words as fine tags."""

from gramnet.data.tagging import Word, tagged_words

_PARTS = {
    "noun": "N",
    "name": "NAME",
    "verb": "V",
    "adjective": "ADJ",
    "open_adverb": "ADV",
    "number": "NUM",
}
# The subcategories that a tag shows; the others would add symbols that few sentences use.
_KINDS = {
    "intransitive": "intr",
    "transitive": "tr",
    "ditransitive": "tr",
    "clausal": "that",
    "raising": "raise",
    "linking": "raise",
    "control": "inf",
    "object_control": "obj",
    "impersonal": "it",
    "female": "f",
    "male": "m",
    "person": "person",
}


def fine_tags(text: str) -> tuple[str, ...]:
    """Return one symbol a word: "The dogs don't sleep." gives the N.pl do n't V.intr.base."""
    return tuple(_symbol(word) for word in tagged_words(text))


def _symbol(word: Word) -> str:
    if word.part not in _PARTS:
        return word.text
    kind = _KINDS.get(word.kind, "")
    if word.part == "noun" and word.form == "pl" and kind:
        kind = "person"  # No plural pronoun shows gender.
    return ".".join(filter(None, (_PARTS[word.part], kind, word.form)))
