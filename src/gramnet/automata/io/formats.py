"""Saving and loading automata, in the format that a file's suffix names."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from gramnet.automata.dfa import Automaton
from gramnet.automata.io.att import att_lines, parse_att, symbol_table_lines
from gramnet.automata.io.dot import dot_lines, parse_dot
from gramnet.errors import InputError
from gramnet.files import read_text, replacing

JSON_FORMAT = "gramnet-automaton"
JSON_VERSION = 1


def save_automaton(automaton: Automaton, path: str | Path) -> None:
    path = Path(path)
    lines, _ = _format_of(path)
    if lines is att_lines:
        write_lines(path.with_suffix(".syms"), symbol_table_lines(automaton))
    write_lines(path, lines(automaton))


def load_automaton(path: str | Path) -> Automaton:
    """Read `.json`, `.dot` or `.att`. A partial automaton gets a sink."""
    _, parse = _format_of(Path(path))
    text = read_text(path)
    try:
        return parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write atomically, without holding a large automaton's whole text in memory."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(lines)


def _json_lines(automaton: Automaton) -> Iterator[str]:
    head = {
        "format": JSON_FORMAT,
        "version": JSON_VERSION,
        "alphabet": automaton.alphabet,
        "unknown": automaton.unknown,
        "accepting": automaton.accepting.tolist(),
    }
    yield "{\n"
    yield from (f'"{key}": {json.dumps(value)},\n' for key, value in head.items())
    yield '"transitions": ['
    for state, row in enumerate(automaton.transitions):
        yield (",\n" if state else "\n") + json.dumps(row.tolist(), separators=(",", ":"))
    yield "\n]\n}\n"


def _parse_json(text: str) -> Automaton:
    try:
        stored = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: damaged JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise InputError("damaged JSON: it nests too deep, or a number is too long") from error
    if not isinstance(stored, dict) or stored.get("format") != JSON_FORMAT:
        raise InputError(f'not a deterministic automaton: its "format" is not "{JSON_FORMAT}"')
    version = stored.get("version")
    if not isinstance(version, int) or version < 1:
        raise InputError('damaged: "version" must be a number from 1 up')
    if version > JSON_VERSION:
        raise InputError(
            f"has format version {version}; this gramnet reads {JSON_VERSION}: upgrade it"
        )
    for key in ("alphabet", "transitions", "accepting"):
        if not isinstance(stored.get(key), list):
            raise InputError(f'damaged: "{key}" must be a list')
    return Automaton(
        stored["alphabet"], stored["transitions"], stored["accepting"], stored.get("unknown")
    )


_Format = tuple[Callable[[Automaton], Iterator[str]], Callable[[str], Automaton]]
_FORMATS: dict[str, _Format] = {
    ".json": (_json_lines, _parse_json),
    ".dot": (dot_lines, parse_dot),
    ".gv": (dot_lines, parse_dot),
    ".att": (att_lines, parse_att),
}


def _format_of(path: Path) -> _Format:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: an automaton's file name ends in {', '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]
