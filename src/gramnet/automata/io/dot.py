"""Writing DOT, in the dialect that AALpy reads: one transition a line, and `__start0`."""

import re
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from gramnet.automata.io.tables import Label, ProbabilityTables, Tables
from gramnet.viz.thickness import thickness

VERSION, MOORE_VERSION, PROBABILISTIC_VERSION = 1, 2, "probabilistic_1"
START = "__start0"
# AALpy ends a label at any quote, and drops braces around one, so those become entities.
_UNSAFE = re.compile(r'["\x00-\x1f\x7f-\x9f]|&(?=#?\w+;)|^\{(?=.*\}$)|_(?=_start0)')
_UNSAFE_IN_A_RECORD = re.compile(r"[{}|<>]|^\s|\s$|(?<=\s)\s")


def quoted(text: str) -> str:
    """A DOT string that Graphviz draws as exactly this text."""
    return '"' + _UNSAFE.sub(lambda m: f"&#{ord(m[0])};", text).replace("\\", "\\\\") + '"'


def acceptor_node(state: int, accepts: bool) -> str:
    return f's{state} [label="s{state}", shape={"doublecircle" if accepts else "circle"}];\n'


def _moore_node(state: int, label: Label) -> str:
    """A record, as AALpy writes it. `output_type` tells the text "1" from the number."""
    field = _UNSAFE_IN_A_RECORD.sub(lambda m: f"&#{ord(m[0])};", quoted(str(label))[1:-1])
    kind = type(label).__name__
    return (
        f's{state} [label="s{state}|{field}", shape=record, style=rounded, output_type={kind}];\n'
    )


def digraph_lines(
    nodes: Iterable[str], starts: Iterable[int], edges: Iterable[str], version: int | str = VERSION
) -> Iterator[str]:
    """A whole file around the lines of its nodes and edges. State 3 is the node `s3`."""
    yield f"digraph automaton {{\ngramnet_version={version};\nrankdir=LR;\n"
    yield from nodes
    yield from edges
    yield f'{START} [label="", shape=none];\n'
    yield from (f'{START} -> s{start} [label=""];\n' for start in starts)
    yield "}\n"


def dot_lines(tables: Tables) -> Iterator[str]:
    endings = [
        f" [label={quoted(symbol)}{', unknown=true' if symbol == tables.unknown else ''}];\n"
        for symbol in tables.alphabet
    ]
    names = [f"s{state}" for state in range(len(tables.transitions))]
    edges = (
        "".join([f"{name} -> {names[to]}{end}" for to, end in zip(row, endings, strict=True)])
        for name, row in zip(names, map(np.ndarray.tolist, tables.transitions), strict=True)
    )
    labels = tables.state_labels
    if tables.is_acceptor:
        return digraph_lines(map(acceptor_node, count(), map(bool, labels)), [0], edges)
    return digraph_lines(map(_moore_node, count(), labels), [0], edges, MOORE_VERSION)


def probabilistic_dot_lines(tables: ProbabilityTables) -> Iterator[str]:
    """Labels are rounded for the eye. `probability` and `stop` hold every digit."""
    nodes = (
        f's{state} [label="s{state}\\n{stop:.3g}", shape=circle, stop="{stop!r}"];\n'
        for state, stop in enumerate(tables.probabilities[:, -1].tolist())
    )
    texts = [quoted(symbol)[1:-1] for symbol in tables.alphabet]
    marks = [", unknown=true" * (symbol == tables.unknown) for symbol in tables.alphabet]
    edges = (
        f's{state} -> s{to} [label="{text} / {chance:.3g}", symbol="{text}", '
        f'probability="{chance!r}", penwidth={thickness(chance):.1f}{mark}];\n'
        for state, (row, chances) in enumerate(zip(*tables[1:3], strict=True))
        for to, chance, text, mark in zip(
            row.tolist(), chances.tolist(), texts, marks, strict=False
        )
        if chance
    )
    return digraph_lines(nodes, [0], edges, PROBABILISTIC_VERSION)
