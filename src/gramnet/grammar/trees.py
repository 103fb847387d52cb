"""Parse trees."""

from collections.abc import Iterator
from typing import NamedTuple

from gramnet.chart.rules import Span as Span

_BRACKETS = str.maketrans({"(": "-LRB-", ")": "-RRB-"})


class Tree(NamedTuple):
    """A constituent: a label over its children, which are trees and words.

    `str` gives the bracketed form that `nltk.Tree.fromstring` reads.

    >>> tree = Tree("S", (Tree("NP", ("otters",)), "swim"))
    >>> str(tree), tree.spans()
    ('(S (NP otters) swim)', [('NP', 0, 1), ('S', 0, 2)])
    """

    label: str
    children: tuple["Tree | str", ...]

    def __str__(self) -> str:
        pieces = []
        for event, text in self.walk():
            text = text.translate(_BRACKETS)
            # A bracket straight after a backslash would read as an escaped one.
            text += " " if text.endswith("\\") else ""
            pieces.append({"open": f" ({text}", "word": f" {text}", "close": ")"}[event])
        return "".join(pieces)[1:]

    def words(self) -> tuple[str, ...]:
        """From left to right."""
        return tuple(text for event, text in self.walk() if event == "word")

    def spans(self) -> list[Span]:
        """The (label, start, end) of every constituent, children before their parent."""
        spans, starts, position = [], [], 0
        for event, text in self.walk():
            if event == "open":
                starts.append(position)
            elif event == "word":
                position += 1
            else:
                spans.append((text, starts.pop(), position))
        return spans

    def walk(self) -> Iterator[tuple[str, str]]:
        """("open", label), ("word", word) and ("close", label), in the order of the brackets."""
        # No recursion: unary chains make the trees of long sentences very deep.
        pending: list[tuple[Tree | str, bool]] = [(self, False)]
        while pending:
            node, finished = pending.pop()
            if isinstance(node, str):
                yield "word", node
            elif finished:
                yield "close", node.label
            else:
                yield "open", node.label
                pending += [(node, True), *((child, False) for child in reversed(node.children))]
