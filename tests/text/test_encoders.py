import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gramnet.extraction.extract import encoded
from gramnet.extraction.recogniser import hidden_states
from gramnet.nn.network import Architecture, Network
from gramnet.tasks.classifier.data import Encoded
from gramnet.tasks.classifier.verdicts import network_chances
from gramnet.text.encoders import SymbolEncoder, WindowEncoder
from gramnet.text.english.classes import CLASSES
from gramnet.text.examples import Example, listed


def architecture(cell):
    return Architecture(cell=cell, activation="logistic", units=20, init_range=0.5)


def test_the_papers_example_of_a_window():
    inputs = WindowEncoder("windows", 2, False).sequences([("n1", "v1", "n4")]).values
    assert inputs.tolist() == [[0.5] + [0] * 8 + [0.5] + [0] * 6, [1] + [0] * 15]


@pytest.mark.parametrize(
    ("sliding", "steps"), [(False, ("n1+v1", "adv")), (True, ("n1", "n1+v1", "v1+adv"))]
)
def test_blocks_and_sliding_windows(sliding, steps):
    assert WindowEncoder("windows", 2, sliding).steps(("n1", "v1", "adv")) == steps


@given(
    st.sampled_from([1, 2, 3, 15]),
    st.booleans(),
    st.sampled_from(["elman", "lstm"]),
    st.lists(st.sampled_from(CLASSES), min_size=1, max_size=17),
)
def test_word_by_word_a_window_network_is_where_each_prefix_leaves_it(width, sliding, cell, words):
    torch.manual_seed(0)
    encoder = WindowEncoder("windows", width, sliding)
    network = Network(architecture(cell), encoder.features, symbolic=False)
    prefixes = [tuple(words[: end + 1]) for end in range(len(words))]
    wanted = network.final_potentials(encoder.sequences(prefixes))
    states = hidden_states(encoder.recogniser(network), encoded([words], CLASSES))
    torch.testing.assert_close(network.potentials(states), wanted)


@pytest.mark.parametrize(("by_vote", "kept"), [(False, ["c"]), (True, ["a", "a", "c"])])
def test_contradictions(by_vote, kept):
    rows = [("a", True), ("a", True), ("a", False), ("b", True), ("b", False), ("c", False)]
    whole = Encoded.of([Example(*row) for row in rows], SymbolEncoder("symbols"))
    assert [symbol for (symbol,) in whole.without_contradictions(by_vote).encodings] == kept


def test_a_sentence_gets_the_best_of_its_encodings():
    examples = [Example("I am eager to be here", True), Example("n4 v4", True)]
    found = Encoded.of(examples, WindowEncoder("windows", 2, False))
    assert found.owners == [0, 0, 1]
    assert found.by_sentence(np.array([0.2, 0.7, 0.1])).tolist() == [0.7, 0.1]


def test_an_alphabet_is_open_only_if_some_symbol_occurs_once():
    closed = SymbolEncoder("symbols").fitted([("0110", "no"), ("no", "0110", "no")])
    assert (closed.alphabet, closed.unknown) == (("0110", "no"), None)
    opened = SymbolEncoder("symbols").fitted([("<unk>", "no", "no")])
    assert (opened.alphabet, opened.unknown) == (("<unk>", "no", "<<unk>>"), "<<unk>>")
    for encoder in (closed, opened):
        network = Network(architecture("elman"), encoder.features, symbolic=True)
        strings = Encoded.of([Example("no new", True), Example("", True)], encoder)
        assert (network_chances(network, encoder, strings.encodings)[:, 1] > 0).tolist() == [
            encoder is opened,
            True,
        ]


def test_text_without_spaces_is_characters_only_where_every_symbol_is_one():
    short = SymbolEncoder("symbols", ("0", "1", "<unk>"), "<unk>")
    texts = {"0011": [*"0011"], "0 11": ["0", "11"], "<unk>": ["<unk>"], "": []}
    assert {text: short.words(text) for text in texts} == texts
    assert short.words(listed(["01"])) == ["01"]
    assert SymbolEncoder("symbols", ("0", "1", "10")).words("0011") == ["0011"]
