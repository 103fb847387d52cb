"""Which columns of a table, or keys of a JSON object, hold the sentences and the labels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gramnet.errors import InputError
from gramnet.text.examples import Example
from gramnet.text.fields import (
    LANGUAGE_MODEL_HINT,
    RowError,
    as_label,
    label_of,
    quoted,
    sentence_of,
)

_NOUN = "(?:sentences?|sent|sen|text|string|example)"
_GOOD = "(?:good|grammatical|gram|acceptable|correct|well_?formed)"
_BAD = "(?:bad|ungrammatical|ungram|unacceptable|incorrect|wrong|ill_?formed)"
_USUAL_NAMES = {
    "sentence": re.compile("sentences?|text|string"),
    "label": re.compile("labels?|acceptable|acceptability|grammatical|grammaticality"),
    "good": re.compile(f"{_NOUN}_?{_GOOD}|{_GOOD}(?:_?{_NOUN})?"),
    "bad": re.compile(f"{_NOUN}_?{_BAD}|{_BAD}(?:_?{_NOUN})?"),
}
_BLIMP = {"good": "sentence_good", "bad": "sentence_bad"}
_VOTE = re.compile(r"[\d.,%]+")
_PAIR_HINT = "for minimal pairs, set data.good_column and data.bad_column"


@dataclass(frozen=True)
class Layout:
    """Where a row keeps its sentence and its label or, in a minimal pair, its bad sentence."""

    sentence: int
    other: int | None  # None in a file without labels
    paired: bool = False
    doubtful: bool = False  # The names leave open what the columns hold, so the cells must show it.
    _verdicts: dict[int, set[bool | None]] = field(default_factory=dict)  # Seen in each column.
    category: int | None = None  # the column by which test figures are broken down
    item: int | None = None  # the column whose equal values keep rows together

    def examples(self, cells: Sequence[object], line: int) -> list[Example]:
        examples = self._examples(cells, line)
        if self.category is not None:
            name = _name_in(cells[self.category], line) or "(empty)"
            examples = [replace(example, category=name) for example in examples]
        if self.item is not None:
            if not (item := _name_in(cells[self.item], line)):
                raise RowError(line, "no item: with data.item_column, every row needs one")
            examples = [replace(example, group=item.casefold()) for example in examples]
        return examples

    def _examples(self, cells: Sequence[object], line: int) -> list[Example]:
        sentence = self._text(cells[self.sentence], line)
        if self.other is None:
            for column, cell in enumerate(cells if self.doubtful else ()):
                if None not in (seen := self._verdicts.setdefault(column, set())):
                    seen.add(as_label(cell))
            return [Example(sentence, True)]
        if not self.paired:
            return [Example(sentence, label_of(cells[self.other], line))]
        bad = self._text(cells[self.other], line)
        if not (sentence and bad):
            raise RowError(line, "a pair needs both of its sentences")
        return [Example(sentence, True, group=sentence), Example(bad, False, group=sentence)]

    def check(self, examples: Sequence[Example], line: int) -> None:
        """After the last row, refuse a doubtful layout that the cells speak against."""
        for column, seen in self._verdicts.items():
            if column != self.sentence and False in seen and None not in seen:
                raise RowError(
                    line,
                    f"column {column + 1} seems to hold labels: name it with data.label_column, "
                    "or set data.sentence_column to take every sentence",
                )
        # Columns called just "good" and "bad" may hold votes on a sentence in another column.
        votes = (_VOTE.fullmatch(e.text) or as_label(e.text) is not None for e in examples)
        if self.paired and self.doubtful and examples and all(votes):
            raise RowError(line, f"the good and bad columns hold no sentences; {_PAIR_HINT}")

    def described(self, names: Sequence[str]) -> str:
        if self.other is None:
            return f"sentences in {names[self.sentence]}"
        first, second = ("good sentences", "bad ones") if self.paired else ("sentences", "labels")
        return f"{first} in {names[self.sentence]}, {second} in {names[self.other]}"

    @staticmethod
    def _text(cell: object, line: int) -> str:
        if isinstance(cell, list) and all(type(symbol) in (str, int) for symbol in cell):
            cell = " ".join(map(str, cell))
        if not isinstance(cell, str):
            raise RowError(line, f"the sentence must be text in quotes, not {quoted(cell)}")
        return sentence_of(cell, line)


@dataclass(frozen=True)
class Columns:
    """The names that the user gave to columns, if any."""

    sentence: str | None = None
    label: str | None = None
    good: str | None = None
    bad: str | None = None
    needs_labels: bool = True
    group: str | None = None
    item: str | None = None

    def __post_init__(self) -> None:
        for one, other in (("sentence", "label"), ("good", "bad")):
            if self._given(one) is not None and self._given(one) == self._given(other):
                raise InputError(f"data.{one}_column and data.{other}_column name the same column")
        if self._names_a_pair and (self.sentence is not None or self.label is not None):
            raise InputError(
                "data.good_column and data.bad_column name a minimal pair, which has no use for "
                "data.sentence_column or data.label_column"
            )

    @property
    def chosen(self) -> bool:
        return any(self._given(role) is not None for role in _USUAL_NAMES)

    @property
    def _names_a_pair(self) -> bool:
        return self.good is not None or self.bad is not None

    def find(self, names: Sequence[str], line: int) -> Layout | None:
        """Return the layout of rows under these names; None if they lack a column."""
        layout = self._layout(names, line)
        return layout and replace(
            layout,
            category=_place("group", self.group, names, line),
            item=_place("item", self.item, names, line),
        )

    def _layout(self, names: Sequence[str], line: int) -> Layout | None:
        found = self._matches(names)

        def only(role: str) -> int:
            if len(found[role]) > 1:
                what = role if role in ("sentence", "label") else f"{role} sentence"
                raise RowError(
                    line,
                    f"{' and '.join(quoted(names[index]) for index in found[role])} could each be "
                    f"the {what}: rename one, or choose with data.{role}_column",
                )
            return found[role][0]

        if found["sentence"] and found["label"] and not self._names_a_pair:
            return Layout(only("sentence"), only("label"))
        if found["good"] and found["bad"] and (self._names_a_pair or not self.chosen):
            bare = not self.chosen and bool(re.fullmatch(_GOOD, _plain(names[only("good")])))
            return Layout(only("good"), only("bad"), paired=True, doubtful=bare)
        labels_asked_for = self.needs_labels or self.label is not None or self._names_a_pair
        if found["sentence"] and not labels_asked_for:
            return Layout(only("sentence"), None, doubtful=not self.chosen)
        return None

    def is_lone_header(self, line: str) -> bool:
        """Whether the line holds the sentence column's name and nothing else."""
        return bool(self._matches([line])["sentence"]) and not line.lstrip().startswith("*")

    def recognises_any(self, names: Sequence[str]) -> bool:
        return any(self._matches(names).values()) or any(Columns()._matches(names).values())

    def missing(self, names: Sequence[str], line: int) -> RowError:
        found = self._matches(names)
        if self._names_a_pair:
            role = "bad" if found["good"] else "good"
        else:
            role = "label" if found["sentence"] else "sentence"
        among = f"among {', '.join(quoted(name) for name in names[:12])}"
        if (given := getattr(self, role)) is not None:
            return RowError(line, f"no column {quoted(given)} (data.{role}_column) {among}")
        advice = f"call it {role!r}, or set data.{role}_column"
        if not self.chosen:
            advice += f"; {_PAIR_HINT}"
        if role == "label" and self.needs_labels:
            advice += f"; {LANGUAGE_MODEL_HINT}"
        return RowError(line, f"no {role} column {among}: {advice}")

    def _given(self, role: str) -> str | None:
        name = getattr(self, role)
        return None if name is None else _plain(name)

    def _matches(self, names: Sequence[str]) -> dict[str, list[int]]:
        """For each role, the columns that have the name given for it, or else a usual name."""
        plain = [_plain(name) for name in names]
        given = {role: self._given(role) for role in _USUAL_NAMES}
        found = {}
        for role, usual in _USUAL_NAMES.items():
            name = given[role]
            if name is None and _BLIMP.get(role) in plain and _BLIMP[role] not in given.values():
                name = _BLIMP[role]
            found[role] = [
                index
                for index, own in enumerate(plain)
                if own == name
                or (name is None and usual.fullmatch(own) and own not in given.values())
            ]
        return found


def _place(role: str, wanted: str | None, names: Sequence[str], line: int) -> int | None:
    places = [at for at, name in enumerate(names) if wanted and _plain(name) == _plain(wanted)]
    if wanted is not None and len(places) != 1:
        among = ", ".join(map(quoted, names[:12]))
        raise RowError(line, f"data.{role}_column={wanted} must be exactly one of {among}")
    return places[0] if places else None


def _name_in(cell: object, line: int) -> str:
    return sentence_of("" if cell is None else str(cell), line)


def _plain(name: object) -> str:
    composed = unicodedata.normalize("NFC", str(name))
    return re.sub(r"[\s_-]+", "_", composed.strip(' \t\xa0\ufeff"#*?:').casefold())
