"""Pictures of parses: trees, and charts of the constituents that a sentence may have."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from gramnet.grammar.trees import Span, Tree
from gramnet.viz.pictures import LETTER_WIDTH, letters, printable, templates

_CERTAIN = 0.995  # A chart shows no figure for a probability that rounds to 1.
_FONT_SIZE = 10  # points, as are the next two
_LETTER = LETTER_WIDTH * _FONT_SIZE
_LEVEL, _ROW = 25, 17  # of a tree, and of a chart
_GAP = 2  # letters between words


class Placed(NamedTuple):
    text: str
    column: int  # of its middle, in letters
    level: int  # 0 for a word, and above its children's for a label
    children: tuple[tuple[int, int], ...]  # the column and the level of each


def lay_out(
    trees: Sequence[Tree | str], measure: Callable[[str], int] = cell_len
) -> tuple[list[Placed], int]:
    """The trees side by side, with their words on one line; and the width, in letters.

    Words come from left to right, and labels in the order of `Tree.spans`. `measure` gives a
    text's width, by default in a terminal.
    """
    placed: list[Placed] = []
    tops: list[tuple[int, int]] = []  # of the finished subtrees
    width, pending = 0, [(tree, 0, False) for tree in reversed(trees)]
    while pending:  # No recursion: unary chains make the trees of long sentences very deep.
        node, room, expanded = pending.pop()
        # A label needs room of its own over the first and the last word under it.
        room = max(room, measure(node if isinstance(node, str) else node.label))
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


def trees_svg(trees: Sequence[Tree | str], marked: Collection[Span] = ()) -> str:
    """The trees side by side, with their words on one line. `marked` constituents are orange."""
    placed, width = lay_out(trees, letters)
    top = max((node.level for node in placed), default=0)
    spans = (span for tree in trees if not isinstance(tree, str) for span in tree.spans())

    def point(column: int, level: int) -> tuple[int, int]:
        return round((column + 1.5) * _LETTER), (top - level) * _LEVEL + 13

    branches, texts = [], []
    for text, column, level, children in placed:
        x, y = point(column, level)
        for child_x, child_y in (point(*child) for child in children):
            branches.append(f"M{x} {y + 4}v5H{child_x}V{child_y - 11}")
        kind = "word" if not level else "marked" if next(spans) in marked else "label"
        texts.append((x, y, text, kind))
    size = width + 1, top * _LEVEL + 20
    return _svg(*size, branches="".join(branches), bars=(), texts=texts, anchor="middle")


def chart_svg(words: Sequence[str], constituents: Sequence[tuple[str, int, int, float]]) -> str:
    """A bar over the words of each (label, start, end, probability), filled that far.

    Each bar takes the lowest row in which its words are free, so give the lower ones first.
    """
    captions = [
        label + (f" {share:.2f}" if share < _CERTAIN else "") for label, *_, share in constituents
    ]
    widths = np.array([letters(word) + 1.5 for word in words])
    taken: list[set[int]] = [set() for _ in constituents]  # for each row, the words under its bars
    rows = []
    for (_, start, end, _), caption in zip(constituents, captions, strict=True):
        lacking = max(0, letters(caption) + 1.5 - widths[start:end].sum())
        widths[start:end] += lacking / (end - start)
        rows.append(next(at for at, used in enumerate(taken) if used.isdisjoint(range(start, end))))
        taken[rows[-1]].update(range(start, end))

    edges = (_LETTER * np.append(0, widths.cumsum()) + 2).round().tolist()
    bottom = _ROW * (max(rows, default=0) + 1)
    texts = [(x + 3, bottom + 12.0, word, "word") for x, word in zip(edges, words, strict=False)]
    bars = []
    for (_, start, end, share), caption, row in zip(constituents, captions, rows, strict=True):
        x, y = edges[start], bottom - _ROW * (row + 1) + 2
        bars.append((x, y, edges[end] - x - 3, share, share >= _CERTAIN))
        # At the left, where the bar's filling starts: a long bar's middle may be out of view.
        texts.append((x + 3, y + 10.5, caption, "bar"))
    return _svg(widths.sum() + 1, bottom + 18, branches="", bars=bars, texts=texts, anchor="start")


def _svg(letters_wide: float, height: float, **parts: object) -> str:
    template = templates("gramnet.viz").get_template("tree.svg")
    width = round(letters_wide * _LETTER)
    return printable(template.render(parts, width=width, height=height, font_size=_FONT_SIZE))
