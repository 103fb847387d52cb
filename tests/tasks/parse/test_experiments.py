import json
import re
from unittest import mock

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gramnet.chart.tensor_chart import Chart
from gramnet.parser import by_blocks
from gramnet.parser.single_units.gibbs import Gibbs


def test_selman1985_logs_energy_against_temperature(train, tmp_path, capsys):
    metrics = train(tmp_path, "experiment=selman1985", "report=true")
    assert metrics["parse/parsed"] == 1
    assert 0.6 < metrics["anneal/freezing_point"] < 1.6
    events = EventAccumulator(str(tmp_path)).Reload()
    temperatures = [event.value for event in events.Scalars("anneal/temperature")]
    energies = [event.value for event in events.Scalars("anneal/energy")]
    assert temperatures == pytest.approx([10000, 4, 2, 1.8, 1.6, 1.4, 1.2, 1, 0.8, 0.6])
    assert energies[0] > energies[1] > energies[-1]
    assert {"annealing", "energy", "tree"} <= set(events.Tags()["images"])
    page = (tmp_path / "report.html").read_text()
    printed = capsys.readouterr().out
    assert re.search(r"Units\W+45\W+41", printed) and printed.endswith("report.html\n")
    assert "reconstruction" in page and "S[0:5] (symmetrical)" in page


def test_parse_reports_a_folder_of_sentences_with_preferences(train, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)  # auto stays on the CPU
    (tmp_path / "g.cfg").write_text("S -> S S | '<script>x' | '$a$'")
    (tmp_path / "p.txt").write_text("pair: 2 (S S:'$a$' S:'$a$')")
    (tmp_path / "given").mkdir()
    (tmp_path / "given/1.txt").write_text("<script>x $a$ $a$ $a$\n\n")
    (tmp_path / "given/2.txt").write_text("$a$ <b>bold\n")
    names = {"grammar": "g.cfg", "sentences": "given", "preferences": "p.txt"}
    files = [f"parser.{key}='{tmp_path / name}'" for key, name in names.items()]
    metrics = train(tmp_path, "experiment=parse", *files, "parser.readings=3", "report=true")
    assert metrics["parse/parsed"] == metrics["parse/preferred"] == 0.5
    first, second = map(json.loads, (tmp_path / "parses.jsonl").read_text().splitlines())
    assert (len(first["readings"]), first["reading_count"]) == (3, 5)
    assert second["status"] == "impossible"
    page = (tmp_path / "report.html").read_text()
    assert all(x in page for x in ("5 readings in all", "preferred: pair", "nearest sentence: $a$"))
    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page and "<b>bold" not in page
    figures = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert figures == {"tree_1_1", "tree_1_2", "marginals_1", "fragments_1", "annealing", "energy"}


def test_parse_runs_as_tensor_ops_on_a_cpu(train, tmp_path):
    small = "parser.count=2", "parser.length=2", "device=cpu", "report=false"
    with mock.patch.object(Chart, "_fill", autospec=True, side_effect=Chart._fill) as fill:
        metrics = train(tmp_path, "experiment=parse", "backend=torch", *small)
    assert fill.called and metrics["parse/parsed"] == metrics["parse/exact"] == 1


def test_a_search_is_printed_beside_the_exact_answers(train, tmp_path, capsys):
    starved = "parser.method=tempering", "parser.sweeps=1", "parser.count=2", "report=false"
    assert train(tmp_path, "experiment=parse", *starved)["parse/not_found"] == 1
    assert re.search(r"Parsed\W+0(\.0)?%\W+100", capsys.readouterr().out)
    assert not (tmp_path / "report.html").exists()


def test_selman1985_runs_as_tensor_ops_on_a_cpu(train, tmp_path):
    short = "selman.sweeps=40", "selman.temperatures=[10000,2,1]", "report=false"
    with mock.patch.object(Gibbs, "run", autospec=True, side_effect=Gibbs.run) as run:
        metrics = train(tmp_path, "experiment=selman1985", "backend=torch", *short)
    assert run.call_count == 3 and metrics["anneal/final_energy"] < -30


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("parser.method=guess", "parser.method=guess"),
        ("parser.sentences=", "parser.sentences="),
        ("parser.grammar=short.cfg", "parser.length=10: the grammar has no sentence"),
    ],
)
def test_a_bad_setting_is_named(refusal, tmp_path, monkeypatch, override, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.cfg").write_text("S -> 'a'")
    assert message in refusal("train", "experiment=parse", override)


def test_a_sampled_baseline_is_not_called_exact(train, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(by_blocks, "MOST_SUMMED", 0)
    monkeypatch.setattr("gramnet.parser.couplings.MOST_CHAINS", 16)
    texts = {
        "grammar": "S -> A A\nA -> B | 'a'\nB -> 'a'",
        "sentences": "a a",
        "preferences": "1 B ... B",
    }
    for key, text in texts.items():
        (tmp_path / key).write_text(text)
    files = [f"parser.{key}={tmp_path / key}" for key in texts]
    train(
        tmp_path / "run", "experiment=parse", *files, "parser.method=annealing", "parser.sweeps=50"
    )
    assert "blocks (sampled)" in capsys.readouterr().out
