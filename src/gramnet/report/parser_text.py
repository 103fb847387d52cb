"""A parse as text: trees drawn for a terminal, readings, marginals and fragments."""

from collections.abc import Sequence

from rich.cells import cell_len

from gramnet.grammar.trees import Tree
from gramnet.parsing.fragments import Diagnosis
from gramnet.parsing.results import Parse

_READINGS_DRAWN = 3
_WIDEST = 120  # columns; a wider tree is drawn as an outline


def describe(parse: Parse, diagnosis: Diagnosis | None) -> str:
    lines = [parse.sentence or "(the empty sentence)"]
    if parse.tree is None:
        lines.append(f"{parse.status.replace('_', ' ')}: {parse.reason}")
    else:
        lines.append(
            f"parsed, energy {parse.energy:.4g}" + f" ({parse.reason})" * bool(parse.reason)
        )
        lines += _readings(parse) if len(parse.readings) > 1 else ["", draw([parse.tree])]
    if diagnosis and diagnosis.fragments:
        lines += ["", "best fragments:", draw([piece.tree for piece in diagnosis.fragments]), ""]
        lines += [f"unmet: {fault}" for fault in diagnosis.faults]
    if parse.marginals:
        words = parse.sentence.split()
        names = [f"{m.label}[{m.start}:{m.end}]" for m in parse.marginals]
        lines += ["", "marginals, with standard errors:"]
        lines += [
            f"{m.probability:.3f} ± {m.error:.3f}  {name:{max(map(len, names))}}  "
            + " ".join(words[m.start : m.end])
            for name, m in zip(names, parse.marginals, strict=True)
        ]
    return "\n".join(lines).rstrip()


def _readings(parse: Parse) -> list[str]:
    lines, drawn = [], parse.readings[:_READINGS_DRAWN]

    def percent(share: float) -> str:
        if parse.marginals is not None and parse.reason is None:
            return f"{100 * share:.3g}%"
        return f"about {float(f'{100 * share:.2g}'):g}%"

    for number, (tree, share) in enumerate(drawn, 1):
        lines += ["", f"reading {number}: {percent(share)}", draw([tree])]
    if len(parse.readings) > len(drawn):
        lines += ["", f"other readings: {percent(max(1 - sum(s for _, s in drawn), 0))}"]
    return lines


def draw(trees: Sequence[Tree | str]) -> str:
    """The trees side by side, with their words on one line."""
    # NLTK can draw these, but takes longer to import than a file of sentences takes to parse.
    marks: list[tuple[int, int, str]] = []  # row from the bottom, column, text
    width = 0
    placed: list[tuple[int, int]] = []  # the top row and the middle of each finished subtree
    pending = [(tree, 0, False) for tree in reversed(trees)]
    while pending:
        node, room, expanded = pending.pop()
        if isinstance(node, str):
            room = max(room, cell_len(node))
            row, middle, text = 0, width + room // 2, node
            width += room + 2
        elif not expanded:
            # A label needs room of its own over the first and the last word under it.
            room = max(room, cell_len(node.label))
            pending.append((node, room, True))
            pending += [(child, room, False) for child in reversed(node.children or ("ε",))]
            continue
        else:
            below = [placed.pop() for _ in node.children or "ε"][::-1]
            row, text = max(top for top, _ in below) + 2, node.label
            middle = (below[0][1] + below[-1][1]) // 2
            marks += [(r, column, "│") for top, column in below for r in range(top + 1, row - 1)]
            marks.append((row - 1, below[0][1], _fork([column for _, column in below], middle)))
        marks.append((row, middle - cell_len(text) // 2, text))
        placed.append((row, middle))
    if width > _WIDEST:
        return "\n".join(line for tree in trees for line in _outline(tree))
    rows = [""] * (max(top for top, _ in placed) + 1)
    for row, column, text in sorted(marks):
        rows[row] += " " * (column - cell_len(rows[row])) + text
    return "\n".join(reversed(rows))


def _fork(columns: list[int], middle: int) -> str:
    if len(columns) == 1:
        return "│"
    inner = range(columns[0] + 1, columns[-1])
    return "┌" + "".join("─┬┴┼"[(c in columns) + 2 * (c == middle)] for c in inner) + "┐"


def _outline(tree: Tree | str) -> list[str]:
    lines, pending = [], [(tree, "", "")]
    while pending:
        node, lead, indent = pending.pop()
        chain = []
        while isinstance(node, Tree) and len(node.children) <= 1:
            chain.append(node.label)
            node = node.children[0] if node.children else "ε"
        lines.append(lead + " ─ ".join([*chain, node if isinstance(node, str) else node.label]))
        if isinstance(node, Tree):
            pending.append((node.children[-1], indent + "└ ", indent + "  "))
            pending += [(child, indent + "├ ", indent + "│ ") for child in node.children[-2::-1]]
    return lines
