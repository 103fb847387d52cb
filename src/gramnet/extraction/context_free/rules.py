"""The learner's rules as a grammar: its strings, its size, and the rules that it can spare."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import filterfalse

import numpy as np

from gramnet.extraction.budget import Budget
from gramnet.extraction.context_free.categories import START, Rule, is_category
from gramnet.grammar import rules as written
from gramnet.grammar.language import StringDrawer, recognises


def as_grammar(rules: Iterable[Rule], start: str = START) -> written.Grammar:
    """For the chart. Its words and labels are the learner's characters.

    A category's rules are equally likely, and its single symbols count as one rule. Among all
    trees alike, nearly every one would be a long word over the largest class.
    """
    rules = list(rules)
    kinds = [(left, right if right[1:] or is_category(right) else "") for left, right in rules]
    alike, options = Counter(kinds), Counter(left for left, _ in set(kinds))
    found = (
        written.Rule(
            left,
            tuple(written.Symbol(part, not is_category(part)) for part in right),
            1 / (alike[kind] * options[left]),
        )
        for (left, right), kind in zip(rules, kinds, strict=True)
    )
    return written.Grammar(start, tuple(found))


def drawn(rules: list[Rule], lengths: range, count: int, rng: np.random.Generator) -> list[str]:
    """Random strings, spread evenly over those of the lengths that have any, without copies."""
    if not rules:
        return []
    strings = StringDrawer(as_grammar(rules), lengths[-1]).sample(count, lengths, rng)
    return list(dict.fromkeys(map("".join, strings)))


def deriver(rules: Iterable[Rule], start: str = START) -> Callable[[str], bool]:
    """A function that says whether the rules derive a string."""
    return _deriver(tuple(rules), start)


@lru_cache(maxsize=128)  # Most rounds end in rules that an earlier one had.
def _deriver(rules: tuple[Rule, ...], start: str) -> Callable[[str], bool]:
    grammar = as_grammar(rules, start)
    return cache(lambda string: bool(grammar.useful_rules) and recognises(grammar, string))


def useful(rules: Iterable[Rule]) -> list[Rule]:
    """Those that occur in some tree."""
    kept = as_grammar(rules).useful_rules
    return [(rule.left, "".join(symbol.name for symbol in rule.right)) for rule in kept]


def size(rules: Iterable[Rule]) -> int:
    """In symbols, on both sides."""
    return sum(1 + len(right) for _, right in rules)


def pruned(rules: list[Rule], strings: Iterable[str], most_lost: int, budget: Budget) -> list[Rule]:
    """Without each rule that at most `most_lost` of these strings need, the longest rule first."""
    copies = Counter(strings)
    derived = list(filter(deriver(rules), copies))
    for rule in sorted(rules, key=lambda rule: -len(rule[1])):
        budget.check()
        others = [other for other in rules if other != rule]
        # Only a string that has the rule's symbols can need it.
        symbols, lost = set(filterfalse(is_category, rule[1])), Counter[str]()
        for string in filterfalse(deriver(others), filter(symbols.issubset, derived)):
            lost[string] = copies[string]
            if lost.total() > most_lost:
                break
        else:
            rules, derived = others, [string for string in derived if string not in lost]
    return useful(rules)
