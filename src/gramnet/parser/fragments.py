"""The pieces of a sentence that has no parse."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramnet.chart.k_best import best_first
from gramnet.chart.kernel import inside
from gramnet.grammar.trees import Tree
from gramnet.parser.boltzmann.written_layer import WrittenLayer


class Fragment(NamedTuple):
    start: int
    end: int
    tree: Tree | str  # a bare word if it has no category of its own


class Diagnosis(NamedTuple):
    fragments: tuple[Fragment, ...]  # the fewest that cover the sentence
    faults: tuple[str, ...]  # the constraints that they leave unmet


def diagnose(written: WrittenLayer, words: Sequence[str]) -> Diagnosis:
    if not words:
        return Diagnosis((), ())
    layer, scores = written.layer, written.scored(words).words
    rules, cells = layer.rules, inside(layer.rules, layer.bests, scores, total=False)
    labelled = np.flatnonzero([label is not None for label in written.symbol_labels])
    # Of the constituents over the same words: the start symbol, or else the one highest in a tree.
    labelled = labelled[np.lexsort((-rules.heights[labelled], labelled != rules.start))]

    covers: dict[int, tuple[int, ...]] = {len(words): ()}  # from each start, the pieces' ends
    for start in reversed(range(len(words))):
        built = (cells[2 : len(words) - start + 1, start, labelled] > -np.inf).any(axis=1)
        ends = [*(start + 2 + np.flatnonzero(built)[::-1]).tolist(), start + 1]
        end = min(ends, key=lambda end: len(covers[end]))
        covers[start] = (end, *covers[end])
    fragments = []
    for start, end in zip((0, *covers[0]), covers[0], strict=False):
        tree: Tree | str = words[start]
        for symbol in labelled[cells[end - start, start, labelled] > -np.inf][:1].tolist():
            best = next(best_first(rules, layer.bests, scores, cells, (symbol, start, end)))
            tree = written.tree(words, best)
        fragments.append(Fragment(start, end, tree))
    return diagnosis_of(written, fragments)


def diagnosis_of(written: WrittenLayer, fragments: Sequence[Fragment]) -> Diagnosis:
    root = f"{written.symbol_labels[written.layer.rules.start]}[0:{fragments[-1].end}]"
    names = [
        f"{tree.label}[{start}:{end}]" if isinstance(tree, Tree) else f"{tree!r}[{start}:{end}]"
        for start, end, tree in fragments
    ]
    faults = (f"nothing expands {root}", *(f"nothing uses {name}" for name in names))
    return Diagnosis(tuple(fragments), () if names == [root] else faults)
