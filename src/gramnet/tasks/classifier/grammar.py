"""A classifier's context-free grammar: its figures on the test set, and its part of the report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gramnet.automata.machines import Automaton
from gramnet.extraction.context_free.result import GrammarExtraction
from gramnet.nn.network import Network
from gramnet.parser.parser import compile_grammar
from gramnet.phrasing import percent
from gramnet.run.report.page import Block, Table
from gramnet.tasks.classifier.data import ClassifierData, Encoded, automatons_encoder
from gramnet.tasks.classifier.verdicts import network_verdicts
from gramnet.text.encoders import Encoding
from gramnet.text.examples import Example
from gramnet.viz.pictures import Picture
from gramnet.viz.trees import trees_svg

_BANDS = 3  # of lengths, in the validation set and again in the test set
_TREES, _TREE_LENGTHS = 3, range(4, 14)
_NOTATION = (
    "The grammar was read off the network's verdicts alone, and is saved as grammar.cfg. Here X+ "
    "is one or more of X, and X* any number."
)


def _read(examples: Sequence[Example], data: ClassifierData) -> tuple[Encoded, list[Encoding]]:
    """As an automaton or a grammar reads them, with a placeholder for each unknown symbol."""
    encoder = automatons_encoder(data.encoder)
    encoded, known = Encoded.of(examples, encoder), set(encoder.alphabet)
    return encoded, [
        tuple(symbol if symbol in known else encoder.unknown or symbol for symbol in encoding)
        for encoding in encoded.encodings
    ]


def grammar_verdicts(
    found: GrammarExtraction, examples: Sequence[Example], data: ClassifierData
) -> np.ndarray:
    encoded, strings = _read(examples, data)
    return encoded.by_sentence(np.array([*map(found.accepts, strings)], bool))


def grammar_blocks(
    found: GrammarExtraction, network: Network, automaton: Automaton | None, data: ClassifierData
) -> list[Block]:
    target = data.corpus.target_rules
    rules = [(f"{left} → {rights}", phrases) for left, rights, phrases in found.lines]
    bands = [(f"{b.shortest} to {b.longest}", b.precision, b.recall) for b in found.bands]
    return [
        _NOTATION,
        Table(("The network's grammar", "As in"), rules, wide=not target),
        Table(("The target",), [(rule,) for rule in target], wide=False),
        _accuracy_by_length(found, network, automaton, data),
        Table(
            ("Symbols", "Precision", "Recall"),
            bands,
            "The grammar against the network, on strings that no rule was made from. Precision is "
            "of the grammar's random strings, and recall of accepted strings near them.",
            numeric=(1, 2),
        ),
        Table(
            ("Accepted only by the", "Symbols"),
            found.differences,
            "The shortest known strings on which they differ. Beyond the lengths of training, "
            "these are usually the network's errors.",
        ),
        *_trees(found, data),
    ]


def _accuracy_by_length(
    found: GrammarExtraction, network: Network, automaton: Automaton | None, data: ClassifierData
) -> Table:
    rows = []
    for name, examples in (("validation", data.corpus.validation), ("test", data.corpus.test)):
        if not examples:
            continue
        encoded, strings = _read(examples, data)
        inputs = Encoded.of(examples, data.encoder)
        verdicts: list[Any] = [
            network_verdicts(network, data.encoder, data.corpus.labels, inputs)[1].argmax(axis=1),
            automaton and encoded.by_sentence(np.array([*map(automaton.accepts, strings)], bool)),
            grammar_verdicts(found, examples, data),
        ]
        labels = np.array([example.label for example in examples])
        lengths = np.array([len(automatons_encoder(data.encoder).words(e.text)) for e in examples])
        for band in filter(len, np.array_split(np.unique(lengths), _BANDS)):
            within = np.isin(lengths, band)
            shares = ("" if v is None else percent((v == labels)[within].mean()) for v in verdicts)
            rows.append((f"{band[0]} to {band[-1]}", name, f"{within.sum():,}", *shares))
    header = ("Symbols", "Set", "Sentences", "Network", "Automaton", "Grammar")
    return Table(header, rows, "Accuracy by length.", numeric=(2, 3, 4, 5))


def _trees(found: GrammarExtraction, data: ClassifierData) -> list[Picture]:
    """Of a few good sentences, each of another length."""
    _, strings = _read([e for e in data.corpus.validation + data.corpus.test if e.label], data)
    short = {len(s): s for s in strings if len(s) in _TREE_LENGTHS and found.accepts(s)}
    chosen = [short[length] for length in sorted(short)][:: 1 + len(short) // (_TREES + 1)]
    parses = compile_grammar(found.grammar).parse_all(chosen[:_TREES])
    caption = "A tree from the Boltzmann machine that this grammar compiles to."
    return [
        Picture(f"tree_{number}", trees_svg([parse.tree]), caption)
        for number, parse in enumerate(parses, 1)
        if parse.tree is not None
    ]
