"""Graphviz's DOT, in the dialect that AALpy reads: one transition a line, and `__start0`."""

import html
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count
from tempfile import TemporaryFile

import numpy as np
import pygraphviz

from gramnet.automata.io.listing import Listing
from gramnet.automata.io.tables import Label, Tables
from gramnet.errors import InputError

VERSION, MOORE_VERSION = 1, 2
_START = "__start0"
_MARKER_SHAPES = ("none", "point", "plain", "plaintext")
# AALpy ends a label at any quote, and drops braces around one, so those become entities.
_UNSAFE = re.compile(r'["\x00-\x1f\x7f-\x9f]|&(?=#?\w+;)|^\{(?=.*\}$)|_(?=_start0)')
_UNSAFE_IN_A_RECORD = re.compile(r"[{}|<>]|^\s|\s$|(?<=\s)\s")
_ESCAPE = re.compile(r"\\\\|&#(\d{1,6});|&#?\w+;")


def quoted(text: str) -> str:
    """A DOT string that Graphviz draws as exactly this text."""
    return '"' + _UNSAFE.sub(lambda m: f"&#{ord(m[0])};", text).replace("\\", "\\\\") + '"'


def _unescaped(label: str) -> str:
    def meaning(match: re.Match[str]) -> str:
        if match[0] == "\\\\":
            return "\\"
        return chr(int(match[1])) if match[1] else html.unescape(match[0])

    return _ESCAPE.sub(meaning, label)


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
    nodes: Iterable[str], starts: Iterable[int], edges: Iterable[str], version: int = VERSION
) -> Iterator[str]:
    """A whole file around the lines of its nodes and edges. State 3 is the node `s3`."""
    yield f"digraph automaton {{\ngramnet_version={version};\nrankdir=LR;\n"
    yield from nodes
    yield from edges
    yield f'{_START} [label="", shape=none];\n'
    yield from (f'{_START} -> s{start} [label=""];\n' for start in starts)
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


def _output(node: pygraphviz.Node) -> Label:
    text = _unescaped(node.attr["label"].strip("{} ").partition("|")[2].strip())
    kind = node.attr.get("output_type")
    if kind != "str" and text in ("True", "False"):
        return text == "True"
    return int(text) if kind != "str" and re.fullmatch(r"0|-?[1-9][0-9]{0,99}", text) else text


def parse_dot(text: str) -> Tables:
    graph = _parsed(text)
    version = graph.graph_attr.get("gramnet_version")
    if version and version not in (str(VERSION), str(MOORE_VERSION)):
        raise InputError(
            f"has format version {version}; this gramnet reads up to {MOORE_VERSION}: upgrade it"
        )
    marker, start = _start(graph)
    listing = Listing()
    listing.state(start)
    for node in graph.nodes():
        if node != marker:
            state = listing.state(node)
            shape = (node.attr.get("shape") or "").lower()
            if shape.startswith("double") or node.attr.get("peripheries") == "2":
                listing.accepting.add(state)
            if shape.endswith("record") and "|" in (node.attr.get("label") or ""):
                listing.outputs[state] = _output(node)
    if 0 < len(listing.outputs) < len(listing.states):
        raise InputError("some states have an output, as in a Moore machine, and some have none")

    edges = [(edge, edge.attr.get("label") or "") for edge in graph.edges() if edge[0] != marker]
    labels = {label for _, label in edges}

    @cache
    def symbols_of(label: str) -> list[str]:
        if version:
            return [_unescaped(label)]
        # People list several symbols on an edge, but AALpy's one symbol may hold a comma.
        parts = [part.strip() for part in re.split(r",|(?<!\\)\\n", label)]
        is_list = all(parts) and (marker != _START or labels.issuperset(parts))
        return [_unescaped(part) for part in (parts if is_list else [label.strip()])]

    unknown = None
    for edge, label in edges:
        if not all(symbols_of(label)) or (not version and symbols_of(label) == ["ε"]):
            raise InputError(f"the edge {edge[0]} -> {edge[1]} has no symbol for its label")
        for symbol in symbols_of(label):
            listing.add(edge[0], symbol, edge[1])
        if edge[0] == start and edge.attr.get("unknown") == "true":
            unknown = symbols_of(label)[0]
    return listing.completed(sorted(listing.targets), unknown)


def _parsed(text: str) -> pygraphviz.AGraph:
    """Graphviz prints the line of a syntax error to the standard error stream, so listen there."""
    sys.stderr.flush()
    standard_error = os.dup(2)
    with TemporaryFile() as messages:
        os.dup2(messages.fileno(), 2)
        try:
            # The directive resets Graphviz's count of lines, which runs on from the last file.
            graph = pygraphviz.AGraph().from_string(f"#line 1\n{text}")
        except pygraphviz.DotError as error:
            messages.seek(0)
            cause = messages.readline().decode(errors="replace").removeprefix("Error:").strip()
            raise InputError(f"not valid DOT: {cause or 'it holds no graph'}") from error
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
    if not graph.directed:
        raise InputError("holds an undirected graph: an automaton is a digraph")
    return graph


def _start(graph: pygraphviz.AGraph) -> tuple[str, str]:
    """The node that is no state, only the tail of the arrow into the start; and the start."""
    arrows = [
        edge
        for node in graph.nodes()
        if next(graph.in_edges_iter(node), None) is None
        for edge in graph.out_edges(node)
        if (edge.attr.get("label") or "").strip() == ""
        or (edge.attr["label"].lower() == "start" and node.attr.get("shape") in _MARKER_SHAPES)
    ]
    if len(arrows) != 1:
        raise InputError(
            f"has {len(arrows)} start arrows. Mark one start state with an unlabelled edge from a "
            f"node of its own, as in: {_START} -> s0"
        )
    return arrows[0][0], arrows[0][1]
