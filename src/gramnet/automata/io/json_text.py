"""Our own JSON: version 1 holds accepting states, and version 2 a Moore machine's labels.

A probabilistic automaton has a format of its own.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gramnet.automata.io.tables import (
    MAX_STATES,
    MAX_TRANSITIONS,
    VERDICTS,
    ProbabilityTables,
    Tables,
)
from gramnet.errors import InputError
from gramnet.files import naming, read_text

FORMAT = "gramnet-automaton"
VERSION, MOORE_VERSION = 1, 2
PROBABILISTIC_FORMAT, PROBABILISTIC_VERSION = "gramnet-probabilistic-automaton", 1
_OPENERS = {FORMAT: "Automaton.load", PROBABILISTIC_FORMAT: "ProbabilisticAutomaton.load"}


def json_lines(tables: Tables) -> Iterator[str]:
    head: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION if tables.is_acceptor else MOORE_VERSION,
        "alphabet": tables.alphabet,
        "unknown": tables.unknown,
    }
    if tables.is_acceptor:
        head["accepting"] = tables.state_labels
    else:
        head |= {"labels": tables.labels, "outputs": tables.outputs.tolist()}
    return _lines(head, {"transitions": tables.transitions})


def probabilistic_json_lines(tables: ProbabilityTables) -> Iterator[str]:
    head = {
        "format": PROBABILISTIC_FORMAT,
        "version": PROBABILISTIC_VERSION,
        "alphabet": tables.alphabet,
        "unknown": tables.unknown,
    }
    return _lines(head, {"transitions": tables.transitions, "probabilities": tables.probabilities})


def _lines(head: dict[str, Any], tables: dict[str, np.ndarray]) -> Iterator[str]:
    """A state a line."""
    yield "{\n"
    yield ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in head.items())
    for key, table in tables.items():
        yield f',\n"{key}": ['
        for state, row in enumerate(table):
            yield (",\n" if state else "\n") + json.dumps(row.tolist(), separators=(",", ":"))
        yield "\n]"
    yield "\n}\n"


def read_probabilistic_json(path: Path) -> ProbabilityTables:
    text = read_text(path)
    with naming(path):
        stored = _opened(text, PROBABILISTIC_FORMAT, PROBABILISTIC_VERSION)
        _check_lists(stored, "alphabet", "transitions", "probabilities")
    return ProbabilityTables(*map(stored.get, ProbabilityTables._fields))  # type: ignore[arg-type]


def read_json(path: Path) -> Tables:
    """The tables as they are stored. The automaton that is made of them checks them."""
    text = read_text(path)
    with naming(path):
        return _parsed(text)


def _opened(text: str, kind: str, newest: int) -> dict[str, Any]:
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
    found = stored.get("format") if isinstance(stored, dict) else None
    if found != kind:
        if isinstance(found, str) and found in _OPENERS:
            raise InputError(f'its "format" is "{found}", which {_OPENERS[found]} opens')
        raise InputError(f'not a deterministic automaton: its "format" is not "{kind}"')
    version = stored.get("version")
    if not isinstance(version, int) or version < 1:
        raise InputError('damaged: "version" must be a number from 1 up')
    if version > newest:
        raise InputError(
            f"has format version {version}; this gramnet reads up to {newest}: upgrade it"
        )
    return stored


def _check_lists(stored: dict[str, Any], *keys: str) -> None:
    for key in keys:
        if not isinstance(stored.get(key), list):
            raise InputError(f'damaged: "{key}" must be a list')


def _parsed(text: str) -> Tables:
    stored = _opened(text, FORMAT, MOORE_VERSION)
    version = stored["version"]
    of_states = ["accepting"] if version == VERSION else ["outputs", "labels"]
    _check_lists(stored, "alphabet", "transitions", *of_states)
    if version == VERSION:
        outputs, labels = stored["accepting"], VERDICTS
        if not all(isinstance(accepts, bool) for accepts in outputs):
            raise InputError('damaged: "accepting" must hold booleans')
    else:
        outputs, labels = stored["outputs"], stored["labels"]
        if not all(type(output) is int and 0 <= output < len(labels) for output in outputs):
            raise InputError('damaged: "outputs" must hold indices into "labels"')
    table, unknown = stored["transitions"], stored.get("unknown")
    return Tables(stored["alphabet"], table, np.array(outputs, np.int32), tuple(labels), unknown)
