"""Saving and loading an automaton's tables, in the format that a file's suffix names."""

from collections.abc import Iterable
from pathlib import Path

from gramnet.automata.io.att import att_lines, read_att, symbol_table_lines, weighted_att_lines
from gramnet.automata.io.dot import dot_lines, probabilistic_dot_lines
from gramnet.automata.io.dot_reading import read_dot
from gramnet.automata.io.json_text import (
    json_lines,
    probabilistic_json_lines,
    read_json,
    read_probabilistic_json,
)
from gramnet.automata.io.tables import ProbabilityTables, Tables
from gramnet.errors import InputError
from gramnet.files import as_path, replacing

_WRITERS = {".json": json_lines, ".dot": dot_lines, ".gv": dot_lines, ".att": att_lines}
_PROBABILISTIC_WRITERS = {
    ".json": probabilistic_json_lines,
    ".dot": probabilistic_dot_lines,
    ".gv": probabilistic_dot_lines,
    ".att": weighted_att_lines,
}
_READERS = {".json": read_json, ".dot": read_dot, ".gv": read_dot, ".att": read_att}


def save_tables(tables: Tables | ProbabilityTables, path: str | Path) -> None:
    path = as_path(path)
    suffix = _suffix(path)
    if suffix == ".att":
        if isinstance(tables, Tables) and not tables.is_acceptor:
            raise InputError(f"{path}: AT&T text has no place for labels: save as .json or .dot")
        write_lines(path.with_suffix(".syms"), symbol_table_lines(tables))
    if isinstance(tables, Tables):
        write_lines(path, _WRITERS[suffix](tables))
    else:
        write_lines(path, _PROBABILISTIC_WRITERS[suffix](tables))


def load_tables(path: str | Path) -> Tables:
    """Read `.json`, `.dot` or `.att`. A partial automaton gets a sink."""
    path = as_path(path)
    return _READERS[_suffix(path)](path)


def load_probability_tables(path: str | Path) -> ProbabilityTables:
    path = as_path(path)
    if _suffix(path) != ".json":
        raise InputError(f"{path}: a probabilistic automaton is read from its .json file only")
    return read_probabilistic_json(path)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write atomically, without holding a large automaton's whole text in memory."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(lines)


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: an automaton's file name ends in {', '.join(_WRITERS)}")
    return path.suffix.lower()
