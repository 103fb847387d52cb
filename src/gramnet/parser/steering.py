"""Preferences, compiled into a grammar so that they are biases and couplings on its constituents.

Each label is split by its *state*: whether it is empty, the classes of its head word, and the
patterns that it matches. Where a preference's pattern is matched, a *flag* node stands between the
constituent and its children. The weights stay as they were, and every tree has one split tree.

No user's label has a space, so ours do. A flag is labelled as in "NP flag 3", so that no two nodes
over one span have the same label. A learned parser's repeated labels are numbered likewise.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, chain, count, product
from typing import NamedTuple

from gramnet.chart.rules import Span
from gramnet.errors import InputError
from gramnet.grammar.binary import BinaryGrammar, binary_form
from gramnet.grammar.rules import Grammar, Rule, Symbol, derivable
from gramnet.grammar.trees import Tree
from gramnet.parser.preferences import Pattern, Preference, Preferences, folded
from gramnet.parser.request import Request
from gramnet.parser.results import Applied, Parse, Reading

Right = tuple[Symbol, ...]
_Head = tuple[int, frozenset[frozenset[str]]]  # a child's rank as the head, and its state's `head`


class _State(NamedTuple):
    head: frozenset[frozenset[str]]  # the patterns' sets of words that hold its head word
    matches: frozenset[Pattern]
    is_empty: bool = False


_EMPTY = _State(frozenset(), frozenset(), is_empty=True)


class _Side(NamedTuple):
    """A preference's pattern, or one of its two, under every value of its variables."""

    patterns: frozenset[Pattern]
    is_paired: bool  # Its flags then differ by which of the patterns a constituent matches.


class Steering:
    """`grammar` is the split one. `labels` are those that preferences may name."""

    def __init__(self, grammar: Grammar, preferences: Preferences, labels: Collection[str]) -> None:
        self._preferences = preferences
        stated = preferences.patterns(labels)
        sides = [
            [
                _Side(tops, len(ways[0]) == 2 and len(tops) > 1)
                for tops in map(frozenset, zip(*ways, strict=True))
            ]
            for ways in stated
        ]
        splitter = _Splitter(grammar, list(chain(*sides)), preferences.head_order)
        self.grammar, self._flag_of = splitter.split(), splitter.flag_of
        # For each preference, the ways in which it applies: each is a flag, or two in order.
        # A constituent has at most one flag of a side, so nothing is counted twice.
        self._ways: list[list[tuple[str, ...]]] = [
            [
                tuple(flag for _, flag in flags)
                for flags in product(*(splitter.flags[side].items() for side in own))
                if not set(ways).isdisjoint(product(*(met for met, _ in flags)))
            ]
            for ways, own in zip(stated, sides, strict=True)
        ]

    def binary(self, watched: frozenset[str] = frozenset()) -> BinaryGrammar:
        """The form that watches the flags, and those labels too."""
        return binary_form(self.grammar, watched.union(self._flag_of))

    def check_all_can_apply(self) -> None:
        """Refuse a preference that applies to no tree of the grammar."""
        rules, shown = self.grammar.useful_rules, self.grammar.shown
        links = [(r.left, [name]) for r in rules for name, terminal in r.right if not terminal]
        flagged = [(self._flag_of.get(shown[rule.left] or ""), rule.left) for rule in rules]
        above = {  # the symbols that can be each flag, or stand over it
            flag: derivable([*links, *((name, []) for own, name in flagged if own == flag)])
            for flag in {flag for ways in self._ways for way in ways for flag in way}
        }

        def is_possible(first: str, second: str | None = None) -> bool:
            """Whether some tree has the flag, or some rule has the one before the other."""
            if second is None or not (above[first] and above[second]):
                return second is None and bool(above[first])
            for _, right, _ in rules:
                place = next((n for n, s in enumerate(right) if s.name in above[first]), len(right))
                if any(symbol.name in above[second] for symbol in right[place + 1 :]):
                    return True
            return False

        for preference, ways in zip(self._preferences.stated, self._ways, strict=True):
            if not any(is_possible(*way) for way in ways):
                raise InputError(
                    f"{preference.place}: it can never apply, since no tree of the grammar has "
                    "that pattern; check its words, its children, and which child is the head"
                )

    def request(self, request: Request, possible: Iterable[Span]) -> Request:
        """With the biases and couplings that the preferences come to, among a sentence's spans."""
        biases, couplings = (
            defaultdict(float, request.biases),
            defaultdict(float, request.couplings),
        )
        for (_, strength, *_), spans in self._places(possible):
            if len(spans) == 1:
                biases[spans[0]] += strength
            else:
                couplings[spans[0], spans[1]] += strength
        return request._replace(biases=dict(biases), couplings=dict(couplings))

    def unflagged(self, parse: Parse) -> Parse:
        """The result in the user's labels, with the preferences that its tree meets."""
        if parse.tree is None:
            return parse
        tree, applied = self._plain(parse.tree), []
        head_word = cache(partial(self._head_word, tree))
        for (name, strength, *_), at in self._places(
            {s for s in parse.tree.spans() if s[1] < s[2]}
        ):
            spans = tuple((_own(label), start, end) for label, start, end in at)
            applied.append(Applied(name, strength, spans, tuple(map(head_word, spans))))
        return replace(
            parse,
            tree=tree,
            readings=tuple(Reading(self._plain(tree), share) for tree, share in parse.readings),
            marginals=parse.marginals and tuple(m for m in parse.marginals if " " not in m.label),
            applied=tuple(applied),
        )

    def _head_word(self, node: Tree | str, span: Span) -> str:
        """Go down to the constituent, and from there by its head children."""
        start, is_inside = 0, False
        while isinstance(node, Tree):
            sizes = [len(x.words()) if isinstance(x, Tree) else 1 for x in node.children]
            ends = list(accumulate(sizes, initial=start))
            if is_inside := is_inside or (node.label, start, ends[-1]) == span:
                labels = [x.label if isinstance(x, Tree) else None for x in node.children]
                order = self._preferences.head_order(node.label, labels)
                place = next(at for at in order if sizes[at])
            else:
                place = bisect_right(ends, span[1]) - 1
            node, start = node.children[place], ends[place]
        return node

    def _places(self, spans: Iterable[Span]) -> list[tuple[Preference, tuple[Span, ...]]]:
        """Each preference, with each flag or pair of flags that it applies to."""
        by_flag = defaultdict(list)
        for span in sorted(spans):
            by_flag[self._flag_of.get(span[0])].append(span)
        return [
            (preference, at)
            for preference, ways in zip(self._preferences.stated, self._ways, strict=True)
            for way in ways
            for at in product(*(by_flag[flag] for flag in way))
            if len(at) == 1 or at[0][2] <= at[1][1]
        ]

    def _plain(self, tree: Tree) -> Tree:
        """Without the flags, and with the user's labels."""
        children: list[list] = [[]]  # of each constituent that is still open
        for event, text in tree.walk():
            if event == "open":
                children.append([])
            elif event == "word":
                children[-1].append(text)
            else:
                below = children.pop()
                children[-1] += below if text in self._flag_of else [Tree(_own(text), (*below,))]
        return children[0][0]


class _Splitter:
    """Makes the split grammar. A *variant* is the symbol for one label in one state."""

    def __init__(
        self,
        grammar: Grammar,
        sides: list[_Side],
        head_order: Callable[[str, Sequence[str | None]], list[int]],
    ) -> None:
        self._grammar, self._head_order = grammar, cache(head_order)
        names = (f"flag {number}" for number in count())
        # Each side's flags, by the patterns that they stand for. They are named as they are met.
        self.flags: dict[_Side, dict[frozenset[Pattern], str]] = {
            side: defaultdict(names.__next__) for side in sides
        }
        parts = {part for side in sides for top in side.patterns for part in top.parts()}
        self._patterns = defaultdict(list)  # by label
        for part in parts:
            self._patterns[part.label].append(part)
        self._classes = {part.heads for part in parts if part.heads}
        self._variants: dict[Symbol, dict[_State, Symbol]] = defaultdict(dict)
        self.flag_of: dict[str, str] = {}  # by a flag node's label
        self._shown: dict[str, str | None] = {}
        self._rules: list[Rule] = []
        self._unions: dict[tuple[Right, ...], Right] = {}
        self._bodies: dict[Symbol, str] = {}  # of a variant: the symbol under its flags

    def split(self) -> Grammar:
        for word in self._grammar.terminals:
            head = frozenset(words for words in self._classes if folded(word) in words)
            bare = (p for p in self._patterns[None] if not p.children)
            self._variants[Symbol(word, True)][_state(head, bare)] = Symbol(word, True)
        rules = self._grammar.useful_rules
        sizes: dict[Rule, list[int]] = {}
        made: dict[Rule, list[Rule]] = {}
        while True:  # A rule is split again whenever one of its children has gained a state.
            known = len(self._bodies)
            for rule in rules:
                if sizes.get(rule) != (size := [len(self._variants[s]) for s in rule.right]):
                    sizes[rule], made[rule] = size, self._split_rule(rule)
            if known == len(self._bodies):
                break
        roots = self._variants[Symbol(self._grammar.start, False)].values()
        start = self._symbol(None, [(root,) for root in roots]).name
        every = (*(rule for split in made.values() for rule in split), *self._rules)
        return Grammar(start, every, shown=self._shown)

    def _split_rule(self, rule: Rule) -> list[Rule]:
        """A rule for each state that the parent can get from its children's variants.

        It goes along the children. Each *path* keeps the best head so far, and how many of each
        pattern's children are matched.
        """
        label = self._label(rule.left)
        labels = tuple(None if terminal else self._label(x) for x, terminal in rule.right)
        present = {None, *labels}
        patterns = self._patterns[label] + self._patterns[None] if label else []
        patterns = [p for p in patterns if all(child.label in present for child in p.children)]
        wanted = {child for pattern in patterns for child in pattern.children}
        # The head is the best child that has words. These are the places where it can be.
        heads = []
        for place in self._head_order(label, labels) if label else range(len(labels)):
            heads.append(place)
            if _EMPTY not in self._variants[rule.right[place]]:
                break
        no_head: _Head = len(heads), frozenset()
        paths: dict[tuple[_Head, tuple[int, ...]], Right] = {(no_head, (0,) * len(patterns)): ()}
        for place, child in enumerate(rule.right):
            # The child's variants, by as much of their state as matters here.
            kinds: dict[tuple[_Head, frozenset], list[Right]] = defaultdict(list)
            for state, variant in self._variants[child].items():
                can_head = place in heads and not state.is_empty
                own = (heads.index(place), state.head) if can_head else no_head
                kinds[own, state.matches & wanted].append((variant,))
            longer = defaultdict(list)
            for ((head, done), right), (own, matches) in product(paths.items(), kinds):
                steps = zip(patterns, done, strict=True)
                done = tuple(n + (not matches.isdisjoint(p.children[n : n + 1])) for p, n in steps)
                longer[min(head, own), done].append(right + self._union(kinds[own, matches]))
            paths = {key: self._union(rights) for key, rights in longer.items()}
        split = []
        for (head, done), right in paths.items():
            whole = (p for p, n in zip(patterns, done, strict=True) if n == len(p.children))
            state = _EMPTY if head == no_head else _state(head[1], whole)
            split.append(Rule(self._body(rule.left, state), right, rule.weight))
        return split

    def _body(self, name: str, state: _State) -> str:
        """The symbol that takes the rules of a label in a state: itself, or its lowest flag."""
        variants = self._variants[Symbol(name, False)]
        if state not in variants:
            own, flags = self._grammar.label(name), {}
            for side, known in self.flags.items():
                if met := side.patterns & state.matches:
                    flag = known[met if side.is_paired else side.patterns]
                    flags[f"{own} {flag}"] = flag
            self.flag_of |= flags
            lowest, *others = *flags, own
            body = top = self._symbol(lowest, [])
            for label in others:
                top = self._symbol(label, [(top,)])
            variants[state], self._bodies[top] = top, body.name
        return self._bodies[variants[state]]

    def _label(self, name: str) -> str | None:
        label = self._grammar.label(name)
        return label and _own(label)

    def _union(self, rights: list[Right]) -> Right:
        """One right side that derives just what these do."""
        if (key := tuple(rights)) not in self._unions:
            self._unions[key] = rights[0] if len(rights) == 1 else (self._symbol(None, rights),)
        return self._unions[key]

    def _symbol(self, label: str | None, rights: list[Right]) -> Symbol:
        name = f"{label or 'part'} {len(self._shown)}"
        self._shown[name] = label
        self._rules += [Rule(name, right, 1.0) for right in rights]
        return Symbol(name, False)


def _state(head: frozenset[frozenset[str]], patterns: Iterable[Pattern]) -> _State:
    """Of the `patterns`, which fit the label and the children, those that fit the head match."""
    return _State(head, frozenset(p for p in patterns if p.heads is None or p.heads in head))


def _own(label: str) -> str:
    """The label as the user wrote it."""
    return label.partition(" ")[0]
