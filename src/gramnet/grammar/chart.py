"""What a grammar can derive, read off the chart: for labelling strings, and laying out networks."""

from collections.abc import Sequence

import numpy as np

from gramnet.chart.kernel import check_size, inside
from gramnet.grammar.binary import BinaryGrammar, binary_form
from gramnet.grammar.rules import Grammar


def recognises(grammar: Grammar, words: Sequence[str]) -> bool:
    binary = binary_form(grammar)
    if not len(words):
        return binary.start in binary.empties
    check_size(len(words), len(binary.names))
    cells = inside(binary.rules, binary.bests, binary.word_weights(words), total=False)
    return bool(cells[len(words), 0, binary.start] > -np.inf)


def word_chart(grammar: BinaryGrammar, words: Sequence[str]) -> np.ndarray:
    """[width, start, symbol]: whether the symbol derives those words."""
    check_size(len(words), len(grammar.names))
    return group_chart(grammar, grammar.word_weights(words))


def length_chart(grammar: BinaryGrammar, length: int) -> np.ndarray:
    """[width, 1, symbol]: whether the symbol derives any string of that width."""
    check_size(length, len(grammar.names))
    return group_chart(grammar, np.where(grammar.is_input, 0.0, -np.inf)[None], length)


def group_chart(
    grammar: BinaryGrammar, groups: np.ndarray, length: int | None = None
) -> np.ndarray:
    """The chart over `groups` [start, symbol], which is -inf where an input symbol is barred."""
    cells = inside(grammar.rules, grammar.bests, groups, total=False, length=length)
    chart = np.zeros(cells.shape, dtype=np.bool_)
    for width in range(1, len(cells)):  # Only the spans within the sentence are written.
        chart[width, : len(cells) - width] = cells[width, : len(cells) - width] > -np.inf
    return chart
