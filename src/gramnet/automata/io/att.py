"""AT&T text, as OpenFst reads and prints it.

Fields end at white space, so a symbol's white space is percent-encoded, as in `n4%20v2`.
"""

import re
from collections.abc import Iterator
from functools import cache
from urllib.parse import quote, unquote

from gramnet.automata.io.listing import Listing
from gramnet.automata.io.tables import Tables
from gramnet.errors import InputError

_EPSILONS = ("<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@")
_UNSAFE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|%(?=[0-9a-fA-F]{2})")


def _escaped(symbol: str) -> str:
    return quote(symbol) if symbol in _EPSILONS else _UNSAFE.sub(lambda m: quote(m[0]), symbol)


def att_lines(tables: Tables) -> Iterator[str]:
    endings = [f"\t{label}\t{label}\n" for label in map(_escaped, tables.alphabet)]
    names = [str(state) for state in range(len(tables.transitions))]
    for name, row, accepts in zip(names, tables.transitions, tables.state_labels, strict=True):
        arcs = zip(row.tolist(), endings, strict=True)
        yield "".join([f"{name}\t{names[target]}{ending}" for target, ending in arcs])
        if accepts:
            yield f"{name}\n"


def symbol_table_lines(tables: Tables) -> Iterator[str]:
    for number, label in enumerate([_EPSILONS[0], *map(_escaped, tables.alphabet)]):
        yield f"{label}\t{number}\n"


def parse_att(text: str) -> Tables:
    """Read `source target symbol [symbol [weight]]` and `state [weight]` lines."""
    rows = [line.split() for line in text.split("\n")]
    listing, decoded = Listing(), cache(unquote)
    # The first line's state is the start. The others keep the order of their numbers.
    names = list(dict.fromkeys(row[0] for row in rows if row))
    for name in names[:1] + sorted(names[1:], key=lambda name: (len(name), name)):
        listing.state(name)
    for line, row in enumerate(rows, start=1):
        try:
            if len(row) > 2:
                _check_arc(row)
                listing.add(row[0], decoded(row[2]), row[1])
            elif row and _is_final(row):
                listing.accepting.add(listing.state(row[0]))
        except InputError as error:
            raise InputError(f"line {line}: {error}") from error
    return listing.completed(list(listing.targets))


def _check_arc(row: list[str]) -> None:
    if len(row) > 5 or not (row[0].isdecimal() and row[1].isdecimal()):
        raise InputError("expected two state numbers and a symbol")
    if row[2] in _EPSILONS:
        raise InputError(f"{row[2]} reads no symbol, so the automaton is not deterministic")
    if len(row) > 3 and row[2] != row[3]:
        raise InputError(
            f"{row[2]!r} is followed by {row[3]!r}: expected an acceptor, "
            "whose fourth column, if any, repeats the third"
        )


def _is_final(row: list[str]) -> bool:
    """OpenFst prints a state that is not final and has no arcs with an infinite weight."""
    weight = row[1] if len(row) > 1 else "0"
    if not row[0].isdecimal() or not re.fullmatch(r"[-+.\deE]*\d|Infinity", weight):
        raise InputError("expected a final state's number, or two state numbers and a symbol")
    return weight != "Infinity"
