"""Why a sentence has no tree, and which pieces of it do."""

import difflib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gramnet.errors import InputError
from gramnet.grammar.binary import BestChart, BinaryGrammar, binary_form
from gramnet.grammar.language import recognises
from gramnet.grammar.rules import Grammar, Rule, Symbol
from gramnet.grammar.trees import Tree
from gramnet.parser.results import Diagnosis, Fragment, Parse
from gramnet.phrasing import counted

_ANY_WORD = "  "  # a wildcard. No user's word has a space.
_WORDS_NAMED = 8  # of those that could come next
_GUESS_WEIGHT = 1e-30  # of each word under an undefined label, so that a tree puts the fewest there
_MOST_LOOKED_UP = 20  # undefined labels, since each is compared with every defined one
_TYPO_ODDS = 1e3  # in favour of a label that looks like a defined one


def impossible(grammar: Grammar, words: Sequence[str]) -> Parse:
    """The result for a sentence that is proved to have no tree."""
    chart = BestChart(binary_form(grammar), words)
    fragments, (place, expected) = diagnose(chart).fragments, _dead_end(chart)
    cause = (
        unknown_words(grammar, words)
        or _missing_rule(grammar, words)
        or _no_tree(grammar, words, fragments)
    )
    return Parse(
        "",
        "impossible",
        reason=f"{cause}; {_fails_at(words, place, expected)}",
        exact=True,
        fragments=fragments,
        stuck_at=place,
        expected=expected,
    )


def why_no_prefix(grammar: Grammar, words: Sequence[str]) -> str:
    """Why no sentence begins with these words."""
    where = _fails_at(words, *_dead_end(BestChart(binary_form(grammar), words)))
    return "; ".join(filter(None, [unknown_words(grammar, words), where]))


def why_no_probability(grammar: Grammar, words: Sequence[str]) -> str:
    """Why a sentence has a probability of 0."""
    has_zeros = not all(rule.weight for rule in grammar.rules)
    if has_zeros and recognises(grammar.reweighted([1.0] * len(grammar.rules)), words):
        return "it needs a rule whose probability is 0"
    return str(impossible(grammar, words).reason)


def _fails_at(words: Sequence[str], place: int, expected: Sequence[str | None]) -> str:
    where = f"word {place + 1}, {words[place]!r}" if place < len(words) else "the end"
    return f"it fails at {where}, where the grammar wants {_one_of(expected)}"


def _one_of(expected: Sequence[str | None]) -> str:
    words = [repr(word) for word in expected if word is not None]
    if len(words) > _WORDS_NAMED + 1:
        words[_WORDS_NAMED:] = [f"one of {counted(len(words) - _WORDS_NAMED, 'other word')}"]
    *most, last = words + (["the end"] if None in expected else [])
    return f"{', '.join(most)} or {last}" if most else last


def _dead_end(chart: BestChart) -> tuple[int, tuple[str | None, ...]]:
    """The first place where no sentence goes on as the words do, and what could stand there.

    This is Earley's (1970) prediction. It needs no weights, so it works for any grammar.
    """
    binary, rules, cells, length = chart.grammar, chart.grammar.rules, chart.cells, len(chart.words)
    corners = np.unique(rules.table[:, 0] * rules.symbols + rules.table[:, 1])
    parent, left = np.divmod(corners, rules.symbols)  # each parent with each of its left children
    above, first, second = rules.table[~rules.is_unary].T.copy()
    wanted = np.zeros((length + 1, rules.symbols), dtype=np.bool_)  # what could start at each place
    wanted[0, rules.start] = True
    for place in range(length + 1):
        here, starts = wanted[place], np.arange(place)
        built = cells[place - starts, starts] > -np.inf  # what ends here, by its start
        live = np.flatnonzero(built.any(axis=0).take(first))
        is_due = wanted[:place].take(above[live], axis=1) & built.take(first[live], axis=1)
        here[second[live[is_due.any(axis=0)]]] = True
        while len(fresh := left.compress(here.take(parent) > here.take(left))):
            here[fresh] = True
        if place == length or not (here & binary.is_input & (cells[1, place] > -np.inf)).any():
            break
    inputs = set(np.flatnonzero(here & binary.is_input).tolist())
    words = sorted(word for word, entry in binary.lexicon.items() if not inputs.isdisjoint(entry))
    may_end = cells[place, 0, rules.start] > -np.inf if place else binary.empty_sentence is not None
    return place, (*words, None) if may_end else (*words,)


def diagnose(chart: BestChart) -> Diagnosis:
    """The fewest fragments that cover the chart's words."""
    binary, rules, words, cells = chart.grammar, chart.grammar.rules, chart.words, chart.cells
    if not words:
        return Diagnosis((), ())
    labelled = np.flatnonzero([label is not None for label in binary.labels])
    # Of the constituents over the same words: the start symbol, or else the one highest in a tree.
    labelled = labelled[np.lexsort((-rules.heights[labelled], labelled != rules.start))]

    covers: dict[int, tuple[int, ...]] = {len(words): ()}  # from each start, the pieces' ends
    for start in reversed(range(len(words))):
        built = (cells[2 : len(words) - start + 1, start, labelled] > -np.inf).any(axis=1)
        ends = [*(start + 2 + np.flatnonzero(built)[::-1]).tolist(), start + 1]
        end = min(ends, key=lambda end: len(covers[end]))
        covers[start] = (end, *covers[end])
    fragments, names = [], []
    for start, end in zip((0, *covers[0]), covers[0], strict=False):
        symbols = labelled[cells[end - start, start, labelled] > -np.inf].tolist()
        tree: Tree | str = (symbols and chart.tree((symbols[0], start, end))) or words[start]
        fragments.append(Fragment(start, end, tree))
        names.append(f"{tree.label if isinstance(tree, Tree) else repr(tree)}[{start}:{end}]")
    root = f"{binary.names[rules.start]}[0:{len(words)}]"
    faults = (f"nothing expands {root}", *(f"nothing uses {name}" for name in names))
    return Diagnosis(tuple(fragments), () if names == [root] else faults)


def unknown_words(grammar: Grammar, words: Sequence[str]) -> str | None:
    vocabulary = set(grammar.terminals)
    if not (unknown := [word for word in dict.fromkeys(words) if word not in vocabulary]):
        return None
    reason = f"unknown {'word' if len(unknown) == 1 else 'words'} {', '.join(map(repr, unknown))}"
    if unknown[0] in grammar.undefined:
        return f"{reason}; {grammar.undefined[unknown[0]]}: {unknown[0]} has no rule, or no quotes"
    close = difflib.get_close_matches(unknown[0].lower()[:100], vocabulary, n=1, cutoff=0.8)
    return reason + (f" (the grammar has {close[0]!r})" if close else "")


def _missing_rule(grammar: Grammar, words: Sequence[str]) -> str | None:
    """Blame a label that has no rule, if some rule for it would give the sentence a tree."""
    if not (grammar.undefined and words and (lenient := _with_wildcards(grammar))):
        return None
    scores = np.maximum(lenient.word_weights(words), lenient.word_weights([_ANY_WORD]))
    if not (tree := BestChart(lenient, words, scores).tree()):
        return None
    label, start, end = [span for span in tree.spans() if span[0] in grammar.undefined][-1]
    if end - start == len(words) > 1 and not grammar.meant_by(label):
        return None  # Such a label would explain any words at all.
    needed = repr(" ".join(words[start:end])) if start < end else "nothing"
    return f"{grammar.missing_rule(label)}; there would be a tree if it stood for {needed}"


@lru_cache(maxsize=1)
def _with_wildcards(grammar: Grammar) -> BinaryGrammar | None:
    """The grammar in which each undefined label stands for any words, or for none."""
    any_word = Symbol(_ANY_WORD, True)
    slips = set(filter(grammar.meant_by, list(grammar.undefined)[:_MOST_LOOKED_UP]))
    guesses = [
        Rule(label, right, _GUESS_WEIGHT * (_TYPO_ODDS if label in slips else 1))
        for label in grammar.undefined
        for right in ((), (Symbol(label, False), any_word))
    ]
    try:
        return BinaryGrammar(Grammar(grammar.start, (*grammar.rules, *guesses)))
    except InputError:  # The rules that this brings to life pass a limit.
        return None


def _no_tree(grammar: Grammar, words: Sequence[str], fragments: Sequence[Fragment]) -> str:
    binary = binary_form(grammar)
    if unused := [word for word in words if word not in binary.lexicon]:
        reason = f"the rules with {unused[0]!r} are in no tree, or have a probability of 0"
    elif not words or not binary.derivable_spans(len(words))[-1, 0, binary.rules.start]:
        reason = f"the grammar has no sentence of length {len(words)}"
    else:
        reason = f"no tree of {grammar.start} covers these words"
    is_another_phrase = len(fragments) == 1 and isinstance(fragments[0].tree, Tree)
    if is_another_phrase or not {rule.left for rule in grammar.rules} <= set(binary.labels):
        reason += f"; the start symbol is {grammar.start}, and a line %start SYMBOL names another"
    return reason
