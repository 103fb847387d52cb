"""Parsers as tensor ops: their answers, their batches, and how often the host waits for them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import gramnet
from gramnet.parser.request import Request
from gramnet.tasks.treebank.learned_parser import Calibration

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
GRAMMAR = "S -> S S [0.3] | 'a' S [0.2] | 'a' [0.3] | 'b' [0.2]"
QUESTIONS = {
    "surprisals": lambda parser, given: [nats for s in parser.surprisals(given) for _, nats in s],
    "log_probability": lambda parser, given: parser.log_probability(given),
    "next_words": lambda parser, given: parser.next_word_rows(given, ["a", "b"]),
    "readings": lambda parser, given: [p.energy for p in parser.parse_all(given, marginals=True)],
}


class Operations(TorchDispatchMode):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        by_value = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        if operation.overloadpacket.__name__ == "index":
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            waits = not by_value.isdisjoint(operation.tags)
        self.counts.update(operations=1, waits=waits)
        return operation(*args, **(kwargs or {}))


def counted(work):
    """The tensor ops that it starts, and how often a GPU would make it wait for a value."""
    counts = Counter()

    def waiting(method):
        return lambda tensor: counts.update(waits=1) or method(tensor)

    copies = {name: waiting(getattr(torch.Tensor, name)) for name in ("cpu", "tolist")}
    with mock.patch.multiple(torch.Tensor, **copies), Operations(counts):
        work()
    return counts


@pytest.fixture(scope="module")
def learned():
    """A parser as tensor ops, and trees of one length."""
    model = gramnet.load_run(Path(__file__).parents[1] / "stored_runs/release_0_2/treebank")
    trees = [tree for tree in model._data.train if len(tree.words) == 8][:12]
    assert len(trees) > 5
    return replace(model._parser, calibration=Calibration(1.2), tensor_ops=True), trees


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("question", QUESTIONS)
def test_a_grammar_answers_as_its_kernel_does(question, device):
    sentences, ask = ["a b a", "b", "a a b b a"], QUESTIONS[question]
    found = ask(
        gramnet.compile_grammar(GRAMMAR, sampling=gramnet.Sampling(device=device)), sentences
    )
    np.testing.assert_allclose(found, ask(gramnet.compile_grammar(GRAMMAR), sentences), atol=1e-9)


@pytest.mark.parametrize(
    ("question", "waits"),
    [("surprisals", 1), ("log_probability", 1), ("next_words", 1), ("readings", 7)],
)
def test_a_grammars_batch_costs_as_much_as_one_sentence(question, waits):
    parser = gramnet.compile_grammar(GRAMMAR, sampling=gramnet.Sampling(device="cpu"))
    one, many = (counted(lambda n=n: QUESTIONS[question](parser, ["a b a"] * n)) for n in (2, 12))
    assert one == many and many["waits"] == waits


@pytest.mark.parametrize("device", DEVICES)
def test_a_learned_parser_answers_as_its_kernel_does(learned, device):
    parser, trees = learned
    sentences, request = [tree.words[at % 8 :] for at, tree in enumerate(trees)], Request.of(True)
    expected = replace(parser, tensor_ops=False).parse_batch(sentences, request)
    parser.network.to(device)
    found = parser.parse_batch(sentences, request)
    parser.network.cpu()
    assert [parse.tree for parse in found] == [parse.tree for parse in expected]
    assert [p.energy for p in found] == pytest.approx([p.energy for p in expected], abs=1e-3)


def test_a_learned_parser_waits_once_a_batch(learned):
    parser, trees = learned
    sentences, request = [tree.words for tree in trees], Request.of(marginals=True)
    parser.parse_batch(sentences, request)  # This copies the grammar's tables, once.
    # Cutting the batch is the host's own work, on tensors of its own.
    cutting = counted(lambda: parser.encode(sentences).batch(np.arange(2)))["waits"]
    few, many = (counted(lambda n=n: parser.parse_batch(sentences[:n], request)) for n in (2, 12))
    assert few == many and many["waits"] - cutting == 1


def test_calibration_waits_once_a_batch_for_each_temperature(learned):
    parser, trees = learned
    words = parser.encode([tree.words for tree in trees])
    cutting = counted(lambda: words.batch(np.arange(2)))["waits"]
    with mock.patch("gramnet.tasks.treebank.learned_parser.minimize_scalar") as search:
        search.side_effect = lambda error, **_: SimpleNamespace(x=min((1.0, 1.5, 2.0), key=error))
        assert counted(lambda: parser.calibrated(trees, words, False, 0))["waits"] - cutting == 3


def test_a_batch_has_little_padding(learned):
    parser, lengths = learned[0], [16, 15, 12, 11, 9, 3]
    batches = parser._scored(parser.encode([["a"] * length for length in lengths]))
    assert [spans.lengths.tolist() for _, spans, _ in batches] == [[16, 15, 12], [11, 9], [3]]


def test_batches_grow_with_a_gpus_memory(learned, monkeypatch):
    def size(gigabytes, length):
        memory = SimpleNamespace(total_memory=gigabytes * 10**9)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: memory)
        return learned[0].encoder.grammar.batch_size(length, torch.device("cuda"))

    assert size(80, 40) == pytest.approx(10 * size(8, 40), rel=0.05)
    assert size(8, 40) > 50 > size(8, 80) > 10 and size(1, 300) == 1
