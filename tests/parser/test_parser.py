import doctest
import math
import pickle
import runpy
from collections import Counter
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from xml.etree import ElementTree

import nltk
import numpy as np
import pytest
import torch

from gramnet import InputError, Parser, Sampling, compile_grammar
from gramnet.files import read_text
from gramnet.grammar.language import StringDrawer
from gramnet.grammar.reading import grammar_from_text, read_grammar
from gramnet.parser.single_units import network
from gramnet.tasks.parse.paper_weights import GRAMMAR_6

TRUTHS = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/parser_truths.py"))
INPUTS = Path(__file__).parents[1] / "inputs"
TEMPERING = Sampling("tempering")
RARE_RULES = """
S -> NP VP [.999] | S 'and' S [.001]
VP -> V [.2] | V NP [.79] | VP PP [.009] | V NP PP [.001]
PP -> P NP [1]
NP -> 'the' N [.5] | N [.48] | NP PP [.01] | NP 'and' NP [.0001] | N N [.0099]
N -> 'fish' [.001] | 'men' [.9] | 'time' [.099]
V -> 'fish' [.3] | 'time' [.0001] | 'see' [.6999]
P -> 'in' [.99] | 'see' [.01]
"""
ENGLISH = read_text(Path(__file__).parents[2] / "scripts" / "english.pcfg")
DEEP = "she said John said Mary said I said " * 2 + "John said her duck can duck"
TWO_PHRASES = "noun verb noun preposition noun preposition noun"


def assert_valid(parse, rules):
    tree = nltk.Tree.fromstring(str(parse.tree))
    assert tree.leaves() == parse.sentence.split()
    assert set(tree.productions()) <= rules


@pytest.mark.parametrize("method", ["blocks", "tempering", "annealing"])
@pytest.mark.parametrize("length", [5, 40])
def test_grammar_6_parses_without_pruning(length, method):
    drawer, rng = StringDrawer(grammar_from_text(GRAMMAR_6), length), np.random.default_rng(0)
    sentences = [drawer.draw(length, rng) for _ in range(6)]
    rules = set(nltk.CFG.fromstring(GRAMMAR_6).productions())
    for parse in compile_grammar(GRAMMAR_6, sampling=Sampling(method)).parse_all(sentences):
        assert_valid(parse, rules)
        assert parse.energy == 0


@pytest.mark.parametrize("step", [1, -1], ids=["right", "left"])
def test_a_pull_grows_a_deep_one_sided_tree(step):
    rules = [rule[:2] for rule in grammar_from_text(ENGLISH).rules]
    lines = [f"{a} -> " + " ".join(repr(n) if t else n for n, t in b[::step]) for a, b in rules]
    machine = compile_grammar("\n".join(lines), sampling=TEMPERING)
    assert machine.parse(DEEP.split()[::step]).tree


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_tensor_ops_parse_a_mixed_batch(device):
    grammar = nltk.CFG.fromstring(GRAMMAR_6)
    sentences = ["noun verb", "oops", "verb determiner noun", "noun noun", "verb"]
    parses = list(
        compile_grammar(grammar, sampling=Sampling("tempering", 50, device=device)).parse_all(
            sentences
        )
    )
    statuses = [parse.status for parse in parses]
    assert statuses == ["parsed", "impossible", "parsed", "not_found", "parsed"]
    for parse in parses[::2]:
        assert_valid(parse, set(grammar.productions()))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_tensor_ops_give_marginals_and_take_a_machine_without_units(device):
    text = "S -> A 'b' [.75] | 'a' 'b' [.25]\nA -> 'a' [1]"
    long, short = (
        compile_grammar(text, sampling=Sampling("tempering", n, device=device)) for n in (200, 5)
    )
    found = {m[:3]: m.probability for m in long.parse("a b", marginals=True).marginals}
    assert found == pytest.approx({("S", 0, 2): 1, ("A", 0, 1): 0.75}, abs=0.12)
    assert short.parse("b a").status == "not_found"


def test_atis(public_data):
    text = read_text(public_data / "grammars" / "atis.cfg")
    lines = read_text(public_data / "grammars" / "atis_sentences.txt").splitlines()
    cases = [line.split(" : ") for line in lines if line[:1].isdigit()]
    grammar, rules = grammar_from_text(text), set(nltk.CFG.fromstring(text).productions())
    assert len(cases) == 98
    for sampling, step in ((Sampling(), 2), (TEMPERING, 7)):
        atis = Parser(grammar, True, sampling)
        for count, sentence in cases[::step]:
            parse = atis.parse(sentence)
            assert parse.status == ("impossible" if count == "0" else "parsed")
            if parse.tree:
                assert_valid(parse, rules)


@pytest.mark.parametrize("name", ["toy.cfg", "spanish1.pcfg", "spanish2.cfg"])
def test_the_small_public_grammars_need_no_pruning(public_data, name):
    path = public_data / "grammars" / name
    drawer = StringDrawer(read_grammar(path), 14)
    words = drawer.draw(drawer.lengths[-1], np.random.default_rng(0))
    assert compile_grammar(path).parse(words).tree.words() == words


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        (RARE_RULES, "time fish see the men in fish and fish time"),
        pytest.param(ENGLISH, "she said John said her duck can duck", id="english"),
        ("S -> S S [.2] | A [.5] | [.3]\nA -> S [.2] | 'a' A 'b' [.3] | 'c' [.5]", "a c c b c"),
        ("S -> S S | 'a'", "a " * 9),  # 1,430 trees
    ],
)
def test_marginals_match_the_exact_ones(text, sentence):
    _, exact = TRUTHS.exact_marginals(grammar_from_text(text), sentence.split())
    for device in (None, "cpu"):
        parser = compile_grammar(text, sampling=Sampling(device=device))
        parse = parser.parse(sentence, marginals=True)
        found = {m[:3]: m.probability for m in parse.marginals if m.probability > 1e-9}
        assert parse.exact and parse.tree and found == pytest.approx(exact, abs=1e-8)


def test_single_units_weigh_the_trees_by_time_alone():
    biases = {("S", 0, 2): 1.0, ("S", 1, 4): -1.0}
    couplings = {(("S", 0, 2), ("S", 2, 4)): -2.0, (("S", 1, 3), ("S", 0, 3)): 1.5}
    machine = compile_grammar("S -> S S | 'a'", sampling=Sampling("tempering", tolerance=0.015))
    parse = machine.parse("a a a a", marginals=True, biases=biases, couplings=couplings)
    truth = TRUTHS.listed_marginals(4, biases, couplings)
    assert (parse.exact, parse.converged) == (False, True) and "best tree met" in parse.reason
    assert len(parse.marginals) == len(truth)
    assert all(abs(m.probability - truth[m[:3]]) < 3 * m.error < 0.05 for m in parse.marginals)


def test_single_units_claim_nothing_where_they_have_not_been():
    biases, _ = TRUTHS.random_preferences(12, 3, 0, 0, seed=0)
    machine = compile_grammar("S -> S S | 'a'", sampling=Sampling("tempering", 1500))
    parse = machine.parse("a " * 12, marginals=True, biases=biases)
    truth = TRUTHS.summed_marginals(12, biases, {})
    assert parse.converged is False and "no chain reached" in parse.reason
    assert len(parse.marginals) == len(truth)
    assert all(abs(m.probability - truth[m[:3]]) <= 2 * m.error for m in parse.marginals)


def test_a_readings_share_is_of_all_the_trees():
    readings = compile_grammar("S -> S S | 'a'").parse("a " * 9, readings=True).readings
    assert [share for _, share in readings] == pytest.approx([1 / 1430] * 20)


def test_a_pcfg_gives_the_likeliest_tree():
    words = ["men", "see", "fish", "in", "time", "in", "the", "fish"]
    (best,) = nltk.ViterbiParser(nltk.PCFG.fromstring(RARE_RULES)).parse(words)
    assert compile_grammar(RARE_RULES).parse(words).energy == pytest.approx(-math.log(best.prob()))


@pytest.mark.parametrize(
    ("biases", "couplings"),
    [
        ({("NP", 2, 5): 1.5, ("noun", 0, 1): 3}, {}),
        ({}, {(("VP", 1, 3), ("NP", 4, 7)): 2.0, (("NP", 2, 7), ("NP", 2, 7)): -1}),
        ({}, {(("NP", 0, 1), ("NP", 6, 7)): -20}),
    ],
)
def test_preferences_reweigh_the_trees(biases, couplings):
    machine = compile_grammar(GRAMMAR_6)
    trees = [tree for tree, _ in machine.parse(TWO_PHRASES, readings=True).readings]
    assert len(trees) == 5
    scores = Counter()
    for tree in trees:
        spans = set(tree.spans())
        scores[tree] += sum(w for span, w in biases.items() if span in spans)
        scores[tree] += sum(w for pair, w in couplings.items() if spans.issuperset(pair))
    parse = machine.parse(TWO_PHRASES, readings=True, biases=biases, couplings=couplings)
    total = sum(map(math.exp, scores.values()))
    expected = {tree: math.exp(score) / total for tree, score in scores.items()}
    assert dict(parse.readings) == pytest.approx(expected)
    assert parse.energy == pytest.approx(-max(scores.values()))


@pytest.mark.parametrize(
    ("biases", "message"),
    [
        ({("X", 0, 1): 1}, "symbol X"),
        ({("S", 1, 3): 1}, "end <= 2"),
        ({("S", 0, 1): math.inf}, "outside"),
        ([("S", 0, 1)], "dicts of strengths"),
        ({"S": 1}, "label, start, end"),
        ({(nltk.Nonterminal("S"), 0, 2): 1}, "str, int, int"),
        ({("S", 0.5, 2): 1}, "str, int, int"),
        ({("S", 0, 2): "1"}, "not a number"),
    ],
)
def test_a_bad_preference_is_named(biases, message):
    with pytest.raises(InputError, match=message):
        compile_grammar("S -> A A [1]\nA -> A [.5] | 'a' [.5]").parse("a a", biases=biases)


def test_a_preference_that_can_do_nothing_is_a_warning():
    with pytest.warns(UserWarning, match=r"can hold \('PP', 0, 2\)"):
        compile_grammar(GRAMMAR_6).parse("noun verb", biases={("PP", 0, 2): 1})


@pytest.mark.parametrize("cycle", ["X -> X | 'q'", "X -> X X |"])
def test_a_cycle_that_reweighs_a_plain_grammar_is_a_warning(cycle):
    with pytest.warns(UserWarning, match="X can derive itself"):
        compile_grammar(f"S -> 'a' | 'a' X\n{cycle}")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Sampling(sweeps=1e5), "whole number"),
        (lambda: Sampling(tolerance=math.inf), "between 0 and 1"),
        (lambda: Sampling(device="cuda:99"), "no such device"),
        (lambda: Sampling(device="gpu"), "no such device"),
        (lambda: Sampling(method=np.array([1, 2])), "choose blocks"),
        (lambda: compile_grammar(GRAMMAR_6, sampling="blocks"), "gramnet.Sampling"),
        (lambda: compile_grammar(GRAMMAR_6).parse(math.nan), "not nan"),
        (lambda: compile_grammar(GRAMMAR_6).parse(["noun", 1]), "words as text"),
        (lambda: compile_grammar(GRAMMAR_6).parse({"noun", "verb"}), "words as text"),
        (lambda: compile_grammar(GRAMMAR_6).parse("verb", seed=0.5), "whole number"),
        (lambda: compile_grammar(GRAMMAR_6).parse("verb", seed=True), "whole number"),
        (lambda: compile_grammar(GRAMMAR_6).fragments(None), "not None"),
        (lambda: list(compile_grammar(GRAMMAR_6).parse_all(None)), "expected a list"),
        (lambda: list(compile_grammar(GRAMMAR_6).parse_all(["verb", b"verb"])), "words as text"),
        (lambda: compile_grammar(GRAMMAR_6).export("noun verb").tree({"x": 1}), "no output for"),
        (lambda: compile_grammar(None), "not NoneType"),
        (lambda: compile_grammar(""), "no rules"),
        (lambda: list(compile_grammar(GRAMMAR_6).parse_all("verb")), "expected a list"),
        (lambda: compile_grammar(GRAMMAR_6).export("noun verb").tree([1]), "outputs"),
        (lambda: compile_grammar(GRAMMAR_6).parse("verb", couplings={("S", 0, 1): 1}), "two"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_reason_says_what_would_help():
    words = "noun verb" + " preposition noun" * 9
    starved = Sampling("tempering", 1)
    assert (
        "or pruning, would tell" in compile_grammar(GRAMMAR_6, sampling=starved).parse(words).reason
    )
    pruned = compile_grammar(GRAMMAR_6, prune=True, sampling=starved)
    assert "shows that there is one" in pruned.parse(words).reason
    many = compile_grammar("S -> S S [.5] | 'a' [.5]", sampling=Sampling("tempering", 1000))
    assert "the best tree met" in many.parse("a " * 6).reason


@pytest.mark.parametrize(
    ("method", "prune", "status"),
    [
        ("blocks", False, "impossible"),
        ("tempering", True, "impossible"),
        ("tempering", False, "not_found"),
    ],
)
def test_a_non_sentence_gets_fragments_and_no_tree(method, prune, status):
    machine = compile_grammar(GRAMMAR_6, prune=prune, sampling=Sampling(method, 5000))
    sentence = "determiner noun verb noun determiner"
    parse = machine.parse(sentence)
    assert (parse.status, parse.tree, parse.exact) == (status, None, status == "impossible")
    fragments, faults = machine.fragments(sentence)
    assert [(start, end) for start, end, _ in fragments] == [(0, 4), (4, 5)]
    assert parse.fragments == fragments * parse.exact
    assert faults == (
        "nothing expands S[0:5]",
        "nothing uses S[0:4]",
        "nothing uses determiner[4:5]",
    )


def test_sentences_that_need_no_sampling():
    machine = compile_grammar("S -> \"it's\" S 'b' |")
    assert str(machine.parse("").tree) == "(S)"
    assert machine.parse("it’s b").status == "parsed"
    assert machine.parse("it's").reason == (
        "the grammar has no sentence of length 1; "
        "it fails at the end, where the grammar wants 'b' or \"it's\""
    )
    assert machine.parse("B x").reason.startswith("unknown words 'B', 'x' (the grammar has 'b');")
    assert [piece.tree for piece in machine.fragments("x y").fragments] == ["x", "y"]
    assert compile_grammar("S -> 'it’s'").parse("it's").tree.words() == ("it’s",)
    assert "probability of 0" in compile_grammar("S -> 'a' [0] | 'b' [1]").parse("a").reason


def test_a_length_is_compiled_once_and_a_seed_fixes_the_result(monkeypatch):
    built = mock.Mock(wraps=network.ParsingNetwork)
    monkeypatch.setattr(network, "ParsingNetwork", built)
    machine = compile_grammar("S -> S S | 'a' | 'b'", sampling=TEMPERING)
    trees = [machine.parse("a b " * 4, seed=s).tree for s in (0, 1, 0)]
    assert trees[0] == trees[2] != trees[1]
    assert machine.parse("b " * 8).tree and built.call_count == 1


def test_the_start_symbol_is_named_where_it_may_be_the_cause():
    reason = compile_grammar(INPUTS / "start_last.cfg").parse("otters swim").reason
    assert "start symbol is N" in reason and "%start" in reason
    inner = compile_grammar("NP -> 'we' | 'that' S\nS -> NP 'swim'")
    assert "start symbol is NP" in inner.parse("we swim").reason
    assert "%start" not in inner.parse("swim we we").reason


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_deep_tree_is_the_likeliest(device):
    machine = compile_grammar(INPUTS / "right.pcfg", sampling=Sampling(device=device))
    assert machine.parse("a " * 30).energy == pytest.approx(-math.log(0.8**29 * 0.15))


@pytest.mark.parametrize("device", [None, "cpu"])
def test_the_only_tree_is_found_however_far_it_trails_a_dead_end(device):
    text = "S -> A 'x' [.5] | B 'y' [.5]\nA -> A 'a' [1e-30] | 'a' [1]\nB -> B 'a' [.9] | 'a' [.1]"
    machine = compile_grammar(text, sampling=Sampling(device=device))
    parse, _ = machine.parse_all(["a " * 40 + "x", "a y"], marginals=True)
    assert parse.energy == pytest.approx(math.log(2) + 39 * 30 * math.log(10))
    assert [m.probability for m in parse.marginals] == pytest.approx([1] * 41)


def test_batches_of_mixed_lengths_give_each_sentence_its_own_answer():
    grammar, rng = grammar_from_text(ENGLISH), np.random.default_rng(0)
    sentences = [StringDrawer(grammar, n).draw(n, rng) for n in (9, 2, 70, 5, 66)]
    sentences += [(), sentences[0][::-1], ("gnu",)]
    batched = compile_grammar(ENGLISH, sampling=Sampling(device="cpu"))
    alone = map(compile_grammar(ENGLISH).parse, sentences)
    for one, other in zip(batched.parse_all(sentences), alone, strict=True):
        assert (one.sentence, one.status) == (other.sentence, other.status)
        assert one.energy == pytest.approx(other.energy)


@pytest.mark.parametrize("method", ["blocks", "tempering"])
def test_autocast_changes_no_answer(method):
    parser = compile_grammar(
        "S -> S S [.3] | 'a' [.7]", sampling=Sampling(method, 50, device="cpu")
    )
    with torch.autocast("cpu"):
        found = parser.parse("a a a", marginals=True)
    assert found.marginals and found.marginals == parser.parse("a a a", marginals=True).marginals


def test_a_parse_draws_itself_and_keeps_text_as_text():
    machine = pickle.loads(pickle.dumps(compile_grammar("S -> A '<b>&'\nA -> 'a'")))
    for sentence, texts in [("a <b>&", ["a", "A", "<b>&", "S"]), ("<i> a", ["<i>", "a", "A"])]:
        page = ElementTree.fromstring(machine.parse(sentence)._repr_html_())
        assert [node.text for node in page.iterfind(".//{*}text")] == texts
    assert "unknown word '<i>'" in page.find("p").text
    assert ElementTree.fromstring(machine.parse("")._repr_svg_()).tag.endswith("svg")


def test_a_row_of_a_sample_set_is_read_by_name_or_refused():
    dimod = pytest.importorskip("dimod")
    spins = compile_grammar("S -> Z A\nZ -> Y\nY -> 'z'\nA -> 'a' | A A").export("z a")
    samples = dimod.ExactSolver().sample(spins.to_dimod())
    samples = dimod.SampleSet.from_samples_bqm(samples.first.sample, spins.to_dimod())
    assert list(samples.variables) != list(spins.names)
    for row in (samples.first, samples.first.sample, samples.samples()[0]):
        assert str(spins.tree(row)) == "(S (Z (Y z)) (A a))"
    with pytest.raises(InputError, match="order of its own"):
        spins.tree(samples.record.sample[0])


def test_the_exports_lowest_state_is_the_likeliest_tree():
    dimod = pytest.importorskip("dimod")
    machine = compile_grammar("S -> S S [1e-9] | A S [1e-7] | 'a' [.99]\nA -> 'a' [1]")
    spins = machine.export("a a", biases={("S", 0, 1): 1.0})
    lowest = dimod.ExactSolver().sample(spins.to_dimod()).first
    assert str(spins.tree(lowest.sample)) == "(S (A a) (S a))"
    assert lowest.energy == pytest.approx(-math.log(1e-7 * 0.99))
    assert spins.tree(np.ones(len(spins.names))) is None
    graph = spins.to_networkx()
    assert [graph.nodes[name]["threshold"] for name in spins.names] == spins.thresholds.tolist()
    assert graph.size("weight") == pytest.approx(spins.weights.sum() / 2)


def test_the_export_does_not_depend_on_a_search():
    grammar = "S -> S S [1e-9] | 'a' [1]"
    starved, usual = (
        compile_grammar(grammar, sampling=sampling).export("a " * 12).thresholds
        for sampling in (Sampling(sweeps=1), None)
    )
    assert starved == pytest.approx(usual)


def test_parse_all_refuses_bad_arguments_at_the_call():
    with pytest.raises(InputError, match="at least 0"):
        compile_grammar(GRAMMAR_6).parse_all([], seed=-1)


def test_annealing_freezes_into_a_tree():
    annealing = compile_grammar(GRAMMAR_6).anneal("noun verb")
    on = {n for n, output in zip(annealing.names, annealing.outputs[-1], strict=True) if output > 0}
    assert {name for name in on if "->" not in name} == {"NP[0:1]", "NP2[0:1]", "VP[1:2]"}
    assert annealing.temperatures[-1] <= annealing.freezing_point < annealing.temperatures[0]


@pytest.mark.parametrize(
    "name", ["parser.parser", "parser.results", "parser.chains", "grammar.trees"]
)
def test_the_docstrings_examples_run(name):
    failed, attempted = doctest.testmod(import_module(f"gramnet.{name}"))
    assert attempted and not failed
