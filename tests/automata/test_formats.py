import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from aalpy.utils import generate_random_dfa, load_automaton_from_file, save_automaton_to_file
from hypothesis import given
from hypothesis import strategies as st

from gramnet.automata.machines import Automaton
from gramnet.automata.tables import MAX_STATES
from gramnet.errors import InputError

AWKWARD = (
    *("0110", "no", "<C-v>", '"', "it's", "\\", "\\n", "\\N", 'a\\"', "a,b", "n4 v2", " ", "é"),
    *("ε", "<eps>", "%20", "&amp;", "&", "{x}", "->", "__start0", "a\tb", "#", "語", "];"),
)
SUFFIXES = [".json", ".dot", ".att"]
ENDS_IN_B = Automaton(("a", "b"), [[0, 1], [0, 1]], [False, True])


def over(alphabet, states=4, unknown=None):
    table = np.random.default_rng(0).integers(states, size=(states, len(alphabet)))
    table[:, 0] = np.roll(np.arange(states), -1)
    return Automaton(tuple(alphabet), table, np.arange(states) % 3 == 1, unknown)


def saved(automaton, path):
    automaton.save(path)
    return path


def loaded(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Automaton.load(path)


def assert_same(one, other):
    assert sorted(one.alphabet) == sorted(other.alphabet)
    assert len(one) == len(other)
    assert one.counterexample(other) is None


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_awkward_symbols_survive(tmp_path, suffix):
    automaton = over(AWKWARD, states=12)
    again = Automaton.load(saved(automaton, tmp_path / f"a{suffix}"))
    assert_same(again, automaton)
    assert suffix == ".dot" or again == automaton


# `st.text()` would first spend seconds on a table of Unicode.
CHARACTERS = (st.integers(0, 0xFF) | st.integers(0, 0xD7FF) | st.integers(0xE000, 0x10FFFF)).map(
    chr
)
ANY_TEXT = st.lists(CHARACTERS, min_size=1).map("".join)


@given(st.sets(ANY_TEXT | st.text('\\"&#;%0a{},\n', min_size=1), min_size=1))
def test_any_text_survives_escaping(tmp_path_factory, symbols):
    automaton = over(sorted(symbols))
    for name in ("any.dot", "any.att"):
        assert Automaton.load(saved(automaton, tmp_path_factory.getbasetemp() / name)) == automaton


@pytest.mark.parametrize("suffix", [".json", ".dot"])
def test_the_unknown_symbol_is_kept(tmp_path, suffix):
    automaton = over(["<unk>", "a"], unknown="<unk>")
    assert Automaton.load(saved(automaton, tmp_path / f"a{suffix}")) == automaton


def test_graphviz_draws_each_symbol_as_it_is(tmp_path):
    graph = pygraphviz.AGraph(saved(over(AWKWARD, states=1), tmp_path / "a.dot"))
    picture = ElementTree.fromstring(graph.draw(format="svg", prog="dot"))
    drawn = [text.text.replace("\xa0", " ") for text in picture.iterfind(".//{*}text")]
    assert sorted(drawn) == sorted([*AWKWARD, "s0"])


def test_aalpy_reads_our_dot(tmp_path):
    automaton = over(AWKWARD)
    peer = load_automaton_from_file(saved(automaton, tmp_path / "a.dot"), "dfa")
    assert peer.initial_state.state_id == "s0"
    assert [state.is_accepting for state in peer.states] == automaton.accepting.tolist()
    for state, row in zip(peer.states, automaton.transitions, strict=True):
        assert [target.state_id for target in state.transitions.values()] == [
            f"s{to}" for to in row
        ]
        assert {"no", "<C-v>", "it's", "a,b", "n4 v2", "->"} < set(state.transitions)


def test_we_read_aalpys_dot(tmp_path):
    alphabet = ["a", 1, "x.y", "n4 v2"]
    peer = generate_random_dfa(6, alphabet, num_accepting_states=3)
    save_automaton_to_file(peer, tmp_path / "a")
    automaton = Automaton.load(tmp_path / "a.dot")
    assert len(automaton) == 6
    for row in np.random.default_rng(0).integers(4, size=(100, 6)):
        string = [alphabet[index] for index in row]
        expected = peer.execute_sequence(peer.initial_state, string)[-1]
        assert automaton.accepts([str(symbol) for symbol in string]) == expected


@pytest.mark.skipif(not shutil.which("fstcompile"), reason="OpenFst is not installed")
def test_openfst_compiles_and_minimises_our_text(tmp_path):
    automaton = over(AWKWARD, states=12)
    automaton.save(tmp_path / "a.att")
    tables = "--isymbols=a.syms --osymbols=a.syms"
    command = f"fstcompile {tables} a.att | fstminimize | fstprint {tables} > b.att"
    subprocess.run(command, shell=True, check=True, cwd=tmp_path)
    assert_same(Automaton.load(tmp_path / "b.att"), automaton.minimised())


@pytest.mark.skipif(not shutil.which("fstcompile"), reason="OpenFst is not installed")
@pytest.mark.parametrize(
    "alphabet", [sorted(map(str, range(1, 11))), ["2", "1"], ["0", "1"], ["x", "1", "0", "3"]]
)
@pytest.mark.parametrize("printing", ["", "--acceptor", "--isymbols=a.syms --osymbols=a.syms"])
def test_numerals_keep_their_language_through_openfst(tmp_path, alphabet, printing):
    automaton = over(alphabet, states=5)
    automaton.save(tmp_path / "a.att")
    compiling = "fstcompile --isymbols=a.syms --osymbols=a.syms a.att"
    command = f"{compiling} | fstprint {printing} > b.att && cp a.syms b.syms"
    subprocess.run(command, shell=True, check=True, cwd=tmp_path)
    assert_same(Automaton.load(tmp_path / "b.att"), automaton)


@pytest.mark.skipif(not shutil.which("fstcompile"), reason="OpenFst is not installed")
def test_zeros_and_ones_printed_without_their_table_keep_their_language_or_are_refused(tmp_path):
    automaton = over("01")
    automaton.save(tmp_path / "a.att")
    tables = "--isymbols=a.syms --osymbols=a.syms"
    compiled = f"fstcompile {tables} a.att"
    command = f"{compiled} | fstprint > numbers.att && {compiled} | fstprint {tables} > named.att"
    subprocess.run(command, shell=True, check=True, cwd=tmp_path)
    assert_same(Automaton.load(tmp_path / "named.att"), automaton)
    with pytest.raises(InputError, match=r"OpenFst's numbers.*numbers\.syms"):
        Automaton.load(tmp_path / "numbers.att")


def test_mlregtest_files_load_with_their_languages(public_data, tmp_path):
    paths = sorted((public_data / "mlregtest").glob("*.att"))
    assert len(paths) == 26
    for path in paths:
        automaton, rng = Automaton.load(path), np.random.default_rng(0)
        rows = [line.split() for line in path.read_text(encoding="utf-8").splitlines()]
        arcs = {(row[0], row[2]): row[1] for row in rows if len(row) > 2}
        for length in range(40):
            string, state = rng.choice(automaton.alphabet, length).tolist(), rows[0][0]
            for symbol in string:
                state = arcs.get((state, symbol))
            assert automaton.accepts(string) == ([state] in rows)
        assert len(automaton.minimised()) == len(automaton)
        assert Automaton.load(saved(automaton, tmp_path / "a.att")) == automaton


@pytest.mark.filterwarnings("ignore:.*read as UTF-16")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.att", "5 5 a\n5 2 b\n\n2 5 a\n2 2 b\n2"),
        ("a.ATT", "0 0 a a 0.0\r\n0 1 b b\r\n1 0 a a\r\n1 1 b b\r\n1 0.0\r\n".encode("utf-16")),
        (
            "a.gv",
            "\ufeffdigraph { node [shape=doublecircle] y; node [shape=circle] // a comment\n"
            " go [shape=point]; go -> x; {x y} -> x [label=a]; {x y} -> y [label=b] }",
        ),
    ],
)
def test_files_as_people_type_them(tmp_path, name, content):
    assert_same(loaded(tmp_path / name, content), ENDS_IN_B)


def test_a_partial_automaton_gets_a_sink_and_an_edge_may_list_symbols(tmp_path):
    text = 'digraph { in -> p; p -> q [label="a, b"]; q [peripheries=2] }'
    expected = Automaton(("a", "b"), [[1, 1], [2, 2], [2, 2]], [False, True, False])
    assert loaded(tmp_path / "a.dot", text) == expected


HEAD = '{"format": "gramnet-automaton", '


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".txt", "0 0 a", "ends in .json, .dot"),
        (".json", HEAD + '\n"version": ', "line 2: damaged JSON"),
        (".json", lambda: "[" * 10**5, "nests too deep"),
        (".json", "[]", "not a deterministic automaton"),
        (".json", HEAD + '"version": 4}', "version 4.*upgrade"),
        (".json", HEAD + '"version": null}', 'damaged: "version"'),
        (".json", HEAD + '"version": 1}', '"alphabet" must be a list'),
        (".dot", "digraph {\na -> b;\n-> }", "line 3"),
        (".dot", "", "no graph"),
        (".dot", "graph { a -- b }", "undirected"),
        (".dot", "digraph { gramnet_version=4 }", "version 4.*upgrade"),
        (".dot", "digraph { a -> a [label=x] }", "0 start arrows"),
        (".dot", "digraph { }", "0 start arrows"),
        (".dot", "digraph { s -> a; a -> b }", "a -> b has no symbol"),
        (".dot", "digraph { s -> a; a -> {a b} [label=x] }", "not deterministic"),
        (".att", "", "no transitions"),
        (".att", "0 0 a\n0 1 a", "line 2: .*not deterministic"),
        (".att", "0 0 <eps>", "line 1: <eps> reads no symbol"),
        (".att", "0 1 a b", "state 0 is not final"),
        (".att", "0 1 a\n1 a", "line 2: expected a final state"),
        (".att", b"\x00\x01\x02\xd6\xfd", "not text in one encoding"),
        (".att", lambda: "\n".join(map(str, range(MAX_STATES + 1))), "past the limit"),
        (".att", lambda: "\n".join(f"{n} 0 s{n}" for n in range(8000)), "past the limit"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, suffix, content, message):
    with pytest.raises(InputError, match=f"bad{suffix}: .*{message}"):
        loaded(tmp_path / f"bad{suffix}", content() if callable(content) else content)


@pytest.mark.parametrize("suffix", [".json", ".dot"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    whole = saved(ENDS_IN_B, tmp_path / f"a{suffix}").read_text().rstrip()
    for length in range(0, len(whole), 3):
        with pytest.raises(InputError):
            loaded(tmp_path / f"cut{suffix}", whole[:length])
    assert Automaton.load(tmp_path / f"a{suffix}") == ENDS_IN_B
