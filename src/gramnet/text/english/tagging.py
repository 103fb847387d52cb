"""English text to words with a part of speech, an inflection and a subcategory.

A sentence tagger is trained on good sentences, so it explains a bad one away: "the dogs barks"
becomes two nouns, "has wore" a participle. Here HanTa weighs each word's readings by itself, the
lexicon adds its own, and the context that chooses among them is blind to agreement.
"""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from HanTa.HanoverTagger import HanoverTagger

from gramnet.text.english import lexicon


@dataclass(frozen=True)
class Word:
    """`part` is a closed class of the lexicon, "comma", or a value of `_PARTS`."""

    text: str
    part: str
    form: str = ""
    kind: str = ""


# What a stored network is fed must never change, so a change here makes a new version.
TAGGER = 2
REMEMBERED_SENTENCES = 2**15  # Training, testing and the report each ask about the same ones.

VERBAL = frozenset({"verb", "be", "auxiliary"})
CLAUSE_TAKING = ("clausal", "declarative", "interrogative")

# HanTa's tags are those of the British National Corpus (CLAWS5).
_PARTS = {
    "NN1": ("noun", "sg"),
    "NN2": ("noun", "pl"),
    "NN0": ("noun", ""),
    "NP0": ("name", ""),
    "VVB": ("verb", "base"),
    "VVI": ("verb", "base"),
    "VVZ": ("verb", "s"),
    "VVG": ("verb", "ing"),
    "VVD": ("verb", "ed"),
    "VVN": ("verb", "ed"),
    "AJ0": ("adjective", ""),
    "ORD": ("adjective", ""),
    "AJC": ("adjective", "er"),
    "AJS": ("adjective", "est"),
    "AV0": ("open_adverb", ""),
    "CRD": ("number", ""),
    "PRP": ("preposition", ""),
}
# Version 1 lacks these. They count for a word that HanTa knows, if one is far likelier than all of
# the above. Its other tags, for letters, foreign words and punctuation, leave a word a noun.
_KNOWN_WORDS_PARTS = {
    "VDN": ("verb", "en"),
    "VDG": ("verb", "ing"),
    "NN": ("noun", ""),
    "ITJ": ("open_adverb", ""),
    **{
        tag: (part, "")
        for part, tags in {
            "adverb": "AVP AVQ XX0",
            "auxiliary": "VDB VDD VDI VDZ VHB VHD VHG VHI VHN VHZ VM0",
            "be": "VBB VBD VBG VBI VBN VBZ",
            "conjunction": "CJC CJS CJT",
            "determiner": "AT0 DPS DT0 DTQ",
            "expletive": "EX0",
            "possessive": "POS",
            "preposition": "IN PRF TO0",
            "pronoun": "PNI PNP",
            "wh_pronoun": "PNQ",
        }.items()
        for tag in tags.split()
    },
}

# Log-odds added to a reading by what comes before it (adverbs apart), and by what follows.
# "participle" adds to "verb" for any form but the present tense, and "tensed" for -s and the past.
_IN_NOUN_PHRASE = {"verb": -8.0, "open_adverb": -3.0}
_AFTER = {
    "": {"verb": -2.0},
    "determiner": _IN_NOUN_PHRASE,
    "possessive": _IN_NOUN_PHRASE,
    "number": _IN_NOUN_PHRASE,
    "adjective": _IN_NOUN_PHRASE,
    "preposition": {"verb": -4.0, "participle": 6.0},
    "conjunction": {"participle": 2.0},
    "verb": {"verb": -4.0},
    "be": {"adjective": 1.0, "noun": -2.0, "participle": 6.0},
    "to": {"verb": 4.0},
    "that": {},
    "auxiliary": {"verb": 6.0},
    "pronoun": {"verb": 6.0},
    "expletive": {"verb": 6.0},
    "wh_pronoun": {"verb": 5.0},
    "name": {"verb": 6.0},
    "noun": {"verb": 3.0},
    # A noun that is not the first of a compound: a plural, or the last before a needed verb.
    "subject": {"verb": 8.0},
    # A noun in a sentence whose clauses all have their verbs.
    "object": {"verb": -3.0, "participle": 6.0},
    # Where a question word's subject would stand: "Who do you think _ left?"
    "gap": {"tensed": 8.0},
}
_BEFORE = {
    "noun": {"adjective": 1.5},
    **{part: {"verb": 3.0} for part in ("determiner", "pronoun", "name")},
    **{part: {"verb": -3.0, "adjective": -2.0} for part in ("auxiliary", "be", "possessive")},
}
_SURE_OPENERS = {"that", "whether", "if", "because", "although", "unless", "who", "what"}
_OTHER_OPENERS = {"which", "whose", "when", "where", "why", "how", "as", "than", "before", "after"}
# A reading that the lexicon lists is at most this much less likely than the word's best.
_LISTED_READING = -5.0
# HanTa's log-probability is under this when it guesses a word from its ending.
_GUESSED = -22.0
_FAR_LIKELIER = 2.0
# HanTa's time is quadratic in a word's length, and the ending is what tells.
_LONGEST_WORD = 30

_APOSTROPHES = str.maketrans(dict.fromkeys("‘’ʼ´`", "'"))
# The report's page cuts a typed sentence into words by these three too.
TOKEN = re.compile(
    r"[^\W_]+?(?=n't\b)|n't\b|\bcan(?=not\b)|(?<=\w)'(?:s|d|m|re|ve|ll)\b|(?<=s)'(?= \w)"
    r"|\d+(?:[.,:]\d+)+|[^\W_]+(?:-[^\W_]+|(?<=\b[od])'[^\W_]{3,})*|[,;:]",
    re.IGNORECASE,
)
SHORT_FORMS = {"'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'": "'s"}
BEFORE_NOT = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}


@lru_cache(maxsize=REMEMBERED_SENTENCES)
def tagged_words(text: str, tagger: int = TAGGER) -> tuple[Word, ...]:
    """Tag any text. Of punctuation only commas are kept; a colon or a semicolon counts as one."""
    tokens = _tokens(text)
    candidates = [_readings(token, at == 0, tagger) for at, token in enumerate(tokens)]
    likeliest = [readings[0][0] for readings in candidates]
    last_verb = max((i for i, word in enumerate(likeliest) if word.part in VERBAL), default=-1)
    verbless = last_verb < 0  # No word that is likeliest a verb is left for this clause.
    words: list[Word] = []
    previous = ""  # what came before, as a key of `_AFTER`
    verbs_needed = 1  # one for each clause that is open and has no verb yet
    for readings, following in zip(candidates, [*likeliest[1:], Word("", "")], strict=False):
        if tagger > 1 and len(words) > 3 and _lacks_its_subject(words, following):
            previous = "gap"
        word = _best(readings, previous, following) if len(readings) > 1 else readings[0][0]
        words.append(word)
        if word.part in ("verb", "be") and previous not in ("verb", "be", "to"):
            verbs_needed = max(0, verbs_needed - 1)
        if _may_open_clause(word, previous, following):
            verbs_needed += 1
            if word.text in _SURE_OPENERS:
                verbless = len(words) > last_verb
        verbless = verbless and word.part != "verb"
        if word.part == "noun" and not verbs_needed:
            previous = "object"
        elif word.part == "noun" and (word.form == "pl" or verbless):
            previous = "subject"
        elif word.text in ("to", "that"):
            previous = word.text
        elif word.text == "her":
            previous = "determiner"
        elif word.part not in ("adverb", "open_adverb"):
            previous = word.part
    return tuple(words)


def _best(readings: list[tuple[Word, float]], previous: str, following: Word) -> Word:
    """The reading that fits best between its neighbours. `previous` is a key of `_AFTER`."""
    if previous == "be" and following.text == "to":  # "is willing to", "is bound to"
        for word, _ in readings:
            if word.part == "adjective" and word.kind:
                return word
    after, before = _AFTER.get(previous, {}), _BEFORE.get(following.part, {})
    return max(readings, key=lambda pair: pair[1] + _fit(pair[0], after) + _fit(pair[0], before))[0]


def _lacks_its_subject(words: list[Word], following: Word) -> bool:
    """Whether these words ask about the subject of a clause that starts with the next one."""
    *before, verb = words[:-1] if words[-1].text == "that" else words
    is_inverted = len(before) > 2 and [w.part for w in before[:2]] == ["wh_pronoun", "auxiliary"]
    may_be_subject = following.part in {*VERBAL, "noun", "adjective", "open_adverb", "possessive"}
    is_main = verb.part == "verb" and all(word.part != "verb" for word in before)
    return is_inverted and is_main and verb.kind in CLAUSE_TAKING and not may_be_subject


def _may_open_clause(word: Word, previous: str, following: Word) -> bool:
    if word.part == "verb":
        return word.kind in CLAUSE_TAKING
    if word.text == "that" and following.part in ("noun", "adjective"):
        return previous in ("noun", "subject", "object", "adjective")
    opens = word.part in ("conjunction", "wh_pronoun", "comma") or word.text in _OTHER_OPENERS
    return opens and (previous != "" or word.part == "conjunction")


def _tokens(text: str) -> list[str]:
    """Words and commas, with short forms spelled out: "we'll" gives we will."""
    text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES))
    tokens = TOKEN.findall(text.lower() if text.isupper() else text)
    return [
        (BEFORE_NOT if following.lower() == "n't" else SHORT_FORMS).get(token.lower(), token)
        for token, following in zip(tokens, [*tokens[1:], ""], strict=False)
    ]


def _fit(word: Word, expected: dict[str, float]) -> float:
    """The log-odds that a row of `_AFTER` or `_BEFORE` adds to this reading."""
    participle = word.part == "verb" and word.form not in ("base", "s")
    tensed = word.part == "verb" and word.form in ("s", "ed", "past")
    extra = participle * expected.get("participle", 0.0) + tensed * expected.get("tensed", 0.0)
    return expected.get(word.part, 0.0) + extra


@cache
def _tagger() -> HanoverTagger:
    # Given a bare name, HanTa would unpickle a file of that name in the working folder.
    return HanoverTagger(str(files("HanTa") / "morphmodel_en.pgz"))


def _is_known(text: str) -> bool:
    """Whether the word is listed, and so not guessed from its ending."""
    return (
        text in lexicon.VERB_FRAME_AND_FORM
        or _tagger().tag_word(text[-_LONGEST_WORD:], casesensitive=False)[0][1] > _GUESSED
    )


@lru_cache(maxsize=2**17)
def _readings(token: str, first: bool, tagger: int) -> list[tuple[Word, float]]:
    """Return at most one reading for each part of speech, with its log-odds, the best first."""
    text = token.lower()
    if text in ",;:":
        return [(Word(",", "comma"), 0.0)]
    if text[0].isdigit():
        return [(Word(text, "number"), 0.0)]
    name = Word(text, "name", kind=lexicon.NAME_GENDER.get(text, ""))
    if text in lexicon.CLOSED_CLASS:
        return [(Word(text, lexicon.CLOSED_CLASS[text]), 0.0)]
    capital = token[0].isupper()
    if capital and name.kind:
        return [(name, 0.0)]

    # A capital says little about a sentence's first word, unless nothing else is known of it.
    trust_capital = capital and not (first and _is_known(text))
    tags = _tagger().tag_word(token[-_LONGEST_WORD:], casesensitive=trust_capital)
    usual = max((weight for tag, weight in tags if tag in _PARTS), default=-math.inf)
    is_unusual = tags[0][1] > max(_GUESSED, usual + _FAR_LIKELIER)
    parts = _PARTS | _KNOWN_WORDS_PARTS if tagger > 1 and is_unusual else _PARTS
    tags = [(tag, float(weight)) for tag, weight in tags if tag in parts] or [("NN1", 0.0)]
    found: dict[str, tuple[Word, float]] = {}
    for tag, weight in tags:
        part, form = parts[tag]
        kind = {"name": name.kind, "adjective": lexicon.ADJECTIVE_FRAME.get(text, "")}.get(part, "")
        found.setdefault(part, (Word(text, part, form, kind), weight - tags[0][1]))
    for part, table in (
        ("verb", lexicon.VERB_FRAME_AND_FORM),
        ("noun", lexicon.NOUN_KIND_AND_NUMBER),
    ):
        if text in table:
            kind, form = table[text]
            weight = found[part][1] if part in found else _LISTED_READING
            floor = 0.0 if part == "noun" else _LISTED_READING
            found[part] = Word(text, part, form, kind), max(weight, floor)
    if text in lexicon.ADJECTIVE_FRAME and "adjective" not in found:
        found["adjective"] = (
            Word(text, "adjective", kind=lexicon.ADJECTIVE_FRAME[text]),
            _LISTED_READING,
        )
    if capital and not first and "name" in found:
        return [(name, 0.0)]
    if "adjective" in found and "verb" in found and found["verb"][0].form == "past":
        found["adjective"] = Word(text, "adjective", "past"), found["adjective"][1]  # "a broke cup"
    if not capital and len(found) > 1 and not (name.kind and tags[0][0] == "NP0"):
        found.pop("name", None)
    return sorted(found.values(), key=lambda pair: -pair[1])
