"""Each stated limit, just under and just over; and empty rules, whose weights need logs."""

import math
from pathlib import Path

import pytest

from gramnet import InputError, Sampling, compile_grammar
from gramnet.chart import kernel as chart_kernel
from gramnet.grammar import productions
from gramnet.grammar.binary import binary_form
from gramnet.grammar.reading import grammar_from_text
from gramnet.parser.single_units import network, spins
from gramnet.tasks.parse.paper_weights import GRAMMAR_6

INPUTS = Path(__file__).parents[1] / "inputs"
SENTENCE = "noun verb noun preposition noun"


def nested(depth, bottom, each=""):
    levels = (f"X{level} -> X{level + 1} X{level + 1} {each}" for level in range(depth))
    return "\n".join([f"S -> 'a' X0 {each}", *levels, f"X{depth} -> {bottom}"])


def ring(size):
    return "\n".join(f"X{n} -> X{(n + 1) % size} [.5] | 'w{n}' [.5]" for n in range(size))


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(device="cpu")])
def test_nested_empty_rules_neither_overflow_nor_underflow(sampling):
    parse = compile_grammar(nested(11, "Y |\nY ->"), sampling=sampling).parse("a", marginals=True)
    assert (parse.energy, parse.marginals[0].probability, parse.readings[0].share) == (0, 1, 1)
    parse = compile_grammar(nested(12, "[.25] | 'b' [.75]", "[1]"), sampling=sampling).parse("a")
    assert parse.energy == pytest.approx(2**12 * math.log(4))


def test_the_size_of_an_empty_constituent():
    assert len(compile_grammar(nested(15, "")).parse("a").tree.spans()) == 2**16
    for grammar in (nested(16, ""), INPUTS / "empty20.cfg"):
        with pytest.raises(InputError, match="limit of 100,000 constituents"):
            compile_grammar(grammar)


def test_the_weight_of_an_empty_constituent():
    assert compile_grammar(nested(30, "", "|")).parse("a").energy == 0
    with pytest.raises(InputError, match="log of its weight passes the limit"):
        compile_grammar(nested(32, "", "|"))


def test_words():
    machine = compile_grammar("S -> 'a' S | 'a'")
    assert len(machine.parse("a " * 200).tree.words()) == 200
    with pytest.raises(InputError, match="201 words"):
        machine.parse("a " * 201)


def test_strengths():
    machine = compile_grammar(GRAMMAR_6)
    assert machine.parse(SENTENCE, biases={("S", 0, 5): 20}).energy == -20
    with pytest.raises(InputError, match="outside ±20"):
        machine.parse(SENTENCE, biases={("S", 0, 5): 20.001})


def test_units(monkeypatch):
    def parse():
        return compile_grammar(GRAMMAR_6, sampling=Sampling("tempering")).parse(SENTENCE)

    binary = binary_form(grammar_from_text(GRAMMAR_6))
    units = network.ParsingNetwork(binary, binary.derivable_spans(5)).size
    monkeypatch.setattr(network, "MAX_UNITS", units)
    assert parse().tree
    monkeypatch.setattr(network, "MAX_UNITS", units - 1)
    with pytest.raises(InputError, match=f"limit of {units - 1} units; --prune"):
        parse()
    assert compile_grammar(GRAMMAR_6).parse(SENTENCE).tree


def test_chart_entries(monkeypatch):
    machine = compile_grammar("S -> A S | A A\nA -> 'a'")
    monkeypatch.setattr(chart_kernel, "MAX_CHART_ENTRIES", 2 * 10**2)
    assert machine.parse("a " * 10).tree
    with pytest.raises(InputError, match="over 11 words would pass the limit"):
        machine.parse("a " * 11)


def test_symbols_on_a_cycle(monkeypatch):
    with pytest.raises(InputError, match="201 symbols; the limit is 200"):
        compile_grammar(ring(201))
    monkeypatch.setattr(productions, "MAX_CYCLE_SYMBOLS", 30)
    assert compile_grammar(ring(30)).parse("w29").energy == pytest.approx(30 * math.log(2))


def test_preferences_on_one_cycle():
    machine, biases = compile_grammar(ring(12)), [(("X" + str(n), 0, 1), 0.01) for n in range(11)]
    assert machine.parse("w0", biases=dict(biases[:10])).energy == pytest.approx(math.log(2) - 0.01)
    with pytest.raises(InputError, match="10 of them can take preferences at once, not 11"):
        machine.parse("w0", biases=dict(biases))


def test_exported_weights(monkeypatch):
    machine = compile_grammar(GRAMMAR_6)
    weights = machine.export(SENTENCE).weights.nnz
    monkeypatch.setattr(spins, "MAX_WEIGHTS", 2 * weights)
    assert machine.export(SENTENCE).names
    monkeypatch.setattr(spins, "MAX_WEIGHTS", weights // 2 - 1)
    with pytest.raises(InputError, match="the export would pass the limit"):
        machine.export(SENTENCE)
