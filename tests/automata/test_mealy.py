"""Mealy machines, against enumeration, AALpy and OpenFst."""

import random
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from aalpy import utils
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.description import Usage, Worded
from gramnet.automata.machines import Automaton, MealyMachine, load_machine
from gramnet.errors import InputError

NASAL = MealyMachine("na", [[1, 0], [1, 0]], [[0, 1], [0, 2]], ["n", "a", "<ã>"])
STRINGS = [string for length in range(8) for string in product("ab", repeat=length)]
START = "digraph { s [shape=none]; s -> a; "


def drawn(seed, states=4, alphabet="ab", labels="xy"):
    rng, shape = np.random.default_rng(seed), (states, len(alphabet))
    outputs = rng.integers(len(labels), size=shape) * (rng.random(shape) < 0.7)
    return MealyMachine(alphabet, rng.integers(states, size=shape), outputs, labels)


@pytest.fixture
def load(tmp_path):
    def written_and_loaded(suffix, content, kind=Automaton):
        (tmp_path / f"a{suffix}").write_text(content, encoding="utf-8")
        return kind.load(tmp_path / f"a{suffix}")

    return written_and_loaded


@given(st.integers(0, 1000))
def test_minimising_keeps_one_state_for_each_future(seed):
    machine = drawn(seed)
    futures = {
        tuple(tuple(machine.transduce(head + tail)[len(head) :]) for tail in STRINGS[:31])
        for head in STRINGS[:15]
    }
    assert len(machine.minimised()) == len(futures)
    assert machine.minimised().transduce("abbabaab") == machine.transduce("abbabaab")


@given(st.integers(0, 1000), st.integers(0, 7))
def test_a_counterexample_is_a_shortest_string_that_is_tagged_differently(seed, changed):
    one = drawn(seed)
    outputs = one.outputs ^ (np.arange(8) == changed).reshape(4, 2)
    other = MealyMachine("ba", one.transitions[:, ::-1], 1 - outputs[:, ::-1], "yx")
    differing = (s for s in STRINGS if one.transduce(s) != other.transduce(s))
    assert one.counterexample(other) == next(differing, None)


def test_what_has_no_answer_is_refused():
    for call, message in [
        (lambda: NASAL.transduce("nax"), "'x' is not in the alphabet"),
        (lambda: NASAL.output(""), "the empty string has none"),
        (lambda: NASAL.counterexample(Automaton("a", [[0]], [True])), "of this kind"),
        (lambda: MealyMachine("a", [[0]], [0], "x"), "one for each transition"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("suffix", [".json", ".dot", ".att"])
@pytest.mark.parametrize(
    ("alphabet", "labels"),
    [
        (["a/b", ' "', "ε", "0", "2"], ["", "x/y", "ε", " ", "1", "0.5", "\\n", "True"]),
        ("21", "12"),
        ("ab", [0, 7]),
        ("ab", [False, True]),
    ],
)
def test_files_keep_any_symbol_and_label(tmp_path, suffix, alphabet, labels):
    machine = drawn(0, 9, alphabet, labels)
    machine.save(path := tmp_path / f"a{suffix}")
    kept = [*map(str, labels)] if suffix == ".att" else labels
    loaded = MealyMachine.load(path)
    assert loaded.counterexample(drawn(0, 9, alphabet, kept)) is None
    assert {*map(type, loaded.labels)} == {type(kept[0])}


def test_aalpy_reads_ours_and_we_read_aalpys(tmp_path):
    random.seed(0)
    theirs = utils.generate_random_mealy_machine(8, ["a", "b"], ["x", "y", 3])
    utils.save_automaton_to_file(theirs, tmp_path / "theirs")
    ours = Automaton.load(tmp_path / "theirs.dot")
    ours.save(tmp_path / "ours.dot")
    back = utils.load_automaton_from_file(tmp_path / "ours.dot", "mealy")
    for string in STRINGS[1:]:
        wanted = theirs.execute_sequence(theirs.initial_state, string)
        assert ours.transduce(string) == wanted == back.execute_sequence(back.initial_state, string)


@pytest.mark.skipif(not shutil.which("fstcompile"), reason="OpenFst is not installed")
@pytest.mark.parametrize("tables", ["", "--isymbols=a.syms --osymbols=a.syms"])
def test_openfst_composes_ours_and_we_read_what_it_prints(tmp_path, tables):
    one, other = drawn(1, 5, "ab", "ab"), drawn(2, 3, "ab", ["x", "", "y"])
    one.save(tmp_path / "one.att")
    other.save(tmp_path / "a.att")
    compile_ = "fstcompile --isymbols=a.syms --osymbols=a.syms"
    script = f"{compile_} a.att > a.fst; {compile_} one.att | fstcompose - a.fst > b.fst; "
    subprocess.run(f"{script}fstprint {tables} b.fst > a.att", shell=True, cwd=tmp_path, check=True)
    both = MealyMachine.load(tmp_path / "a.att")
    assert all(both.transduce(s) == other.transduce(one.transduce(s)) for s in STRINGS)


def test_files_as_people_write_them(load):
    sample = Path(__file__).parents[1] / "inputs" / "mealy.dot"
    assert Automaton.load(sample).transduce(["push", "pull", "push"]) == ["click", "none", "clack"]
    with pytest.raises(InputError, match="holds a Mealy machine"):
        load_machine(sample)
    listed = load(".dot", START + 'a -> a [label="p, q / 1\\nr / ε\\nt/x/y"] }')
    assert listed.transduce("pqrt") == [1, 1, "", "x/y"]
    assert load(".att", "0 0 p x\n0 0 q <eps>\n0").transduce("pq") == ["x", ""]
    assert load(".att", "0 0 p p\n0", MealyMachine).transduce("p") == ["p"]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".dot", START + 'a -> a [label="p/x"]; a -> a [label="p/y"] }', "two outputs for 'p'"),
        (".dot", START + 'a -> b [label="p/x"] }', "state b has no transition on 'p'"),
        (".dot", START + 'a -> a [label="p/x, q/y"] }', "gramnet_version"),
        (".dot", START + 'a -> a [label="p/x"]; a -> a [label=q] }', "each label is one such pair"),
        (".dot", START + 'a -> a [label="ε/x"] }', "epsilon"),
        (".att", "0 1 p x\n1 0 p y\n0", "state 1 is not final"),
        (".att", "3 1 p x\n1\n3", "state 1 has no transition on 'p'"),
        (".att", "0 1 <eps> x\n1 1 p y\n1", "epsilon"),
        (".att", "0 0 p x 0.5\n0", "has a weight"),
        (".att", "0 0 p 2\n0", "use MealyMachine.load"),
    ],
)
def test_other_transducers_are_refused(load, suffix, content, message):
    with pytest.raises(InputError, match=message):
        load(suffix, content)


def test_it_shows_its_outputs():
    assert "a/&lt;ã&gt;" in NASAL._repr_svg_()
    assert NASAL.to_networkx().edges[1, 0] == {"symbols": ("a",), "outputs": ("<ã>",)}
    assert "→ 0: a/<ã> (1)" in repr(Usage([[Worded(("n", "a"), ("n", "a"))]]).describe(NASAL))
