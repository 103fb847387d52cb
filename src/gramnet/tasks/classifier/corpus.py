"""A classifier's sentences and labels: from Python, from files, from a language or built in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from gramnet.automata.machines import Automaton
from gramnet.checks import rows_of
from gramnet.errors import InputError
from gramnet.extraction.context_free.readable import by_category, for_people
from gramnet.grammar.rules import Grammar
from gramnet.plurals import counted
from gramnet.tasks.classifier.settings import DataSettings
from gramnet.text.examples import Example, fold_of, meanings_of, split, split_drawn
from gramnet.text.languages import built_in_language, draw_examples, read_target, source_of
from gramnet.text.reading import read_labelled
from gramnet.text.toy_corpora import STANDIN, standin

GivenLabel = bool | int | float | str
_SHOWN_CATEGORIES = 100
_NAMES = {"brackets": "the bracket language", "agreement": "the agreement language"}
_EMPTY_CELLS = ("", "nan", "<NA>", "NaT")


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
    target_rules: list[str] = field(default_factory=list)  # a target grammar's, for people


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
        built_in = _NAMES.get(language or "", f"Tomita {language}")
        origin = f"strings drawn from {data.target or built_in}"
        return replace(_drawn(target, origin, data, test, seed), readings=readings)
    else:
        (train, own_test), origin = (
            standin(None if test else data.group_column),
            STANDIN,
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
    corpus = Corpus(train, validation, test, origin, closed_alphabet=[*source.alphabet])
    if isinstance(target, Automaton):
        return replace(corpus, target=target)
    shown = islice(by_category(target).items(), _SHOWN_CATEGORIES)
    return replace(corpus, target_rules=[f"{k} → {for_people(k, rights)}" for k, rights in shown])


def _with_both_labels(examples: list[Example], origin: str) -> list[Example]:
    if lone := lone_label(examples):
        raise InputError(f"{origin}: every sentence is {lone}; training needs both labels")
    return examples


def lone_label(examples: Sequence[Example]) -> str | None:
    labels = {example.label for example in examples}
    return None if len(labels) == 2 else "grammatical" if True in labels else "ungrammatical"


def given_labels(labels: Any, count: int) -> list[GivenLabel]:
    found = [
        label.item() if hasattr(label, "item") else label for label in rows_of(labels, "labels")
    ]
    _check_count(found, "label", count)
    for number, label in enumerate(found, 1):
        if not isinstance(label, GivenLabel) or label != label:
            raise InputError(f"label {number} is {label!r:.60}, not text, a number or a boolean")
    return found


def given_groups(groups: Any, count: int) -> list[str | None]:
    """None for a sentence in no group, as an empty cell is."""
    found = [None] * count if groups is None else list(rows_of(groups, "groups"))
    _check_count(found, "group", count)
    return [None if each is None or str(each) in _EMPTY_CELLS else str(each) for each in found]


def _check_count(found: list[Any], noun: str, sentences: int) -> None:
    if len(found) != sentences:
        raise InputError(f"got {counted(sentences, 'sentence')}, but {counted(len(found), noun)}")


def bad_and_good(labels: list[GivenLabel]) -> tuple[GivenLabel, GivenLabel]:
    """Return the two labels, with the one that means grammatical last.

    One known word settles both. Other labels, such as "spam" and "ham" or 1 and 2, mean neither:
    the first sentence's comes last, and `has_meaning` is false.
    """
    distinct = list(dict.fromkeys(labels))
    if len(distinct) != 2 or isinstance(distinct[0], str) != isinstance(distinct[1], str):
        shown = ", ".join(map(repr, distinct[:5])) + ", ..." * (len(distinct) > 5)
        raise InputError(f"training needs exactly two labels, of one type; these are: {shown}")
    first, second = distinct
    meanings = meanings_of(distinct)
    if meanings[0] is not None and meanings[0] == meanings[1]:
        raise InputError(
            f"the labels {first!r} and {second!r} mean the same; training needs both kinds"
        )
    is_first_good = meanings[0] is not False and meanings[1] is not True
    return (second, first) if is_first_good else (first, second)


def has_meaning(names: tuple[GivenLabel, GivenLabel]) -> bool:
    """Whether the first label means ungrammatical, and the second grammatical.

    A run of gramnet 0.2 may have them the other way round.
    """
    bad, good = meanings_of(names)
    is_known = (bad is False, good is True)
    return all(is_known) if all(map(_is_number, names)) else any(is_known)


def refuse_without_meaning(names: tuple[GivenLabel, GivenLabel]) -> None:
    """For an answer that depends on which label is good, as what an automaton accepts does."""
    if not has_meaning(names):
        raise InputError(
            f"the labels {names[0]!r} and {names[1]!r} don't say which sentences an automaton "
            f"should accept: fit on True and False, as in labels == {names[1]!r}"
        )


def _is_number(label: GivenLabel) -> bool:
    return not isinstance(label, str) or bool(re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", label))


def truth(labels: list[GivenLabel], names: tuple[GivenLabel, GivenLabel]) -> list[bool]:
    """Whether each label is the grammatical one."""
    usual = meanings_of(labels) if has_meaning(names) else [None] * len(labels)
    meanings = [x == names[1] if x in names else own for x, own in zip(labels, usual, strict=True)]
    if None in meanings:
        wrong = labels[meanings.index(None)]
        raise InputError(f"the label {wrong!r:.60} is neither {names[0]!r} nor {names[1]!r}")
    return list(map(bool, meanings))
