"""Where the parts of a tree go, and the tree as SVG."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len

from gramnet.grammar.trees import Tree
from gramnet.viz.printable import printable

_LETTER, _LEVEL = 8, 34  # pixels
_GAP = 2  # letters between words
_LABEL_COLOUR = "#2f7fc1"  # legible on a light page and on a dark one


class Placed(NamedTuple):
    text: str
    column: int  # of its middle, in letters
    level: int  # 0 for a word, and above its children's for a label
    children: tuple[tuple[int, int], ...]  # the column and the level of each


def lay_out(trees: Sequence[Tree | str]) -> tuple[list[Placed], int]:
    """The trees side by side, with their words on one line; and the width, in letters.

    Words come from left to right, and labels in the order of `Tree.spans`.
    """
    placed: list[Placed] = []
    tops: list[tuple[int, int]] = []  # of the finished subtrees
    width, pending = 0, [(tree, 0, False) for tree in reversed(trees)]
    while pending:  # No recursion: unary chains make the trees of long sentences very deep.
        node, room, expanded = pending.pop()
        # A label needs room of its own over the first and the last word under it.
        room = max(room, cell_len(node if isinstance(node, str) else node.label))
        if isinstance(node, str):
            placed.append(Placed(node, width + room // 2, 0, ()))
            width += room + _GAP
        elif not expanded:
            pending.append((node, room, True))
            children = node.children or ("ε",)
            for place, child in enumerate(reversed(children)):
                pending.append((child, room if place in (0, len(children) - 1) else 0, False))
            continue
        else:
            below = tuple(tops.pop() for _ in node.children or "ε")[::-1]
            column, level = (below[0][0] + below[-1][0]) // 2, max(top for _, top in below) + 1
            placed.append(Placed(node.label, column, level, below))
        tops.append((placed[-1].column, placed[-1].level))
    return placed, width


def trees_svg(trees: Sequence[Tree | str]) -> str:
    placed, letters = lay_out(trees)
    top = max((node.level for node in placed), default=0)

    def point(column: int, level: int) -> tuple[int, int]:
        return (column + 1) * _LETTER, (top - level) * _LEVEL + 14

    lines, texts = [], []
    for text, column, level, children in placed:
        x, y = point(column, level)
        for child_x, child_y in (point(*child) for child in children):
            lines.append(f"M{x} {y + 5}v8H{child_x}V{child_y - 13}")
        colour = _LABEL_COLOUR if level else "currentColor"
        texts.append(f'<text x="{x}" y="{y}" fill="{colour}">{escape(printable(text))}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{(letters + 1) * _LETTER}" '
        f'height="{top * _LEVEL + 22}" font-family="monospace" font-size="13" text-anchor="middle">'
        f'<path d="{"".join(lines)}" fill="none" stroke="#888"/>{"".join(texts)}</svg>'
    )
