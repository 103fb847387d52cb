import contextlib
import io
import json
import subprocess
import sys

import nltk
import pytest

from gramnet.cli import main

GRAMMAR = """
S -> NP VP
NP -> 'él' | "l'eau" | NP PP
VP -> 'vio' NP | VP PP
PP -> 'con' NP
"""
AMBIGUOUS = "él vio l'eau con él"


@pytest.fixture
def parse(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.cfg").write_text(GRAMMAR, encoding="utf-8")
    return lambda *arguments: (main(["parse", *arguments]), *capsys.readouterr())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_json_has_an_object_for_each_sentence(parse, tmp_path, encoding):
    lines = " él  vio\tl’eau \r\n\r\nél vio Ana\r\nvio él él\r\n"
    (tmp_path / "in.txt").write_bytes(lines.encode(encoding))
    status, out, err = parse("g.cfg", "--json", "--input", "in.txt", "--sweeps", "1000")
    first, unknown, scrambled = map(json.loads, out.splitlines())
    assert (status, err) == (0, "")
    assert nltk.Tree.fromstring(first["tree"]).leaves() == ["él", "vio", "l'eau"]
    assert (first["status"], first["energy"]) == ("parsed", 0)
    assert unknown["status"] == "impossible" and unknown["reason"].startswith("unknown word 'Ana';")
    assert (scrambled["status"], scrambled["tree"]) == ("impossible", None)
    assert [piece["tree"] for piece in scrambled["fragments"]] == ["(VP vio (NP él))", "(NP él)"]
    assert first["exact"] and unknown["exact"] and scrambled["exact"]


@pytest.mark.parametrize(
    "options", [[], ["--device", "cpu"], ["--method", "tempering", "--prune", "--sweeps", "20000"]]
)
def test_marginals_are_exact_or_come_with_errors(parse, options):
    result = json.loads(parse("g.cfg", "--marginals", AMBIGUOUS, "--json", *options)[1])
    (found,) = (
        m for m in result["marginals"] if (m["label"], m["start"], m["end"]) == ("NP", 2, 5)
    )
    assert result["exact"] == ("tempering" not in options) == (found["error"] == 0)
    assert found["probability"] == pytest.approx(0.5, abs=3 * found["error"] + 1e-9)
    assert found["error"] <= 0.02


def test_people_see_readings_and_fragments(parse):
    status, out, _ = parse("g.cfg", AMBIGUOUS, "vio él", "", "--unmet")
    assert status == 0
    assert "(exact)" in out and "reading 2: 50%" in out
    assert "unmet: nothing uses VP[0:2]" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.cfg", "él"], "missing.cfg: No such file"),
        (["g.cfg", "él", "--method", "guess"], "choose blocks"),
        (["g.cfg", "él", "--device", "abacus"], "no such device"),
        (["g.cfg"], "no sentences"),
        (["g.cfg", "él vio él", "él " * 201], "sentence 2: 201 words"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(parse, arguments, message):
    status, out, err = parse(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_output_can_be_caught_in_a_string(tmp_path):
    (tmp_path / "rain.cfg").write_text("S -> 'rain'")
    with contextlib.redirect_stdout(io.StringIO()) as caught:
        assert main(["parse", str(tmp_path / "rain.cfg"), "rain", "--json"]) == 0
    assert json.loads(caught.getvalue())["tree"] == "(S rain)"


@pytest.mark.usefixtures("parse")
def test_parsing_imports_nothing_heavy():
    script = (
        "import sys; from gramnet.cli import main; main(['parse', 'g.cfg', '--input', '-']);"
        "print({'lightning', 'torch', 'nltk', 'hydra', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=AMBIGUOUS.encode(), capture_output=True, check=True
    )
    assert b"reading 1" in done.stdout
    assert done.stdout.endswith(b"set()\n")
