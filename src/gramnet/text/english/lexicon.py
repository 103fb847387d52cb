"""The tables of lexicon.toml, by word, with the inflected forms of its verbs and nouns."""

import re
import tomllib
from importlib.resources import files

_SOURCE = tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text(encoding="utf-8"))


def _by_word(table: str) -> dict[str, str]:
    return {word: kind for kind, words in _SOURCE[table].items() for word in words.split()}


def _irregular(table: str) -> dict[str, list[str]]:
    entries = (entry.split() for entry in _SOURCE["irregular"][table].split(","))
    return {base: forms for base, *forms in entries}


def _with_s(base: str) -> str:
    if re.search("[^aeiou]y$", base):
        return base[:-1] + "ies"
    return base + ("es" if re.search("([sxz]|[cs]h|[gr]o)$", base) else "s")


def _with_suffix(base: str, suffix: str) -> list[str]:
    """Spell "ed" or "ing" after a verb. Doubling in long verbs depends on stress: allow both."""
    if suffix == "ing" and base.endswith("ie"):
        return [base[:-2] + "ying"]
    if base.endswith("e") and not (suffix == "ing" and base.endswith("ee")):
        return [base[:-1] + suffix]
    if suffix == "ed" and re.search("[^aeiou]y$", base):
        return [base[:-1] + "ied"]
    doubled = base + base[-1] + suffix
    if re.fullmatch("(qu|[^aeiou])+[aeiou][^aeiouwxy]", base):
        return [doubled]
    return [base + suffix, doubled] if re.search("[aeiou][^aeiouwxy]$", base) else [base + suffix]


def _verb_forms() -> dict[str, tuple[str, str]]:
    irregular = _irregular("verbs")
    forms = {}
    for base, frame in _by_word("verbs").items():
        past = participle = _with_suffix(base, "ed")
        if base in irregular:
            past, participle = (alternatives.split("/") for alternatives in irregular[base])
        forms[_with_s(base)] = frame, "s"
        forms |= dict.fromkeys(_with_suffix(base, "ing"), (frame, "ing"))
        forms |= dict.fromkeys(participle, (frame, "en"))
        forms |= {word: (frame, "ed" if word in participle else "past") for word in past}
        # "hit" is a past as well, and so agrees with any subject.
        forms[base] = frame, "ed" if base in past else "base"
    return forms


def _noun_forms() -> dict[str, tuple[str, str]]:
    kinds, irregular = _by_word("nouns"), _irregular("nouns")
    forms = {}
    for singular in [*kinds, *irregular]:
        kind = kinds.get(singular, "")
        forms[singular] = kind, "sg"
        if kind != "mass":
            plural = irregular[singular][0] if singular in irregular else _with_s(singular)
            forms[plural] = kind, "pl"
    return forms


CLOSED_CLASS = _by_word("closed")
ADJECTIVE_FRAME = _by_word("adjectives")
NAME_GENDER = _by_word("names")
VERB_FRAME_AND_FORM = _verb_forms()
NOUN_KIND_AND_NUMBER = _noun_forms()
