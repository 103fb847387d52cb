"""A parse as text: trees drawn for a terminal, readings, marginals and fragments."""

from collections.abc import Sequence

from rich.cells import cell_len

from gramnet.grammar.trees import Tree
from gramnet.parser.results import Diagnosis, Parse, Repair
from gramnet.phrasing import counted
from gramnet.viz.trees import lay_out

READINGS_DRAWN = 3
_LEAST_SHOWN = 0.0005  # A smaller marginal would read 0.000.
_RIVALS_SHOWN = 20  # constituents that the tree lacks
_END_WORDS = 4  # shown at each end of a long constituent
_WIDEST = 120  # columns; a wider tree is drawn as an outline


def describe(
    parse: Parse,
    diagnosis: Diagnosis | None = None,
    repair: Repair | None = None,
    drawn: int = READINGS_DRAWN,
) -> str:
    """What `gramnet parse` prints for one sentence."""
    lines = [parse.sentence or "(the empty sentence)", parse.summary, *parse.remarks]
    if repair:
        lines.append(f"nearest sentence: {repair}")
    if parse.tree is not None:
        lines += _readings(parse, drawn) if len(parse.readings) > 1 else ["", draw([parse.tree])]
    if fragments := diagnosis.fragments if diagnosis else parse.fragments:
        lines += ["", "best fragments:", draw([piece.tree for piece in fragments]), ""]
        lines += [f"unmet: {fault}" for fault in diagnosis.faults] if diagnosis else []
    if parse.marginals:
        lines += ["", *_marginals(parse)]
    return "\n".join(lines).rstrip()


def _marginals(parse: Parse) -> list[str]:
    """Those of the tree shown, and their likeliest rivals: a long sentence has thousands."""
    assert parse.marginals and parse.tree
    held, words = set(parse.tree.spans()), parse.sentence.split()
    visible = [m for m in parse.marginals if max(m.probability, m.error) >= _LEAST_SHOWN]
    rivals = sorted((m for m in visible if m[:3] not in held), key=lambda m: -m.probability)
    left_out = set(rivals[_RIVALS_SHOWN:])
    shown = {f"{m.label}[{m.start}:{m.end}]": m for m in visible if m not in left_out}
    widest = max(map(len, shown), default=0)
    kind = "exact" if parse.exact else "among the trees searched"
    lines = [f"marginals, {'with standard errors' if parse.is_sampled else kind}:"]
    for name, m in shown.items():
        share = f"{m.probability:.3f}" + (f" ± {m.error:.3f}" if parse.is_sampled else "")
        lines.append(f"{share}  {name:{widest}}  {_abridged(words[m.start : m.end])}")
    if left_out:
        others = counted(len(left_out), "other constituent")
        most = rivals[_RIVALS_SHOWN].probability
        lines.append(f"and {others}, of up to {most:.3f}; --json lists them all")
    return lines


def _abridged(words: list[str]) -> str:
    if len(words) > 2 * _END_WORDS + 1:
        words = [*words[:_END_WORDS], "...", *words[-_END_WORDS:]]
    return " ".join(words)


def _readings(parse: Parse, most: int) -> list[str]:
    lines, drawn = [], parse.readings[:most]

    def percent(share: float) -> str:
        if parse.exact:
            return f"{100 * share:.3g}%"
        return f"about {float(f'{100 * share:.2g}'):g}%"

    for number, (tree, share) in enumerate(drawn, 1):
        lines += ["", f"reading {number}: {percent(share)}", draw([tree])]
    if (parse.reading_count or len(parse.readings)) > len(drawn):
        lines += ["", f"other readings: {percent(max(1 - sum(s for _, s in drawn), 0))}"]
    return lines


def draw(trees: Sequence[Tree | str]) -> str:
    """The trees side by side, with their words on one line."""
    # NLTK can draw these, but takes longer to import than a file of sentences takes to parse.
    placed, width = lay_out(trees)
    if width > _WIDEST:
        return "\n".join(line for tree in trees for line in _outline(tree))
    marks: list[tuple[int, int, str]] = []  # row from the bottom, column, text
    for text, middle, level, children in placed:
        row = 2 * level
        marks.append((row, middle - cell_len(text) // 2, text))
        marks += [(r, column, "│") for column, top in children for r in range(2 * top + 1, row - 1)]
        if children:
            columns = [column for column, _ in children]
            marks.append((row - 1, columns[0], _fork(columns, middle)))
    rows = [""] * (2 * max(node.level for node in placed) + 1)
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
