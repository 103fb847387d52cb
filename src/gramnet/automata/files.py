"""Saving and loading an automaton's tables, in the format that a file's suffix names.

Our own JSON and PAutomaC's model files are here; `dot.py` and `att.py` have the other formats.
To add a format, add its row to `_FORMATS`.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gramnet.automata.att import att_lines, read_att, symbol_table_lines
from gramnet.automata.dot import dot_lines, read_dot
from gramnet.automata.tables import MAX_STATES, MAX_TRANSITIONS, VERDICTS, Arcs, Expected, Tables
from gramnet.errors import InputError
from gramnet.files import as_path, naming, read_text, replacing

_JSON_NAME, _PROBABILISTIC_JSON_NAME = "gramnet-automaton", "gramnet-probabilistic-automaton"
# For each format of JSON, and each of its versions from 1 up: the keys that give the answers.
# Version 2 is a Moore machine, and 3 a Mealy machine.
_STATE_KEYS = {
    _JSON_NAME: [["accepting"], ["outputs", "labels"], ["outputs", "labels"]],
    _PROBABILISTIC_JSON_NAME: [["probabilities"]],
}
_PAUTOMAC_SECTIONS = {"I": 1, "F": 1, "S": 2, "T": 3}  # with how many numbers an entry's key has
_PAUTOMAC_ENTRY = re.compile(
    r"\(([0-9]{1,9}(?:, ?[0-9]{1,9}){0,2})\)\s+([0-9]++\.?[0-9]*+(?:[eE]-[0-9]{1,3})?)"
)


class _FileFormat(NamedTuple):
    # Takes the file's text, its path, and what the caller expects.
    read: Callable[[str, Path, Expected], Tables]
    write: Callable[[Tables], Iterator[str]]
    # The suffix and the writer of each file that is saved beside it.
    companions: tuple[tuple[str, Callable[[Tables], Iterator[str]]], ...] = ()


def save_tables(tables: Tables, path: str | Path) -> None:
    path = as_path(path)
    _, write, companions = _format(path)
    for suffix, lines in [(path.suffix, write), *companions]:
        with (
            naming(path),
            replacing(path.with_suffix(suffix)) as scratch,
            scratch.open("w", encoding="utf-8", newline="\n") as file,
        ):
            file.writelines(lines(tables))  # A large automaton's text is never whole in memory.


def load_tables(path: str | Path, expected: Expected) -> Tables:
    """The tables as they are stored. The automaton that is made of them checks them."""
    path = as_path(path)
    text = read_text(path)
    is_pautomac = re.match(r"\s*I: *\(state\)", text)  # These files have no suffix of their own.
    read = (lambda text, *_: _read_pautomac(text)) if is_pautomac else _format(path).read
    with naming(path):
        tables, probabilistic = read(text, path, expected), expected == "probabilities"
        if probabilistic and tables.labels is not None:
            raise InputError("holds no probabilities: Automaton.load opens it")
        if not probabilistic and tables.labels is None:
            raise InputError("holds probabilities: ProbabilisticAutomaton.load opens it")
    return tables


def _format(path: Path) -> _FileFormat:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: an automaton's file name ends in {', '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]


def _json_lines(tables: Tables) -> Iterator[str]:
    """JSON with one state's row on each line, so that it is easy to read and to compare."""
    head = {
        "format": _JSON_NAME,
        "version": 1,
        "alphabet": tables.alphabet,
        "unknown": tables.unknown,
    }
    by_state = {"transitions": tables.transitions}
    if tables.labels is None:
        head["format"], by_state["probabilities"] = _PROBABILISTIC_JSON_NAME, tables.outputs
    elif tables.is_mealy:
        head |= {"version": 3, "labels": tables.labels}
        by_state["outputs"] = tables.outputs
    elif tables.is_acceptor:
        head["accepting"] = tables.state_labels
    else:
        head |= {"version": 2, "labels": tables.labels, "outputs": tables.outputs.tolist()}
    yield "{\n" + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in head.items())
    for key, table in by_state.items():
        yield f',\n"{key}": ['
        for state, row in enumerate(table):
            yield (",\n" if state else "\n") + json.dumps(row.tolist(), separators=(",", ":"))
        yield "\n]"
    yield "\n}\n"


def _read_json(text: str) -> Tables:
    # Parsing takes many times the file's size, so first count the rows, and what they hold.
    if text.count("[") > 20 * MAX_STATES or text.count(",") > 1.1 * MAX_TRANSITIONS:
        raise InputError(
            f"past the limit of {MAX_STATES:,} states and {MAX_TRANSITIONS:,} transitions"
        )
    try:
        stored = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: damaged JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise InputError("damaged JSON: it nests too deep, or a number is too long") from error
    if not isinstance(stored, dict) or stored.get("format") not in [*_STATE_KEYS]:
        raise InputError(f'not a deterministic automaton: its "format" is not "{_JSON_NAME}"')
    version, versions = stored.get("version"), _STATE_KEYS[stored["format"]]
    if not isinstance(version, int) or version < 1:
        raise InputError('damaged: "version" must be a number from 1 up')
    if version > len(versions):
        raise InputError(
            f"has format version {version}; this gramnet reads up to {len(versions)}: upgrade it"
        )
    keys = versions[version - 1]
    for key in ("alphabet", "transitions", *keys):
        if not isinstance(stored.get(key), list):
            raise InputError(f'damaged: "{key}" must be a list')

    outputs: Any = stored[keys[0]]
    labels = None
    if "accepting" in keys:
        if not all(isinstance(accepts, bool) for accepts in outputs):
            raise InputError('damaged: "accepting" must hold booleans')
        labels = VERDICTS
    elif "labels" in keys:
        labels = tuple(stored["labels"])
        rows = outputs if version == 3 else [outputs]
        if not all(
            isinstance(row, list)
            and len(row) == len(rows[0])
            and all(type(output) is int and 0 <= output < len(labels) for output in row)
            for row in rows
        ):
            raise InputError('damaged: "outputs" must hold indices into "labels"')
    return Tables(stored["alphabet"], stored["transitions"], outputs, labels, stored.get("unknown"))


def _read_pautomac(text: str) -> Tables:
    """A target of the PAutomaC competition, if it is deterministic.

    Its four sections give the probabilities of starting in a state (I), of stopping there (F), of
    each symbol if it doesn't stop (S), and of the next state after that symbol (T).
    """
    sections: dict[str, dict[tuple[int, ...], float]] = {name: {} for name in _PAUTOMAC_SECTIONS}
    name = "I"
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        entry = _PAUTOMAC_ENTRY.fullmatch(line)
        if re.fullmatch(r"[IFST]: *\([a-z, ]+\)", line):
            name = line[0]
        elif entry and entry[1].count(",") + 1 == _PAUTOMAC_SECTIONS[name] and float(entry[2]) <= 1:
            sections[name][tuple(map(int, entry[1].split(",")))] = float(entry[2])
        elif line:
            raise InputError(f"line {number}: expected an entry of {name}, with a probability")
    initial, final, emitted, moved = sections.values()
    starts = [state for (state,), chance in initial.items() if chance]
    steps = [key for key, chance in moved.items() if chance and emitted.get(key[:2])]
    if len(starts) != 1 or len({key[:2] for key in steps}) < len(steps):
        raise InputError(
            "this PAutomaC model is not deterministic: it is a hidden Markov model or a PFA, with "
            "several starts or several next states for one symbol. Only a DPFA can be loaded"
        )
    names = sorted({*(key[0] for key in (*final, *emitted)), *(key[2] for key in steps)})
    index = {state: at for at, state in enumerate(dict.fromkeys(starts + names))}
    symbols = {symbol: at for at, symbol in enumerate(sorted({key[1] for key in emitted}))}
    triples = np.array([(index[a], symbols[x], index[b]) for a, x, b in steps], int).reshape(-1, 3)
    arcs = Arcs([*index], [*map(str, symbols)], *triples.T)
    stops = np.array([final.get((state,), 0.0) for state in index])
    chances = np.array([emitted[key[:2]] * moved[key] for key in steps]) * (1 - stops[arcs.sources])
    return arcs.probabilistic(chances, stops)


_FORMATS = {
    ".json": _FileFormat(lambda text, *_: _read_json(text), _json_lines),
    **dict.fromkeys((".dot", ".gv"), _FileFormat(lambda text, *_: read_dot(text), dot_lines)),
    ".att": _FileFormat(read_att, att_lines, companions=((".syms", symbol_table_lines),)),
}
