"""A user's own classes and configs, and names as they were typed."""

import json
import shutil
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

import gramnet
from gramnet.cli import main
from gramnet.cli.overrides import TEXT_KEY, as_typed
from gramnet.run.settings import RunSettings
from gramnet.tasks import ESTIMATORS, OTHER_EXPERIMENTS

INPUTS = Path(__file__).parents[1] / "inputs"
QUICK = ["training.epochs=2", "extract.enabled=false", "report=false"]
PARTS = """
import pathlib, lightning, torch

class Sine(torch.nn.Module):
    def __init__(self, inputs, units, gain):
        super().__init__()
        self.drive, self.back = torch.nn.Linear(inputs, units), torch.nn.Linear(units, units)
        self.gain = gain

    def advance(self, drive, state):
        return self.gain * torch.sin(drive + self.back(state))

    def forward(self, inputs, state):
        return self.advance(self.drive(inputs), state)

class Counter(lightning.Callback):
    def __init__(self, file):
        self.file = pathlib.Path(file)

    def on_train_end(self, trainer, module):
        self.file.write_text(f"{trainer.global_step} {type(trainer.optimizers[0]).__name__}")
"""
EXPERIMENT = """# @package _global_
defaults: [tomita, _self_]
data: {strings: 200, test_strings: 20}
model:
  cell: {_target_: my_parts.Sine, gain: 0.5}
training:
  optimizer: {_target_: torch.optim.Adamax}
  schedule: {_target_: torch.optim.lr_scheduler.StepLR, step_size: 1}
callbacks:
  counter: {_target_: my_parts.Counter, file: "${hydra:runtime.output_dir}/../count.txt"}
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine" / "experiment").mkdir(parents=True)
    (tmp_path / "mine" / "my_parts.py").write_text(PARTS)
    (tmp_path / "mine" / "experiment" / "sine.yaml").write_text(EXPERIMENT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield ["--config-dir", "mine", "experiment=sine"]
    sys.modules.pop("my_parts", None)


def test_a_users_parts_train_and_are_never_imported_unasked(mine, train, refusal, tmp_path):
    run, small = tmp_path / "run", ["extract.max_units=5", "extract.rounds=0", "report=false"]
    train(run, *mine, *small, "trainer.max_steps=3", "logger=csv")
    assert (tmp_path / "count.txt").read_text() == "3 Adamax"
    assert "val/loss" in (run / "csv" / "version_0" / "metrics.csv").read_text()

    del sys.modules["my_parts"]
    sys.path.append(str(tmp_path / "mine"))
    assert "my_parts.Sine" in refusal("classify", run, "1")
    assert "trust=true" in refusal("train", f"from_run={run}")
    unfinished = shutil.copytree(run, tmp_path / "unfinished")
    (unfinished / "metrics.json").unlink()
    stored = json.loads((unfinished / "run.json").read_text())
    stored["settings"]["model"]["cell"], stored["settings"]["trust"] = "gru", True
    (unfinished / "run.json").write_text(json.dumps(stored))
    assert "my_parts.Counter" in refusal("train", f"resume={unfinished}")
    assert main(["classify", str(run), "1", "--with", "automaton"]) == 0
    assert "my_parts" not in sys.modules

    assert main(["classify", str(run), "1", "--trust"]) == 0
    assert gramnet.load_run(run, trust=True).network.cell.gain == 0.5
    train(tmp_path / "trusted", f"from_run={run}", "trust=true", *QUICK[1:])
    train(tmp_path / "vouched", *mine, f"from_run={run}", *QUICK[1:])


def test_a_config_that_hydra_would_ignore_or_misread_is_refused(mine, refusal, tmp_path):
    sine = tmp_path / "mine" / "experiment" / "sine.yaml"
    sine.write_text("# @package _global_\ndefaults: [strings, _self_]\ndata: {label_column: 010}\n")
    assert "line 3: YAML doesn't read 010 as text" in refusal("train", *mine)
    sine.rename(sine.with_name("strings.yaml"))
    assert "has the name of one of gramnet's" in refusal("train", *mine[:2], "experiment=strings")


def test_names_keep_their_text(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{'a ' * n}b,{n % 2},{int(n < 5)}\n" for n in range(20))
    for name in ("1.10", "0110", "true"):
        (tmp_path / name).write_text("text,1.1,1.10\n" + rows)
    keys = ["experiment=strings", "data.label_column=1.10", "training.teacher=false", *QUICK]
    assert main(["train", *keys, "data.train=1.10", "hydra.run.dir=2.10"]) == 0
    assert "5 grammatical and 15 ungrammatical" in capsys.readouterr().out
    assert main(["train", "-m", *keys, "data.train=0110,true", "hydra.sweep.dir=2026_12_26"]) == 0
    origins = [json.loads(p.read_text())["origin"] for p in tmp_path.glob("2026_12_26/*/data.json")]
    assert sorted(origins) == ["0110", "true"]
    assert main(["train", "-m", "from_run=2.10", *QUICK[1:], "hydra.sweep.dir=again"]) == 0
    assert (tmp_path / "again" / "0_strings_seed0" / "metrics.json").exists()


@given(st.text("a1._-é'\" \\=:()", min_size=1, max_size=8).filter(lambda t: t == t.strip()))
def test_any_plain_text_reaches_hydra_as_it_is(text):
    text = "[0" + text
    parsed = OverridesParser.create().parse_override(as_typed(f"data.train={text}")).value()
    assert parsed == text or "\\" in text  # A backslash keeps its meaning in Hydra's syntax.


def test_every_key_that_holds_text_is_known_to():
    for name in (ESTIMATORS | OTHER_EXPERIMENTS).values():
        resolve_name(name)

    def text_keys(model, prefix=""):
        for name, field in model.model_fields.items():
            kind = field.annotation
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from text_keys(kind, f"{prefix}{name}.")
            elif kind is str or str(kind).startswith(
                ("str |", "typing.Optional[typing.Annotated[str")
            ):
                yield prefix + name

    def with_subclasses(kind):
        return [kind, *(k for child in kind.__subclasses__() for k in with_subclasses(child))]

    keys = {key for kind in with_subclasses(RunSettings) for key in text_keys(kind)}
    assert {"name", "data.train", "parser.grammar"} <= keys
    assert [key for key in keys if not TEXT_KEY.fullmatch(key)] == ["task"]


def test_unspaced_strings_are_stopped_and_then_read_by_character(train, refusal, tmp_path):
    keys = ["experiment=strings", f"data.train={INPUTS / 'unspaced.tsv'}", "training.attempts=1"]
    keys.append("report=false")
    assert "data.split=characters" in refusal("train", *keys)
    train(
        tmp_path / "run", *keys, "data.split=characters", "training.epochs=3", "extract.max_units=5"
    )
    (judged,) = gramnet.load_run(tmp_path / "run").classify(["pp qp"], "automaton")
    assert judged.symbols == ("p", "p", "q", "p")


def test_the_torch_backend_calls_no_kernel_of_training_or_the_gas(
    train, few_sentences, tmp_path, monkeypatch
):
    for name in (
        "tasks.classifier.equations._epochs",
        "gas.kernels.grow",
        "gas.kernels.two_nearest",
    ):
        monkeypatch.setattr(f"gramnet.{name}", None)
    keys = ["training.epochs=1", "extract.max_units=8", "extract.rounds=1", "report=false"]
    assert train(tmp_path, "backend=torch", few_sentences, *keys)["gng/units"] == 8
