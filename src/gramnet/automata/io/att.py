"""AT&T text, as OpenFst, foma and HFST read and print it.

Fields end at white space, so a symbol's white space is percent-encoded, as in `n4%20v2`.
"""

import math
import re
import warnings
from array import array
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from gramnet.automata.io.listing import EPSILONS, completed
from gramnet.automata.io.tables import VERDICTS, ProbabilityTables, Tables, check_size
from gramnet.errors import InputError
from gramnet.files import naming, read_text

_ALWAYS_EPSILON = ("<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@")
_BLANKS = {"@_SPACE_@": " ", "@_TAB_@": "\t", "@_COLON_@": ":"}
# foma's and HFST's wild cards and flag diacritics, and the usual names of OpenFst's wild cards.
_SPECIAL = re.compile(r"@_[A-Z_]+@|@[PNDRCUE]\.[^@]+@")
_MATCHERS = ("<rho>", "<sigma>", "<phi>")
_UNSAFE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|%(?=[0-9a-fA-F]{2})")
_WEIGHT = re.compile(r"[-+]?(\d++[.,]?\d*+|\.\d++)(e[-+]?\d+)?|(?P<infinite>\+?inf(inity)?)", re.I)
_LINE = re.compile(
    r"^[^\S\n]*+(?:(\d{1,18}+)(?:\t(\d{1,18}+)(\t.*)|[^\S\n]++(\d{1,18}+)([^\S\n]++\S.*))|(.*))$",
    re.MULTILINE,
)


def _escaped(symbol: str) -> str:
    if symbol.lower() in EPSILONS or symbol in ("@0@", *_MATCHERS) or _SPECIAL.search(symbol):
        return quote(symbol) if quote(symbol) != symbol else f"%{ord(symbol[0]):X}{symbol[1:]}"
    return _UNSAFE.sub(lambda m: quote(m[0]), symbol)


def att_lines(tables: Tables) -> Iterator[str]:
    endings = [f"\t{label}\t{label}\n" for label in map(_escaped, tables.alphabet)]
    names = [str(state) for state in range(len(tables.transitions))]
    for name, row, accepts in zip(names, tables.transitions, tables.state_labels, strict=True):
        arcs = zip(row.tolist(), endings, strict=True)
        yield "".join([f"{name}\t{names[target]}{ending}" for target, ending in arcs])
        if accepts:
            yield f"{name}\n"


def weighted_att_lines(tables: ProbabilityTables) -> Iterator[str]:
    """A weight is minus the natural log of a probability. What has none is left out."""
    labels = [f"{label}\t{label}" for label in map(_escaped, tables.alphabet)]
    for state, (row, chances) in enumerate(zip(*tables[1:3], strict=True)):
        heads = [f"{to}\t{label}\t" for to, label in zip(row.tolist(), labels, strict=True)]
        yield "".join(
            f"{state}\t{head}{abs(math.log(chance)):#.9g}\n"
            for head, chance in zip([*heads, ""], chances.tolist(), strict=True)
            if chance
        )


def symbol_table_lines(tables: Tables | ProbabilityTables) -> Iterator[str]:
    for number, label in enumerate(["<eps>", *map(_escaped, tables.alphabet)]):
        yield f"{label}\t{number}\n"


def read_att(path: Path) -> Tables:
    """Read `source target symbol [symbol] [weight]` and `state [weight]` lines."""
    text, beside = read_text(path), path.with_suffix(".syms")
    numbers = _read_symbol_table(beside) if beside.is_file() else None
    with naming(path):
        lines = _Lines(text, numbers or {})
        symbols = _symbols(lines.labels, numbers, path)
        tables = lines.tables(symbols)
    if lines.first_weighted:
        warnings.warn(
            f"{path}: line {lines.first_weighted}: weights are left out, so the automaton accepts "
            "every string that has a path, whatever its weight",
            stacklevel=2,
        )
    return tables


class _Lines:
    """A file's arcs and final states. Labels are numbered as they first appear."""

    def __init__(self, text: str, symbol_table: dict[str, int]) -> None:
        self.labels: dict[str, int] = {}  # The line on which each first appears.
        self.first_weighted = 0  # The line of the first weight that is neither 0 nor infinite.
        self._columns: dict[str, int] = {}
        self._states: dict[int, int] = {}
        self._finals: dict[int, bool] = {}
        self._arcs = array("i")  # source, column, target, line; a column of -1 is no path
        self._symbol_table = symbol_table
        self._widths: set[int] = set()
        self._has_weights, self._doubt = False, ""
        self._line = 0
        column_of, state = lru_cache(2**16)(self._column), lru_cache(None)(self._state)
        try:
            for match in _LINE.finditer(text):
                self._line += 1
                source, target, rest, spaced_target, spaced_rest, other = match.groups()
                if source:
                    rest, target = rest or spaced_rest, target or spaced_target
                    self._arcs.extend((state(source), column_of(rest), state(target), self._line))
                elif other:
                    self._final(other.split())
        except InputError as error:
            raise InputError(f"line {self._line}: {error}") from error
        # `0 1 a 2` is an arc of weight 2 from fstprint --acceptor, or a transducer's a:2.
        if self._doubt and (3 in self._widths or not (self._has_weights or 1 in self._widths)):
            raise InputError(self._doubt)

    def _state(self, name: str) -> int:
        check_size(len(self._states) + (int(name) not in self._states), 1)
        return self._states.setdefault(int(name), len(self._states))

    def _final(self, fields: list[str]) -> None:
        """OpenFst prints a state that is not final and has no arcs with an infinite weight."""
        if fields == ["--"]:
            raise InputError("-- starts a second automaton: keep one to a file")
        weight = _WEIGHT.fullmatch(fields[1] if len(fields) > 1 else "0")
        if len(fields) > 2 or not weight or not re.fullmatch(r"\d{1,18}", fields[0]):
            raise InputError("expected a final state's number, or two state numbers and a symbol")
        self._finals[self._state(fields[0])] = self._is_path(weight)

    def _is_path(self, weight: re.Match[str]) -> bool:
        """To OpenFst, a weight of 0 is none, and an infinite one is no path."""
        if not (weight["infinite"] or self.first_weighted) and float(weight[0].replace(",", ".")):
            self.first_weighted = self._line
        return not weight["infinite"]

    def _column(self, rest: str) -> int:
        """Read what follows an arc's two states."""
        fields = rest.split()
        if rest[0] == "\t" and ("\t" in rest[1:].rstrip() or len(fields) != 2):
            # Between tabs, a label may be empty, or a space, or hold one.
            by_tabs = [field.strip() or field for field in rest[1:].rstrip("\t").split("\t")]
            fields = by_tabs if len(by_tabs) > 1 or not fields else fields
        label, *others = fields
        if len(others) > 2:
            raise InputError("expected two state numbers, a symbol, and at most two more columns")
        self._widths.add(len(fields))
        if others[:1] == [label]:
            others.pop(0)
        elif others:
            refusal = (
                f"{label!r} is followed by {others[0]!r}: expected an acceptor, whose fourth "
                "column, if any, repeats the third or is a weight such as 0.5"
            )
            if len(others) > 1 or not _WEIGHT.fullmatch(others[0]):
                raise InputError(refusal)
            self._doubt = self._doubt or f"line {self._line}: {refusal}"
            is_no_label = label in self._symbol_table and others[0] not in self._symbol_table
            self._has_weights |= is_no_label or not others[0].isdecimal()
        if not (weight := _WEIGHT.fullmatch(others[0] if others else "0")):
            raise InputError(f"{others[0]!r} is not a weight")
        if not self._is_path(weight):
            return -1
        self.labels.setdefault(label, self._line)
        return self._columns.setdefault(label, len(self._columns))

    def tables(self, symbols: list[str]) -> Tables:
        """The first line's state is the start. The others keep the order of their numbers."""
        arcs = np.frombuffer(self._arcs, np.int32).reshape(-1, 4)
        arcs = arcs[arcs[:, 1] >= 0] if (arcs[:, 1] < 0).any() else arcs
        names = list(self._states)
        order = sorted(range(len(names)), key=lambda state: (state > 0, names[state]))
        place = np.argsort(order).astype(np.int32)
        alphabet = {symbol: column for column, symbol in enumerate(dict.fromkeys(symbols))}
        columns = np.array([alphabet[symbol] for symbol in symbols], np.int32)[arcs[:, 1]]
        table = completed(
            len(names),
            list(alphabet),
            (place[arcs[:, 0]], columns, place[arcs[:, 2]]),
            lambda arc: f"line {arcs[arc, 3]}: state {names[arcs[arc, 0]]}",
        )
        accepting = np.zeros(len(table), bool)
        accepting[place[[state for state, final in self._finals.items() if final]]] = True
        return Tables(tuple(alphabet), table, accepting, VERDICTS)


def _read_symbol_table(path: Path) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for place, line in enumerate(read_text(path).split("\n"), 1):
        entry = re.fullmatch(r"\s*+(\S++)\s++(\d{1,18})\s*|( )\t(\d{1,18})\s*", line)
        if not entry and line.strip():
            raise InputError(f"{path}: line {place}: expected a symbol and its number")
        if entry:
            numbers[entry[1] or entry[3]] = int(entry[2] or entry[4])
    return numbers


def _symbols(labels: dict[str, int], numbers: dict[str, int] | None, path: Path) -> list[str]:
    """What each label stands for. With a symbol table, labels are its names or else its numbers."""
    names = {label: label for label in labels}
    if numbers is None:
        if "0" in labels:
            warnings.warn(
                f"{path}: line {labels['0']}: the label 0 is read as a symbol, but to OpenFst it "
                f"is epsilon; a table in {path.stem}.syms would settle it",
                stacklevel=2,
            )
    else:
        by_number = {str(number): name for name, number in numbers.items()}
        are_numbers = labels.keys() <= by_number.keys()
        if not labels.keys() <= numbers.keys():
            if not are_numbers:
                label = min(labels, key=lambda x: (x in numbers, x in by_number))
                raise InputError(f"line {labels[label]}: {label!r} is not in {path.stem}.syms")
            names = {label: by_number[label] for label in labels}
        elif (
            are_numbers
            and len(labels) < len(numbers) - 1
            and any(by_number[x] != x for x in labels)
        ):
            warnings.warn(
                f"{path}: the labels are read as the symbols of {path.stem}.syms, "
                "although they could be its numbers",
                stacklevel=2,
            )
    symbols = []
    for label, name in names.items():
        with naming(f"line {labels[label]}"):
            symbols.append(_symbol(name, numbers))
    return symbols


def _symbol(name: str, numbers: dict[str, int] | None) -> str:
    is_epsilon = name.lower() in EPSILONS if numbers is None else numbers[name] == 0
    if is_epsilon or not name or name in _ALWAYS_EPSILON:
        raise InputError(
            f"{name or 'an empty label'} reads no symbol: it is an epsilon, "
            "so the automaton is not deterministic"
        )
    for spelling, blank in _BLANKS.items():
        name = name.replace(spelling, blank)
    if _SPECIAL.fullmatch(name) or (name in _MATCHERS and numbers is None):
        raise InputError(
            f"{name} is a wild card or a flag, and not a symbol: write out what it stands for"
        )
    try:
        return unquote(name, errors="strict")
    except UnicodeDecodeError:  # Such as %FF, which we would not have written.
        return name
