"""What a DOT graph means as an automaton: a DFA, a Moore machine, or a machine of another kind."""

import html
import re
import warnings
from pathlib import Path

import numpy as np

from gramnet.automata.io.dot import MOORE_VERSION, PROBABILISTIC_VERSION, START, VERSION
from gramnet.automata.io.dot_syntax import Attributes, Graph, Text, parse_graph
from gramnet.automata.io.listing import EPSILONS, completed
from gramnet.automata.io.tables import MAX_TRANSITIONS, VERDICTS, Label, Tables
from gramnet.errors import InputError
from gramnet.files import naming, read_text
from gramnet.sequences import Sequences

_MARKER_SHAPES = ("none", "point", "plain", "plaintext")
_ENTITY = re.compile(r"\\\\|&#(\d{1,6});|&#?\w+;")
_TYPEFACE = re.compile(r"</?(?:b|i|u|font)(?:\s[^<>]*)?>", re.IGNORECASE)
_LINE_END = re.compile(r"(?<!\\)\\n|(?<!\\)\\[lr](?![a-z]{3})|\n")
# What may stand for many symbols: a list, a range, a class, or the whole alphabet.
_SEVERAL = re.compile(r".+(,| \| ).+|\w ?(-|\.\.+|…) ?\w|\[.{2,}\]|Σ.*|else|other(wise)?")
_OTHER_MACHINES = {
    "a pushdown automaton's or a Turing machine's move": r".*(/ ?(push|pop)\(|\S ?(->|→) ?\S).*",
    "a probability": r".+:\s*[01]?\.\d+(e-\d+)?",
    "an input and an output, as in a Mealy machine": r".+\s/(\s.*)?",
}
_LITERALLY = f"If each label is one symbol, add the line gramnet_version={VERSION}; to the graph"


def read_dot(path: Path) -> Tables:
    text = read_text(path)
    with naming(path):
        return _tables(parse_graph(text), path)


def _tables(graph: Graph, path: Path) -> Tables:
    version = _value(graph.attributes, "gramnet_version")
    if version == PROBABILISTIC_VERSION:
        raise InputError(
            "holds a probabilistic automaton: ProbabilisticAutomaton.load opens its .json"
        )
    if version not in ("", str(VERSION), str(MOORE_VERSION)):
        raise InputError(
            f"has format version {version}; this gramnet reads up to {MOORE_VERSION}: upgrade it"
        )
    names, edges = list(graph.names), _edges(graph)
    marker, start, edges = _start(graph, edges)
    used, firsts = np.unique(edges[:, 2], return_index=True)
    labels: dict[int, Text] = {}
    for kind, (tail, head, _) in zip(used.tolist(), edges[firsts], strict=True):
        labels[kind] = graph.kinds[kind].get("label", Text(""))
        if not (labels[kind].value if version else labels[kind].value.strip()):
            raise InputError(f"the edge {names[tail]} -> {names[head]} has no symbol for its label")
    if version:
        symbols = {kind: [_unescaped(label.value)] for kind, label in labels.items()}
    else:
        symbols = _foreign_symbols(labels, names[marker] == START, path)

    nodes = [start, *(node for node in range(len(names)) if node not in (marker, start))]
    state = np.zeros(len(names), np.int32)
    state[nodes] = np.arange(len(nodes))
    alphabet = sorted({symbol for own in symbols.values() for symbol in own})
    tails, columns, heads = _arcs(edges, symbols, alphabet)
    arcs = state[tails], columns, state[heads]
    table = completed(len(nodes), alphabet, arcs, lambda arc: f"state {names[tails[arc]]}")
    marked = [kind for kind in symbols if _value(graph.kinds[kind], "unknown") == "true"]
    unknown = symbols[marked[0]][0] if marked else None

    named = {names[node]: graph.nodes[node] for node in nodes}
    accepting = [_accepts(node) for node in named.values()]
    if not any(accepting) and (outputs := _outputs(named)):
        for row, column in np.argwhere(table[:-1] == len(nodes))[:1]:
            raise InputError(
                f"state {names[nodes[row]]} has no transition on {alphabet[column]!r}, "
                "and a Moore machine has no label for a missing transition"
            )
        indices, found = outputs
        if not version and set(found) <= set(VERDICTS):  # 1 accepts, and 0 rejects.
            found = tuple(map(bool, found))
        return Tables(tuple(alphabet), table, indices, found, unknown)
    if not version and not any(accepting):
        raise InputError(
            "no state is marked as accepting, with shape=doublecircle or peripheries=2, or has an "
            'output, with shape=record and label="state|output". Colours and other marks aren\'t '
            "read. For the empty language, add a double circle that nothing leads to"
        )
    verdicts = np.array(accepting + [False] * (len(table) - len(nodes)))
    return Tables(tuple(alphabet), table, verdicts, VERDICTS, unknown)


def _value(attributes: Attributes, name: str) -> str:
    return attributes[name].value.strip().lower() if name in attributes else ""


def _edges(graph: Graph) -> np.ndarray:
    """[edges, 3]: the tail, head and kind of each edge, as it is drawn."""
    edges, names = np.frombuffer(graph.edges, np.int32).reshape(-1, 3), list(graph.names)
    if graph.is_strict:
        distinct = np.unique(edges, axis=0)
        if len(twice := np.flatnonzero((distinct[1:, :2] == distinct[:-1, :2]).all(axis=1))):
            tail, head, _ = distinct[twice[0]]
            raise InputError(
                f"a strict graph keeps only one of the edges {names[tail]} -> {names[head]}: "
                "remove the word strict"
            )
    directions = [_value(kind, "dir") or "forward" for kind in graph.kinds]
    # An invisible edge without a label only moves nodes about.
    hidden = [
        "invis" in _value(kind, "style") and not _value(kind, "label") for kind in graph.kinds
    ]
    if any(hidden):
        edges = edges[~np.array(hidden)[edges[:, 2]]]
    if set(directions) - {"forward"}:
        drawn = np.array(directions, object)[edges[:, 2]]
        for tail, head, kind in edges[(drawn != "forward") & (drawn != "back")][:1]:
            raise InputError(
                f"the edge {names[tail]} -> {names[head]} has dir={directions[kind]}: "
                "give each transition an edge with one arrowhead"
            )
        edges = np.where((drawn == "back")[:, None], edges[:, [1, 0, 2]], edges)
    return edges


def _start(graph: Graph, edges: np.ndarray) -> tuple[int, int, np.ndarray]:
    """The node that is only the tail of the arrow into the start; the start; the other edges."""
    leaving, arriving = (np.bincount(edges[:, end], minlength=len(graph.nodes)) for end in (0, 1))
    arrows = []
    for edge in np.flatnonzero(((leaving > 0) & (arriving == 0))[edges[:, 0]]).tolist():
        node, label = graph.nodes[edges[edge, 0]], _value(graph.kinds[edges[edge, 2]], "label")
        if not label or (label == "start" and _value(node, "shape") in _MARKER_SHAPES):
            arrows.append(edge)
    if len(arrows) != 1:
        raise InputError(
            f"has {len(arrows)} start arrows. Mark one start state with an unlabelled edge from a "
            f"node of its own, as in: {START} -> s0"
        )
    marker, start, _ = edges[arrows[0]].tolist()
    if leaving[marker] > 1:
        raise InputError(
            f"{list(graph.names)[marker]} has an unlabelled edge, as the tail of the start arrow "
            "does, but other edges too: the automaton is not deterministic"
        )
    return marker, start, np.delete(edges, arrows[0], axis=0)


def _arcs(
    edges: np.ndarray, symbols: dict[int, list[str]], alphabet: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tail, column and head of a transition for each symbol on each edge."""
    column = {symbol: number for number, symbol in enumerate(alphabet)}
    kinds = range(max(symbols, default=0) + 1)
    of_kinds = Sequences.of([[column[x] for x in symbols.get(kind, ())] for kind in kinds])
    counts = of_kinds.lengths[edges[:, 2]]
    if counts.sum() > MAX_TRANSITIONS:
        raise InputError(f"its edges are past the limit of {MAX_TRANSITIONS:,} transitions")
    return edges[:, 0].repeat(counts), of_kinds[edges[:, 2]].values, edges[:, 1].repeat(counts)


def _unescaped(label: str) -> str:
    def meaning(match: re.Match[str]) -> str:
        if match[0] == "\\\\":
            return "\\"
        return chr(int(match[1])) if match[1] else html.unescape(match[0][:40])

    return _ENTITY.sub(meaning, label)


def _drawn_lines(label: Text) -> list[str]:
    """A label's lines of text, with their entities still in them."""
    if not label.is_html:
        lines = _LINE_END.split(label.value)
    else:
        text = _TYPEFACE.sub("", label.value).replace("\\", "\\\\")
        lines = [" ".join(line.split()) for line in re.split(r"(?i)<br\b[^<>]*>", text)]
        if any("<" in line for line in lines):
            raise InputError(f"the HTML label <{label.value:.60}> is more than text: make it plain")
    return [line.strip() for line in lines if line.strip()] or [label.value.strip()]


def _foreign_symbols(labels: dict[int, Text], as_aalpy: bool, path: Path) -> dict[int, list[str]]:
    """The symbols in each label that a person or another tool wrote."""
    lines = {kind: _drawn_lines(label) for kind, label in labels.items()}
    texts = dict.fromkeys(line for own in lines.values() for line in own)
    for what, pattern in _OTHER_MACHINES.items():
        for text in texts:
            if re.fullmatch(pattern, _unescaped(text[:200])):
                raise InputError(f"the label {text!r} gives {what}, which isn't read. {_LITERALLY}")
    if texts and all(re.search("./.", text) for text in texts):
        raise InputError(
            f"each label, such as {next(iter(texts))!r}, gives an input and an output, as in a "
            f"Mealy machine, which isn't read. {_LITERALLY}"
        )

    def listed(line: str) -> list[str]:
        # People list several symbols on an edge, but AALpy's one symbol may hold a comma.
        parts = [part.strip() for part in line.split(",")]
        is_list = all(parts) and (not as_aalpy or all(part in texts for part in parts))
        return [_unescaped(part) for part in (parts if is_list else [line])]

    symbols = {kind: [x for line in own for x in listed(line)] for kind, own in lines.items()}
    alphabet = dict.fromkeys(symbol for own in symbols.values() for symbol in own)
    greek = sum(bool(re.fullmatch("[α-ω]", symbol)) for symbol in alphabet)
    for symbol in alphabet:
        if symbol.lower() in EPSILONS or (symbol == "λ" and greek == 1):
            raise InputError(
                f"{symbol} reads no symbol: it is an epsilon, so the automaton is not "
                f"deterministic. {_LITERALLY}"
            )
    if several := [symbol for symbol in alphabet if _SEVERAL.fullmatch(symbol[:200])]:
        warnings.warn(
            f"{path}: the label {several[0]!r} is read as one symbol ({len(several)} such in all). "
            "If it stands for several, give each an edge of its own",
            stacklevel=2,
        )
    return symbols


def _accepts(node: Attributes) -> bool:
    rings = _value(node, "peripheries")
    if re.fullmatch("[0-9]{1,9}", rings):
        return int(rings) > 1
    return _value(node, "shape").startswith(("double", "triple"))


def _outputs(nodes: dict[str, Attributes]) -> tuple[np.ndarray, tuple[Label, ...]] | None:
    """Each state's index into the labels, and the labels; None if no state has an output."""
    found = {name: output for name, node in nodes.items() if (output := _output(node)) is not None}
    if not found:
        return None
    if lacking := [name for name in nodes if name not in found]:
        raise InputError(f"state {lacking[0]} has no output, unlike others of this Moore machine")
    index = {label: number for number, label in enumerate(dict.fromkeys(found.values()))}
    return np.array([index[label] for label in found.values()]), tuple(index)


def _output(node: Attributes) -> Label | None:
    """A Moore machine's state is a record, `name|output`. As in AALpy, digits are a number."""
    label = node.get("label", Text("")).value.strip()
    fields = (label[1:-1] if label[:1] + label[-1:] == "{}" else label).split("|")
    if not _value(node, "shape").endswith("record") or len(fields) == 1:
        return None
    if len(fields) > 2 or node["label"].is_html:
        raise InputError(f'the record {label!r:.60} is not of the form "state|output"')
    if _value(node, "output_type") == "str":
        return _unescaped(fields[1])
    text = _unescaped(re.sub(r"\\([{}<> ])", r"\1", fields[1].strip()))
    if text in ("True", "False"):
        return text == "True"
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,999}", text) else text
