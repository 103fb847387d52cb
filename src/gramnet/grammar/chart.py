"""The exact chart, for labelling strings and for pruning. It builds no trees."""

from collections.abc import Sequence

import numpy as np

from gramnet.errors import InputError
from gramnet.grammar.binary import BinaryGrammar
from gramnet.grammar.rules import Grammar
from gramnet.kernels import kernel

MAX_CHART_ENTRIES = 500_000_000


def recognises(grammar: Grammar, words: Sequence[str]) -> bool:
    binary = grammar.binary
    if not len(words):
        return binary.empty_tree is not None
    return bool(word_chart(binary, words)[len(words), 0, binary.start])


def word_chart(grammar: BinaryGrammar, words: Sequence[str]) -> np.ndarray:
    """[width, start, symbol]: whether the symbol derives those words."""
    return category_chart(grammar, grammar.categories(words), len(words))


def length_chart(grammar: BinaryGrammar, length: int) -> np.ndarray:
    """[width, 1, symbol]: whether the symbol derives any string of that width."""
    return category_chart(grammar, grammar.is_input[None], length)


def category_chart(grammar: BinaryGrammar, groups: np.ndarray, length: int) -> np.ndarray:
    """The chart over `groups` [start, symbol]: the input symbols allowed at each position."""
    if length**2 * len(grammar.names) > MAX_CHART_ENTRIES:
        raise InputError(
            f"a chart of {len(grammar.names):,} symbols over {length} words "
            f"would pass the limit of {MAX_CHART_ENTRIES:,} entries"
        )
    chart = np.zeros((length + 1, *groups.shape), dtype=np.bool_)
    chart[1] = groups
    _fill(chart, *grammar.by_left_child, grammar.unary)
    return chart


@kernel
def _fill(chart: np.ndarray, binary: np.ndarray, first: np.ndarray, unary: np.ndarray) -> None:
    """CKY. In a chart with one column, that column stands for every start."""
    length, columns = chart.shape[0] - 1, chart.shape[1]
    # The symbols of each cell that can be a left child, cell after cell.
    lefts = [0 for _ in range(0)]
    bounds = np.zeros((length + 1, columns, 2), dtype=np.int64)
    for width in range(1, length + 1):
        for start in range(min(columns, length - width + 1)):
            cell = chart[width, start]
            for split in range(1, width):
                right = chart[width - split, min(start + split, columns - 1)]
                for entry in range(bounds[split, start, 0], bounds[split, start, 1]):
                    for row in range(first[lefts[entry]], first[lefts[entry] + 1]):
                        if right[binary[row, 2]]:
                            cell[binary[row, 0]] = True
            for row in range(len(unary)):
                if cell[unary[row, 1]]:
                    cell[unary[row, 0]] = True
            bounds[width, start, 0] = len(lefts)
            for symbol in range(len(cell)):
                if cell[symbol] and first[symbol] < first[symbol + 1]:
                    lefts.append(symbol)
            bounds[width, start, 1] = len(lefts)
