"""Languages to draw strings from: Tomita's seven, brackets, and the user's own."""

import unicodedata
from pathlib import Path

import numpy as np

from gramnet.automata.dfa import Automaton, load_machine, machine_of
from gramnet.errors import InputError
from gramnet.files import naming
from gramnet.grammar.reading import grammar_from_text, read_grammar
from gramnet.grammar.rules import Grammar

# Tomita 1982. For each state: where 0 and 1 lead, and whether it accepts.
_TOMITA = {
    # 1*
    "1": [(1, 0, True), (1, 1, False)],
    # (10)*
    "2": [(2, 1, True), (0, 2, False), (2, 2, False)],
    # No odd run of 1s is directly followed by an odd run of 0s.
    "3": [(0, 1, True), (2, 0, True), (3, 4, False), (2, 1, True), (4, 4, False)],
    # No 000.
    "4": [(1, 0, True), (2, 0, True), (3, 0, True), (3, 3, False)],
    # An even number of 0s and an even number of 1s.
    "5": [(1, 2, True), (0, 3, False), (3, 0, False), (2, 1, False)],
    # The numbers of 0s and 1s differ by a multiple of 3.
    "6": [(1, 2, True), (2, 0, False), (0, 1, False)],
    # 0*1*0*1*
    "7": [(0, 1, True), (2, 1, True), (2, 3, True), (4, 3, True), (4, 4, False)],
}
_BRACKETS = "S -> '(' S ')' S |"
LANGUAGES = (*_TOMITA, "brackets")


def built_in_language(name: str) -> Automaton | Grammar:
    if name == "brackets":
        return grammar_from_text(_BRACKETS)
    rows = np.array(_TOMITA[name])
    return Automaton(("0", "1"), rows[:, :2], rows[:, 2].astype(bool))


def read_target(path: str) -> Automaton | Grammar:
    if Path(path).suffix.lower() in (".cfg", ".pcfg", ".bnf", ".fcfg", ".txt"):
        return read_grammar(path)
    loaded = load_machine(path)
    # Sentences are read with composed accents, so the target's symbols must have them too.
    composed = {symbol: unicodedata.normalize("NFC", symbol) for symbol in loaded.alphabet}
    with naming(path):
        tables = loaded.transitions, loaded.outputs, loaded.labels
        target = machine_of([*composed.values()], *tables, composed.get(loaded.unknown))
    if not isinstance(target, Automaton):
        raise InputError(
            f"{path}: a Moore machine with the labels {list(target.labels[:5])}, where a target "
            "accepts or rejects: its labels must be 1 and 0, or True and False"
        )
    return target
