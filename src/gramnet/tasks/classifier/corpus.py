"""The sentences of a run: from files, from a language, or the stand-in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gramnet.automata.machines import Automaton
from gramnet.errors import InputError
from gramnet.grammar.rules import Grammar
from gramnet.tasks.classifier.settings import DataSettings
from gramnet.text import standin
from gramnet.text.examples import Example, fold_of, split, split_drawn
from gramnet.text.languages import built_in_language, draw_examples, read_target, source_of
from gramnet.text.reading import read_labelled


@dataclass(frozen=True)
class Corpus:
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    origin: str
    target: Automaton | None = None
    closed_alphabet: list[str] = field(default_factory=list)  # a drawn language's symbols
    readings: list[str] = field(default_factory=list)  # how each file was read
    label_names: tuple[Any, Any] = (False, True)  # ungrammatical and grammatical, as given


def load_corpus(data: DataSettings, seed: int) -> Corpus:
    if data.folds and data.test:
        raise InputError("data.folds takes the test set from data.train, so leave data.test out")
    if data.item_column and not (data.train or data.test):
        raise InputError("data.item_column names a column of your file: give data.train")
    language = data.language
    if data.encoding == "symbols" and not (data.train or data.target):
        language = language or "brackets"
    target = read_target(data.target) if data.target else None
    target = built_in_language(language) if language else target
    automaton = target if isinstance(target, Automaton) else None
    test, readings = read_file(data.test, data) if data.test else ([], [])

    if data.train:
        if isinstance(target, Grammar):
            raise InputError("with data.train, nothing is drawn, so a grammar as target has no use")
        (train, how), origin = read_file(data.train, data, is_tested=not test), data.train
        readings = how + readings
        if not test and data.folds is None:
            train, test = split(_with_both_labels(train, origin), data.test_share, seed)
    elif target is not None:
        if data.folds or (data.group_column and not test):
            raise InputError("drawn strings have no folds and no groups: give data.train")
        built_in = "the bracket language" if language == "brackets" else f"Tomita {language}"
        origin = f"strings drawn from {data.target or built_in}"
        return replace(_drawn(target, origin, data, test, seed), readings=readings)
    else:
        (train, own_test), origin = (
            standin.standin(None if test else data.group_column),
            standin.NAME,
        )
        test = test or own_test
    if data.folds is not None and data.fold is not None:
        train, test = fold_of(train, data.folds, data.fold, seed)
        readings = [*readings, f"The test set is fold {data.fold} of {data.folds}, counted from 0."]
    if not test:
        raise InputError(f"{origin}: too few different sentences to hold some out")
    corpus = with_validation(train, test, origin, data, seed)
    return replace(corpus, target=automaton, readings=readings)


def with_validation(
    train: list[Example], test: list[Example], origin: str, data: DataSettings, seed: int
) -> Corpus:
    train, validation = split(_with_both_labels(train, origin), data.validation_share, seed)
    if data.validation_share and not validation:
        raise InputError(f"{origin}: too few different sentences to hold some out")
    return Corpus(train, validation, test, origin)


def read_file(
    path: str, data: DataSettings, is_tested: bool = True
) -> tuple[list[Example], list[str]]:
    """The examples, and a line on how they were read."""
    group_column = data.group_column if is_tested else None
    found = read_labelled(
        path, **data.columns, group_column=group_column, item_column=data.item_column
    )
    return found.examples, [found.description]


def _drawn(
    target: Automaton | Grammar, origin: str, data: DataSettings, test: list[Example], seed: int
) -> Corpus:
    shortest, longest = data.test_lengths or (data.max_length + 2, data.max_length + 21)
    source = source_of(target, max(longest, data.max_length))
    if data.by_characters and max(map(len, source.alphabet), default=1) > 1:
        raise InputError("data.split=characters would cut the target's symbols up: leave it out")
    rng, lengths = np.random.default_rng(seed), range(data.max_length + 1)
    drawn = _with_both_labels(
        draw_examples(source, data.strings, lengths, rng),
        f"{origin}, up to data.max_length={data.max_length}",
    )
    test = test or draw_examples(source, data.test_strings, range(shortest, longest + 1), rng)
    train, validation = split_drawn(drawn, data.validation_share)
    automaton = target if isinstance(target, Automaton) else None
    return Corpus(train, validation, test, origin, automaton, [*source.alphabet])


def _with_both_labels(examples: list[Example], origin: str) -> list[Example]:
    if lone := lone_label(examples):
        raise InputError(f"{origin}: every sentence is {lone}; training needs both labels")
    return examples


def lone_label(examples: Sequence[Example]) -> str | None:
    labels = {example.label for example in examples}
    return None if len(labels) == 2 else "grammatical" if True in labels else "ungrammatical"
