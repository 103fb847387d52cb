"""Interruptions, shared folders, damage, and the folders of earlier releases."""

import csv
import io
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

import gramnet
from gramnet.cli import main
from gramnet.run.folder import RunFolder
from gramnet.run.training.checkpoint_files import read_checkpoint, write_checkpoint
from gramnet.run.training.loop import Supervisor

ROOT = Path(__file__).parents[2]
STORED = sorted((ROOT / "tests" / "stored_runs").glob("format_?/*"))
UNFINISHED = ROOT / "tests" / "stored_runs" / "format_1_unfinished"


@pytest.mark.parametrize(
    ("stop", "overrides"),
    [
        (signal.SIGKILL, ["experiment=window2", "training.epochs=400", "extract.enabled=false"]),
        (signal.SIGINT, ["experiment=sentences", "training.epochs=48", "extract.enabled=false"]),
    ],
)
def test_a_stopped_run_resumes_to_the_same_metrics(
    start_training, train, timeless, tmp_path, capfd, stop, overrides
):
    folder = tmp_path / "stopped"
    unbroken = train(tmp_path / "unbroken", *overrides)
    process = start_training(*overrides, "device=cpu", "report=false", f"hydra.run.dir={folder}")
    deadline = time.monotonic() + 200
    while not (folder / "checkpoints" / "last.ckpt").exists():
        assert process.is_alive() and time.monotonic() < deadline
        time.sleep(0.005)
    os.kill(process.pid, stop)
    process.join(timeout=200)
    assert process.exitcode == (130 if stop == signal.SIGINT else -stop)
    said = capfd.readouterr().err
    assert "Traceback" not in said and (stop == signal.SIGKILL or f"resume={folder}" in said)
    assert not (folder / "checkpoints" / "best.ckpt").exists()
    assert main(["train", f"resume={folder}", "report=false"]) == 0
    resumed = json.loads((folder / "metrics.json").read_text())
    assert timeless(resumed) == timeless(unbroken)


def test_resuming_a_later_attempt_in_a_new_folder(train, timeless, tmp_path, monkeypatch):
    overrides = ["experiment=strings", "data.language=5", "data.strings=1000", "training.epochs=16"]
    overrides += ["data.test_strings=100", "data.max_length=8", "training.attempts=2"]
    overrides += ["device=cpu", "training.learning_rate=1e-4", "extract.enabled=false"]
    unbroken, end_round = train(tmp_path / "unbroken", *overrides), Supervisor.on_train_epoch_end

    def interrupting(self, trainer, module):
        if module.progress.epoch == 32:  # in the second round of the second attempt
            raise KeyboardInterrupt
        end_round(self, trainer, module)

    with monkeypatch.context() as patch:
        patch.setattr(Supervisor, "on_train_epoch_end", interrupting)
        assert main(["train", *overrides, f"hydra.run.dir={tmp_path / 'stopped'}"]) == 130
    resumed = train(tmp_path / "resumed", f"resume={tmp_path / 'stopped'}")
    assert timeless(resumed) == timeless(unbroken)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(
        ROOT / "tests" / "stored_runs" / "format_1" / "tomita", tmp_path / "stored"
    )


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def test_a_finished_run_is_left_as_it_is(stored, refusal):
    before = contents(stored)
    assert "already holds a run" in refusal("train", f"hydra.run.dir={stored}")
    assert main(["train", f"resume={stored}"]) == 0
    assert contents(stored) == before


@pytest.mark.parametrize("name", ["data.json", "automaton.att", "checkpoints"])
def test_a_users_file_is_never_overwritten(tmp_path, refusal, name):
    (tmp_path / name).write_text("mine")
    assert f"would overwrite {tmp_path / name}" in refusal("train", f"hydra.run.dir={tmp_path}")
    assert (tmp_path / name).read_text() == "mine"


def test_a_resume_that_fails_before_any_checkpoint_keeps_the_runs_data(stored, capsys):
    shutil.rmtree(stored / "checkpoints")
    (stored / "metrics.json").unlink()
    run = json.loads((stored / "run.json").read_text())
    run["settings"]["training"]["learning_rate"] = 1e30
    (stored / "run.json").write_text(json.dumps(run))
    assert main(["train", f"resume={stored}"]) == 2 and "diverged" in capsys.readouterr().err
    assert (stored / "data.json").exists() and (stored / "run.json").exists()


def test_two_runs_never_share_a_folder(tmp_path, refusal):
    with FileLock(tmp_path / ".lock"):
        assert "another run" in refusal("train", f"hydra.run.dir={tmp_path}")


def test_what_made_the_network_cannot_change(stored, refusal):
    assert "model.units can't change" in refusal("train", f"from_run={stored}", "model.units=3")
    assert "test_share can't" in refusal("train", f"from_run={stored}", "data.test_share=0.5")
    assert "data.train can't" in refusal("train", f"from_run={STORED[0]}", "data.train=other.csv")
    assert "seed can't change" in refusal("train", f"resume={stored}", "seed=9")
    assert "ran tomita" in refusal("train", f"from_run={stored}", "experiment=window1")


@pytest.mark.parametrize("name", ["run.json", "checkpoints/best.ckpt", "automaton.json"])
@pytest.mark.parametrize("damage", ["cut", "scrambled", "gone"])
def test_damage_is_named(stored, refusal, name, damage):
    whole = (stored / name).read_bytes()
    half = whole[: len(whole) // 2]
    (stored / name).write_bytes(
        half if damage == "cut" else half + bytes(99) + whole[len(half) + 99 :]
    )
    if damage == "gone":
        (stored / name).unlink()
    assert name in refusal("classify", stored, "1", "--with", "automaton")


def test_a_newer_format_is_named(stored, refusal):
    run = json.loads((stored / "run.json").read_text())
    (stored / "run.json").write_text(json.dumps(run | {"version": 99}))
    assert "version 99, from a newer gramnet" in refusal("classify", stored, "1")


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
@pytest.mark.filterwarnings("ignore:symbols that training never showed")
def test_every_released_format_opens_whole(folder, train, tmp_path):
    run = gramnet.load_run(folder)
    with (folder / "predictions.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    sentences = [row["sentence"] for row in rows]
    scores = [judgement.score for judgement in run.classify(sentences)]
    assert scores == pytest.approx([float(row["score"]) for row in rows], abs=1e-4)
    verdicts = [str(int(j.grammatical)) for j in run.classify(sentences, "automaton")]
    assert verdicts == [row["automaton"] for row in rows]

    unfinished = shutil.copytree(folder, tmp_path / "unfinished")
    for name in ("metrics.json", "checkpoints/best.ckpt"):
        (unfinished / name).unlink()
    again = train(tmp_path / "again", f"resume={unfinished}")
    assert again["test/accuracy"] == run.metrics["test/accuracy"]
    assert again["train/error"] == pytest.approx(run.metrics["train/error"], abs=1e-5)
    assert main(["gather", str(folder)]) == 0


@pytest.mark.parametrize(("name", "error"), [("window2", 0.011298), ("tomita", 0.105770)])
def test_a_run_that_format_1_left_unfinished_ends_as_it_would_have(train, tmp_path, name, error):
    """The errors are those of the same runs, unbroken, under the release that wrote them."""
    metrics = train(tmp_path, f"resume={UNFINISHED / name}")
    assert metrics["train/error"] == pytest.approx(error, rel=0.2)
    assert json.loads((tmp_path / "run.json").read_text())["encoder"]["tagger"] == 1


def test_format_1s_patience_on_the_kernel_keeps_its_length(train, tmp_path):
    folder = shutil.copytree(UNFINISHED / "window2", tmp_path / "run")
    run = json.loads((folder / "run.json").read_text())
    run["settings"]["data"]["validation_share"] = 0.1
    (folder / "run.json").write_text(json.dumps(run))
    assert (
        gramnet.Classifier._stored_settings(RunFolder(folder)).training.patience == 15 * 80
    )  # epochs a round then

    last = read_checkpoint(folder / "checkpoints" / "last.ckpt")
    last["callbacks"]["supervisor"] |= {"idle_rounds": 15, "attempt_merit": [2.0]}
    write_checkpoint(last, folder / "checkpoints" / "last.ckpt")
    data = json.loads((folder / "data.json").read_text())
    (folder / "data.json").write_text(json.dumps(data | {"validation": data["test"]}))
    train(folder, f"resume={folder}")
    ended = read_checkpoint(folder / "checkpoints" / "last.ckpt")
    assert ended["progress"]["epoch"] == last["progress"]["epoch"] + 1  # Its patience was spent.


def test_a_stored_run_has_no_say_in_where_vectors_are_cached(stored):
    run = json.loads((stored / "run.json").read_text())
    run["settings"]["data"]["cache"] = "theirs"
    (stored / "run.json").write_text(json.dumps(run))
    assert gramnet.Classifier._stored_settings(RunFolder(stored)).data.cache is None


QUICK = ("training.epochs=1", "extract.enabled=false", "report=false")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        (".hydra/config.yaml", "hydra.run.dir={}"),
        ("logs/hydra.yaml", "hydra.run.dir={} hydra.output_subdir=logs"),
        ("multirun.yaml", "-m hydra.sweep.dir={}"),
        ("0/.hydra/config.yaml", "-m hydra.sweep.dir={} hydra.sweep.subdir=0"),
    ],
)
def test_another_hydra_programs_record_is_never_overwritten(tmp_path, capsys, name, arguments):
    (theirs := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    theirs.write_text("theirs: 1\n")
    assert main(["train", *arguments.format(tmp_path).split(), *QUICK]) == 2
    assert f"would overwrite {theirs}" in capsys.readouterr().err
    assert contents(tmp_path) == {theirs: b"theirs: 1\n"}


def test_a_failed_sweep_can_be_run_again_and_counts_only_its_own_failures(tmp_path, recwarn):
    theirs = [tmp_path / "error.txt", tmp_path / "0" / "error.txt"]
    (tmp_path / "0").mkdir()
    for path in theirs:
        path.write_text("not gramnet's")
    sweep = ["train", "-m", f"hydra.sweep.dir={tmp_path}", "hydra.sweep.subdir=0", *QUICK]
    assert main([*sweep, "data.test=gone.csv"]) == 2
    assert main(sweep) == main(["gather", str(tmp_path)]) == 0
    assert set(tmp_path.rglob("*error.txt")) == set(theirs)
    assert not any("left out" in str(each.message) for each in recwarn)


@pytest.mark.parametrize("target", ["stored", "copy"])
def test_resume_deletes_what_a_killed_run_half_wrote(stored, train, target):
    (stored / "metrics.json").unlink()
    for name in ("checkpoints/.123.last.ckpt", ".123.report.html", ".123.mine.txt"):
        (stored / name).write_text("half")
    train(folder := stored.with_name(target), f"resume={stored}")
    assert [path.name for path in folder.rglob(".123.*")] == [".123.mine.txt"] * (folder == stored)


def test_score_prints_to_a_terminal_that_lacks_the_words_letters(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    assert main(["score", str(ROOT / "tests/stored_runs/format_2_language_model"), "café"]) == 0
    assert rb"caf\xe9" in printed.getvalue()
