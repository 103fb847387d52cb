from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from gramnet import Automaton, InputError, TorchRecogniser, extract
from gramnet.extraction.blue_fringe import learn_automaton
from gramnet.extraction.evidence import Evidence
from gramnet.extraction.merging import merged, rewired
from gramnet.extraction.paths import paths
from gramnet.extraction.probes import distinct, mutations, transition_cover
from gramnet.extraction.recogniser import judge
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


@pytest.mark.filterwarnings("ignore:the network gives one verdict")
@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_a_known_automaton_is_recovered_from_two_units(seed):
    target = random_automaton(seed)
    found = extract(Disguised(target), "ab", all_strings(8), initial_units=2, seed=seed)
    assert found.automaton == target.minimised()
    assert (found.fidelity, found.disagreements) == (1, [])
    assert found.stop_reason == "no disagreement was found"
    assert (len(found.automaton), 1) in found.tradeoff


def test_transitions_that_the_data_never_showed_are_asked_for():
    table = np.array([[1, 0, 0], [0, 1, 0]])  # c resets the count of a's
    target = Automaton(tuple("abc"), table, np.array([True, False]))
    assert extract(Disguised(target), "abc", all_strings(6)).automaton == target


def test_too_few_units_leave_true_disagreements_and_a_reason():
    target = Automaton(tuple("ab"), (np.arange(7)[:, None] + [1, 0]) % 7, np.arange(7) == 0)
    found = extract(Disguised(target), "ab", all_strings(8), max_units=3)
    assert len(found.gas.vectors) == 3 and "no further" in found.stop_reason
    assert found.fidelity < 1 and found.disagreements == sorted(found.disagreements, key=len)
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


def test_a_readout_of_probabilities_gets_a_warning():
    network = TorchRecogniser(nn.GRU(2, 3), nn.Sequential(nn.Linear(3, 1), nn.Sigmoid()))
    with pytest.warns(UserWarning, match="logits"):
        extract(network, "ab", ["ab", "b"], max_units=5)


def test_a_bidirectional_network_is_refused():
    with pytest.raises(InputError, match="bidirectional"):
        TorchRecogniser(nn.GRU(2, 2, bidirectional=True), nn.Linear(4, 1))


def parity_evidence():
    return Evidence.asked(Disguised(PARITY), Sequences.of(all_strings(7, (0, 1))), 1.0)


def test_a_state_that_holds_only_noise_is_merged_away():
    table = np.array([[1, 0], [2, 1], [1, 3], [1, 0]])  # parity, but wrong on reaching state 3
    noisy = Automaton(tuple("ab"), table, np.array([True, False, True, False]))
    assert merged(noisy, parity_evidence(), 0.5, np.random.default_rng(0)) == PARITY


def test_a_wrong_transition_is_rewired():
    wrong = Automaton(tuple("ab"), np.array([[1, 0], [0, 0]]), PARITY.accepting)
    assert rewired(wrong, parity_evidence(), 0.5, np.random.default_rng(0)) == PARITY


def test_the_cover_takes_every_transition():
    automaton, data = random_automaton(0, 20).minimised(), Sequences.of([[0]])
    cover = transition_cover(automaton, data, automaton.transitions.size, np.random.default_rng(0))
    sources = paths(automaton.transitions, cover).prefixes(cover.lengths).values
    taken = set(zip(sources, cover.values, strict=True))
    assert len(taken) == automaton.transitions.size > 10


def test_mutations_hold_edits_and_crosses():
    found = set(
        mutations(Sequences.of([[0, 1, 2], [3, 1, 4]]), 4000, np.random.default_rng(0)).tuples()
    )
    assert {(0, 1, 4), (3, 1, 2), (0, 2), (0, 0, 1, 2)} <= found


rows = st.lists(st.lists(st.integers(0, 2), max_size=5), min_size=1, max_size=8)


@given(rows, st.data())
def test_strings_behave_as_lists_do(lists, data):
    cuts = np.array([data.draw(st.integers(0, len(row))) for row in lists])
    strings = Sequences.of(lists)
    turned = strings.suffixes(cuts).followed_by(strings.prefixes(cuts))
    assert turned.tuples() == [(*r[cut:], *r[:cut]) for r, cut in zip(lists, cuts, strict=True)]
    unique, counts = distinct(strings + turned)
    both = strings.tuples() + turned.tuples()
    assert dict(zip(unique.tuples(), counts, strict=True)) == {s: both.count(s) for s in both}


@given(st.integers(0, 1000))
def test_state_merging_finds_a_small_automaton_from_a_complete_sample(seed):
    target, strings = random_automaton(seed, 4), Sequences.of(all_strings(8, (0, 1)))
    found = learn_automaton(strings, target.accepts_encoded(strings.padded(), strings.lengths), 2)
    assert Automaton(target.alphabet, found.transitions, found.accepting) == target.minimised()


@given(
    st.dictionaries(st.lists(st.integers(0, 2), max_size=6).map(tuple), st.booleans(), min_size=1)
)
def test_state_merging_agrees_with_every_label(sample):
    strings, labels = Sequences.of(list(sample)), np.array(list(sample.values()))
    found = learn_automaton(strings, labels, 3)
    assert found.accepts_encoded(strings.padded(), strings.lengths).tolist() == labels.tolist()
