"""A classifier's sentences, in an experiment: from files, from a language or built in."""

from dataclasses import replace
from itertools import islice

import numpy as np

from gramnet.automata.machines import Automaton
from gramnet.errors import InputError
from gramnet.extraction.context_free.readable import by_category, for_people
from gramnet.grammar.rules import Grammar
from gramnet.tasks.classifier.settings import DataSettings
from gramnet.text.examples import (
    Corpus,
    Example,
    LabelSet,
    fold_of,
    split,
    with_two_labels,
    with_validation,
)
from gramnet.text.languages import (
    built_in_language,
    draw_examples,
    read_target,
    source_of,
    split_drawn,
)
from gramnet.text.reading import read_labelled
from gramnet.text.toy_corpora import STANDIN, standin

_SHOWN_CATEGORIES = 100
_NAMES = {"brackets": "the bracket language", "agreement": "the agreement language"}


def load_corpus(data: DataSettings, seed: int) -> Corpus:
    if data.folds and data.test:
        raise InputError("data.folds takes the test set from data.train, so leave data.test out")
    if data.item_column and not (data.train or data.test):
        raise InputError("data.item_column names a column of your file: give data.train")
    language = data.language
    if data.encoding == "symbols" and not (data.train or data.target):
        language = language or data.default_language
    target = read_target(data.target) if data.target else None
    target = built_in_language(language) if language else target
    automaton = target if isinstance(target, Automaton) else None
    labels, file_notes = LabelSet(), []
    if data.train:
        if isinstance(target, Grammar):
            raise InputError("with data.train, nothing is drawn, so a grammar as target has no use")
        found = read_labelled(
            data.train,
            as_written=data.labels == "as_written",
            apart=data.test,
            group_column=None if data.test else data.group_column,
            item_column=data.item_column,
            **data.columns,
        )
        labels, origin, file_notes = found.labels, data.train, [found.description]
        train = with_two_labels(found.examples, labels, origin)
        if automaton and not labels.are_good_and_bad:
            raise InputError(f"{origin}: data.target needs labels that mean good and bad")
    test, how = read_test(data, labels) if data.test else ([], [])
    file_notes += how

    if data.train:
        if not test and data.folds is None:
            train, test = split(train, data.test_share, seed)
    elif target is not None:
        if data.folds or (data.group_column and not test):
            raise InputError("drawn strings have no folds and no groups: give data.train")
        built_in = _NAMES.get(language or "", f"Tomita {language}")
        origin = f"strings drawn from {data.target or built_in}"
        return replace(_drawn(target, origin, data, test, seed), file_notes=file_notes)
    else:
        train, own_test = standin(None if test else data.group_column)
        test, origin = test or own_test, STANDIN
    if data.folds is not None and data.fold is not None:
        train, test = fold_of(train, data.folds, data.fold, seed)
        file_notes = [
            *file_notes,
            f"The test set is fold {data.fold} of {data.folds}, counted from 0.",
        ]
    if not test:
        raise InputError(f"{origin}: too few different sentences to hold some out")
    corpus = Corpus(train, [], test, origin, automaton, file_notes=file_notes, labels=labels)
    return with_validation(corpus, data.validation_share, seed)


def read_test(data: DataSettings, labels: LabelSet) -> tuple[list[Example], list[str]]:
    """The examples of `data.test`, and a line on how they were read."""
    columns = data.columns | {"group_column": data.group_column, "item_column": data.item_column}
    found = read_labelled(str(data.test), labels, as_written=False, apart=data.train, **columns)
    return found.examples, [found.description]


def _drawn(
    target: Automaton | Grammar, origin: str, data: DataSettings, test: list[Example], seed: int
) -> Corpus:
    shortest, longest = data.test_lengths or (data.max_length + 2, data.max_length + 21)
    source = source_of(target, max(longest, data.max_length))
    if data.by_characters and max(map(len, source.alphabet), default=1) > 1:
        raise InputError("data.split=characters would cut the target's symbols up: leave it out")
    rng, lengths = np.random.default_rng(seed), range(data.max_length + 1)
    drawn = with_two_labels(
        draw_examples(source, data.strings, lengths, rng),
        LabelSet(),
        f"{origin}, up to data.max_length={data.max_length}",
    )
    test = test or draw_examples(source, data.test_strings, range(shortest, longest + 1), rng)
    train, validation = split_drawn(drawn, data.validation_share)
    corpus = Corpus(train, validation, test, origin, closed_alphabet=[*source.alphabet])
    if isinstance(target, Automaton):
        return replace(corpus, target=target)
    shown = islice(by_category(target).items(), _SHOWN_CATEGORIES)
    return replace(corpus, target_rules=[f"{k} → {for_people(k, rights)}" for k, rights in shown])
