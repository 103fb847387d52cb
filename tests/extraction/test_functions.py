"""Extraction from a model that is only a function."""

import random
import re
import threading
import zlib
from dataclasses import replace
from functools import reduce
from itertools import cycle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from gramnet import Automaton, InputError, extract
from gramnet.automata.machines import MooreMachine, machine_of
from gramnet.extraction import merging
from gramnet.extraction.budget import Stop
from gramnet.extraction.oracle import PartlyAnswered


def drawn(alphabet="ab", count=200, lengths=(0, 12)):
    rng = random.Random(0)
    return [tuple(rng.choices(alphabet, k=rng.randint(*lengths))) for _ in range(count)]


def each(label_of):
    return lambda strings: [label_of("".join(string)) for string in strings]


PARITY = each(lambda s: s.count("a") % 2 == 0)
NOISE = each(lambda s: zlib.crc32(s.encode()) % 7 < 3)
MODULO_20 = each(lambda s: s.count("a") % 20 < 10)


@pytest.mark.filterwarnings("ignore:the model gave every string the same label")
@settings(max_examples=4)
@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 4), st.integers(2, 6))
def test_a_random_moore_machine_comes_back_exactly(seed, states, symbols, labels):
    rng, alphabet = np.random.default_rng(seed), "abcd"[:symbols]
    table, outputs = rng.integers(states, size=(states, symbols)), rng.integers(labels, size=states)
    target = MooreMachine(alphabet, table, outputs, tuple("uvwxyz")).minimised()
    rows = [dict(zip(alphabet, row, strict=True)) for row in target.transitions.tolist()]

    def output(string):
        state = 0
        for symbol in string:
            state = rows[state][symbol]
        return target.labels[target.outputs[state]]

    found = extract(each(output), alphabet, drawn(alphabet), seed=seed)
    assert found.automaton == target
    assert (found.stop_reason, found.disagreements) == ("no disagreement was found", [])


def test_five_labels_come_back_exactly_from_lists_arrays_and_tensors():
    kinds = cycle([list, np.array, torch.tensor, lambda x: np.array(x, float)])
    given = drawn(count=300, lengths=(9, 20))
    found = extract(lambda strings: next(kinds)([s.count("a") % 5 for s in strings]), "ab", given)
    table = (np.arange(5)[:, None] + [1, 0]) % 5
    assert found.automaton == machine_of("ab", table, np.arange(5), range(5))
    assert found.label_fidelity == dict.fromkeys(range(5), 1) and found.gas is None


@pytest.mark.parametrize(
    ("pattern", "states"), [(".*abcab", 6), ("abcab.*", 7), (".*abcabda.*", 8)]
)
def test_one_string_in_a_thousand_comes_back_though_the_data_hold_none(pattern, states):
    model = each(lambda string: bool(re.fullmatch(pattern, string)))
    strings = [s for s in drawn("abcd", lengths=(15, 30)) if not model([s])[0]]
    found = extract(model, "abcd", strings).automaton
    assert isinstance(found, Automaton) and len(found) == states
    core = tuple(pattern.strip(".*"))
    tests = [s[:cut] + core + s[cut + 9 :] for s in drawn("abcd") for cut in (0, 2, 12)]
    assert [*map(found.accepts, tests + strings)] == model(tests + strings)


def test_queries_are_batched_counted_and_repeated_only_to_check():
    calls = []
    found = extract(lambda strings: calls.append(strings) or PARITY(strings), "ab", drawn())
    asked = [string for call in calls for string in call]
    assert found.queries == len(asked) > 100 * len(calls)
    assert len(asked) - len(set(asked)) <= 256 + 30  # Held-out ones are forgotten.


def test_known_answers_are_not_asked_for():
    strings, asked = drawn(count=1000, lengths=(20, 30)), set()
    known = dict(zip(strings, PARITY(strings), strict=True))
    model = PartlyAnswered(lambda some: asked.update(some) or PARITY(some), known)
    assert len(extract(model, "ab", strings).automaton) == 2
    assert len(asked & set(strings)) < 400


def test_max_states_is_kept_to_and_every_candidate_is_as_good_as_it_says():
    strings, fresh = drawn(lengths=(0, 40)), drawn(count=2000, lengths=(1, 39))
    found = extract(MODULO_20, "ab", strings, validation=fresh, max_states=7)
    assert found.automaton in found.candidates and len(found.candidates[-1]) <= 7
    assert found.stop_reason is Stop.MAX_STATES and found.looks_regular and found.disagreements
    wanted = np.array(MODULO_20(fresh))
    for automaton, (states, fidelity) in zip(found.candidates, found.tradeoff, strict=True):
        agrees = [*map(automaton.accepts, fresh)] == wanted
        assert (len(automaton), agrees.mean()) == (states, pytest.approx(fidelity, abs=0.04))
    agrees = [*map(found.automaton.accepts, fresh)] == wanted
    by_label = {label: agrees[wanted == label].mean() for label in (False, True)}
    assert found.label_fidelity == pytest.approx(by_label, abs=0.05)


def test_an_erratic_model_gives_the_small_automaton_that_explains_most_of_it():
    model = each(lambda s: (s.count("a") % 3 == 0) != (zlib.crc32(s.encode()) % 100 == 0))
    found = extract(model, "ab", drawn(count=60, lengths=(15, 25)), seed=1)
    fresh = drawn(lengths=(30, 40))
    assert [*map(found.automaton.accepts, fresh)] == [s.count("a") % 3 == 0 for s in fresh]
    assert len(found.automaton) <= 4
    assert found.stop_reason is Stop.SETTLED and len(found.candidates[-1]) > 100


def test_a_machine_too_large_for_the_first_round_comes_back_in_a_later_one():
    rng = np.random.default_rng(0)
    target = Automaton("ab", rng.integers(160, size=(160, 2)), rng.random(160) < 0.5).minimised()
    rows = [dict(zip("ab", row, strict=True)) for row in target.transitions.tolist()]
    model = each(lambda s: target.accepting[reduce(lambda state, x: rows[state][x], s, 0)])
    assert extract(model, "ab", drawn(lengths=(10, 20))).automaton == target and len(target) > 100


@pytest.mark.parametrize(("a_call", "a_string"), [(0, 0.03), (0.5, 0.001)])
def test_a_slow_model_keeps_to_its_seconds_and_uses_them(clock, a_call, a_string):
    def slow(strings):
        clock.now += a_call + a_string * len(strings)
        return [string[-2:] == ("a", "b") for string in strings]

    found = extract(slow, "abcdefgh", drawn("abcdefgh", 5000, (8, 16)), seconds=30)
    assert clock.now < 31 and len(found.automaton) == 3
    assert clock.now > 27 or (a_call and found.stop_reason is Stop.AGREES)


def test_many_labels_keep_to_the_seconds_while_merging(clock, monkeypatch):
    def slow_merge(*arguments, merge=merging._merge):
        clock.now += 1
        merge(*arguments)

    monkeypatch.setattr(merging, "_merge", slow_merge)
    found = extract(each(lambda s: zlib.crc32(s.encode()) % 60), "ab", drawn(), seconds=3)
    assert found.stop_reason is Stop.SECONDS and clock.now <= 3


def test_two_given_strings_do_not_alone_choose_the_size():
    found = extract(each(lambda s: s[:1] == "b"), "ab", ["a", "ba"], max_length=2)
    assert found.automaton.accepts("ba") and not found.automaton.accepts("a")


def test_ctrl_c_returns_the_best_so_far():
    def impatient(calls):
        def model(strings):
            if not next(left):
                raise KeyboardInterrupt
            return MODULO_20(strings)

        left = iter(range(calls, -1, -1))
        return model

    with pytest.raises(KeyboardInterrupt):
        extract(impatient(0), "ab", drawn())
    found = [extract(impatient(calls), "ab", drawn(lengths=(0, 40))) for calls in (1, 8, 30, 150)]
    assert all(f.interrupted and "interrupted" in f.stop_reason for f in found)
    assert len(found[0].automaton) == 1 < len(found[-1].candidates)


def test_the_disagreements_are_true_ones():
    found = extract(NOISE, "ab", drawn(lengths=(15, 20)), rounds=0)
    assert found.stop_reason is Stop.ROUNDS and len(found.disagreements) == 10
    assert all(found.automaton.accepts(s) != NOISE([s])[0] for s in found.disagreements)


def test_an_extraction_draws_itself_and_keeps_labels_as_text():
    model = each(lambda s: "<i>" if "abba" in s else "no")
    page = extract(model, "ab", drawn(lengths=(15, 20)))._repr_html_()
    assert page.count("<svg") == 2 and "&lt;i&gt;" in page and "<i>" not in page
    assert "Nothing is proved" in page


def test_a_seed_fixes_the_result_and_the_callers_state_is_untouched():
    def state():
        randoms = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().sum()
        return randoms, threading.active_count(), torch.is_grad_enabled()

    before = state()
    one, other = (extract(NOISE, "ab", drawn(), rounds=0) for _ in range(2))
    assert one.candidates == other.candidates and state() == before
    assert not nn.modules.module._global_forward_pre_hooks


@pytest.mark.parametrize("strings", [["a", "ab", "bba", "b"], ["", "aa", "b", "a"]])
def test_an_empty_string_that_the_model_cannot_read_costs_no_state(strings):
    found = extract(each(lambda s: s[0] and s.count("a") % 2 == 0), "ab", strings, max_length=8)
    assert found.automaton == Automaton("ab", [[1, 0], [0, 1]], [True, False])
    assert "fails on the empty string" in str(found) and not found.disagreements


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda strings: [True], "wrong length"),
        (lambda strings: True, "a single bool"),
        (lambda strings: torch.zeros(len(strings), 2), "2 values.*argmax"),
        (lambda strings: [[0, 1]] * len(strings), "2 values.*argmax"),
        (each(lambda s: float("nan") if "bb" in s else "fine"), "NaN"),
        (each(lambda s: 0.25), "a score"),
        (each(lambda s: len(s) % 2 if s else 0.25), "a score"),
        (each(lambda s: None), "a label is a boolean"),
        (each(re.compile(".*").fullmatch), "wrap a match in bool"),
        (each(lambda s: f"<{s}>"), "more than 1,000 different labels"),
        (lambda strings: nn.Dropout(0.01)(torch.ones(len(strings))) > 0, "training mode"),
        (each(lambda s, rng=random.Random(0): rng.random() < 0.9), "two ways.*random"),  # noqa: B008
        (lambda strings: [len(s) == max(map(len, strings)) for s in strings], "two ways.*batch"),
        (3, "give a function"),
    ],
)
def test_a_bad_answer_is_named(model, message):
    with pytest.raises(InputError, match=message):
        extract(model, "ab", drawn())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"alphabet": {"a", "b"}}, "in the order"),
        ({"alphabet": [0, 1]}, "symbols are text"),
        ({"alphabet": None}, "must be a sequence"),
        ({"alphabet": []}, "at least one symbol"),
        ({"alphabet": "aab"}, "more than once"),
        ({"strings": ["ab", float("nan")]}, r"strings\[1\] is nan"),
        ({"strings": "abab"}, "expected a list"),
        ({"strings": []}, "at least one string"),
        ({"strings": [[0, 1]]}, "symbols are text"),
        ({"strings": [[["a"]]]}, "a sequence of symbols"),
        ({"validation": [None]}, r"validation\[0\]"),
        ({"max_states": 0}, "at least 1"),
        ({"max_states": 2.5}, "whole number"),
        ({"seconds": float("nan")}, "above 0"),
        ({"seed": "1"}, "whole number"),
        ({"seed": True}, "whole number"),
        ({"rounds": -1}, "at least 0"),
        ({"max_length": 0}, "at least 1"),
        ({"backend": "jax"}, "backend"),
    ],
)
def test_a_bad_argument_is_named(given, message):
    with pytest.raises(InputError, match=message):
        extract(PARITY, **{"alphabet": "ab", "strings": ["ab"]} | given)


@pytest.mark.filterwarnings("error")
def test_a_squeezed_answer_for_one_string_is_read():
    found = extract(lambda s: torch.tensor(PARITY(s)).squeeze(), "ab", ["ab", "b"], max_length=5)
    assert found.automaton == Automaton("ab", [[1, 0], [0, 1]], [True, False])


def test_a_models_own_error_says_what_it_was_asked():
    with pytest.raises(IndexError) as caught:
        extract(each(lambda s: [True, False, True, False][len(s)]), "ab", ["a", "ab", "abb"])
    assert "pass it as max_length" in caught.value.__notes__[0]


@pytest.mark.filterwarnings("ignore:the model gave every string the same label")
def test_a_search_that_hardly_began_says_so():
    found = extract(PARITY, "ab", drawn(), seconds=1e-9)
    assert found.stop_reason is Stop.SECONDS and found.fidelity is None
    assert np.isnan([found.mutation_fidelity, found.quantization_error]).all()
    assert not found.looks_regular and "was not shown to be regular" in str(found)


def test_a_result_counts_in_the_singular_and_rounds_no_fidelity_up_to_all():
    found = extract(PARITY, "ab", drawn(lengths=(9, 20)), max_states=1)
    found = replace(found, fidelity=0.99999, tradeoff=[(1, 0.99999)], queries=1)
    for shown in (str(found), repr(found.describe()), found._repr_html_().split("<svg")[0]):
        assert "of 1 state" in shown and "1 states" not in shown and "99.99%" in shown
    assert "after 1 query:" in str(found) and "held-out strings" in repr(found.describe())


@pytest.mark.parametrize(
    ("tradeoff", "shown"),
    [
        ({1: 0.5, 3: 0.6, 12: 0.7, 15: 0.8, 30: 0.9}, 12),
        ({1: 0.5, 3: 0.4, 15: 0.7, 18: 0.8, 30: 0.9}, 15),
        ({1: 0.5, 21: 0.8, 30: 0.9}, None),
        ({1: 0.5, 3: 0.6, 20: 0.9}, None),
    ],
)
def test_a_large_automaton_is_shown_with_a_small_one_of_several_states(tradeoff, shown):
    tried = [Automaton("a", [[0]] * size, [True] * size) for size in tradeoff]
    found = extract(PARITY, "ab", ["a", "b"], max_length=1)
    losses = {states: 1 - share for states, share in tradeoff.items()}
    found = replace(found, automaton=tried[-1], candidates=tried, choosing_losses=losses)
    assert (found.sketch and len(found.sketch)) == shown
    assert (f"also tried, with {shown} states" in found._repr_html_()) == bool(shown)
