"""The rules as index tensors on a device, made once so that the chart's loops copy nothing."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gramnet.chart.rules import NONE, Rules, grouped

# The kinds of pair. One whose left or right child spans only one word has just one split.
ANY_SPLIT, FIRST_SPLIT, LAST_SPLIT = range(3)


class UnaryLevel(NamedTuple):
    """Unary rules whose children are all finished by the levels before."""

    rules: Tensor
    parent: Tensor  # [rules]
    child: Tensor  # [rules]
    parents: Tensor  # without repeats
    slots: Tensor  # [parents + rules]: the place in `parents` of each parent, then of each rule's


class BinaryChoices(NamedTuple):
    """Each symbol's binary rules, for choosing one of them."""

    rules: Tensor  # by parent, and a spare one at the end
    first: Tensor  # [symbols]
    size: Tensor  # [symbols]
    places: Tensor  # 0, 1, ... up to the largest size


class UnaryChoices(NamedTuple):
    """The options of the parents of unary rules: to stop, or to take one of those rules.

    The first options are the stops, in the order of `parents`, and the rules follow them.
    """

    parents: Tensor  # and a spare one at the end, which stands for all other symbols
    place: Tensor  # [symbols], in `parents`
    rules: Tensor
    children: Tensor  # [rules]
    owner: Tensor  # [options]: the place of the parent that has it
    rule: Tensor  # [options]: NONE for a stop
    onward: Tensor  # [options]: the place that it leads to


class TensorRules:
    """Binary rules with the same two children share a *pair*, which is summed over splits once."""

    def __init__(self, rules: Rules, device: torch.device) -> None:
        self.symbols, self.start, self._device = rules.symbols, rules.start, device
        self.table = self._indices(np.vstack([rules.table, [0, 0, 0]]))
        binary = np.flatnonzero(~rules.is_unary)
        parent, left, right = rules.table[binary].T
        kind = np.select(
            [~rules.is_wide[left], ~rules.is_wide[right]], [FIRST_SPLIT, LAST_SPLIT], ANY_SPLIT
        )
        shape = (3, rules.symbols, rules.symbols)
        keys, pair = np.unique(
            np.ravel_multi_index((kind, left, right), shape), return_inverse=True
        )
        kinds, lefts, rights = np.unravel_index(keys, shape)
        self.kinds: list[int] = np.bincount(kinds, minlength=3).tolist()  # how many pairs of each
        self.binary, self.parent, self.pair = map(self._indices, (binary, parent, pair))
        self.left, self.right = self._indices(lefts), self._indices(rights)
        pair_of_rule = np.zeros(len(rules.table) + 1, dtype=np.int64)
        pair_of_rule[binary] = pair
        self.pair_of_rule = self._indices(pair_of_rule)

        # The same rules as a matrix from a grid of left and right children to the parents.
        rows, row = np.unique(lefts, return_inverse=True)
        columns, column = np.unique(rights, return_inverse=True)
        heads, head = np.unique(parent, return_inverse=True)
        self.rows, self.columns, self.heads = map(self._indices, (rows, columns, heads))
        places = row * len(columns) + column
        self.head, self.place_in_grid = map(self._indices, (head, places))

        self.word_levels = self._levels(rules, rules.is_unary)
        self.wide_levels = self._levels(rules, rules.is_unary & rules.is_wide[rules.table[:, 1]])
        self.binary_choices = self._binary_choices(rules, binary)
        self.unary_choices = self._unary_choices(rules, np.flatnonzero(rules.is_unary))

    def levels(self, width: int) -> list[UnaryLevel]:
        """The unary rules that can stand over so many words, in the order to apply them."""
        return self.word_levels if width == 1 else self.wide_levels

    def _levels(self, rules: Rules, is_chosen: np.ndarray) -> list[UnaryLevel]:
        """The chosen unary rules, by the height of their parents among those rules alone."""
        numbers, table, levels = np.flatnonzero(is_chosen), rules.table[is_chosen], []
        heights = Rules(rules.symbols, rules.start, table).heights[table[:, 0]]
        for height in range(1, heights.max(initial=0) + 1):
            chosen = numbers[heights == height]
            parent, child, _ = rules.table[chosen].T
            parents, slots = np.unique(parent, return_inverse=True)
            slots = np.concatenate([np.arange(len(parents)), slots])
            levels.append(UnaryLevel(*map(self._indices, (chosen, parent, child, parents, slots))))
        return levels

    def _binary_choices(self, rules: Rules, chosen: np.ndarray) -> BinaryChoices:
        ordered, first = grouped(chosen, rules.table[chosen, 0], rules.symbols)
        size = np.diff(first)
        places = np.arange(max(size.max(), 1))
        parts = np.append(ordered, len(rules.table)), first[:-1], size, places
        return BinaryChoices(*map(self._indices, parts))

    def _unary_choices(self, rules: Rules, unary: np.ndarray) -> UnaryChoices:
        parent, child, _ = rules.table[unary].T
        parents = np.append(np.unique(parent), 0)
        place = np.full(rules.symbols, spare := len(parents) - 1)
        place[parents[:-1]] = np.arange(spare)
        owner = np.concatenate([np.arange(len(parents)), place[parent]])
        rule = np.concatenate([np.full(len(parents), NONE), unary])
        onward = np.concatenate([np.full(len(parents), spare), place[child]])
        return UnaryChoices(
            *map(self._indices, (parents, place, unary, child, owner, rule, onward))
        )

    def _indices(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._device)


@lru_cache(maxsize=8)
def tensor_rules(rules: Rules, device: torch.device) -> TensorRules:
    """Kept, since a sampler or a training loop makes many charts of the same rules."""
    with torch.inference_mode(False):  # They may serve a gradient later.
        return TensorRules(rules, device)
