"""Extraction from a function that labels each symbol."""

import random
import zlib

import numpy as np
import pytest
import torch
from aalpy.utils import generate_random_mealy_machine, save_automaton_to_file

from gramnet import InputError, extract, extract_grammar
from gramnet.automata.machines import MealyMachine
from gramnet.extraction.budget import Stop


def drawn(alphabet="ab", count=300, seed=0):
    rng = random.Random(seed)
    return [tuple(rng.choices(alphabet, k=rng.randint(0, 14))) for _ in range(count)]


def tagger(tag):
    return lambda strings: [[tag(s, at) for at in range(len(s))] for s in strings]


def devoiced(string, at):
    """A final b is p, which looks ahead. An a after a b is e, which doesn't."""
    if string[at] == "b":
        return "b" if string[at + 1 :] else "p"
    return "e" if string[at - 1 : at + 1] == ("b", "a") else string[at]


def test_aalpys_random_machine_comes_back_exactly(tmp_path):
    random.seed(0)
    states, alphabet = 40, "abcde"
    target = generate_random_mealy_machine(states, [*alphabet], [*"xyz"])

    def model(strings):
        return [target.execute_sequence(target.initial_state, s) for s in strings]

    found, fresh = extract(model, alphabet, drawn(alphabet)), drawn(alphabet, seed=1)
    save_automaton_to_file(target, tmp_path / "target")
    assert found.automaton.counterexample(MealyMachine.load(tmp_path / "target.dot")) is None
    assert len(found.automaton) == states
    assert [*map(found.automaton.transduce, fresh)] == model(fresh)
    assert (found.stop_reason, found.fidelity, found.looks_regular) == (Stop.AGREES, 1, True)


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_rows_may_be_arrays_and_no_empty_string_is_asked(kind):
    def model(strings):
        assert all(strings)
        return (kind([s[: at + 1].count("a") % 2 for at in range(len(s))]) for s in strings)

    found = extract(model, "abc", ["a", "", "b"], max_length=6)  # No string has a c.
    assert found.automaton == MealyMachine(
        "abc", [[1, 0, 0], [0, 1, 1]], [[1, 0, 0], [0, 1, 1]], [0, 1]
    )


def test_a_tagger_that_looks_ahead_gets_the_best_machine_and_its_fidelity():
    model, fresh = tagger(devoiced), drawn("abp", 2000, seed=1)
    found = extract(model, "abp", drawn("abp", 600), rounds=1)
    assert len(found.automaton) == 2 and found.automaton.transduce("baab") == [*"beab"]
    right = sum(len(s) - (s[-1:] == ("b",)) for s in fresh) / sum(map(len, fresh))
    assert found.fidelity_interval[0] < right < found.fidelity_interval[1]
    assert found.fidelity == pytest.approx(right, abs=0.02)
    assert found.label_fidelity["b"] == 1 > found.label_fidelity["p"]
    assert not found.looks_regular and found.disagreements[0] == ("b",)
    assert "of the symbols of new strings" in str(found) and "it looks ahead" in str(found)
    assert "a/e" in found._repr_html_() and "a/e" in repr(found.describe())


def test_strings_too_long_to_learn_from_are_judged_by_their_tags():
    long = [("a", "b") * length for length in range(30, 35)]
    assert extract(tagger(lambda s, at: s[at]), "ab", drawn() + long, max_length=70).looks_regular


def test_noise_is_merged_away_within_the_limits():
    def tag(string, at):
        assert len(string) <= 20
        is_noise = zlib.crc32("".join(string[: at + 1]).encode()) % 40 == 0
        return (string[: at + 1].count("a") + is_noise) % 3

    found = extract(tagger(tag), "abc", drawn("abc"), max_length=20, max_states=3, rounds=0)
    assert found.automaton.transduce("abaacaaba") == [1, 1, 2, 0, 0, 1, 2, 2, 0]
    assert 0.95 < found.fidelity < 1 and "looks ahead" not in str(found)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda strings: [["CLS", *s] for s in strings], "exactly one label for each symbol"),
        (lambda strings: [s[:16] for s in strings], "exactly one label for each symbol"),
        (tagger(lambda s, at: 0.5), "a score"),
        (lambda strings: ["".join(s) for s in strings], r"as a list: list\(text\)"),
        (tagger(lambda s, at: (s[at], "X")), "the tag out of a pair"),
    ],
)
def test_a_bad_tagging_is_named(model, message):
    with pytest.raises(InputError, match=message):
        extract(model, "ab", drawn())


def test_a_grammar_is_not_read_off_a_tagger():
    with pytest.raises(InputError, match="Only extract takes a tagger"):
        extract_grammar(tagger(devoiced), "ab", drawn())
