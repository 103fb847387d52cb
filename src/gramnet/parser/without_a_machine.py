"""Answers that take no sampler: the empty sentence's tree, and why a sentence has none."""

import difflib
from collections.abc import Set

from gramnet.grammar.chart import length_chart
from gramnet.grammar.trees import Tree
from gramnet.parser.compiled import CompiledGrammar
from gramnet.parser.fragments import diagnose
from gramnet.parser.request import Request
from gramnet.parser.results import Parse, Reading


def at_a_glance(compiled: CompiledGrammar, words: list[str], request: Request) -> Parse | None:
    """The result, if the sentence is empty or has a word that no tree has."""
    binary = compiled.binary
    if words or binary.start not in binary.empties:
        is_hopeless = not words or any(word not in binary.lexicon for word in words)
        return impossible(compiled, words) if is_hopeless else None
    _, best, (tree,), _ = binary.empties[binary.start]
    assert isinstance(tree, Tree)
    readings = (Reading(tree, 1.0),) * (request.trees > 1)
    return Parse("", "parsed", tree, 0.0 - best, readings=readings, exact=True)


def impossible(compiled: CompiledGrammar, words: list[str]) -> Parse:
    """The result for a sentence that is proved to have no tree."""
    grammar, fragments = compiled.grammar, diagnose(compiled.written, words).fragments
    if unknown := [word for word in dict.fromkeys(words) if word not in compiled.vocabulary]:
        reason = _unknown_words(unknown, compiled.vocabulary)
    else:
        reason = _why_no_tree(compiled, words)
        is_another_phrase = len(fragments) == 1 and isinstance(fragments[0].tree, Tree)
        if is_another_phrase or any(rule.left not in compiled.labels for rule in grammar.rules):
            reason += (
                f"; the start symbol is {grammar.start}, and a line %start SYMBOL names another"
            )
    return Parse("", "impossible", reason=reason, exact=True, fragments=fragments)


def _why_no_tree(compiled: CompiledGrammar, words: list[str]) -> str:
    binary = compiled.binary
    if unused := [word for word in words if word not in binary.lexicon]:
        return f"the rules with {unused[0]!r} are in no tree, or have a probability of 0"
    if not words or not length_chart(binary, len(words))[-1, 0, binary.start]:
        return f"the grammar has no sentence of length {len(words)}"
    return f"no tree of {compiled.grammar.start} covers these words"


def _unknown_words(words: list[str], vocabulary: Set[str]) -> str:
    named = ", ".join(map(repr, words))
    close = difflib.get_close_matches(words[0].lower()[:100], vocabulary, n=1, cutoff=0.8)
    hint = f" (the grammar has {close[0]!r})" if close else ""
    return f"unknown {'word' if len(words) == 1 else 'words'} {named}{hint}"
