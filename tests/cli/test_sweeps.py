"""Hydra's multirun and plugins, DDP, and gathering."""

import csv
import json
import os
import shutil
import subprocess
import sys
from statistics import fmean, stdev

import pytest
import torch
import yaml

import gramnet
from gramnet.cli import main

QUICK = ["training.epochs=2", "extract.enabled=false", "report=false"]


def metrics_under(folder):
    return {p.parent.name: json.loads(p.read_text()) for p in sorted(folder.rglob("metrics.json"))}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    arguments = ["-m", "experiment=window1,window2", "seed=0,1", f"hydra.sweep.dir={folder}"]
    assert main(["train", *arguments, *QUICK]) == 0
    return folder


def test_gather_gives_mean_and_spread_over_seeds(sweep, capsys):
    assert main(["gather", str(sweep), "--csv"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [(row["experiment"], row["runs"]) for row in rows] == [
        ("window1", "2"),
        ("window2", "2"),
    ]
    errors = [run["train/error"] for name, run in metrics_under(sweep).items() if "window2" in name]
    assert float(rows[1]["train/error mean"]) == fmean(errors)
    assert float(rows[1]["train/error sd"]) == stdev(errors)
    assert main(["gather", str(sweep), "--metrics", "train/error"]) == 0
    assert f"{fmean(errors):.4g} ± " in capsys.readouterr().out


def test_a_sweep_is_not_overwritten_and_gather_names_its_faults(sweep, refusal, tmp_path):
    assert "holds a sweep" in refusal("train", "-m", "seed=0,1", f"hydra.sweep.dir={sweep}")
    assert "no finished run" in refusal("gather", tmp_path)
    assert "no run has the metric speed" in refusal("gather", sweep, "--metrics", "speed")


def test_slurms_launcher_gives_the_plain_sweeps_metrics(sweep, timeless, tmp_path, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    monkeypatch.setenv("SLURM_PROCID", "1")  # Lightning takes it for a rank that writes nothing.
    arguments = ["-m", "launcher=slurm_local", "seed=1", f"hydra.sweep.dir={tmp_path}"]
    assert main(["train", *arguments, *QUICK]) == 0
    (found,) = metrics_under(tmp_path).values()
    assert timeless(found) == timeless(metrics_under(sweep)["3_window2_seed1"])
    assert any(tmp_path.glob("0_*/events.*"))


def test_optuna_maximises_a_validation_metric_and_outlasts_a_diverged_trial(
    few_sentences, tmp_path, capsys
):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    search = ["search=optuna", "hydra.sweeper.n_trials=4", "training.weight_decay=choice(0,1e9)"]
    assert main(["train", "-m", *search, *QUICK, few_sentences, f"hydra.sweep.dir={tmp_path}"]) == 0
    scores = [run["val/balanced_accuracy"] for run in metrics_under(tmp_path).values()]
    failures = [path.read_text() for path in tmp_path.rglob("error.txt")]
    assert len(scores) + len(failures) == 4 and "diverged" in failures[0]
    assert f"{len(failures)} of the sweep's runs failed" in capsys.readouterr().err
    (results,) = tmp_path.rglob("optimization_results.yaml")
    assert yaml.safe_load(results.read_text())["best_value"] == max(scores)


def test_a_joblib_worker_trains_in_two_processes_as_a_plain_run_does(train, tmp_path, capfd):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    overrides = [*QUICK, "device=cpu", "training.batch_size=10"]
    train(tmp_path / "plain", *overrides)
    capfd.readouterr()
    arguments = ["launcher=joblib", "training.processes=2", f"hydra.sweep.dir={tmp_path / 'two'}"]
    assert main(["train", *arguments, *overrides]) == 0
    assert capfd.readouterr().out.count("Run folder") == 1
    one, two = (gramnet.load_run(tmp_path / name) for name in ("plain", "two/0_window2_seed0"))
    torch.testing.assert_close(
        two.network.state_dict(), one.network.state_dict(), atol=1e-4, rtol=0
    )


def test_users_add_experiments_with_config_dir(train, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text(
        "# @package _global_\ndefaults: [window2, _self_]\nmodel: {units: 7}\n"
    )
    arguments = ["--config-dir", str(tmp_path), "experiment=mine", *QUICK]
    train(tmp_path / "run", *arguments)
    assert gramnet.load_run(tmp_path / "run").network.start().shape == (7,)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gramnet", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "classify" in done.stdout
    assert not any(name in done.stderr for name in ("torch", "numpy", "hydra"))


def test_a_sweep_lists_every_failure_and_leaves_each_cause(tmp_path, capsys):
    arguments = ["-m", "data.test=gone.csv,null,lost.csv", f"hydra.sweep.dir={tmp_path}", *QUICK]
    assert main(["train", *arguments]) == 2
    said = capsys.readouterr().err
    assert "2 of the sweep's runs failed" in said and "gone.csv" in said and "lost.csv" in said
    assert "lost.csv: No such file" in (tmp_path / "2_window2_seed0" / "error.txt").read_text()
    with pytest.warns(UserWarning, match="left out 2 runs that failed"):
        assert main(["gather", str(tmp_path)]) == 0


def test_gather_takes_runs_as_people_keep_them(sweep, tmp_path, capsys):
    first, second = sorted(sweep.glob("*window2*"))
    (tmp_path / "link").symlink_to(first)
    (tmp_path / "loop").symlink_to(tmp_path)
    copy = shutil.copytree(second, tmp_path / "copy", ignore=shutil.ignore_patterns(".hydra"))
    (copy / "metrics.json").write_text('{"test/mcc": NaN, "test/accuracy": null, "train/error": 1}')
    assert main(["gather", str(tmp_path), "--csv"]) == 0
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (row["runs"], row["test/mcc runs"], row["test/accuracy sd"]) == ("2", "1", "")
    assert main(["gather", str(tmp_path)]) == 0
    assert "(1 of 2)" in capsys.readouterr().out


def test_gather_keeps_apart_runs_on_different_files_of_one_name(train, tmp_path, capsys):
    for seed, word in enumerate(["sleeps", "sleeps", "left"]):
        (tmp_path / "test.txt").write_text(f"John {word}\n*{word} the\n")
        train(tmp_path / str(seed), f"data.test={tmp_path / 'test.txt'}", f"seed={seed}", *QUICK)
    capsys.readouterr()
    with pytest.warns(UserWarning, match="held different data"):
        assert main(["gather", str(tmp_path), "--csv"]) == 0
    assert [row["runs"] for row in csv.DictReader(capsys.readouterr().out.splitlines())] == [
        "2",
        "1",
    ]


def test_a_sweep_outlasts_the_reader_of_its_output(start_training, tmp_path, capfd):
    reader, writer = os.pipe()
    os.close(reader)
    sweep = ["-m", "seed=0,1", f"hydra.sweep.dir={tmp_path}", *QUICK]
    (process := start_training(*sweep, output=writer)).join(timeout=200)
    os.close(writer)
    assert (process.exitcode, capfd.readouterr().err) == (0, "")
    assert len(metrics_under(tmp_path)) == 2


def test_gather_counts_a_network_once(sweep, train, tmp_path, capsys):
    first = next(sweep.glob("*window2_seed0"))
    for seed in (1, 2):
        keys = [f"seed={seed}", "extract.dfa=false", "extract.max_units=9", "report=false"]
        train(tmp_path / str(seed), f"from_run={first}", *keys)
    shutil.copytree(tmp_path / "1", tmp_path / "copy")
    capsys.readouterr()
    with pytest.warns(UserWarning, match="1 run that only repeated another"):
        assert main(["gather", str(tmp_path), "--csv"]) == 0
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (row["runs"], row["test/accuracy runs"], row["test/accuracy sd"]) == ("2", "1", "")
    assert float(row["nfa/quantization_error sd"]) > 0
