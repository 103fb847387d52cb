import numpy as np
import pytest
import torch

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget, Stop
from gramnet.extraction.fitted import FittedAutomaton
from gramnet.extraction.forecasts import FunctionPredictor, forecast
from gramnet.extraction.probabilistic import extract_probabilistic
from gramnet.sequences import Sequences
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


def test_five_states_come_back_from_their_strings():
    model = LanguageModel(units=48, epochs=4, learning_rate=0.01)  # Quicker than the defaults.
    found = model.fit(FIVE.sample(8000)).extract(max_units=20)
    automaton = found.automaton
    assert len(automaton) == 5 and automaton.alphabet == (*FIVE.alphabet, "<unk>")
    assert np.array_equal(automaton.transitions[:, :3], FIVE.transitions)
    assert abs(automaton.probabilities[:, [0, 1, 2, 4]] - FIVE.probabilities).max() < 0.02
    assert automaton.probabilities.min() > 0
    assert [len(each) for each in found.candidates] == [size for size, _ in found.tradeoff]
    assert found.model_perplexity == pytest.approx(found.perplexity, rel=0.02)
    assert dict(found.tradeoff)[4] > dict(found.tradeoff)[5] == found.perplexity


@pytest.mark.parametrize(("truth", "strings"), [(FIVE, ["abc" * 4]), (MEMORY, MEMORY.sample(300))])
def test_a_functions_own_machine_comes_back_from_prefixes_within_max_length(truth, strings):
    def model(prefixes):
        assert max(map(len, prefixes)) <= 6
        return as_function(truth)(prefixes)

    automaton = extract_probabilistic(model, truth.alphabet, strings, max_length=6).automaton
    assert len(automaton) == len(truth) and automaton.probabilities.min() > 0
    for string in truth.sample(30, seed=5):
        wanted = truth.log_probability(string)
        assert automaton.log_probability(string) == pytest.approx(wanted, abs=0.01)


def test_a_large_alphabets_draws_stand_for_its_probabilities():
    # Every symbol is likely enough to be drawn in both states, so every edge can be found.
    rows = np.random.default_rng(0).dirichlet(np.r_[np.full(40, 10), 400], 2)
    truth = ProbabilisticAutomaton([*map(str, range(40))], [np.arange(40) % 2] * 2, rows)
    function = as_function(truth)
    found = extract_probabilistic(lambda p: torch.tensor(function(p)), truth.alphabet).automaton
    assert np.array_equal(found.transitions, truth.transitions)
    assert abs(found.probabilities - rows).max() < 0.001


def test_extra_losses_are_what_following_each_string_from_another_state_costs():
    rng = np.random.default_rng(0)
    model = FunctionPredictor(as_function(FIVE), FIVE.alphabet, Budget())
    forecasts = forecast(model, Sequences.of([]), 80, 6, 1, rng)
    fitted = FittedAutomaton(forecasts, rng.integers(3, size=(3, 3), dtype=np.int32))
    costs, wanted = forecasts.shares @ -np.log(fitted.probabilities.T), np.zeros((10, len(fitted)))
    for string, first in zip(forecasts.strings.tuples(), forecasts.offsets, strict=False):
        for at in range(len(string) + 1):
            states = np.arange(len(fitted))
            ahead = costs[first + at].copy()
            for row, symbol in enumerate(string[at:], first + at + 1):
                states = fitted.table[states, symbol]
                ahead += costs[row, states]
            edge = 3 * fitted.states[first + at - 1] + string[at - 1] if at else fitted.table.size
            wanted[edge] += ahead - ahead[fitted.states[first + at]]
    assert fitted._own_extra_losses == pytest.approx(wanted[fitted._edges[0]], abs=1e-3)


class Elsewhere(torch.Tensor):
    """Like a tensor on a GPU, it is no array until `cpu` is called."""

    def __array__(self, *_, **__):
        raise TypeError("can't convert a tensor on another device")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


@pytest.mark.parametrize("kind", [lambda rows: rows, list, iter])
def test_rows_on_another_device_are_fetched(kind):
    def model(prefixes):
        return kind(torch.tensor(as_function(FIVE)(prefixes)).as_subclass(Elsewhere))

    rows = FunctionPredictor(model, FIVE.alphabet, Budget()).advance(*np.zeros((2, 0), int), 2)[0]
    assert rows == pytest.approx(FIVE.probabilities[[0, 0]])


def test_a_model_of_the_empty_string_alone():
    automaton = extract_probabilistic(lambda p: [[0, 1]] * len(p), ["a"]).automaton
    assert len(automaton) == 1 and automaton.log_probability([]) == pytest.approx(0, abs=1e-6)


def test_max_states_holds_for_every_candidate():
    found = extract_probabilistic(as_function(FIVE), FIVE.alphabet, max_states=3, max_length=5)
    assert [*map(len, found.candidates)] == [1, 2, 3] and len(found.automaton) == 3
    assert found.stop_reason is Stop.MAX_STATES


def first_symbol_again(prefixes):
    """a or b, any run of both, c, then the first symbol again. It can't read anything else."""

    def row(prefix):
        if "c" not in prefix:
            return [0.4, 0.4, 0.2, 0] if prefix else [0.5, 0.5, 0, 0]
        if prefix[-1] == "c":
            return {"a": [1, 0, 0, 0], "b": [0, 1, 0, 0]}[prefix[0]]
        assert prefix[-2:] == ("c", prefix[0])
        return [0, 0, 0, 1]

    return [*map(row, prefixes)]


def test_a_difference_that_shows_only_later_is_found():
    found = extract_probabilistic(first_symbol_again, "abc")
    assert len(found.automaton) == 6 and found.stop_reason is Stop.AGREES
    assert found.automaton.log_probability("babcb") == pytest.approx(np.log(0.016), abs=0.001)


def test_exactly_twelve_symbols_take_thirteen_states_and_the_figures_are_right():
    asked = []

    def model(prefixes):
        asked.extend(prefixes)
        return [[0.5, 0.5, 0] if len(prefix) < 12 else [0, 0, 1] for prefix in prefixes]

    found = extract_probabilistic(model, "ab")
    assert len(found.automaton) == 13 and found.queries == len(asked)
    assert found.model_perplexity == pytest.approx(2 ** (12 / 13), abs=1e-3)
    assert found.perplexity == pytest.approx(found.model_perplexity, abs=1e-3)
    assert "and the model 1.896" in str(found)


@pytest.mark.parametrize("truth", [FIVE, MEMORY])
def test_splitting_and_merging_find_states_from_a_poor_start(truth):
    rng = np.random.default_rng(0)
    model = FunctionPredictor(as_function(truth), truth.alphabet, Budget())
    forecasts = forecast(model, Sequences.of([]), 4000, 50, 1, rng)
    fitted = FittedAutomaton(forecasts, np.zeros((1, 3), np.int32))
    for _ in range(8):
        fitted = fitted.with_split_states(2 * len(fitted), rng).rewired()
    while len(fitted) > len(truth):
        fitted = fitted.merged(len(fitted) - 1).rewired()
    assert fitted.loss == pytest.approx(forecasts.entropies.sum(), rel=1e-3)


def test_ctrl_c_gives_the_best_so_far():
    calls = []

    def impatient(prefixes):
        calls.append(prefixes)
        if sum(map(len, calls)) > 3000:
            raise KeyboardInterrupt
        return as_function(FIVE)(prefixes)

    found = extract_probabilistic(impatient, FIVE.alphabet)
    assert found.interrupted and found.stop_reason == "it was interrupted"
    assert found.automaton.log_probability("abc") > -20


@pytest.mark.parametrize(("a_call", "a_prefix"), [(0, 0.03), (0.3, 0.0001)])
def test_a_slow_model_keeps_to_its_seconds_and_uses_them(clock, a_call, a_prefix):
    def slow(prefixes):
        clock.now += a_call + a_prefix * len(prefixes)
        return as_function(FIVE)(prefixes)

    found = extract_probabilistic(slow, FIVE.alphabet, seconds=20)
    assert 18 < clock.now < 21 and found.stop_reason is Stop.SECONDS
    assert len(found.automaton) == 5


def test_a_model_that_never_ends_keeps_to_its_seconds(clock):
    def endless(prefixes):
        clock.now += 1
        return [[1.0, 0.0]] * len(prefixes)

    assert len(extract_probabilistic(endless, ["a"], seconds=20).automaton) == 1
    assert clock.now <= 20


def test_strings_that_were_cut_off_give_no_figure_and_no_agreement():
    def thirty(prefixes):
        return [[0.5, 0.5, 0] if len(prefix) < 30 else [0, 0, 1] for prefix in prefixes]

    found = extract_probabilistic(thirty, "ab", max_length=10)
    assert found.perplexity is found.model_perplexity is None and "no figure" in str(found)
    assert found.stop_reason is not Stop.AGREES


def test_a_model_too_slow_to_draw_new_strings_from_gives_no_figure(clock):
    def slow(prefixes):
        clock.now += 0.6
        return as_function(FIVE)(prefixes)

    assert extract_probabilistic(slow, FIVE.alphabet, seconds=1).perplexity is None


def test_forecasts_that_are_only_nearly_alike_do_not_count_as_agreement():
    def model(prefixes):
        return [[0.515, 0.485] if len(prefix) % 2 else [0.5, 0.5] for prefix in prefixes]

    found = extract_probabilistic(model, "a")
    assert len(found.automaton) == 2 or found.stop_reason is not Stop.AGREES


def padding_leaks(prefixes):
    width = max(map(len, prefixes))
    return [[0.6, 0.3, 0.1] if (width - len(p)) % 2 else [0.2, 0.7, 0.1] for p in prefixes]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda p: np.full((len(p), 2), 0.5), "one for the end"),
        (lambda p: np.log(np.full((len(p), 3), 1 / 3)), "softmax"),
        (lambda p: np.full((len(p), 3), np.nan), "sum to nan"),
        (lambda p: [{"a": 1.0}] * len(p), "it gives"),
        (lambda p: torch.nn.Dropout(0.1)(torch.ones(len(p), 3)).softmax(1), "training mode"),
        (lambda p: torch.randn(len(p), 3).softmax(1), "two ways.*random"),
        (padding_leaks, "rest of the batch"),
        ("gpt2", "must be a function"),
    ],
)
def test_a_model_that_gives_no_probabilities_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        extract_probabilistic(model, ["a", "b"])
