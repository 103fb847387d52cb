"""Bad input ends with one message, before any training."""

from pathlib import Path

import pytest

from gramnet.cli import main

FILES = {
    "empty.csv": "",
    "one.csv": "sentence,label\nJohn sleeps,1\nMary sleeps,1\n",
    "label.csv": "sentence,label\nJohn sleeps,1\nSleeps John,maybe\n",
    "clash.csv": "sentence,label\nJohn sleeps,1\nMary sleeps,0\n",
    "all.att": "0 0 a a\n0\n",
}


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("data.train=missing.csv", "missing.csv: No such file"),
        ("data.test=missing.csv", "missing.csv: No such file"),
        ("data.train=empty.csv", "empty.csv: the file is empty"),
        ("data.train=one.csv", "one.csv: every sentence is grammatical"),
        ("data.train=label.csv", "label.csv, line 3"),
        ("data.train=clash.csv data.test=one.csv", "contradictory"),
        ("experiment=strings data.target=all.att", "every sentence is grammatical"),
        ("data.trian=one.csv", "unknown key data.trian"),
        ("+model.size=3", "unknown key model.size"),
        ("experiment=window3", "window3"),
        ("experiment=tomita data.language=8", "choose from 1, 2"),
        ("training.epochs=0", "training.epochs=0"),
        ("training.bptt=truncated training.h=1", "h_prime"),
        ("extract.max_units=100000", "extract.max_units"),
        ("model.init_range=1e39", "model.init_range=1e+39: the limit is 1e+30"),
        ("model.cell=rnn", "choose from elman, gru, lstm"),
        ("+model.cell._target_=nowhere.Cell", "nowhere.Cell"),
        ("trainer.precision=16", "precision is not supported"),
        ("+trainer.limit_val_batches=1", "limit_val_batches is not supported"),
        ("trainer.max_epoch=1", "unknown key trainer.max_epoch"),
        ("data.split=characters", "goes with experiment=strings"),
        ("experiment=parse parser.grammar=", "shell variable"),
        ("-m seed=range(100000000)", "past the limit of 10,000"),
        ("data.train=", "data.train=: "),
        ("data.train=~/missing.csv", f"{Path.home()}/missing.csv"),
        ("experiment=tomita data.train=one.csv", "language excludes"),
        ("hydra.run.dir=one.csv/run", "Not a directory"),
        ("data.folds=5 data.fold=5", "fold counts from 0"),
        ("data.folds=2 data.fold=0 data.test=one.csv", "leave data.test out"),
        ("data.group_column=kind", "must be exactly one of 'sentence', 'label'"),
        ("seed=-1", "seed=-1"),
        ("device=tpu", "device=tpu"),
        ("from_run=nowhere", "nowhere: not a trained run"),
        ("resume=nowhere", "nothing to resume"),
    ],
)
def test_train_names_the_cause(refusal, tmp_path, monkeypatch, overrides, cause):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert cause in refusal("train", *overrides.split())


@pytest.mark.parametrize("experiment", ["sentences", "window2"])
def test_a_diverged_loss_stops_the_run(tmp_path, capsys, experiment):
    overrides = [f"experiment={experiment}", "training.learning_rate=1e30", "training.clip=null"]
    assert main(["train", *overrides, f"hydra.run.dir={tmp_path}"]) == 2
    assert "diverged" in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "metrics.json").exists()


def test_classify_names_the_cause(refusal, tmp_path):
    assert "no sentences" in refusal("classify", tmp_path)
    assert "no run.json" in refusal("classify", tmp_path, "a")
    assert "sentence 2: the sentence is longer" in refusal("classify", tmp_path, "a", "a " * 1001)
