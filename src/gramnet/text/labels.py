"""Labels as people spell them: which mean good or bad, and which look like mistakes."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

Name = bool | int | float | str  # a label as the user has it

STARS = "*∗＊⁎"  # as keyboards and word processors set them
MARKS = f"{STARS}?#%"  # what a linguist puts before a sentence that is bad, or doubtful
_LETTER = "(?:[a-z]|[ivx]{2,5})['′’]*"
# A bullet; an example's number, as in "(12) a.", "(2.3b)", "7." or "(ii)"; then its judgement.
MARKED = re.compile(
    r"[\s\ufeff\u200b\u200e]*+(?:[-•]\s+)?"
    rf"(?P<number>(?:\(?\d+(?:\.\d+)*[a-z]?['′’]*[.)](?:\s+(?=\D)|(?=[{MARKS}]*[^\W\d])))?"
    rf"(?:(?:\({_LETTER}\)|{_LETTER}[.)])\s+)?)"
    rf"(?P<mark>[{MARKS}]*)(?P<sentence>.*)",
    re.DOTALL,
)

# The one vocabulary of labels, for files and for Python, as `plain_label` spells them.
_YES, _NO = "1|true|yes", "0|false|no"
_GOOD_WORDS = "gram(matical)?|acceptable|accept(ed)?|correct|valid|well ?formed|good|ok(ay)?"
_GOOD = re.compile(rf"{_YES}|\+|pos(itive)?|{_GOOD_WORDS}")
_BAD = re.compile(
    rf"{_NO}|-|\?*[{STARS}]+\?*|neg(ative)?|(un|in|non|not) ?({_GOOD_WORDS})"
    r"|reject(ed)?|wrong|(ill|mal) ?formed|bad"
)
_PARTNERS = [("y", "n"), ("t", "f"), ("1", "-1"), ("", "*")]  # each (good, bad) only as a pair
_YES_OR_NO = re.compile(f"{_YES}|{_NO}|[yntf]|-1")  # the labels that a flag column turns round
_MISSING = re.compile(r"|\?|#?n/?a|<na>|nan|null")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?")
_MANY_LABELS = 20  # More may be ids or ratings, if they are numbers or have few sentences each.
_FEW_SENTENCES = 5
_STRAY_SHARE = 0.05  # Beside good and bad, labels with less of the sentences are no third kind.
_TYPO_RARITY = 10  # A label is a typo if one spelled nearly alike is so many times commoner.


def is_number(name: Name) -> bool:
    """Whether the label is a number or a truth value, or text that spells a number."""
    return not isinstance(name, str) or bool(re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", name))


def meaning_of(label: object) -> bool | None:
    """True for a label that by itself means grammatical, False for its opposite, or else None."""
    word = plain_label(str(label))
    return True if _GOOD.fullmatch(word) else False if _BAD.fullmatch(word) else None


def meanings_of(labels: Iterable[object], are_flags: bool = False) -> list[bool | None]:
    """`meaning_of` each label of one data set, where `N` means bad beside `Y`, but not beside `V`.

    `are_flags`: they answer whether a sentence is bad, so that 1 and yes mean bad.
    """
    words = [plain_label(str(label)) for label in labels]
    meanings = {word: meaning_of(word) for word in set(words)}
    for pair in _PARTNERS:
        # Beside 0 and 1, a -1 or a blank is a label that is missing.
        others = {meanings[word] for word in meanings.keys() - pair}
        is_pair = meanings.keys() >= {*pair} and (pair[0].isalpha() or others <= {None})
        if is_pair or (len(meanings) == 1 and all(pair) and words[0] in pair):
            meanings |= {pair[0]: True, pair[1]: False}
    if are_flags:
        answers = filter(_YES_OR_NO.fullmatch, meanings)
        meanings |= {word: not meanings[word] for word in answers if meanings[word] is not None}
    return [meanings[word] for word in words]


@lru_cache(maxsize=1024)  # A file has many rows, and few labels.
def plain_label(word: str) -> str:
    """In lower case, with spaces for hyphens, and 1 for a spreadsheet's +1, 1,00 or 1.0e+00."""
    word = unicodedata.normalize("NFKC", word).strip().lower().replace("−", "-")
    word = re.sub(r"^\+?(-?[0-9]+)([.,]0+)?(e[+-]?0+)?$", r"\1", word)
    return re.sub(r"(?<=[a-z])[-_ ]+(?=[a-z])", " ", word)


def name_in_file(cell: str) -> Name:
    """A file has only text. A whole number or a truth value in it is given back as one."""
    word = plain_label(cell)
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", word):
        return int(word)
    return {"true": True, "false": False}.get(word, cell)


def is_missing(name: Name) -> bool:
    """Whether this is how a spreadsheet, R or pandas writes a cell without a value."""
    return bool(_MISSING.fullmatch(plain_label(str(name))))


def may_be_a_scale(counts: Counter[Name]) -> bool:
    """Whether these labels, which each mean good or bad, may be three steps, as good, ok, bad."""
    are_words = all(isinstance(name, str) and re.search(r"[^\W\d]", name) for name in counts)
    are_answers = any(_YES_OR_NO.fullmatch(plain_label(str(name))) for name in counts)
    are_common = min(counts.values()) >= _STRAY_SHARE * counts.total()
    return len(counts) == 3 and are_words and are_common and not are_answers


def doubtful_label(counts: Counter[Name]) -> tuple[Name, str] | None:
    """A label that seems to be no class of sentences, and why. `counts` are their sentences."""
    total, names = counts.total(), list(counts)
    spellings: dict[str, Name] = {}
    for name, _ in counts.most_common():
        if (usual := spellings.setdefault(plain_label(str(name)), name)) != name:
            return name, f"is another spelling of {usual!r}"
        if len(names) > 2 and _FRACTION.fullmatch(str(name)):
            return name, "looks like a rating, not a class: choose a threshold"
    is_sparse = total < _FEW_SENTENCES * len(names)
    if len(names) > _MANY_LABELS and (is_sparse or all(map(is_number, names))):
        return names[0], f"is one of {len(names):,} different ones, as ids or ratings would be"
    meanings = dict(zip(names, meanings_of(names), strict=True))
    others = sorted((name for name in names if meanings[name] is None), key=counts.__getitem__)
    are_few = sum(counts[name] for name in others) < _STRAY_SHARE * total
    if others and are_few and {True, False} <= {*meanings.values()}:
        return others[0], "is rare among labels that mean good and bad"
    for name in others:
        commoner = [str(each) for each in names if counts[each] >= _TYPO_RARITY * counts[name]]
        close = difflib.get_close_matches(str(name), commoner, 1)
        if close and not re.search(r"\d", str(name)):  # Numbered labels are all spelled alike.
            return name, f"is rare, and may be a slip for {close[0]!r}"
    return None
