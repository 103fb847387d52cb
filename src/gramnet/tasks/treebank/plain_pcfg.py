"""The baseline: a treebank's plain PCFG, with each rule as likely as it is frequent."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from gramnet.grammar.rules import Grammar, Rule, Symbol
from gramnet.grammar.trees import Tree
from gramnet.parser.chains import Sampling
from gramnet.parser.parser import Parser
from gramnet.parser.request import MAX_WORDS
from gramnet.tasks.treebank.bracketing import ROOT_LABELS, TOP, Bracketing

UNKNOWN_WORD = "<unk>"


def plain_pcfg(trees: Sequence[Bracketing]) -> Grammar:
    """A tag gives `<unk>` as often as it gives words that occur only once."""
    roots = [tree.tree() for tree in trees]
    start = _start(roots)
    counts: Counter[tuple[str, tuple[Symbol, ...]]] = Counter()
    counts.update((start, (Symbol(root.label, False),)) for root in roots if root.label != start)
    frequency = Counter(word for tree in trees for word in tree.words)
    pending = roots[::-1]
    while pending:
        label, children = pending.pop()
        if isinstance(word := children[0], str):
            # NLTK's format has no escapes, and any space parts two words.
            is_quotable = not ("'" in word and '"' in word) and word.split() == [word]
            spellings = [word] if is_quotable else []
            if frequency[word] == 1 or not is_quotable:
                spellings.append(UNKNOWN_WORD)
            counts.update((label, (Symbol(text, True),)) for text in spellings)
        else:
            subtrees = [child for child in children if not isinstance(child, str)]
            counts[label, tuple(Symbol(child.label, False) for child in subtrees)] += 1
            pending += subtrees
    ordered = sorted(counts, key=lambda rule: (rule[0] != start, rule[0], -counts[rule]))
    rules = tuple(Rule(left, right, 1.0) for left, right in ordered)
    return Grammar(start, rules).reweighted([counts[rule] for rule in ordered])


def _start(roots: Sequence[Tree]) -> str:
    """The trees' own root if they share one, and else a label that stands inside none of them."""
    first = roots[0].label
    if first in ROOT_LABELS and all(root.label == first for root in roots):
        return first
    return _unused(TOP, {label for root in roots for label, _, _ in root.spans()[:-1]})


def pcfg_trees(grammar: Grammar, sentences: Sequence[Sequence[str]]) -> list[Bracketing | None]:
    """The plain PCFG's likeliest trees, from words alone. None past a written grammar's limit."""
    known = set(grammar.terminals)
    rows = [row for row, words in enumerate(sentences) if len(words) <= MAX_WORDS]
    spelled = [[word if word in known else UNKNOWN_WORD for word in sentences[row]] for row in rows]
    trees: list[Bracketing | None] = [None] * len(sentences)
    for row, parse in zip(rows, Parser(grammar, False, Sampling()).parse_all(spelled), strict=True):
        if parse.tree:  # Whatever the start symbol is called, it is no bracket to be scored.
            flat = Bracketing.of(parse.tree._replace(label=TOP))
            trees[row] = flat._replace(words=tuple(sentences[row]))
    return trees


def nltk_text(grammar: Grammar) -> str:
    """What `nltk.PCFG.fromstring` reads. Comments list the labels that it needs spelled out."""
    names = _nltk_names(rule.left for rule in grammar.rules)
    lines = [f"# A treebank's plain PCFG. Write {UNKNOWN_WORD} for a word that it lacks."]
    lines += [f"# {name} is the label {label} ." for label, name in names.items() if name != label]
    for left, right, weight in grammar.rules:
        symbols = " ".join(_quoted(name) if terminal else names[name] for name, terminal in right)
        probability = np.format_float_positional(weight, trim="0")  # NLTK reads no exponent.
        lines.append(f"{names[left]} -> {symbols} [{probability}]")
    return "\n".join(lines) + "\n"


def _nltk_names(labels: Iterable[str]) -> dict[str, str]:
    """`PRP$` becomes `PRP_DOLLAR_SIGN`, `,` becomes `COMMA`, and `-LRB-` becomes `LRB`."""
    names = {label: label for label in labels}
    taken = set(names)
    for label in names:
        if not re.fullmatch(r"\w[\w-]*", label):
            pieces = re.findall(r"\w+|\W", label.strip("-") or label)
            spelled = (p if re.match(r"\w", p) else unicodedata.name(p, "SIGN") for p in pieces)
            names[label] = _unused(re.sub(r"\W", "_", "_".join(spelled)), taken)
            taken.add(names[label])
    return names


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _quoted(word: str) -> str:
    return f'"{word}"' if "'" in word else f"'{word}'"
