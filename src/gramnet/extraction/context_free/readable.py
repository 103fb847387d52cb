"""The learner's rules as a person would write them. No step here changes the language."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from string import ascii_uppercase

from gramnet.errors import InputError
from gramnet.extraction.context_free.categories import START, Rule, is_category
from gramnet.extraction.context_free.rules import size, useful
from gramnet.grammar import rules as written
from gramnet.grammar.rules import Grammar, Symbol

Right = tuple[Symbol, ...]

_SHORTEST_RANGE = 4  # characters in a row, to be shown as 'a'..'d'


def tidied(rules: list[Rule]) -> list[Rule]:
    """Write out categories that save nothing, and gather symbols that are used alike."""
    while True:
        simpler = (new for new in _written_out(rules) if size(new) <= size(rules))
        smaller = (new for new in _gathered(rules) if size(new) < size(rules))
        if (found := next(simpler, None) or next(smaller, None)) is None:
            return rules
        rules = found


def _written_out(rules: list[Rule]) -> Iterator[list[Rule]]:
    """For each category that doesn't use itself, the rules with its right sides in its place."""
    for category in dict(rules):
        own = [right for left, right in rules if left == category]
        others = [(left, right) for left, right in rules if left != category]
        if category == START:
            if len(own) == 1 and len(own[0]) == 1 and is_category(own[0]):  # only another name
                yield [(a.replace(own[0], START), b.replace(own[0], START)) for a, b in others]
        elif category not in "".join(own):
            is_class = len(own) > 1 and not any(len(r) > 1 or is_category(r) for r in own)
            copies = sum(len(own) ** right.count(category) for _, right in others)
            if not is_class and copies <= size(rules):
                new = [
                    (left, "".join(parts))
                    for left, right in others
                    for parts in product(*(own if part == category else [part] for part in right))
                ]
                yield [rule for rule in dict.fromkeys(new) if rule[0] != rule[1]]


def _gathered(rules: list[Rule]) -> Iterator[list[Rule]]:
    """For each set of symbols that some rules differ in alone, the rules with a class for it."""
    slots = defaultdict(set)
    for left, right in rules:
        for place, part in enumerate(right):
            if not is_category(part):
                slots[left, right[:place], right[place + 1 :]].add(part)
    name = chr(ord(max(dict(rules))) + 1)
    for symbols in dict.fromkeys(tuple(sorted(s)) for s in slots.values() if len(s) > 1):
        new = dict.fromkeys(rules)
        for left, before, after in slots:
            if (family := {(left, before + s + after) for s in symbols}) <= new.keys():
                new = {rule: None for rule in new if rule not in family}
                new[left, before + name + after] = None
        yield [*new, *((name, symbol) for symbol in symbols)]


def named(rules: list[Rule], alphabet: Sequence[str]) -> Grammar:
    """Over the user's symbols. Categories are S, A, B and so on, in order of first use."""

    def order(right: str) -> tuple[int, list[tuple[bool, str]]]:
        return len(right), [(is_category(p), "" if is_category(p) else word(p)) for p in right]

    def word(part: str) -> str:
        return alphabet[ord(part)]

    letters, rules = ascii_uppercase.replace("S", ""), useful(rules)
    names, queue, found = {START: "S"}, [START], []
    for category in queue:
        for right in sorted((right for left, right in rules if left == category), key=order):
            for part in filter(is_category, right):
                if part not in names:
                    turn, letter = divmod(len(names) - 1, len(letters))
                    names[part] = f"{letters[letter]}{turn + 1 if turn else ''}"
                    queue.append(part)
            parts = (Symbol(names.get(p) or word(p), not is_category(p)) for p in right)
            found.append(written.Rule(names[category], tuple(parts), 1))
    return Grammar("S", tuple(found))


def by_category(grammar: Grammar) -> dict[str, list[Right]]:
    found = defaultdict(list)
    for rule in grammar.rules:
        found[rule.left].append(rule.right)
    return found


def as_text(rights: Sequence[Right]) -> str:
    """Alternatives in NLTK's format, which has no escapes."""

    def quoted(word: str) -> str:
        if ("'" in word and '"' in word) or word.splitlines() != [word]:
            raise InputError(f"NLTK's text format can't hold the symbol {word!r}: pickle .grammar")
        return f'"{word}"' if "'" in word else f"'{word}'"

    return " | ".join(" ".join(quoted(n) if word else n for n, word in right) for right in rights)


def for_people(category: str, rights: Sequence[Right]) -> str:
    """Alternatives with X+ for one or more, X* for any number, and 'a'..'z' for a range."""
    me = Symbol(category, False)
    first = [right[1:] for right in rights if right[:1] == (me,)]  # what follows in A -> A ...
    last = [right[:-1] for right in rights if right[-1:] == (me,)]
    rest = [right for right in rights if me not in right[:1] + right[-1:]]
    if not rest or not (first or last):
        return _alternatives(rights)
    if [(me,)] == first == last or (set(first or last) == set(rest) and not (first and last)):
        solid = [right for right in rest if right]
        return f"{_grouped(rest)}+" if solid == rest or not solid else f"{_grouped(solid)}*"
    if not last:
        return f"{_grouped(rest, bare=True)} {_grouped(first)}*"
    if not first:
        return f"{_grouped(last)}* {_grouped(rest, bare=True)}"
    if len(rest) == 1 and len(rights) == 2:  # a list with a separator, A -> A ',' A
        return f"{_alternatives(rest)} {_grouped([first[0][:-1] + rest[0]])}*"
    return _alternatives(rights)


def _grouped(rights: Sequence[Right], bare: bool = False) -> str:
    is_one = len(rights) == 1 and (bare or len(rights[0]) == 1)
    return _alternatives(rights) if is_one else f"({_alternatives(rights)})"


def _alternatives(rights: Sequence[Right]) -> str:
    def run(item: tuple[int, Right]) -> object:
        """The same for letters or digits that follow each other."""
        place, right = item
        is_letter = len(right) == 1 and right[0].terminal and len(right[0].name) == 1
        return ord(right[0].name) - place if is_letter and right[0].name.isalnum() else item

    shown = []
    for _, group in groupby(enumerate(rights), run):
        texts = [" ".join(repr(n) if word else n for n, word in r) or "ε" for _, r in group]
        shown += [f"{texts[0]}..{texts[-1]}"] if len(texts) >= _SHORTEST_RANGE else texts
    return " | ".join(shown)
