"""Preferences that are stated once for every sentence, and the text that they are written in."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from gramnet.errors import InputError
from gramnet.files import naming, read_text
from gramnet.grammar.reading import split_words
from gramnet.parser.request import MAX_STRENGTH

MAX_VARIABLES, MAX_TOKENS = 2, 100  # in one preference

_WORD = r"""'[^'\s]+'|"[^"\s]+\""""
_TOKEN = re.compile(rf"""[()]|{_WORD}|[^\s():]+(?::(?:{_WORD}|[^\s():]+))?|\S""")
_COMMENT = re.compile(r"(^|\s)#.*")
_DEFINITION = re.compile(r"(?:head\s+(\S+)|([\w-]+))\s*=(.*)")
_PREFERENCE = re.compile(r"(?:([^:()]+):\s*)?([-+]?[\d.]+)\s+(.+)")
_TYPED = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "−": "-", "…": "..."})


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
        >>> liked = gramnet.Preferences({"(S S:first S:first)": 2}, classes={"first": ["a"]})
        >>> print(parser.parse("b a a", preferences=liked).tree)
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
        if isinstance(source, Mapping):
            for pattern, strength in source.items():
                self._add(str(pattern), strength, str(pattern), f"the preference {pattern}")
        elif isinstance(source, str) and ("\n" in source or _PREFERENCE.fullmatch(source.strip())):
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
            for unknown in (x for x in (label, *children) if x not in labels):
                raise InputError(f"head {label}: no tree has the label {unknown}")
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

    def could_apply(self, words: Iterable[str], labels: Collection[str]) -> bool:
        """Whether a sentence has all the head words that some preference asks for."""
        present = set(map(folded, words))
        return any(
            all(not part.heads or part.heads & present for top in way for part in top.parts())
            for ways in self.patterns(labels)
            for way in ways
        )

    def head_child(self, parent: str, children: Sequence[str | None]) -> int:
        """The place of the child that gives a constituent its head word. None is a bare word."""
        for wanted in (*self.heads.get(parent, ()), *["VP"] * (parent[0] == "S"), parent):
            if wanted in children:
                return children.index(wanted)
        kin = [at for at, child in enumerate(children) if child and child[0] == parent[0]]
        return (kin or range(len(children)))[-1 if parent[0] in "Nn" else 0]

    def _read(self, text: str, source: str) -> None:
        for number, whole in enumerate(text.translate(_TYPED).split("\n"), 1):
            line, place = _COMMENT.sub("", whole).strip(), f"{source}, line {number}"
            if definition := _DEFINITION.fullmatch(line):
                label, name, listed = definition.groups()
                items = (
                    re.sub(r"""^(['"])(.+)\1$""", r"\2", x) for x in re.split(r",\s*|\s", listed)
                )
                known = self.heads if label else self.classes
                known.setdefault(label or name, []).extend(split_words(" ".join(items)))
            elif stated := _PREFERENCE.fullmatch(line):
                name, strength, pattern = stated.groups()
                is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", strength)
                self._add(
                    name or pattern, float(strength) if is_number else strength, pattern, place
                )
            elif line:
                raise InputError(
                    f"{place}: expected a class, as in tool = fork spoon; a head, as in "
                    "head S = VP; or a preference, as in instrument: +3 (VP (PP NP:tool))"
                )

    def _add(self, name: str, strength: Any, pattern: str, place: str) -> None:
        if not (isinstance(strength, Real) and abs(float(strength)) <= MAX_STRENGTH):
            raise InputError(f"{place}: the strength {strength!r} is outside ±{MAX_STRENGTH:g}")
        tokens = tuple(_TOKEN.findall(" ".join(split_words(pattern.translate(_TYPED)))))
        if ":" in tokens:
            raise InputError(f"{place}: a colon joins a label to its head, as in NP:tool")
        if len(tokens) > MAX_TOKENS:
            raise InputError(f"{place}: more than the limit of {MAX_TOKENS} labels and brackets")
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
            raise InputError(f"no tree has the label {label}; a word needs quotes")
        is_word = re.fullmatch(_WORD, head)
        if head and not is_word and not self.classes.get(head):
            raise InputError(f"there is no class {head}, or it is empty; a word needs quotes")
        words = [head[1:-1]] if is_word else self.classes.get(head, ())
        return Pattern(None if label == "*" else label, frozenset(map(folded, words)) or None)


def as_preferences(given: Any) -> Preferences | None:
    return given if given is None or isinstance(given, Preferences) else Preferences(given)


def _lists(given: Any, name: str) -> dict[str, list[str]]:
    try:
        return {
            key: split_words(items if isinstance(items, str) else " ".join(items))
            for key, items in ({} if given is None else given).items()
        }
    except (AttributeError, TypeError) as error:
        raise InputError(f"{name} is a dict of lists of text, not {given!r:.60}") from error
