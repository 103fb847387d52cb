"""Preferences that are stated once for every sentence, and the text that they are written in."""

import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

from gramnet.errors import InputError
from gramnet.files import naming, read_text
from gramnet.grammar.reading import split_words
from gramnet.parser.request import check_strength
from gramnet.phrasing import some_of

MAX_VARIABLES, MAX_TOKENS = 2, 100  # in one preference

_WORD = r"""'[^'\s]+'|"[^"\s]+\""""
_TOKEN = re.compile(rf"""[()]|{_WORD}|[^\s():]+(?::(?:{_WORD}|[^\s():]+))?|\S""")
_COMMENT = re.compile(r"(^|\s|(?<=\)))#.*")
_DEFINITION = re.compile(r"(?:(?i:head)\s+(\S+)|([\w-]+))\s*=(.*)")
_PREFERENCE = re.compile(r"(?:([^:()]+):\s*)?([-+]?\s*(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s+(.+)")
_PATTERN_START = re.compile(r"""\(|\S+:['"]""")
# An item of a list, in quotes or bare. A comma parts items, unless it is within a number.
_ITEM = re.compile(r"""(?:'([^']+)'|"([^"]+)")(?![^\s,])|((?:[^\s,]|(?<=\d),(?=\d))+)""")
_LIST_MARK = re.compile(r"[][(){};|#=]")
_TYPED = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "−": "-", "–": "-", "…": "..."})
_MOST_NAMED = 20  # words in a warning


class Pattern(NamedTuple):
    """A constituent with that label and one of those head words. None allows any.

    It has children that match these, in this order, and may have others.
    """

    label: str | None
    heads: frozenset[str] | None  # as `folded` gives them
    children: tuple["Pattern", ...] = ()

    def parts(self) -> Iterator["Pattern"]:
        yield self
        for child in self.children:
            yield from child.parts()


class Preference(NamedTuple):
    name: str
    strength: float
    tokens: tuple[str, ...]
    place: str


def folded(word: str) -> str:
    """The form in which words are compared: in any case, and with any shape of quote."""
    return word.translate(_TYPED).casefold()


class Preferences:
    """What a parser should favour in every sentence, by labels, head words and word classes.

    Args:
        source: a file's path, or its text; or {pattern: strength}. A tree's weight is multiplied by
            exp(strength) for each place where it has the pattern. Strengths run from -20 to 20.
        classes: {name: words}, beside those of the file.
        heads: {label: labels}, the children that give the label its head word, the best first.

    Example:
        >>> import gramnet
        >>> parser = gramnet.compile_grammar("S -> S S | 'a' | 'b'")
        >>> stated = gramnet.Preferences({"(S S:first S:first)": 2}, classes={"first": ["a"]})
        >>> print(parser.parse("b a a", preferences=stated).tree)
        (S (S b) (S (S a) (S a)))
    """

    def __init__(
        self,
        source: str | Path | Mapping[str, float],
        *,
        classes: Mapping[str, Iterable[str]] | None = None,
        heads: Mapping[str, Iterable[str]] | None = None,
    ) -> None:
        self.classes, self.heads = _lists(classes, "classes"), _lists(heads, "heads")
        self.stated: list[Preference] = []
        self._head_places: dict[str, str] = {}
        if isinstance(source, Mapping):
            for pattern, strength in source.items():
                self._add(str(pattern), strength, str(pattern), f"the preference {pattern}")
        elif isinstance(source, str) and _is_text(source):
            self._read(source, "preferences")
        else:
            self._read(read_text(source), str(source))
        if not self.stated:
            raise InputError("there are no preferences; one looks like +2 (VP V:'ate' PP)")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Preferences) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"<Preferences: {', '.join(preference.name for preference in self.stated)}>"

    def patterns(self, labels: Collection[str]) -> list[list[tuple[Pattern, ...]]]:
        """For each preference, its one or two patterns under every value of its variables."""
        for label, children in self.heads.items():
            if unknown := next((x for x in (label, *children) if x not in labels), None):
                place = self._head_places.get(label, f"the head of {label}")
                raise InputError(
                    f"{place}: no tree has the label {unknown}; a head lists labels, not words"
                )
        found = []
        for _, _, tokens, place in self.stated:
            halves = [half for token in tokens for half in enumerate(token.split(":", 1))]
            ranges = {
                x: self.classes if side else sorted(labels) for side, x in halves if x[0] == "?"
            }
            with naming(place):
                if len(ranges) > MAX_VARIABLES:
                    raise InputError(f"more than the limit of {MAX_VARIABLES} variables")
                if not all(ranges.values()):
                    raise InputError("a variable after a colon stands for a class: define some")
                values = (dict(zip(ranges, v, strict=True)) for v in product(*ranges.values()))
                found.append([self._sides(tokens, labels, bound) for bound in values])
        return found

    def warn_of_unknown(self, vocabulary: Iterable[str]) -> None:
        """Name the classes' words that a grammar lacks. One file may serve several grammars."""
        known = set(map(folded, vocabulary))
        members = ((word, name) for name, words in self.classes.items() for word in words)
        if unknown := [
            f"{word!r} in {name}" for word, name in members if folded(word) not in known
        ]:
            named = some_of(unknown, _MOST_NAMED)
            warnings.warn(f"the grammar lacks these words of the classes: {named}", stacklevel=4)

    def head_order(self, parent: str, children: Sequence[str | None]) -> list[int]:
        """The children's places, the best to give the head word first. None is a bare word."""
        own, labels = parent.upper(), [(child or "").upper() for child in children]
        places, is_noun = range(len(children)), own[0] == "N"
        kin = [at for at in places if labels[at][:1] == own[0]][:: -1 if own[0] in "NA" else 1]
        kin.sort(key=lambda at: labels[at] + "P" != own)
        same = [at for at in places if labels[at] == own]
        order = [
            *(at for x in self.heads.get(parent, ()) for at in places if children[at] == x),
            *(at for at in places if own[0] == "S" and labels[at] == "VP"),
            *(at for at in kin if is_noun and same and at > same[-1]),  # as in NP -> NP "'s" N
            *same,
            *kin,
            *places[:: -1 if is_noun else 1],
        ]
        return list(dict.fromkeys(order))

    def _read(self, text: str, source: str) -> None:
        unquoted = []  # the classes' members, each with its class and place
        for number, whole in enumerate(text.translate(_TYPED).split("\n"), 1):
            line, place = _COMMENT.sub("", whole).strip(), f"{source}, line {number}"
            if definition := _DEFINITION.fullmatch(line):
                label, name, listed = definition.groups()
                if re.match(r"\s*[-+]", listed) and _PREFERENCE.fullmatch(listed.strip()):
                    raise InputError(
                        f"{place}: = makes a class; a preference is {name}: {listed.strip()}"
                    )
                items = _ITEM.findall(listed)
                with naming(place):
                    words = [_one_word("".join(item)) for item in items]
                (self.heads if label else self.classes).setdefault(label or name, []).extend(words)
                if label:
                    self._head_places[label] = place
                else:
                    unquoted += [(bare, name, place) for *_, bare in items]
            elif stated := _PREFERENCE.fullmatch(line):
                name, strength, pattern = stated.groups()
                self._add(name or pattern, float("".join(strength.split())), pattern, place)
            elif line:
                raise InputError(
                    f"{place}: expected a class, as in tool = fork spoon; a head, as in head S = "
                    "VP; or a preference with its strength, as in instrument: +3 (VP (PP NP:tool))"
                )
        for word, name, place in unquoted:
            if word != name and word in self.classes:
                raise InputError(
                    f"{place}: {word} is a class, and a class holds only words; "
                    f"list them, or write '{word}' for that word"
                )
            if _LIST_MARK.search(word) and re.search(r"\w", word):
                raise InputError(
                    f"{place}: put only spaces or commas between a class's words, and a space "
                    f"before a comment; if {word!r} is one word, quote it"
                )

    def _add(self, name: str, strength: Any, pattern: str, place: str) -> None:
        check_strength(strength, place)
        pattern = _COMMENT.sub("", pattern.translate(_TYPED))
        tokens = tuple(_TOKEN.findall(" ".join(split_words(pattern))))
        if ":" in tokens:
            raise InputError(f"{place}: a colon joins a label to its head, as in NP:tool")
        if len(tokens) > MAX_TOKENS:
            raise InputError(f"{place}: more than the limit of {MAX_TOKENS} labels and brackets")
        outline = [token for token in ("...", *tokens) if token != "("]
        for before, top in pairwise(outline):
            # It would count once for every constituent that the word heads, which may be none.
            if before == "..." and re.fullmatch(_WORD, top):
                raise InputError(
                    f"{place}: a pattern starts with a label, not a word; "
                    f"write LABEL:{top} for a head word, or (LABEL {top}) for a child"
                )
        self.stated.append(Preference(name.strip(), float(strength), tokens, place))

    def _sides(
        self, tokens: Sequence[str], labels: Collection[str], bound: Mapping[str, str]
    ) -> tuple[Pattern, ...]:
        rest = list(reversed(tokens))
        malformed = InputError(
            "expected one pattern, as in (VP V:'ate' PP), or two with ... between them"
        )

        def read() -> Pattern:
            if not rest or (token := rest.pop()) in (")", "..."):
                raise malformed
            if token != "(":
                return self._node(token, labels, bound)
            parent, children = read(), []
            while rest[-1:] != [")"]:
                children.append(read())
            rest.pop()
            return parent._replace(children=(*parent.children, *children))

        sides = [read()]
        if rest[-1:] == ["..."]:
            rest.pop()
            sides.append(read())
        if rest:
            raise malformed
        return tuple(sides)

    def _node(self, token: str, labels: Collection[str], bound: Mapping[str, str]) -> Pattern:
        label, _, head = ("*", "", token) if re.fullmatch(_WORD, token) else token.partition(":")
        label, head = bound.get(label, label), bound.get(head, head)
        if label != "*" and label not in labels:
            hint = f"a class follows a label, as in NP:{label}"
            hint = hint if label in self.classes else "a word needs quotes"
            raise InputError(f"no tree has the label {label}; {hint}")
        is_word = re.fullmatch(_WORD, head)
        if head and not is_word and not self.classes.get(head):
            raise InputError(f"there is no class {head}, or it is empty; a word needs quotes")
        words = [head[1:-1]] if is_word else self.classes.get(head, ())
        return Pattern(None if label == "*" else label, frozenset(map(folded, words)) or None)


def as_preferences(given: Any) -> Preferences | None:
    return given if given is None or isinstance(given, Preferences) else Preferences(given)


def _is_text(source: str) -> bool:
    """Whether it is preferences written out, and not a file's path."""
    line = source.translate(_TYPED).strip()
    is_pattern = _PATTERN_START.match(line) and not os.path.exists(source)  # noqa: PTH110 (any length)
    return bool("\n" in source or _PREFERENCE.fullmatch(line) or is_pattern)


def _one_word(text: str) -> str:
    if len(words := split_words(text)) != 1:
        raise InputError(f"{text!r:.60} is not one word, so it can't be a head")
    return words[0]


def _lists(given: Any, name: str) -> dict[str, list[str]]:
    try:
        return {
            key: split_words(items) if isinstance(items, str) else list(map(_one_word, items))
            for key, items in ({} if given is None else given).items()
        }
    except (AttributeError, TypeError) as error:
        raise InputError(f"{name} is a dict of lists of text, not {given!r:.60}") from error
