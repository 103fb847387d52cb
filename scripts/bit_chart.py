"""A grammar as a quick function of many strings, so that timings are the learner's own."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from gramnet.chart.rules import NONE
from gramnet.grammar.binary import binary_form
from gramnet.grammar.language import recognises
from gramnet.grammar.rules import Grammar
from gramnet.kernels import kernel

_LONGEST = 62  # A span's possible ends are the bits of one integer.


def as_function(grammar: Grammar) -> Callable[[Sequence[Sequence[str]]], np.ndarray]:
    binary = binary_form(grammar)
    numbers = {word: number for number, word in enumerate(grammar.terminals)}
    lexicon = np.zeros((len(numbers), binary.rules.symbols), np.int64)
    for word, entry in binary.lexicon.items():
        lexicon[numbers[word], list(entry)] = 1
    table = binary.rules.table
    rules = table[table[:, 2] == NONE], table[table[:, 2] != NONE]

    def accepts(strings: Sequence[Sequence[str]]) -> np.ndarray:
        words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(strings)), np.int64)
        lengths = np.fromiter(map(len, strings), np.int64)
        found = _accepted(words, lengths, lexicon, *rules, binary.rules.start)
        for row in np.flatnonzero((lengths == 0) | (lengths > _LONGEST)):
            found[row] = recognises(grammar, strings[row])
        return found

    return accepts


@kernel
def _accepted(
    words: np.ndarray,
    lengths: np.ndarray,
    lexicon: np.ndarray,
    unary: np.ndarray,
    binary: np.ndarray,
    top: int,
) -> np.ndarray:
    found, first = np.zeros(len(lengths), np.bool_), 0
    ends = np.zeros((_LONGEST + 1, lexicon.shape[1]), np.int64)  # [start, symbol]
    for row, length in enumerate(lengths):
        first += length
        if not 0 < length <= _LONGEST:
            continue
        ends[length] = 0
        for start in range(length - 1, -1, -1):
            here, reached = ends[start], 1 << (start + 1)
            for symbol in range(len(here)):
                here[symbol] = lexicon[words[first - length + start], symbol] * reached
            for end in range(start + 1, length + 1):
                bit = changed = reached & (1 << end)
                while changed:
                    changed = 0
                    for rule in range(len(unary)):
                        new = here[unary[rule, 1]] & ~here[unary[rule, 0]] & bit
                        here[unary[rule, 0]] |= new
                        changed |= new
                for rule in range(len(binary) if bit else 0):
                    if here[binary[rule, 1]] & bit:
                        here[binary[rule, 0]] |= ends[end, binary[rule, 2]]
                        reached |= ends[end, binary[rule, 2]]
        found[row] = ends[0, top] >> length & 1
    return found
