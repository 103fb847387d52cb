import contextlib
import importlib.util
import itertools
import math
import random
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.machines import Automaton
from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.errors import InputError

AWKWARD = ("0", "a b", '"<b>', "<eps>", "é\\", "<unk>")
COIN = ProbabilisticAutomaton(("a", "b"), [[1, 0], [0, 1]], [[0.5, 0.3, 0.2], [0, 0.1, 0.9]])


def drawn(alphabet, states, seed=0, unknown=None):
    rng = np.random.default_rng(seed)
    table = rng.integers(states, size=(states, len(alphabet)))
    rows = rng.dirichlet(np.ones(len(alphabet) + 1), states)
    return ProbabilisticAutomaton(alphabet, table, rows, unknown)


def test_a_string_gets_the_product_along_its_path():
    assert COIN.log_probability("bab") == pytest.approx(math.log(0.3 * 0.5 * 0.1 * 0.9))
    assert COIN.log_probability([]) == pytest.approx(math.log(0.2))
    assert COIN.surprisals("a") == pytest.approx(-np.log([0.5, 0.9]))
    assert COIN.log_probability("aa") == COIN.log_probability("axb") == -math.inf
    assert len(COIN.surprisals("axb")) == 4
    opened = drawn(AWKWARD, 3, unknown="<unk>")
    assert opened.log_probability(["0", "new"]) == pytest.approx(
        opened.log_probability(["0", "<unk>"]) + math.log(1e-7)
    )


def test_all_strings_sum_to_one_and_draws_follow_them():
    strings = [s for n in range(11) for s in itertools.product("ab", repeat=n)]
    chances = {string: math.exp(COIN.log_probability(string)) for string in strings}
    assert sum(chances.values()) == pytest.approx(1, abs=1e-5)
    counts = Counter(COIN.sample(40_000, seed=1))
    assert max(abs(counts[string] / 40_000 - p) for string, p in chances.items()) < 0.008
    assert all(chances.get(string, 1) for string in counts)
    assert COIN.sample(9, seed=1) == COIN.sample(9, seed=1) != COIN.sample(9, seed=2)
    assert COIN.sample(0) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ProbabilisticAutomaton("a", [[0]], [[0.5, 0.4]]), "sum to 0.9"),
        (lambda: ProbabilisticAutomaton("a", [[0]], [[1.0]]), "one for stopping"),
        (lambda: ProbabilisticAutomaton("a", [[0]], [[1.5, -0.5]]), "from 0 to 1"),
        (lambda: ProbabilisticAutomaton("a", [[0]], [[math.nan, 1]]), "from 0 to 1"),
        (lambda: ProbabilisticAutomaton("a", [[1], [1]], [[0.5, 0.5], [1, 0]]), "never stop"),
        (lambda: COIN.log_probability([0, 1]), "symbols are text"),
        (lambda: COIN.log_probability("a b"), "split"),
        (lambda: COIN.sample(-1), "count"),
        (lambda: COIN.sample(10**9), "limit"),
        (lambda: COIN.sample(2, seed=None), "seed"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_files_keep_every_digit_and_are_not_taken_for_another_kind(tmp_path):
    automaton = drawn(AWKWARD, 4, unknown="<unk>")
    for suffix in ("json", "dot", "att"):
        automaton.save(tmp_path / f"a.{suffix}")
        with pytest.raises(InputError, match=r"ProbabilisticAutomaton\.load"):
            Automaton.load(tmp_path / f"a.{suffix}")
    assert ProbabilisticAutomaton.load(tmp_path / "a.json") == automaton != drawn(AWKWARD, 4, 1)
    graph = pygraphviz.AGraph(str(tmp_path / "a.dot"), strict=False)
    for state, row in enumerate(automaton.probabilities):
        found = [edge.attr["probability"] for edge in graph.out_edges(f"s{state}")]
        found.append(graph.get_node(f"s{state}").attr["stop"])
        assert sorted(map(float, found)) == sorted(row)
    Automaton("a", [[0]], [True]).save(tmp_path / "plain.json")
    with pytest.raises(InputError, match=r"no probabilities: Automaton\.load"):
        ProbabilisticAutomaton.load(tmp_path / "plain.json")
    text = (tmp_path / "a.json").read_text()
    (tmp_path / "a.json").write_text(text.replace('"version": 1', '"version": 2'))
    with pytest.raises(InputError, match="upgrade"):
        ProbabilisticAutomaton.load(tmp_path / "a.json")


@pytest.mark.skipif(not shutil.which("fstcompile"), reason="OpenFst is not installed")
@pytest.mark.parametrize("automaton", [COIN, drawn(AWKWARD, 5)])
def test_openfst_gives_the_same_weights(tmp_path, automaton):
    def distance(command):
        command += " | fstshortestdistance --reverse --delta=1e-9"
        done = subprocess.run(command, shell=True, check=True, cwd=tmp_path, capture_output=True)
        return float(done.stdout.split()[1])

    automaton.save(tmp_path / "a.att")
    compiled = "fstcompile --arc_type=log --isymbols=a.syms --osymbols=a.syms a.att | tee a.fst"
    assert distance(compiled) == pytest.approx(0, abs=1e-4)  # All strings together.
    for string in automaton.sample(6):
        numbers = [automaton.alphabet.index(symbol) + 1 for symbol in string]
        arcs = "".join(f"{at} {at + 1} {number}\n" for at, number in enumerate(numbers))
        (tmp_path / "string").write_text(f"{arcs}{len(string)}\n")
        weight = distance("fstcompile --arc_type=log --acceptor string | fstcompose - a.fst")
        assert weight == pytest.approx(-automaton.log_probability(string), abs=1e-4)


def assert_same_distribution(one, other, within):
    for string in [*one.sample(20), *other.sample(20)]:
        assert other.log_probability(string) == pytest.approx(
            one.log_probability(string), abs=within
        )


@pytest.mark.parametrize("suffix", [".dot", ".att"])
@pytest.mark.parametrize(
    "automaton", [COIN, drawn(AWKWARD, 5), ProbabilisticAutomaton("a", [[1], [1]], np.eye(2))]
)
def test_text_formats_load_again(tmp_path, suffix, automaton):
    automaton.save(tmp_path / f"a{suffix}")
    again = ProbabilisticAutomaton.load(tmp_path / f"a{suffix}")
    assert len(again) == len(automaton)
    assert_same_distribution(automaton, again, 1e-12)


@pytest.mark.skipif(not shutil.which("fstcompile"), reason="OpenFst is not installed")
@pytest.mark.parametrize(
    "steps",
    [
        "fstprint",
        "fstprint --acceptor",
        "fstminimize | fstprint --isymbols=a.syms --osymbols=a.syms",
        "fstpush --push_weights | fstprint",
        "fstpush --push_weights | fstprint --acceptor",
        "fstpush --push_weights --to_final | fstprint",
    ],
)
def test_what_openfst_does_to_the_weights_keeps_the_distribution(tmp_path, steps):
    (automaton := drawn(("2", "b", "1"), 5)).save(tmp_path / "a.att")
    command = f"fstcompile --isymbols=a.syms --osymbols=a.syms a.att | {steps} > b.att"
    subprocess.run(f"{command} && cp a.syms b.syms", shell=True, check=True, cwd=tmp_path)
    assert_same_distribution(automaton, ProbabilisticAutomaton.load(tmp_path / "b.att"), 1e-3)


# It starts in state 2, where it stops with 0.2, and otherwise gives symbol 0 with 0.25.
PAUTOMAC = (
    "I: (state)\n\t(2) 1.0\nF: (state)\n\t(0) 0.5\n\t(2) 0.2\n"
    "S: (state,symbol) \n\t(0,10) 1.0\n\t(2,0) 0.25\n\t(2,10) 0.75\n"
    "T: (state,symbol,state) \n\t(0,10,2) 1.0\n\t(2,0,2) 1.0\n\t(2,10,0) 1.0\n"
)


def test_a_pautomac_model_gives_symbols_only_if_it_does_not_stop(tmp_path):
    (path := tmp_path / "1.pautomac_model.txt").write_text(PAUTOMAC)
    automaton = ProbabilisticAutomaton.load(path)
    assert automaton.alphabet == ("0", "10")
    chances = np.exp(-automaton.surprisals(["0", "10", "10"]))
    assert chances == pytest.approx([0.8 * 0.25, 0.8 * 0.75, 0.5, 0.2])
    with pytest.raises(InputError, match=r"ProbabilisticAutomaton\.load"):
        Automaton.load(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.txt", PAUTOMAC.replace("(2) 1.0", "(2) 0.5\n(0) 0.5"), "not deterministic"),
        ("m.txt", PAUTOMAC + "(2,10,2) 0.5", "not deterministic"),
        ("m.txt", PAUTOMAC + "(2,10) 0.5", "line 14: expected an entry of T"),
        ("m.txt", PAUTOMAC.removesuffix("\t(2,10,0) 1.0\n"), "sum to 0.25, not to 1"),
        ("m.att", "0 0 a\n0", "sum to more than 1"),
        ("m.att", "0 1 a 0.5\n1 2", r"exp\(-w\): .* sum to 0.08208"),
        ("m.att", "0 1 a 0.7\n0 0 a 0.7\n1", "line 2: .*not deterministic"),
    ],
)
def test_a_file_that_is_no_deterministic_distribution_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        ProbabilisticAutomaton.load(tmp_path / name)


@pytest.mark.parametrize("suffix", [".json", ".dot", ".att", ".txt"])
def test_a_mutated_file_gives_an_automaton_or_a_message(tmp_path, suffix):
    home = Path(__file__).parents[1] / "test_mutated_files.py"
    spec = importlib.util.spec_from_file_location("mutations", home)
    spec.loader.exec_module(mutations := importlib.util.module_from_spec(spec))
    path = tmp_path / f"a{suffix}"
    path.write_text(PAUTOMAC) if suffix == ".txt" else COIN.save(path)
    content, results = path.read_bytes(), []

    @given(st.integers(0, 2**32))
    def read_mutations(seed):
        rng = random.Random(seed)
        values = re.split(rb'("\w+"|[\d.]+|null)', content)
        values[rng.randrange(1, len(values), 2)] = rng.choice(mutations.PIECES)
        for changed in (b"".join(values), *(mutations.mutated(content, rng) for _ in range(3))):
            path.write_bytes(changed)
            with contextlib.suppress(InputError):
                results.append(ProbabilisticAutomaton.load(path).sample(2))

    with mutations.warnings.catch_warnings(action="ignore"):
        read_mutations()
    assert results


def test_edges_are_as_thick_as_they_are_likely():
    picture = ElementTree.fromstring(COIN._repr_svg_())
    widths = {
        group.get("id"): float(re.search(r"[\d.]+", group.find("{*}path").get("style"))[0])
        for group in picture.iterfind(".//{*}g[@class='edge']")
    }
    assert sorted(widths, key=widths.get) == ["edge-1-1", "edge-0-0", "edge-0-1"]
    large = ElementTree.fromstring(drawn(AWKWARD, 200)._repr_svg_())
    assert "30 busiest of 200" in " ".join(" ".join(large.itertext()).split())
