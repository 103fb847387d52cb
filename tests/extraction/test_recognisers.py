from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from gramnet import Automaton, InputError, TorchRecogniser, extract
from gramnet.extraction.budget import Stop
from gramnet.extraction.recogniser import hidden_states, judge
from gramnet.sequences import Sequences


class Disguised:
    """An automaton whose states are vectors that drift with the symbols read."""

    def __init__(self, automaton):
        self.table = torch.tensor(automaton.transitions.astype(int))
        self.accepting = torch.tensor(automaton.accepting)

    def start(self):
        return torch.eye(len(self.table) + 1)[0]

    def step(self, states, symbols):
        targets = self.table[states[:, :-1].argmax(1), symbols]
        drift = 0.5 * states[:, -1:] + 0.1 * symbols[:, None]
        return torch.cat([torch.eye(len(self.table))[targets], drift], dim=1)

    def verdict(self, states):
        return self.accepting[states[:, :-1].argmax(1)]


def random_automaton(seed, states=6):
    rng = np.random.default_rng(seed)
    return Automaton(tuple("ab"), rng.integers(states, size=(states, 2)), rng.random(states) < 0.5)


def all_strings(longest, alphabet="ab"):
    return [s for length in range(longest + 1) for s in product(alphabet, repeat=length)]


PARITY = Automaton(tuple("ab"), np.array([[1, 0], [0, 1]]), np.array([True, False]))


@pytest.mark.filterwarnings("ignore:the model gave every string the same label")
@settings(max_examples=2)
@given(st.integers(0, 1000))
def test_a_known_automaton_is_recovered_from_two_units(seed):
    target = random_automaton(seed)
    found = extract(Disguised(target), "ab", all_strings(8), initial_units=2, seed=seed)
    assert found.automaton == target.minimised()
    assert found.disagreements == [] and found.looks_regular
    assert found.stop_reason == "no disagreement was found"
    assert (len(found.automaton), 1) in found.tradeoff


def test_transitions_that_the_data_never_showed_are_asked_for():
    table = np.array([[1, 0, 0], [0, 1, 0]])  # c resets the count of a's
    target = Automaton(tuple("abc"), table, np.array([True, False]))
    assert extract(Disguised(target), "abc", all_strings(6)).automaton == target


def test_too_few_units_leave_true_disagreements_and_a_reason():
    target = Automaton(tuple("ab"), (np.arange(7)[:, None] + [1, 0]) % 7, np.arange(7) == 0)
    found = extract(Disguised(target), "ab", all_strings(8), max_units=3)
    assert len(found.gas.vectors) == 3 and found.stop_reason is Stop.LIMITS
    assert found.disagreements and found.disagreements == sorted(found.disagreements, key=len)
    assert all(found.automaton.accepts(s) != target.accepts(s) for s in found.disagreements)


@pytest.mark.parametrize(
    ("strings", "message"), [(["ax"], "'x' is not in the alphabet"), ([""], "isn't empty")]
)
def test_bad_strings_are_refused(strings, message):
    with pytest.raises(InputError, match=message):
        extract(Disguised(PARITY), "ab", strings)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.RNN(3, 5),
        lambda: nn.GRU(3, 5, num_layers=2, batch_first=True, dropout=0.5),
        lambda: nn.LSTM(3, 5, num_layers=2),
        lambda: nn.LSTM(3, 7, proj_size=5),
    ],
)
@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_a_torch_network_is_judged_as_its_own_forward_pass_does(make, outputs):
    torch.manual_seed(1)
    rnn, embedding, readout = make(), nn.Embedding(2, 3), nn.Linear(5, outputs)
    strings = all_strings(5, (0, 1))[1:]
    tops = torch.stack([rnn.eval()(embedding(torch.tensor(s)))[0][-1] for s in strings])
    readout.bias.data -= readout(tops).mean(0)  # so that both verdicts occur
    logits = readout(tops)
    wanted = logits[:, 0] > 0 if outputs == 1 else logits.argmax(1) == 1
    found = judge(TorchRecogniser(rnn.train(), readout, embedding), Sequences.of(strings))
    assert found.tolist() == wanted.tolist() and 0 < found.sum() < len(found)
    assert rnn.training


GRU = TorchRecogniser(nn.GRU(2, 3), nn.Linear(3, 1), nn.Embedding(2, 2))


@pytest.mark.parametrize(
    ("network", "alphabet", "message"),
    [
        (nn.GRU(2, 3), "ab", "wrap a torch network"),
        (GRU, "abc", "fails on an alphabet of 3"),
        (GRU, {"b": 1, "a": 0}, "in the order of their indices"),
    ],
)
def test_a_users_mistake_is_named(network, alphabet, message):
    with pytest.raises(InputError, match=message):
        extract(network, alphabet, ["ab"])


def test_a_readout_of_probabilities_is_refused():
    network = TorchRecogniser(nn.GRU(2, 3), nn.Sequential(nn.Linear(3, 1), nn.Sigmoid()))
    with pytest.raises(InputError, match="sigmoid"):
        extract(network, "ab", ["ab", "b"], max_units=5)


def test_a_bidirectional_network_is_refused():
    with pytest.raises(InputError, match="bidirectional"):
        TorchRecogniser(nn.GRU(2, 2, bidirectional=True), nn.Linear(4, 1))


def test_a_rare_label_is_not_given_up_for_a_smaller_automaton():
    table = np.zeros((11, 2), int)
    table[:10, 0], table[10] = np.arange(1, 11), 10  # ten a's in a row
    target = Automaton(tuple("ab"), table, np.arange(11) == 10)
    strings = [*np.random.default_rng(0).choice(["a", "b"], (1000, 11)).tolist(), "a" * 11]
    found = extract(Disguised(target), "ab", strings)
    assert found.automaton == target and found.fidelity == 1


def test_a_verdict_of_integers_gives_a_moore_machine():
    counter = Disguised(Automaton(tuple("ab"), (np.arange(3)[:, None] + [1, 0]) % 3, [True] * 3))
    counter.accepting = torch.tensor([7, 8, 9])
    found = extract(counter, "ab", all_strings(5), backend="torch")
    assert [found.automaton.output(s) for s in ("", "ab", "aba", "aaab")] == [7, 8, 9, 7]


def test_with_no_time_there_is_one_state_and_no_gas():
    found = extract(Disguised(PARITY), "ab", all_strings(4), seconds=1e-9)
    assert len(found.automaton) == 1 and found.gas is None


def marked_lstm(labels):
    """With markers 2 and 3, a learned start, and a readout of two layers over both of its own."""
    torch.manual_seed(0)
    lstm, embedding = nn.LSTM(4, 5, num_layers=2), nn.Embedding(4, 4)
    start = (torch.randn(2, 1, 5), torch.randn(2, 1, 5))
    readout = [nn.Linear(10, 6), nn.Tanh(), nn.Linear(6, labels)]

    @torch.no_grad()
    def logits(strings):
        rows = [torch.tensor([2, *map("ab".index, string), 3]) for string in strings]
        finals = [lstm(embedding(row)[:, None], start)[1][0].flatten() for row in rows]
        return nn.Sequential(*readout)(torch.stack(finals))

    readout[-1].bias.data -= logits(all_strings(4)).mean(0)  # so that all labels occur
    options = {"begin": 2, "end": 3, "start": start, "layers": "all"}
    return (lstm, readout, embedding), options, lambda strings: logits(strings).argmax(1)


def test_markers_a_learned_start_and_all_layers_give_the_networks_own_labels():
    parts, options, forward = marked_lstm(labels=3)
    network, strings = TorchRecogniser(*parts, **options), Sequences.of(all_strings(4, (0, 1)))
    wanted = forward(all_strings(4)).tolist()
    assert judge(network, strings).tolist() == wanted and len(set(wanted)) == 3
    stepped = hidden_states(network, strings)[strings.offsets[2:] - 1]
    assert network.verdict(stepped).tolist() == wanted[1:]


def test_a_recogniser_is_checked_against_the_users_forward_function():
    parts, options, forward = marked_lstm(labels=2)
    right = TorchRecogniser(*parts, **options, forward=forward)
    assert extract(right, "ab", all_strings(3), max_units=4, rounds=0).queries > 15
    wrong = TorchRecogniser(*parts, **options | {"end": None}, forward=forward)
    with pytest.raises(InputError, match="forward disagree"):
        extract(wrong, "ab", all_strings(3))


def test_a_start_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match=r"a pair of tensors of shape \[1, 3\]"):
        TorchRecogniser(nn.LSTM(2, 3), nn.Linear(3, 1), start=torch.zeros(1, 3))


def test_a_forward_function_need_not_read_the_empty_string():
    parts, options, forward = marked_lstm(labels=2)
    network = TorchRecogniser(*parts, **options, forward=lambda s: s[0][0] and forward(s))
    assert extract(network, "ab", ["", *all_strings(3)], seconds=0.1).queries >= 4


def test_a_marker_with_the_index_of_a_symbol_in_use_is_refused():
    parts, options, _ = marked_lstm(labels=2)
    network = TorchRecogniser(*parts, **options | {"begin": 0})
    with pytest.raises(InputError, match=r"begin=0 is also the index of 'a'.*forward="):
        extract(network, "ab", all_strings(3), seconds=0.1)


def test_a_readout_that_gives_labels_in_place_of_logits_is_refused():
    network = TorchRecogniser(nn.GRU(2, 3), lambda outputs: outputs.argmax(1))
    with pytest.raises(InputError, match="leave out the argmax"):
        network.verdict(torch.eye(3))
