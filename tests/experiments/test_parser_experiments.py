import json

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gramnet.errors import InputError
from gramnet.experiments import parse, selman1985
from gramnet.experiments.launch import config_folder


def config(*overrides):
    with initialize_config_dir(str(config_folder()), version_base="1.3"):
        return OmegaConf.to_container(compose("train", [*overrides, "name=test"]), resolve=True)


def test_selman1985_logs_energy_against_temperature(tmp_path):
    assert selman1985.run(config("experiment=selman1985"), tmp_path) == 1
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert 0.6 < metrics["anneal/freezing_point"] < 1.6
    events = EventAccumulator(str(tmp_path)).Reload()
    temperatures = [event.value for event in events.Scalars("anneal/temperature")]
    energies = [event.value for event in events.Scalars("anneal/energy")]
    assert temperatures == pytest.approx([10000, 4, 2, 1.8, 1.6, 1.4, 1.2, 1, 0.8, 0.6])
    assert energies[0] > energies[1] > energies[-1]
    assert {"annealing", "energy", "tree"} <= set(events.Tags()["images"])
    assert "reconstruction" in (tmp_path / "report.html").read_text()


def test_parse_reports_a_file_of_sentences(tmp_path):
    (tmp_path / "g.cfg").write_text("S -> S S | '<script>x' | '$a$'")
    (tmp_path / "s.txt").write_text("<script>x $a$ $a$\n\n$a$ <b>bold\n")
    files = f"parser.grammar='{tmp_path}/g.cfg'", f"parser.sentences='{tmp_path}/s.txt'"
    assert parse.run(config("experiment=parse", *files), tmp_path) == 0.5
    lines = (tmp_path / "parses.jsonl").read_text().splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["parsed", "impossible"]
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page and "<b>bold" not in page
    figures = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert figures == {"tree_1_1", "tree_1_2", "marginals_1", "fragments_1", "annealing", "energy"}


@pytest.mark.parametrize(
    ("override", "message"),
    [("parser.method=guess", "parser.method=guess"), ("parser.sentences=nowhere", "No such file")],
)
def test_a_bad_setting_is_named(tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        parse.run(config("experiment=parse", override), tmp_path)
