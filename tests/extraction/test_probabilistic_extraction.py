import time

import numpy as np
import pytest
import torch

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.errors import InputError
from gramnet.extraction import probabilistic
from gramnet.extraction.draft import Draft
from gramnet.extraction.forecasts import FunctionPredictor, forecast
from gramnet.extraction.probabilistic import extract_probabilistic
from gramnet.tasks.language_model.estimator import LanguageModel

FIVE = ProbabilisticAutomaton(
    ("a", "b", "c"),
    [[1, 2, 0], [3, 0, 2], [2, 4, 1], [4, 1, 0], [0, 3, 3]],
    [
        [0.50, 0.30, 0.15, 0.05],
        [0.60, 0.10, 0.20, 0.10],
        [0.20, 0.55, 0.15, 0.10],
        [0.25, 0.15, 0.30, 0.30],
        [0.10, 0.30, 0.45, 0.15],
    ],
)
# After the first symbol, two pairs of states predict alike, and only then does it matter.
MEMORY = ProbabilisticAutomaton(
    ("a", "b", "x"),
    [[1, 2, 0], [0, 0, 3], [0, 0, 4], [0, 0, 5], [0, 0, 6], [0, 0, 0], [0, 0, 0]],
    [[0.3, 0.3, 0, 0.4], *[[0, 0, 1, 0]] * 4, [1, 0, 0, 0], [0, 1, 0, 0]],
)


def as_function(automaton):
    return lambda prefixes: automaton.probabilities[[automaton.path(p)[-1] for p in prefixes]]


@pytest.fixture
def few_rows(monkeypatch):
    monkeypatch.setattr(probabilistic, "_FUNCTION_ROWS", 8000)


def test_five_states_come_back_from_their_strings():
    model = LanguageModel(units=48, epochs=5, learning_rate=0.01)  # Quicker than the defaults.
    found = model.fit(FIVE.sample(10_000)).extract(max_units=100)
    automaton = found.automaton
    assert len(automaton) == 5 and automaton.alphabet == (*FIVE.alphabet, "<unk>")
    assert np.array_equal(automaton.transitions[:, :3], FIVE.transitions)
    assert abs(automaton.probabilities[:, [0, 1, 2, 4]] - FIVE.probabilities).max() < 0.02
    assert automaton.probabilities.min() > 0
    assert [len(each) for each in found.candidates] == [size for size, _ in found.tradeoff]
    assert dict(found.tradeoff)[4] > dict(found.tradeoff)[5] == found.perplexity


@pytest.mark.parametrize(("truth", "strings"), [(FIVE, ()), (MEMORY, MEMORY.sample(300))])
def test_a_functions_own_machine_comes_back(few_rows, truth, strings):
    automaton = extract_probabilistic(as_function(truth), truth.alphabet, strings).automaton
    assert len(automaton) == len(truth) and automaton.probabilities.min() > 0
    for string in truth.sample(30, seed=5):
        wanted = truth.log_probability(string)
        assert automaton.log_probability(string) == pytest.approx(wanted, abs=0.01)


def test_a_large_alphabets_draws_stand_for_its_probabilities(few_rows):
    # Every symbol is likely enough to be drawn in both states, so every edge can be found.
    rows = np.random.default_rng(0).dirichlet(np.r_[np.full(80, 10), 200], 2)
    truth = ProbabilisticAutomaton([*map(str, range(80))], [np.arange(80) % 2] * 2, rows)
    function = as_function(truth)
    found = extract_probabilistic(lambda p: torch.tensor(function(p)), truth.alphabet).automaton
    assert np.array_equal(found.transitions, truth.transitions)
    assert abs(found.probabilities - rows).max() < 0.001


def test_regrets_are_what_following_each_string_from_another_state_costs():
    rng = np.random.default_rng(0)
    model = FunctionPredictor(as_function(FIVE), FIVE.alphabet, rng)
    forecasts, _ = forecast(model, np.full(20, 6), rng, lambda: True)
    draft = Draft(forecasts, rng.integers(3, size=(3, 3), dtype=np.int32))
    costs, wanted = forecasts.shares @ -np.log(draft.probabilities.T), np.zeros((10, len(draft)))
    for string, first in zip(forecasts.strings.tuples(), forecasts.offsets, strict=False):
        for at in range(len(string) + 1):
            states = np.arange(len(draft))
            ahead = costs[first + at].copy()
            for row, symbol in enumerate(string[at:], first + at + 1):
                states = draft.table[states, symbol]
                ahead += costs[row, states]
            edge = 3 * draft.states[first + at - 1] + string[at - 1] if at else draft.table.size
            wanted[edge] += ahead - ahead[draft.states[first + at]]
    assert draft._own_regrets == pytest.approx(wanted[draft._edges[0]], abs=1e-3)


def test_a_model_of_the_empty_string_alone(few_rows):
    automaton = extract_probabilistic(lambda p: [[0, 1]] * len(p), ["a"]).automaton
    assert len(automaton) == 1 and automaton.log_probability([]) == pytest.approx(0, abs=1e-6)


def test_max_states_holds_for_every_candidate(few_rows):
    found = extract_probabilistic(as_function(FIVE), FIVE.alphabet, max_states=3)
    assert [*map(len, found.candidates)] == [1, 2, 3] and len(found.automaton) == 3
    assert "5 states, more than max_states" in found.stop_reason


def test_a_search_that_is_cut_short_has_an_automaton_that_fits(monkeypatch, few_rows):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Draft, "rewired", interrupt)
    found = extract_probabilistic(as_function(FIVE), FIVE.alphabet, max_states=3)
    assert found.interrupted and len(found.automaton) == 3


def test_seconds_and_ctrl_c_give_the_best_so_far(monkeypatch, few_rows):
    calls, function = [], as_function(FIVE)

    def slow(prefixes):
        calls.append(prefixes)
        if len(calls) == 150:
            raise KeyboardInterrupt
        return function(prefixes)

    found = extract_probabilistic(slow, FIVE.alphabet)
    assert found.interrupted and found.stop_reason == "it was interrupted"
    assert found.automaton.log_probability("abc") > -20

    calls.clear()
    monkeypatch.setattr(time, "perf_counter", lambda: float(len(calls)))  # a second a call
    found = extract_probabilistic(slow, FIVE.alphabet, seconds=140)
    assert len(calls) <= 140 and "140 seconds ran out" in found.stop_reason
    assert len(found.automaton) > 1

    def endless(prefixes):
        calls.append(prefixes)
        return [[1.0, 0.0]] * len(prefixes)

    calls.clear()
    assert len(extract_probabilistic(endless, ["a"], seconds=20).automaton) == 1
    assert len(calls) <= 20


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda p: np.full((len(p), 2), 0.5), "one for the end"),
        (lambda p: np.log(np.full((len(p), 3), 1 / 3)), "softmax"),
        (lambda p: np.full((len(p), 3), np.nan), "sum to nan"),
        (lambda p: [{"a": 1.0}] * len(p), "it gives"),
        ("gpt2", "must be a function"),
    ],
)
def test_a_model_that_gives_no_probabilities_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        extract_probabilistic(model, ["a", "b"])
