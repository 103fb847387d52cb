"""The DOT language, read into nodes and edges. The tests compare it with Graphviz's own parser.

That parser can't serve here. Through pygraphviz it hides which labels are HTML, stops silently
after the first graph, loses names that start with %, and needs 70 times a file's size in memory.
"""

import re
from array import array
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, NoReturn

from gramnet.automata.io.tables import MAX_STATES, check_size
from gramnet.errors import InputError

MAX_EDGES = 10_000_000
MAX_LABELS = 1_000_000
_DEEPEST = 50
# The attributes that bear on what an automaton means. The others are dropped as they are read.
_KEPT = frozenset(
    {"label", "shape", "peripheries", "style", "dir", "unknown", "output_type", "gramnet_version"}
)
_KEYWORDS = frozenset({"strict", "graph", "digraph", "subgraph", "node", "edge"})
_LETTER = "A-Za-z_\x80-\U0010ffff"
_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(
    rf"""(?:[ \t\n\ufeff]++|//[^\n]*+|\#[^\n]*+|/\*.*?\*/)*+
    (?: (?P<name>[{_LETTER}][{_LETTER}0-9]*+|-?(?:\.[0-9]++|[0-9]++(?:\.[0-9]*+)?+)(?![{_LETTER}.]))
      | (?P<quoted>{_QUOTED}) | (?P<sign>->|--|.) | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
# Nearly all of a large file is lines such as `s1 -> s2 [label="a"];`, which are read in one step.
_PLAIN_EDGE = re.compile(
    rf'\s*+(\w++|"\w++") *+-> *+(\w++|"\w++") *+(\[(?:[^\]"<#/]++|{_QUOTED})*+\]);', re.ASCII
)
_EDGE_LABEL = re.compile(
    rf"->[^\[>;\n]*+\[[^\]>]*?\blabel *+= *+({_QUOTED}|<[^<>]*+>|[-.\w]++)", re.DOTALL
)


class Text(NamedTuple):
    value: str
    is_html: bool = False


Attributes = dict[str, Text]


@dataclass
class Graph:
    attributes: Attributes = field(default_factory=dict)
    is_strict: bool = False
    names: dict[str, int] = field(default_factory=dict)  # Each node's number, as they first appear.
    nodes: list[Attributes] = field(default_factory=list)
    edges: "array[int]" = field(default_factory=lambda: array("i"))  # tail, head, kind; tail, ...
    kinds: list[Attributes] = field(default_factory=list)  # Each set of attributes on an edge.


def parse_graph(text: str) -> Graph:
    return _Parser(text).whole_file()


def _too_many_labels(text: str) -> bool:
    """By a search, which misses those that an edge doesn't state itself."""
    labels = set()
    for match in _EDGE_LABEL.finditer(text):
        labels.add(match[1])
        if len(labels) > MAX_LABELS:
            return True
    return False


class _Parser:
    """Recursive descent, with one token of look-ahead."""

    def __init__(self, text: str) -> None:
        self._text, self._graph = text, Graph()
        self._kinds: dict[tuple[tuple[str, Text], ...], int] = {}
        self._subgraphs: set[str] = set()
        self._attributes_in = lru_cache(2**16)(lambda part: _Parser(part)._attributes())
        self._move_to(0)

    def whole_file(self) -> Graph:
        if self._kind == "end":
            raise InputError("not valid DOT: it holds no graph")
        self._graph.is_strict = self._take("strict")
        if self._kind == "graph":
            raise InputError("holds an undirected graph: an automaton is a digraph")
        self._expect("digraph")
        if self._kind != "{":
            self._identifier()
        self._block({"graph": self._graph.attributes, "node": {}, "edge": {}}, 0)
        if self._kind in ("strict", "graph", "digraph"):
            self._refuse("a second graph starts here: keep one automaton to a file")
        self._expect("end")
        return self._graph

    def _move_to(self, position: int) -> None:
        """Look at the next token: a keyword, a sign, "name", "quoted" or "end"."""
        match = _TOKEN.match(self._text, position)
        assert match and match.lastgroup  # Any character is a sign.
        kind, self._value = match.lastgroup, match[match.lastgroup]
        self._start, self._end = match.span(kind)
        is_keyword = kind == "name" and self._value.lower() in _KEYWORDS
        self._kind = self._value.lower() if is_keyword or kind == "sign" else kind

    def _take(self, kind: str) -> bool:
        if taken := self._kind == kind:
            self._move_to(self._end)
        return taken

    def _expect(self, kind: str) -> None:
        if not self._take(kind):
            self._syntax_error()

    def _syntax_error(self) -> NoReturn:
        near = self._text[self._start : self._start + 30].split("\n")[0]
        self._refuse(f"not valid DOT, {f'near {near!r}' if near else 'as it ends too soon'}")

    def _refuse(self, cause: str) -> NoReturn:
        line = self._text.count("\n", 0, self._start) + 1
        raise InputError(f"line {line}: {cause}")

    def _identifier(self) -> Text:
        value = self._value
        if self._take("name"):
            return Text(value)
        if self._kind == "<":
            return self._html()
        parts: list[str] = []
        while not parts or self._take("+"):
            parts.append(self._value[1:-1])
            self._expect("quoted")
        undone = {'\\"': '"', "\\\n": ""}
        return Text(re.sub(r"(?s)\\.", lambda m: undone.get(m[0], m[0]), "".join(parts)))

    def _html(self) -> Text:
        start, depth = self._start, 0
        for bracket in re.compile("[<>]").finditer(self._text, start):
            depth += 1 if bracket[0] == "<" else -1
            if not depth:
                self._move_to(bracket.end())
                return Text(self._text[start + 1 : bracket.start()], is_html=True)
        return self._syntax_error()

    def _attributes(self) -> Attributes:
        found = {}
        while self._take("["):
            while not self._take("]"):
                name = self._identifier().value
                self._expect("=")
                value = self._identifier()
                if name in _KEPT:
                    found[name] = value
                _ = self._take(",") or self._take(";")
        return found

    def _block(self, defaults: dict[str, Attributes], depth: int) -> list[int]:
        """Read `{ statements }`, and return the nodes in it."""
        if depth > _DEEPEST:
            self._refuse(f"subgraphs nest deeper than the limit of {_DEEPEST}")
        self._expect("{")
        members: set[int] = set()
        while True:
            self._plain_edges(defaults, members)
            if self._take("}"):
                return sorted(members)
            if (kind := self._kind) in defaults:
                self._take(kind)
                if self._kind != "[":
                    self._syntax_error()
                defaults[kind].update(self._attributes())
            else:
                members.update(self._statement(defaults, depth))
            self._take(";")

    def _plain_edges(self, defaults: dict[str, Attributes], members: set[int]) -> None:
        """The quick way through a run of edges between known nodes. It leaves any doubt alone."""
        position, names, edges = self._start, self._graph.names, self._graph.edges
        kinds: dict[str, int] = {}
        while len(edges) < 3 * MAX_EDGES and (match := _PLAIN_EDGE.match(self._text, position)):
            tail, head = names.get(match[1].strip('"')), names.get(match[2].strip('"'))
            if tail is None or head is None:
                break
            if (kind := kinds.get(match[3])) is None:
                try:
                    kind = self._kind_of(defaults["edge"] | self._attributes_in(match[3]))
                except InputError:
                    break
                if len(kinds) < 2**16:
                    kinds[match[3]] = kind
            edges.extend((tail, head, kind))
            members.update((tail, head))
            position = match.end()
        if position > self._start:
            self._move_to(position)

    def _statement(self, defaults: dict[str, Attributes], depth: int) -> list[int]:
        """A graph's attribute, nodes, or a chain of edges. Returns the nodes that it names."""
        start, is_subgraph = self._start, self._kind in ("subgraph", "{")
        if not is_subgraph:
            name = self._identifier().value
            if self._take("="):
                defaults["graph"][name] = self._identifier()
                return []
            self._move_to(start)
        ends = [self._end_of_edge(defaults, depth)]
        while self._take("->"):
            ends.append(self._end_of_edge(defaults, depth))
        attributes, edges = self._attributes(), self._graph.edges
        if len(ends) == 1:
            for node in () if is_subgraph else ends[0]:
                self._graph.nodes[node].update(attributes)
            return ends[0]
        kind = self._kind_of(defaults["edge"] | attributes)
        for tails, heads in pairwise(ends):
            if len(edges) // 3 + len(tails) * len(heads) > MAX_EDGES:
                self._refuse(f"more than the limit of {MAX_EDGES:,} edges")
            edges.extend(part for tail in tails for head in heads for part in (tail, head, kind))
        return [node for end in ends for node in end]

    def _end_of_edge(self, defaults: dict[str, Attributes], depth: int) -> list[int]:
        if self._take("subgraph") and self._kind != "{":
            if (name := self._identifier().value) in self._subgraphs:
                self._refuse(f"the subgraph {name} is opened twice: join its parts")
            self._subgraphs.add(name)
        elif self._kind != "{":
            nodes = [self._node(defaults["node"])]
            while self._take(","):
                nodes.append(self._node(defaults["node"]))
            return nodes
        return self._block({kind: dict(own) for kind, own in defaults.items()}, depth + 1)

    def _node(self, defaults: Attributes) -> int:
        name, graph = self._identifier().value, self._graph
        while self._take(":"):  # A port only says where on the node an edge is drawn.
            self._identifier()
        if name not in graph.names:
            if len(graph.names) > MAX_STATES:  # One node is the start arrow's tail.
                check_size(len(graph.names), 1)
            graph.names[name] = len(graph.nodes)
            graph.nodes.append(dict(defaults))
        return graph.names[name]

    def _kind_of(self, attributes: Attributes) -> int:
        kind = self._kinds.setdefault(tuple(attributes.items()), len(self._kinds))
        if kind == len(self._graph.kinds):
            # A new label is slow to parse, so once there are many, the rest are counted ahead.
            if kind == MAX_LABELS or (kind == MAX_LABELS // 100 and _too_many_labels(self._text)):
                raise InputError(f"more than the limit of {MAX_LABELS:,} different labels on edges")
            self._graph.kinds.append(attributes)
        return kind
