"""DOT: we write the dialect that AALpy reads, and read whatever Graphviz does.

Graphviz parses the file. This module says what its nodes and edges mean as an automaton.
"""

import html
import os
import re
from array import array
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from itertools import repeat
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pygraphviz
from pygraphviz import graphviz as cgraph

from gramnet.automata.tables import EPSILONS, VERDICTS, Arcs, Label, Tables, check_size
from gramnet.errors import InputError
from gramnet.sequences import Sequences

_VERSION, _MOORE_VERSION, _MEALY_VERSION = "1", "2", "3"
_PROBABILISTIC_VERSION = "probabilistic_1"
_START = "__start0"
# What we write as an entity, such as &#34;. Besides control characters, this is what AALpy would
# misread: a quote, braces around the whole label, and the name of its start node.
_UNSAFE = re.compile(r'["\x00-\x1f\x7f-\x9f]|&(?=#?\w+;)|^\{(?=.*\}$)|_(?=_start0)')
_UNSAFE_IN_A_RECORD = re.compile(r"[{}|<>]|^\s|\s$|(?<=\s)\s")
_ENTITY = re.compile(r"\\\\|&#(\d{1,6});|&#?\w+;")
_OPENING = re.compile(  # comments, then the kind of graph
    r"(?is)((?:\s++|//[^\n]*+|#[^\n]*+|/\*.*?\*/)*+)(strict\b\s*)?(di)?graph\b"
)
_MARKER_SHAPES = ("none", "point", "plain", "plaintext")
_TYPEFACE = re.compile(r"</?(?:b|i|u|font)(?:\s[^<>]*)?>", re.IGNORECASE)
_LINE_END = re.compile(r"(?<!\\)\\n|(?<!\\)\\[lr](?![a-z]{3})|\n")
_SEVERAL = "may be one symbol or stand for several. If several, give each its own edge"
# Labels that have a usual meaning other than one symbol, by what to say of them.
_NOTATIONS = {
    "may be a pushdown automaton's or a Turing machine's move, which isn't read": (
        r".*(/ ?(push|pop)\(|\S ?(->|→) ?\S).*"
    ),
    "may hold a probability or a weight, which isn't read": r".+[:/]\s*\d*\.\d+(e-\d+)?",
    "may be an input and an output, but in a Mealy machine each label is one such pair, and no "
    "state is marked": r".*[^<]/.*",
    # a list, a range, a class, or the rest of the alphabet
    _SEVERAL: r".+[,;|].+|\w ?(-|\.\.+|…) ?\w|\[.{2,}\]|Σ.*|else|other(wise)?",
}
_WORD, _SEPARATORS = re.compile(r"[\w'$]+"), re.compile(r"[\s,;|/]+")
_TUPLE = re.compile(r"""[(\[{]['"\w][^,]*,.*['"\w][)\]}]""")
# A Mealy machine's label, unless it has a probability or a stack's move, or lists several pairs.
_PAIR = re.compile(r"(?!.*([:/]\s*\d*\.\d+(e-\d+)?$|/ ?(push|pop)\(|/.*[,;|].*/))[^/]*[^</]/.*")
_LITERALLY = (
    f"If each label is one symbol, add the line gramnet_version={_VERSION}; to the graph, or "
    f"{_MEALY_VERSION} if it is one input/output"
)


def dot_lines(tables: Tables) -> Iterator[str]:
    """The file's text, with one transition a line.

    Probabilities are rounded in the labels, and exact in the attributes `probability` and `stop`.
    """
    texts = [*map(escaped, tables.alphabet)]
    if tables.is_mealy:  # The first slash ends the input.
        texts = [text.replace("/", "&#47;") for text in texts]
    marks = [", unknown=true" if symbol == tables.unknown else "" for symbol in tables.alphabet]

    def edges(state: int) -> str:
        arcs = zip(tables.transitions[state].tolist(), texts, marks, strict=True)
        if tables.labels is not None and tables.is_mealy:
            # `output_type` tells the text "1" from the number.
            outputs = [tables.labels[output] for output in tables.outputs[state].tolist()]
            return "".join(
                f's{state} -> s{to} [label="{text}/{escaped(str(output))}", '
                f"output_type={type(output).__name__}{mark}];\n"
                for (to, text, mark), output in zip(arcs, outputs, strict=True)
            )
        if tables.labels is not None:
            return "".join([f's{state} -> s{to} [label="{x}"{mark}];\n' for to, x, mark in arcs])
        return "".join(
            f's{state} -> s{to} [label="{text} / {chance:.3g}", symbol="{text}", '
            f'probability="{chance!r}", penwidth={0.4 + 5 * chance:.1f}{mark}];\n'
            for (to, text, mark), chance in zip(arcs, tables.outputs[state].tolist(), strict=False)
            if chance
        )

    states = range(len(tables.transitions))
    if tables.labels is None:
        nodes = map(_probabilistic_node, states, tables.outputs[:, -1].tolist())
        version = _PROBABILISTIC_VERSION
    elif tables.is_mealy:
        nodes, version = map(acceptor_node, states, repeat(False)), _MEALY_VERSION
    elif tables.is_acceptor:
        nodes, version = map(acceptor_node, states, tables.state_labels), _VERSION
    else:
        nodes, version = map(_moore_node, states, tables.state_labels), _MOORE_VERSION
    return digraph_lines(nodes, [0], map(edges, states), version)


def digraph_lines(
    nodes: Iterable[str], starts: Iterable[int], edges: Iterable[str], version: str = _VERSION
) -> Iterator[str]:
    """A whole file around the lines of its nodes and edges. State 3 is the node `s3`."""
    yield f"digraph automaton {{\ngramnet_version={version};\nrankdir=LR;\n"
    yield from nodes
    yield from edges
    yield f'{_START} [label="", shape=none];\n'
    yield from (f'{_START} -> s{start} [label=""];\n' for start in starts)
    yield "}\n"


def escaped(text: str) -> str:
    """What to put between quotes, for Graphviz to draw exactly this text."""
    return _UNSAFE.sub(lambda match: f"&#{ord(match[0])};", text).replace("\\", "\\\\")


def acceptor_node(state: int, accepts: Label) -> str:
    return f's{state} [label="s{state}", shape={"doublecircle" if accepts else "circle"}];\n'


def _moore_node(state: int, label: Label) -> str:
    """A record, as AALpy writes it. `output_type` tells the text "1" from the number."""
    field = _UNSAFE_IN_A_RECORD.sub(lambda match: f"&#{ord(match[0])};", escaped(str(label)))
    kind = type(label).__name__
    return (
        f's{state} [label="s{state}|{field}", shape=record, style=rounded, output_type={kind}];\n'
    )


def _probabilistic_node(state: int, stop: float) -> str:
    return f's{state} [label="s{state}\\n{stop:.3g}", shape=circle, stop="{stop!r}"];\n'


class _DotNode(NamedTuple):
    """A node's name, and those of its attributes that bear on an automaton."""

    name: str
    label: str
    shape: str
    peripheries: str
    output_type: str
    stop: str


class _Kind(NamedTuple):
    """An edge's attributes. Edges with the same attributes share one `_Kind`, to save memory."""

    label: str
    dir: str
    style: str
    unknown: str
    symbol: str
    probability: str
    output_type: str


def read_dot(text: str) -> Tables:
    """A file with our `gramnet_version` has one symbol in each label; others are interpreted."""
    version, nodes, kinds, edges = _parsed(text)
    if version not in ("", _VERSION, _MOORE_VERSION, _MEALY_VERSION, _PROBABILISTIC_VERSION):
        raise InputError(
            f"has format version {version}; this gramnet reads up to {_MEALY_VERSION}: upgrade it"
        )
    marker, start, edges = _start(nodes, kinds, _as_drawn(nodes, kinds, edges))
    order = [start, *(node for node in range(len(nodes)) if node not in (marker, start))]
    states, state = [nodes[node] for node in order], np.zeros(len(nodes), np.int32)
    state[order] = np.arange(len(order))

    # A label has lines. A line has one symbol or lists several, and in a Mealy machine an output.
    lines: dict[int, list[str]] = {}  # by kind
    for tail, head, kind in edges[np.unique(edges[:, 2], return_index=True)[1]].tolist():
        label = kinds[kind].label
        if not (label if version else label.strip()):
            raise InputError(
                f"the edge {nodes[tail].name} -> {nodes[head].name} has no symbol for its label"
            )
        lines[kind] = [kinds[kind].symbol or label] if version else _drawn_lines(label, text)
    written = dict.fromkeys(line for own in lines.values() for line in own)
    is_mealy = version == _MEALY_VERSION or (not version and _is_mealy(written, states))
    inputs = {line: line.split("/")[0] if is_mealy else line for line in written}
    if version:
        listed = {line: [_unescaped(own)] for line, own in inputs.items()}
    else:
        listed = _foreign_symbols(inputs, may_be_aalpys=nodes[marker].name == _START)
    symbols = {kind: [x for line in own for x in listed[line]] for kind, own in lines.items()}
    unknown = next((own[0] for at, own in symbols.items() if kinds[at].unknown == "true"), None)

    # An edge gives an arc for each of its symbols.
    alphabet = sorted({symbol for own in symbols.values() for symbol in own})
    column = {symbol: at for at, symbol in enumerate(alphabet)}
    columns = Sequences.of([map(column.__getitem__, symbols.get(k, ())) for k in range(len(kinds))])
    check_size(len(states), len(alphabet))
    tails, heads = state[edges[:, :2]].repeat(columns.lengths[edges[:, 2]], axis=0).T
    arcs = Arcs([node.name for node in states], alphabet, tails, columns[edges[:, 2]].values, heads)
    if version == _PROBABILISTIC_VERSION:
        chances = _probabilities(kind.probability or "0" for kind in kinds)[edges[:, 2]]
        tables = arcs.probabilistic(chances, _probabilities(node.stop for node in states))
    elif is_mealy:
        outputs = {
            kind: [_edge_output(line, kinds[kind]) for line in own for _ in listed[line]]
            for kind, own in lines.items()
        }
        tables = arcs.mealy([output for kind in edges[:, 2].tolist() for output in outputs[kind]])
    else:
        tables = _labelled(arcs, states, is_ours=bool(version))
    return tables._replace(unknown=unknown)


def _parsed(text: str) -> tuple[str, list[_DotNode], list[_Kind], np.ndarray]:
    """The graph's `gramnet_version`, its nodes, its kinds of edge, and its edges.

    The edges are [edges, 3]: tail, head and kind. We walk the graph with pygraphviz's C functions,
    as its classes fail on a node whose name is empty or starts with %.
    """
    if not (opening := _OPENING.match(text)):
        raise InputError("not valid DOT: it holds no graph")
    if not opening[3]:
        raise InputError("holds an undirected graph: an automaton is a digraph")
    # Graphviz ignores whatever follows a graph, and merges the parallel edges of a strict one. As
    # a subgraph of our own, the file is read to its end and keeps every edge.
    graph = _graphviz(f"{opening[1]}digraph {{ subgraph{text[opening.end() :]}\ngramnet_end=1 }}")
    root, whole = graph.handle, cgraph.agfstsubg(graph.handle)
    if not cgraph.agget(root, b"gramnet_end") or cgraph.agnnodes(root) > cgraph.agnnodes(whole):
        raise InputError("not valid DOT: there is more after the brace that closes the graph")

    def attributes(item: Any, names: Iterable[bytes]) -> tuple[bytes | None, ...]:
        return tuple([cgraph.agget(item, name) for name in names])

    def texts(values: Iterable[bytes | None]) -> list[str]:
        return [(value or b"").decode(errors="replace") for value in values]

    check_size(cgraph.agnnodes(root) - 1, 1)  # One node is the tail of the start arrow.
    handles = [*_chain(cgraph.agfstnode(root), cgraph.agnxtnode, root)]
    number = {int(handle): at for at, handle in enumerate(handles)}
    of_nodes, of_edges = ([*map(str.encode, own)] for own in (_DotNode._fields[1:], _Kind._fields))
    nodes = [_DotNode(*texts([cgraph.agnameof(x), *attributes(x, of_nodes)])) for x in handles]
    edges, kinds = array("i"), dict[tuple[bytes | None, ...], int]()
    for tail, handle in enumerate(handles):
        for edge in _chain(cgraph.agfstout(root, handle), cgraph.agnxtout, root):
            kind = kinds.setdefault(attributes(edge, of_edges), len(kinds))
            edges.extend((tail, number[int(cgraph.aghead(edge))], kind))
    triples = np.array(edges).reshape(-1, 3)
    if opening[2] and len(np.unique(triples[:, :2], axis=0)) < len(np.unique(triples, axis=0)):
        raise InputError(
            "a strict graph keeps only one of the edges from a node to another: remove the word "
            "strict"
        )
    (version,) = texts(attributes(whole, [b"gramnet_version"]))
    return version.strip().lower(), nodes, [_Kind(*texts(kind)) for kind in kinds], triples


def _graphviz(text: str) -> pygraphviz.AGraph:
    """Graphviz prints its errors and warnings to standard error, so we take them from there."""
    graph = None
    with TemporaryFile() as printed:
        standard_error = os.dup(2)
        try:
            os.dup2(printed.fileno(), 2)
            graph = pygraphviz.AGraph().from_string(text)
        except pygraphviz.DotError:
            pass
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        printed.seek(0)
        complaint = re.search(r"(?:Error|Warning): (.*)", printed.read().decode(errors="replace"))
    if complaint or graph is None:
        cause = f": {complaint[1]:.200}" if complaint else ""
        if re.search("near '(strict|(di)?graph)'", cause):
            cause += ". Keep one graph to a file"
        raise InputError(f"not valid DOT{cause}")
    return graph


def _chain(item: Any, following: Callable[[Any, Any], Any], root: Any) -> Iterator[Any]:
    """The items of one of Graphviz's linked lists, from this one on."""
    while item is not None:
        yield item
        item = following(root, item)


def _as_drawn(nodes: list[_DotNode], kinds: list[_Kind], edges: np.ndarray) -> np.ndarray:
    """Turn round the edges with `dir=back`, and drop invisible ones, which only move nodes."""
    hidden = np.array(["invis" in kind.style.lower() and not kind.label for kind in kinds], bool)
    edges = edges[~hidden[edges[:, 2]]]
    ways = np.array([kind.dir.lower() or "forward" for kind in kinds], object)[edges[:, 2]]
    if len(undirected := edges[(ways != "forward") & (ways != "back")]):
        tail, head, kind = undirected[0]
        raise InputError(
            f"the edge {nodes[tail].name} -> {nodes[head].name} has dir={kinds[kind].dir}: "
            "give each transition an edge with one arrowhead"
        )
    return np.where((ways == "back")[:, None], edges[:, [1, 0, 2]], edges)


def _start(
    nodes: list[_DotNode], kinds: list[_Kind], edges: np.ndarray
) -> tuple[int, int, np.ndarray]:
    """Find the arrow that marks the start. Returns its tail, its head, and all other edges."""
    arrows = []
    for edge in np.flatnonzero(~np.isin(edges[:, 0], edges[:, 1])).tolist():
        shape, label = nodes[edges[edge, 0]].shape, kinds[edges[edge, 2]].label.strip()
        if not label or (label.lower() == "start" and shape.lower() in _MARKER_SHAPES):
            arrows.append(edge)
    if len(arrows) != 1:
        raise InputError(
            f"has {len(arrows)} start arrows. Mark one start state with an unlabelled edge from a "
            f"node of its own, as in: {_START} -> s0. In place of a picture by OpenFst's "
            "fstdraw, load the text that fstprint writes"
        )
    marker, start, _ = edges[arrows[0]].tolist()
    if (edges[:, 0] == marker).sum() > 1:
        raise InputError(
            f"{nodes[marker].name} has an unlabelled edge, as the tail of the start arrow does, "
            "but other edges too: the automaton is not deterministic"
        )
    return marker, start, np.delete(edges, arrows[0], axis=0)


def _unescaped(label: str) -> str:
    def meaning(match: re.Match[str]) -> str:
        if match[0] == "\\\\":
            return "\\"
        return chr(int(match[1])) if match[1] else html.unescape(match[0][:40])

    return _ENTITY.sub(meaning, label)


def _foreign_symbols(inputs: dict[str, str], may_be_aalpys: bool) -> dict[str, list[str]]:
    """The symbols of each line that a person or another tool wrote.

    `inputs` has each line without its output, if it has one.
    """
    texts = {part.strip() for part in inputs.values()}

    def listed(line: str) -> list[str]:
        # People list symbols with commas. In AALpy's files or in a tuple, a comma may be part of
        # a symbol, so there we split only if each part is also a label by itself.
        parts = [part.strip() for part in line.split(",")]
        are_labels = all(part in texts for part in parts)
        is_list = are_labels or (all(parts) and not may_be_aalpys and not _TUPLE.search(line[:200]))
        return [*map(_unescaped, parts if is_list else [line])]

    symbols = {line: listed(part.strip() or part) for line, part in inputs.items()}
    alphabet = dict.fromkeys(symbol for own in symbols.values() for symbol in own)
    greek = sum(bool(re.fullmatch("[α-ω]", symbol)) for symbol in alphabet)
    for symbol in alphabet:
        if symbol.lower() in EPSILONS or (symbol == "λ" and greek == 1):
            raise InputError(
                f"{symbol} reads no symbol: it is an epsilon, so the automaton is not "
                f"deterministic. {_LITERALLY}"
            )
        if doubt := _other_reading(symbol, alphabet):
            raise InputError(f"the label {symbol!r} {doubt}. {_LITERALLY}")
    return symbols


def _other_reading(symbol: str, alphabet: Container[str]) -> str | None:
    """Why a label may be more than one symbol, or None if it has only that reading.

    It has another if it is in a known notation, or if another of the file's symbols stands in it
    as a word of its own: beside `a`, the labels `a+b`, `a or b` and `!a` are about `a`.
    """
    for doubt, pattern in _NOTATIONS.items():
        if re.fullmatch(pattern, symbol[:200]):
            return doubt
    parts = {*_WORD.findall(symbol), *_SEPARATORS.split(symbol)} - {symbol}
    return _SEVERAL if any(part in alphabet for part in parts) else None


def _drawn_lines(label: str, text: str) -> list[str]:
    """A label's lines of text. Entities such as &amp; are left for the caller to decode.

    Graphviz doesn't say which labels are HTML, so we look for this one in the file's `text`.
    """
    if re.search(r"<[\w/]", label) and f"<{label}>" in text:
        plain = _TYPEFACE.sub("", label).replace("\\", "\\\\")
        lines = [" ".join(line.split()) for line in re.split(r"(?i)<br\b[^<>]*>", plain)]
        if any("<" in line for line in lines):
            raise InputError(f"the HTML label <{label:.60}> is more than text: make it plain")
    else:
        lines = _LINE_END.split(label)
    return [line.strip() for line in lines if line.strip()] or [label.strip()]


def _probabilities(texts: Iterable[str]) -> np.ndarray:
    try:
        return np.array([*map(float, texts)])
    except ValueError as error:
        raise InputError(f"each probability and stop must be a number: {error}") from error


def _labelled(arcs: Arcs, states: list[_DotNode], is_ours: bool) -> Tables:
    """An acceptor if any state has two rings, or else a Moore machine if any has an output."""
    accepting = [*map(_accepts, states)]
    outputs = [] if any(accepting) else [*map(_output, states)]
    if all(output is None for output in outputs):
        tables = arcs.acceptor(accepting)
        if not is_ours and not any(accepting):
            raise InputError(
                "no state is marked as accepting, with shape=doublecircle or peripheries=2, or "
                'has an output, with shape=record and label="state|output". Colours and other '
                "marks aren't read. For the empty language, add a double circle that nothing "
                "leads to"
            )
        return tables
    if None in outputs:
        name = states[outputs.index(None)].name
        raise InputError(f"state {name} has no output, unlike others of this Moore machine")
    table = arcs.complete_table("Moore")
    index = {label: at for at, label in enumerate(dict.fromkeys(outputs))}
    are_verdicts = not is_ours and index.keys() <= set(VERDICTS)  # 1 accepts, and 0 rejects.
    labels: tuple[Any, ...] = tuple(map(bool, index) if are_verdicts else index)
    return Tables(tuple(arcs.alphabet), table, np.array([index[x] for x in outputs]), labels)


def _is_mealy(lines: Collection[str], states: list[_DotNode]) -> bool:
    """Whether each line of each label is `input/output`, and no state has an answer of its own."""
    are_pairs = bool(lines) and all(_PAIR.fullmatch(line[:200]) for line in lines)
    return are_pairs and not any(_accepts(node) or _output(node) is not None for node in states)


def _edge_output(line: str, kind: _Kind) -> Label:
    """What follows the first slash. In another tool's file, an epsilon there is the empty text."""
    _, slash, text = line.partition("/")
    if not slash:
        raise InputError(f'the label {line!r:.60} is not of the form "input/output"')
    if kind.output_type == "str":
        return _unescaped(text)
    text = _unescaped(text.strip())
    return "" if text.lower() in EPSILONS else _value(text)


def _accepts(node: _DotNode) -> bool:
    if re.fullmatch("[0-9]{1,9}", node.peripheries):
        return int(node.peripheries) > 1
    return node.shape.lower().startswith(("double", "triple"))


def _output(node: _DotNode) -> Label | None:
    """A Moore machine's state is a record, `name|output`."""
    label = node.label.strip()
    fields = (label[1:-1] if label[:1] + label[-1:] == "{}" else label).split("|")
    if not node.shape.lower().endswith("record") or len(fields) == 1:
        return None
    if len(fields) > 2 or _TYPEFACE.search(label):
        raise InputError(f'the record {label!r:.60} is not of the form "state|output"')
    if node.output_type == "str":
        return _unescaped(fields[1])
    return _value(_unescaped(re.sub(r"\\([{}<> ])", r"\1", fields[1].strip())))


def _value(text: str) -> Label:
    """As in AALpy, digits are a number."""
    if text in ("True", "False"):
        return text == "True"
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,999}", text) else text
