"""A context-free grammar as its author wrote it."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item", bound=Hashable)

SPACE = "␣"  # the word that stands for one, in a grammar whose words are all single characters


class Symbol(NamedTuple):
    """A word and a category may have the same name, so the name alone won't do."""

    name: str
    terminal: bool


class Rule(NamedTuple):
    left: str
    right: tuple[Symbol, ...]
    weight: float  # its probability, or 1 in a plain CFG


@dataclass(frozen=True, eq=False)
class Grammar:
    start: str
    rules: tuple[Rule, ...]
    # The labels that have no rule, each with the place where it is first used.
    undefined: Mapping[str, str] = field(default_factory=dict)
    # In a grammar that we made: the label that a tree shows for each symbol, or None to hide it.
    shown: Mapping[str, str | None] = field(default_factory=dict)

    def label(self, name: str) -> str | None:
        return self.shown.get(name, name)

    def meant_by(self, label: str) -> str | None:
        """The defined label that an undefined one may be a slip for."""
        defined = {rule.left.casefold(): rule.left for rule in self.rules}
        close = difflib.get_close_matches(label.casefold()[:100], defined, n=1, cutoff=0.7)
        return defined[close[0]] if close else None

    def missing_rule(self, label: str) -> str:
        """A message about an undefined label, with the label that may have been meant."""
        usual = "a word needs quotes; an empty rule, nothing at all"
        hint = f"did you mean {meant}?" if (meant := self.meant_by(label)) else usual
        return f"{self.undefined[label]}: {label} has no rule ({hint})"

    @cached_property
    def terminals(self) -> tuple[str, ...]:
        """The words, sorted."""
        words = {name for rule in self.rules for name, terminal in rule.right if terminal}
        return tuple(sorted(words))

    @cached_property
    def reads_characters(self) -> bool:
        return SPACE in self.terminals and all(len(word) == 1 for word in self.terminals)

    def spelled(self, sentence: Any) -> Any:
        """The sentence's characters, if the grammar reads characters; else the sentence itself.

        Text that has `SPACE` in it is spelled out already, with gaps between its characters.
        """
        if not self.reads_characters or not isinstance(sentence, Sequence) or SPACE in sentence:
            return sentence
        return [SPACE if character == " " else character for character in sentence]

    @property
    def is_probabilistic(self) -> bool:
        return any(rule.weight != 1 for rule in self.rules)

    @property
    def probabilistic(self) -> "Grammar":
        """A PCFG as it is; a plain CFG with each label's rules equally likely."""
        return self if self.is_probabilistic else self.reweighted([1.0] * len(self.rules))

    def reweighted(self, counts: Collection[float]) -> "Grammar":
        """Each rule gets its share of its label's count. A label without any stays as it is."""
        totals: dict[str, float] = defaultdict(float)
        for rule, count in zip(self.rules, counts, strict=True):
            totals[rule.left] += count
        rules = (
            rule._replace(weight=float(count / totals[rule.left])) if totals[rule.left] else rule
            for rule, count in zip(self.rules, counts, strict=True)
        )
        return replace(self, rules=tuple(rules))

    @cached_property
    def useful_rules(self) -> tuple[Rule, ...]:
        """The rules that occur in some tree."""
        rules = [rule for rule in self.rules if rule.weight > 0]
        needs = [[name for name, terminal in rule.right if not terminal] for rule in rules]
        productive = derivable(zip((rule.left for rule in rules), needs, strict=True))
        complete = [pair for pair in zip(rules, needs, strict=True) if productive >= set(pair[1])]
        steps_down = {(name, (rule.left,)) for rule, names in complete for name in names}
        reached = derivable([(self.start, ()), *steps_down])
        return tuple(rule for rule, _ in complete if rule.left in reached)


def derivable(clauses: Iterable[tuple[Item, Sequence[Item]]]) -> set[Item]:
    """What follows from clauses (head, body): a head is found once all of its body is."""
    heads, missing, pending = [], [], []
    waiting = defaultdict(list)
    for number, (head, body) in enumerate(clauses):
        heads.append(head)
        missing.append(len(body))
        for item in body:
            waiting[item].append(number)
        if not body:
            pending.append(head)
    found = set()
    while pending:
        if (item := pending.pop()) not in found:
            found.add(item)
            for number in waiting[item]:
                missing[number] -= 1
                if not missing[number]:
                    pending.append(heads[number])
    return found
