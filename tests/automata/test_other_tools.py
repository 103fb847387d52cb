"""Other tools' AT&T text and DOT: read with their meaning, or refused by their cause."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest
from aalpy import utils

from gramnet.automata.machines import Automaton
from gramnet.errors import InputError
from gramnet.text.languages import read_target

pytestmark = pytest.mark.filterwarnings("error")

INPUTS = Path(__file__).parents[1] / "inputs"
PQ = Automaton(("p", "q"), [[1, 2], [2, 0], [2, 2]], [True, False, False])  # (p q)*
START = "digraph { __start0 -> a; a [shape=doublecircle]; "


@pytest.fixture
def load(tmp_path):
    def written_and_loaded(suffix, content, symbols=None):
        (tmp_path / f"a{suffix}").write_text(content, encoding="utf-8")
        if symbols is not None:
            (tmp_path / "a.syms").write_text(symbols, encoding="utf-8")
        return Automaton.load(tmp_path / f"a{suffix}")

    return written_and_loaded


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("blank_epsilon.att", "line 2: an empty label .* is an epsilon"),
        ("identity.att", "line 1: @_IDENTITY_SYMBOL_@ is a wild card or a flag"),
        ("flags.att", "line 1: @U.K.X@ is a wild card or a flag"),
        ("weighted_acceptor.att", "line 4 has a weight.*ProbabilisticAutomaton.load"),
        ("comma_label.dot", "'0,1' may be one symbol or stand for several.*gramnet_version=1"),
        ("green_accepting.gv", "no state is marked as accepting"),
    ],
)
def test_sample_files_are_refused_by_name(name, message):
    with pytest.raises(InputError, match=message):
        Automaton.load(INPUTS / name)


def test_sample_files_load():
    assert Automaton.load(INPUTS / "empty_node_name.dot") == PQ


@pytest.mark.parametrize(
    ("content", "symbols"),
    [
        ("0 1 p 0,0\n1 0 q -0\n0 0e5", None),
        ("0 1 p p\n1 0 q q\n0 0 p p Infinity\n1 1 <eps> <eps> inf\n0\n1 Infinity", None),
        ("0\t1\tp\tp\t0.000000\t\n1\t0\tq\tq\t0.000000\t\n0\t0.000000\t\n", None),
        ("0\t1\tp\t\t\n1\t0\tq q\n0\t\t\t\n", None),
        ("0 1 7 7\n01 0 3 3\n0", "-\t0\n\nq\t3\np\t7\n"),
        ("2 0 <eps>\n0 1 p\n1 0 q\n0", None),
    ],
)
def test_att_dialects(load, content, symbols):
    assert load(".att", content, symbols) == PQ


@pytest.mark.parametrize(
    ("content", "symbols", "line"),
    [
        ("0 1 p 0.5\n1 0 q 2\n0 1.5", None, 1),
        ("0 1 p 0\n1 0 q 2\n0", "<eps> 0\np 1\nq 2", 2),
        ("0 1 p p\n1 0 q q\n0 -0,25", None, 3),
    ],
)
def test_a_weighted_machine_is_refused(load, content, symbols, line):
    with pytest.raises(InputError, match=f"a.att: line {line} has a weight"):
        load(".att", content, symbols)


@pytest.mark.parametrize("label", [" ", " \t ", "@_SPACE_@\t@_SPACE_@", "%20"])
def test_a_space_is_a_symbol(load, label):
    assert load(".att", f"0\t1\t{label}\n1\n").accepts([" "])


def test_numerals_without_a_table_are_symbols_only_if_openfst_cannot_have_printed_them(load):
    for content in ("0 1 0\n1", "0 1 2 2\n0 0 1 1\n1", "0 0 7\n0"):
        with pytest.raises(InputError, match=r"may be the symbols or OpenFst's numbers.*a\.syms"):
            load(".att", content)
    for content in ("0 0 0\n0 1 1\n0", "0 1 0\n1 0 0\n1", "0 1 0\n1 2 x\n1"):
        assert load(".att", content).accepts("0")
    assert load(".att", "0 1 01\n1 1 2\n1").alphabet == ("01", "2")
    assert load(".att", "0 1 2\n0 0 1\n1", "1 1\n2 2").accepts("12")
    assert load(".att", "0 1 0\n1 1 1\n1", "0 1\n1 2").accepts("01")
    assert load(".att", "0 1 1\n1 1 2\n1", "<eps> 0\n0 1\n1 2").accepts("01")


def test_labels_that_may_be_symbols_or_their_numbers_are_refused(load):
    table = "<eps>\t0\n2\t1\n1\t2\n"  # as the releases wrote it, and the first text too
    assert load(".att", "0\t1\t2\t2\n0\t0\t1\t1\n1\n", table).accepts("12")
    with pytest.raises(InputError, match="1 may be the symbol '1' or the number of '2'"):
        load(".att", "0\t1\t1\t1\n0\t0\t2\t2\n1\n", table)


@pytest.mark.parametrize(
    ("content", "symbols", "message"),
    [
        *((f"0 1 p p\n1 2 {x} {x}\n2", None, "epsilon") for x in ("ε", "<EPS>", "eps", "@0@")),
        ("0\t0\t\t\n0", None, "an empty label"),
        ("0 1 0 0\n0 1 1 1\n1", "<eps> 0\np 1", "line 1: <eps> reads no symbol"),
        ("0 1 -\n1 0 p\n1", "- 0\np 1", "line 1: - reads no symbol"),
        ("0 1 <eps>\n1 2 p\n0\n2", None, "line 1: <eps> reads no symbol"),
        ("0 1 <eps>\n1 2 p\n2 1 <eps>\n2", None, "line 3: <eps> reads no symbol"),
        ("0 1 p\n1 1 z", "<eps> 0\np 1", "line 2: 'z' is not in a.syms"),
        ("0 1 p", "p one", "a.syms: line 1: expected a symbol and its number"),
        ("0 1 1 2\n1", None, "line 1: '1' is followed by '2'"),
        ("0 1 p 0.5\n1 1 q q 0.5", None, "line 1: .*expected an acceptor"),
        ("0 1 p p nan", None, "'nan' is not a weight"),
        ("0 1 @_UNKNOWN_SYMBOL_@\n1", None, "wild card"),
        ("0 1 p\n1\n--\n0 1 q\n1", None, "line 3: -- starts a second automaton"),
    ],
)
def test_att_that_cannot_be_read_whole_is_refused(load, content, symbols, message):
    with pytest.raises(InputError, match=message):
        load(".att", content, symbols)


@pytest.mark.skipif(not shutil.which("fstcompile"), reason="OpenFst is not installed")
@pytest.mark.parametrize(
    "options", ["", "--acceptor", "--acceptor --isymbols=a.syms", "--acceptor --show_weight_one"]
)
def test_what_openfst_prints_keeps_its_language(tmp_path, options):
    (tmp_path / "a.syms").write_text("<eps> 0\nq 1\np 2\n")
    (tmp_path / "in").write_text("0 1 p\n1 0 q\n1 2 p Infinity\n0 3 q\n0\n2\n")
    command = f"fstcompile --acceptor --isymbols=a.syms in | fstprint {options} > a.att"
    subprocess.run(command, shell=True, check=True, cwd=tmp_path)
    assert Automaton.load(tmp_path / "a.att").counterexample(PQ) is None


@pytest.mark.parametrize(
    "body",
    [
        'a -> b [label=<p>]; b -> a [label=<<b> <font color="red">&#113;</font></b>>]',
        "b -> a [label=p dir=back]; b -> a [label=q]",
        'edge [dir=back]; "%1" -> a [label=p]; a -> "%1" [label=q]',
        'a:n -> b:s:e [label="p\\n"]; b -> a [label="" + "q\\l"]; a -> b [style=invis]',
        "subgraph cluster_0 { label=x; edge [label=p]; a -> b } /* c */ b -> a [label=q]",
    ],
)
def test_dot_dialects(load, body):
    assert load(".dot", f"{START}{body}}}") == PQ


def test_labels_that_may_be_several_symbols(load):
    for label in ('"p\\nq"', "<p<br/>q>"):
        assert load(".dot", f"{START}a -> a [label={label}]}}").alphabet == ("p", "q")
    assert load(".dot", f'{START}a -> a [label="<br>"]}}').alphabet == ("<br>",)
    plain = START.replace("__start0", "in")
    assert load(".dot", f'{plain}a -> a [label="(, 0,)"]}}').alphabet == ("(", ")", "0")
    assert load(".dot", f'{START}a -> a [label="0,1"]; b -> a [label="0\\n1"]}}').accepts("01")
    for start, label in ((START, "0,1"), (plain, "a-z"), (plain, "(1, 2)"), (plain, "else")):
        with pytest.raises(InputError, match="may be one symbol or stand for several"):
            load(".dot", f'{start}a -> a [label="{label}"]}}')
    assert load(".dot", f'{START}gramnet_version=1; a -> a [label="p/q"]}}').alphabet == ("p/q",)


@pytest.mark.parametrize(
    "label",
    [
        "p|q",
        "p;q",
        "p q",
        "p+q",
        "p or q",
        "p/0.5",
        "p:p",
        "p (0.5)",
        "!p",
        "p z",
        "( )",
        "x|y",
        "0/1",
    ],
)
def test_a_label_with_two_readings_is_refused(load, label):
    graph = f'{START}a -> b [label="{label}"]; b -> b [label="p\\nq\\n("];'
    with pytest.raises(InputError, match="gramnet_version=1"):
        load(".dot", graph + "}")
    assert load(".dot", graph + "gramnet_version=1}").doomed_after([label]) == 1


def test_a_label_that_is_spelled_like_others_is_one_symbol(load):
    symbols = ("(", "</s>", "p", "p$", "p'", "p_q", "pq", "q", "x y", "x.y")
    edges = "".join(f'a -> a [label="{symbol}"];' for symbol in symbols)
    assert load(".dot", f"{START}{edges}}}").alphabet == symbols


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('digraph FST { 0 [shape=doublecircle style=bold] 0 -> 0 [label="p:p"] }', "fstdraw"),
        (START + "a -> a [label=p] }\ndigraph { x }", "line 2 near 'digraph'. Keep one graph"),
        (START + "a -> a [label=p] } x", "more after the brace"),
        (START + "a -> a [label=p] }} a -> a [label=q]", "more after the brace"),
        (START + "a -> a [label=1x] }", "not valid DOT: .*'1x' in line 1"),
        (START + "a -> b [label=p dir=both] }", "a -> b has dir=both"),
        (START + "a -> b [label=<p<sub>1</sub>>] }", "HTML label"),
        (START + 'a -> b [label="p\\n&epsilon;"] }', "epsilon"),
        (START + "a -> b [label=<&epsilon;>] }", "epsilon"),
        (START + "a -> b [label=λ] }", "epsilon"),
        (START + 'a -> b [label="( / push(x)"]; b -> a [label=p] }', "pushdown"),
        (START + "__start0 -> b [label=p] }", "other edges too"),
        ("strict " + START + "a -> b [label=p]; a -> b [label=q] }", "strict graph"),
        (START + "{" * 9999, "not valid DOT"),
        ('digraph { s -> a; a [shape=record label="a|x"]; a -> b [label=p] }', "b has no output"),
        (
            'digraph { s -> a; node [shape=record]; s2 -> b; b [label="{ b | x }"] }',
            "2 start arrows",
        ),
        (
            'digraph { node [shape=record label="|x"]; s -> a; a -> b [label=p] }',
            "b has no transition on 'p'",
        ),
    ],
)
def test_dot_that_cannot_be_read_whole_is_refused(load, content, message, capfd):
    with pytest.raises(InputError, match=message):
        load(".dot", content)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "make",
    [
        lambda: utils.generate_random_mdp(4, 2, 3),
        lambda: utils.generate_random_smm(4, 2, 3),
        lambda: utils.generate_random_ONFSM(4, 2, 3),
        lambda: utils.generate_random_markov_chain(4),
        lambda: utils.generate_random_sevpa(3, 2, 2, 2, 0.5, 0.5),
    ],
)
def test_aalpys_other_machines_are_refused(load, make):
    random.seed(0)
    text = utils.save_automaton_to_file(make(), file_type="string")
    with pytest.raises(InputError, match=r"Mealy|probability|not deterministic|no state is marked"):
        load(".dot", text)


def test_a_moore_machine_is_a_target_only_if_it_accepts_or_rejects(load, tmp_path):
    text = 'digraph { node [shape=record]; s -> a; a [label="{ a | 1 }"]; b [label="b|%s"]; %s }'
    edges = "a -> b [label=p]; b -> a [label=p]"
    assert load(".dot", text % ("0", edges)).accepts("pp")
    assert read_target(str(tmp_path / "a.dot")) == Automaton("p", [[1], [0]], [True, False])
    assert load(".dot", text % ("odd", edges)).output("p") == "odd"
    with pytest.raises(InputError, match="a Moore machine with the labels"):
        read_target(str(tmp_path / "a.dot"))


def test_a_targets_accents_are_composed_as_sentences_are(load, tmp_path):
    assert load(".att", "0 0 e\u0301\n0").alphabet == ("e\u0301",)
    assert read_target(str(tmp_path / "a.att")).alphabet == ("\xe9",)
