"""A PCFG read off a treebank with NLTK, tags as words, and a plain NumPy chart for it."""

import re
from collections.abc import Sequence
from pathlib import Path

import nltk
import numpy as np

START = "ROOT"


def tag_trees(folder: Path) -> list[nltk.Tree]:
    """One tree a line. Function tags and empty elements go, and unary cycles stay."""

    def cleaned(tree: nltk.Tree) -> nltk.Tree | str | None:
        if isinstance(tree[0], str):
            return None if tree.label() == "-NONE-" else tree.label()
        children = [child for child in map(cleaned, tree) if child is not None]
        return nltk.Tree(re.split("[-=]", tree.label())[0] or START, children) if children else None

    lines = (line for path in sorted(folder.iterdir()) for line in path.read_text().splitlines())
    return list(filter(None, (cleaned(nltk.Tree.fromstring(x)) for x in lines if x.strip())))


def read_pcfg(folder: Path) -> nltk.PCFG:
    productions = [rule for tree in tag_trees(folder) for rule in tree.productions()]
    return nltk.induce_pcfg(nltk.Nonterminal(START), productions)


class NumpyChart:
    """CKY as it is usually written: a loop over spans, with the splits and rules as array axes."""

    def __init__(self, grammar: nltk.PCFG) -> None:
        self.labels = list(dict.fromkeys(rule.lhs() for rule in grammar.productions()))
        self._numbers = numbers = {label: number for number, label in enumerate(self.labels)}
        for rule in grammar.productions():
            for item in rule.rhs():
                numbers.setdefault(item, len(numbers))
        self._start, self._own = numbers[grammar.start()], len(numbers)
        self._unary, binary = np.zeros((self._own, self._own)), []
        for rule in grammar.productions():
            parent, (left, *rest) = numbers[rule.lhs()], (numbers[item] for item in rule.rhs())
            for right in rest[:-1]:  # Long rules share their prefixes.
                if (left, right) not in numbers:
                    numbers[left, right] = len(numbers)
                    binary.append((numbers[left, right], left, right, 1.0))
                left = numbers[left, right]
            if rest:
                binary.append((parent, left, rest[-1], rule.prob()))
            else:
                self._unary[parent, left] = rule.prob()
        *self._rules, self._weights = map(np.array, zip(*sorted(binary), strict=True))
        self._heads, self._first = np.unique(self._rules[0], return_index=True)
        self._best_chains = np.maximum(self._unary, np.eye(self._own))
        for via in range(self._own):
            through = np.outer(self._best_chains[:, via], self._best_chains[via])
            self._best_chains = np.maximum(self._best_chains, through)

    def energy(self, words: Sequence[str]) -> float:
        """Minus the log probability of the likeliest tree; inf without one."""
        with np.errstate(divide="ignore"):
            return float(
                -np.log(self._inside(words, np.maximum, self._best_chains)[0, -1, self._start])
            )

    def log_probability(self, words: Sequence[str]) -> float:
        chains = np.linalg.inv(np.eye(self._own) - self._unary)
        return float(np.log(self._inside(words, np.add, chains)[0, -1, self._start]))

    def marginals(self, words: Sequence[str]) -> dict[tuple[str, int, int], float]:
        """The probability that a tree holds each constituent, once or more."""
        chains = np.linalg.inv(np.eye(self._own) - self._unary)
        inside = self._inside(words, np.add, chains)
        outside, (parent, left, right), found = np.zeros_like(inside), self._rules, {}
        outside[0, -1, self._start] = 1 / inside[0, -1, self._start]
        for width in range(len(words), 0, -1):
            for i, j in enumerate(range(width, len(words) + 1)):
                outside[i, j, : self._own] = outside[i, j, : self._own] @ chains
                # A walk that reaches a label is there chains[label, label] times on average.
                shares = (outside[i, j] * inside[i, j])[: self._own] / chains.diagonal()
                found |= {(str(x), i, j): p for x, p in zip(self.labels, shares, strict=False)}
                above = outside[i, j, parent] * self._weights
                for k in range(i + 1, j):
                    size = inside.shape[2]
                    outside[i, k] += np.bincount(left, above * inside[k, j, right], size)
                    outside[k, j] += np.bincount(right, above * inside[i, k, left], size)
        return found

    def _inside(self, words: Sequence[str], add: np.ufunc, chains: np.ndarray) -> np.ndarray:
        cells, (_, left, right) = (
            np.zeros((len(words), len(words) + 1, len(self._numbers))),
            self._rules,
        )
        for width in range(1, len(words) + 1):
            for i, j in enumerate(range(width, len(words) + 1)):
                cell = cells[i, j]
                if width > 1:
                    terms = cells[i, i + 1 : j].take(left, 1) * cells[i + 1 : j, j].take(right, 1)
                    cell[self._heads] = add.reduceat(add.reduce(terms) * self._weights, self._first)
                elif words[i] in self._numbers:
                    cell[self._numbers[words[i]]] = 1.0
                cell[: self._own] = add.reduce(chains * cell[: self._own], axis=1)
        return cells
