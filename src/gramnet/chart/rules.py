"""Numbered rules as a chart reads them, and the derivations that it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

NONE = -1  # in place of a right child, a rule or a symbol


class Node(NamedTuple):
    """A main unit that is on, and the rule of the binder that expands it: NONE over a word."""

    symbol: int
    start: int
    end: int
    rule: int


Derivation = list[Node]  # a parent before its children, and the left child before the right


class Grouped(NamedTuple):
    """The rules of key k are `rules[first[k] : first[k + 1]]`."""

    rules: np.ndarray
    first: np.ndarray


@dataclass(frozen=True, eq=False)
class Rules:
    """Rules of one or two children over the symbols 0, 1, ... The unary ones form no cycle."""

    symbols: int
    start: int
    table: np.ndarray  # [rules, 3] int64: parent, left child, right child or NONE

    @cached_property
    def is_unary(self) -> np.ndarray:
        return self.table[:, 2] == NONE

    @cached_property
    def heights(self) -> np.ndarray:
        """[symbols]: the longest chain of unary rules below each."""
        parents, children, _ = self.table[self.is_unary].T
        heights = np.zeros(self.symbols, dtype=np.int64)
        while len(parents):
            heights[parents] += 1
            deeper = np.isin(children, parents, kind="table")
            if deeper.all():
                raise ValueError("the unary rules form a cycle")
            parents, children = parents[deeper], children[deeper]
        return heights

    @cached_property
    def unary(self) -> np.ndarray:
        """The unary rules, each after those of its child."""
        rules = np.flatnonzero(self.is_unary)
        return rules[np.argsort(self.heights[self.table[rules, 0]], kind="stable")]

    @cached_property
    def is_wide(self) -> np.ndarray:
        """[symbols]: whether each could span more than one word."""
        wide = np.zeros(self.symbols, dtype=np.bool_)
        wide[self.table[~self.is_unary, 0]] = True
        parents, children, _ = self.table[self.is_unary].T
        while (fresh := wide[children] & ~wide[parents]).any():
            wide[parents[fresh]] = True
        return wide

    @cached_property
    def by_parent(self) -> Grouped:
        return grouped(np.arange(len(self.table)), self.table[:, 0], self.symbols)

    @cached_property
    def by_left_child(self) -> Grouped:
        """The binary rules, under the key 2 * left, plus 1 if the right child is never wide."""
        rules = np.flatnonzero(~self.is_unary)
        _, left, right = self.table[rules].T
        return grouped(rules, 2 * left + ~self.is_wide[right], 2 * self.symbols)


def grouped(rules: np.ndarray, keys: np.ndarray, count: int) -> Grouped:
    first = np.concatenate([[0], np.bincount(keys, minlength=count).cumsum()])
    return Grouped(rules[np.argsort(keys, kind="stable")], first)
