"""`save` writes the estimator as it is now, whole or not at all."""

import copy
import os
import resource
import signal
import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path

import pytest
import torch

import gramnet
from gramnet import Classifier, InputError, LanguageModel, TreebankParser
from gramnet.cli import main
from gramnet.run.folder import RunFolder
from gramnet.run.settings import RunSettings

STRINGS = [" ".join(s) for length in range(1, 7) for s in product("ab", repeat=length)]
LABELS = ["b b" not in string for string in STRINGS]
TREES = [f"(S (NP (N {n})) (VP (V {v})))" for n in "abcdef" for v in "uvwxyz"]
STORED = Path(__file__).parents[1] / "stored_runs"
QUICK = {"units": 8, "epochs": 2}
TINY_PARSER = {"layers": 1, "embedding": 8, "span_units": 8}
RUNS = ["format_2/characters", "format_2_language_model", "format_2_treebank"]


@pytest.fixture(scope="module")
def classifier():
    return Classifier("tomita", **QUICK, device="cpu").fit(STRINGS, LABELS)


EVERY_TASK = pytest.mark.parametrize(
    "fitted",
    [
        lambda **more: Classifier("tomita", **QUICK, **more).fit(STRINGS, LABELS),
        lambda **more: LanguageModel(**QUICK, **more).fit(STRINGS),
        lambda **more: TreebankParser(**QUICK, **TINY_PARSER, **more).fit(TREES),
    ],
    ids=["classifier", "language model", "parser"],
)


@EVERY_TASK
def test_weights_that_were_changed_in_place_are_the_ones_saved(fitted, tmp_path):
    model = fitted()
    for generation in ("first", "second"):  # A loaded estimator can be changed too.
        with torch.no_grad():
            for weight in model.network_.parameters():
                weight.mul_(0.5)
        model.save(tmp_path / generation, report=False)
        loaded = type(model).load(tmp_path / generation)
        torch.testing.assert_close(loaded.network_.state_dict(), model.network_.state_dict())
        model = loaded


@pytest.mark.filterwarnings("ignore:.*(toy|never showed)")
@pytest.mark.parametrize("task", ["classifier", "language_model"])
def test_an_automatons_figures_stay_with_it_and_go_with_it(task, tmp_path):
    def figures(model):
        return {k: v for k, v in model.metrics_.items() if k.startswith(("automaton/", "gng/"))}

    model = gramnet.load_run(stored := STORED / "release_0_2" / task)
    wanted = figures(model)
    model.save(copied := tmp_path / "copy")
    assert len(wanted) > 2 and figures(gramnet.load_run(copied)) == pytest.approx(wanted, rel=1e-4)
    assert "\tautomaton" in (copied / "predictions.tsv").read_text().splitlines()[0]
    assert (copied / "figures" / "automaton.svg").exists()
    assert RunFolder(copied).input_digests() == RunFolder(stored).input_digests()

    model.extract(max_states=1, initial_units=2, max_units=2)
    assert not figures(model) and model.metrics_
    model.save(tmp_path / "smaller", report=False)
    assert figures(model)["automaton/states"] == 1 < wanted["automaton/states"]


def test_an_automaton_of_the_earlier_weights_is_not_saved_with_new_ones(classifier, tmp_path):
    model = copy.deepcopy(classifier)
    model.extract(max_states=5)
    model.network_.readout.weight.data.neg_()
    with pytest.raises(InputError, match=r"call extract\(\) again"):
        model.save(tmp_path, report=False)
    found = model.extract(max_states=5)
    model.save(tmp_path, report=False)
    assert gramnet.load_run(tmp_path).automaton == found.automaton


@pytest.mark.parametrize("most_bytes", [100, 10_000])
def test_a_save_that_runs_out_of_room_says_so_and_can_be_retried(classifier, tmp_path, most_bytes):
    (tmp_path / "mine.txt").write_text("mine")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            classifier.save(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
    classifier.save(tmp_path, report=False)
    assert (Classifier.load(tmp_path).predict(STRINGS) == classifier.predict(STRINGS)).all()


class Cell(torch.nn.Module):
    def __init__(self, inputs, units, act=torch.sigmoid):
        super().__init__()
        self.layer, self.act = torch.nn.Linear(inputs + units, units), act

    def forward(self, inputs, state):
        return self.act(self.layer(torch.cat([inputs, state], dim=1)))


def with_cell(cell):
    return Classifier("tomita", **QUICK, noise=0, cell=cell).fit(STRINGS, LABELS)


def test_a_cell_with_a_torch_function_opens_again(tmp_path):
    model = with_cell(partial(Cell, act=torch.tanh))
    model.save(tmp_path, report=False)
    loaded = Classifier.load(tmp_path, trust=True)
    assert loaded.predict_proba(STRINGS) == pytest.approx(model.predict_proba(STRINGS))


@pytest.mark.parametrize(
    "cell",
    [
        lambda inputs, units: Cell(inputs, units),
        partial(Cell, act=lambda x: x),
        partial(Cell, act=torch.nn.Tanh()),
    ],
)
def test_a_run_that_could_never_be_opened_is_not_written(cell, tmp_path):
    with pytest.raises(InputError, match="could never be opened"):
        with_cell(cell).save(tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_language_model_refuses_an_automaton_that_numbers_its_symbols_otherwise(tmp_path):
    model = gramnet.load_run(STORED / "format_2_language_model")
    model.automaton_.save(tmp_path / "sorted.dot")
    model.automaton_ = gramnet.ProbabilisticAutomaton.load(tmp_path / "sorted.dot")
    with pytest.raises(InputError, match="alphabet"):
        model.perplexity(["dog sleep"], using="automaton")


def test_answering_from_a_run_imports_no_lightning():
    code = "import sys, gramnet; [gramnet.load_run(f).network_ for f in sys.argv[1:]];"
    code += "assert 'lightning' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *(STORED / run for run in RUNS)], check=True)


def test_a_network_that_would_answer_otherwise_is_not_saved(tmp_path):
    model = with_cell(Cell)
    model.network_.cell.act = torch.relu
    with pytest.raises(InputError, match="other answers"):
        model.save(tmp_path)


def test_a_run_without_an_automaton_shows_itself_and_is_kept_apart_from_an_edited_one(
    classifier, tmp_path, capsys
):
    classifier.save(tmp_path / "trained", report=False)
    run = gramnet.load_run(tmp_path / "trained", device="cpu")
    assert "classify" in dir(run) and not hasattr(run, "automaton") and run._repr_html_()
    run.network.readout.weight.data.neg_()
    run.save(tmp_path / "edited", report=False)
    with pytest.warns(UserWarning, match="kept apart"):
        assert main(["gather", str(tmp_path), "--csv"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 3


def devices_of(model):
    return {each.device.type for each in (*model.network_.parameters(), *model.network_.buffers())}


@pytest.mark.parametrize("run", RUNS)
def test_a_run_opens_on_any_device_and_moves_to_another(run, monkeypatch):
    model = gramnet.load_run(STORED / run, device="cpu")
    assert devices_of(model) == {"cpu"}
    with pytest.raises(InputError, match="choose auto, cpu or cuda"):
        model.set_params(device="tpu")
    stand_in = {"auto": "meta", "cuda": "meta", "cpu": "cpu"}  # as on a machine with a GPU
    monkeypatch.setattr(RunSettings, "torch_device", lambda own: torch.device(stand_in[own.device]))
    assert devices_of(model.set_params(device="cuda")) == {"meta"}
    assert model.get_params()["device"] == model.settings_["device"] == "cuda"
    assert devices_of(gramnet.load_run(STORED / run)) == {"meta"}
    assert devices_of(type(model).load(STORED / run, device="cpu")) == {"cpu"}


@pytest.mark.cuda
@pytest.mark.parametrize("run", RUNS)
def test_a_loaded_network_answers_alike_on_cuda(run):
    model = gramnet.load_run(STORED / run, device="cpu")
    wanted = model._sample_answers()
    assert devices_of(model.set_params(device="cuda")) == {"cuda"}
    assert model._sample_answers() == pytest.approx(wanted, abs=1e-3)
    assert devices_of(gramnet.load_run(STORED / run)) == {"cuda"}


@EVERY_TASK
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_deterministic_holds_for_every_use_of_the_network(fitted, device, tmp_path):
    modes, environment = set(), dict(os.environ)

    def note(*_):
        modes.add(torch.are_deterministic_algorithms_enabled())

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        model = fitted(trainer={"deterministic": True}, device=device)  # A parser calibrates here.
        if hasattr(model, "extract"):
            model.extract(max_units=5)
        model.save(tmp_path, report=False)
    assert modes == {True}
    assert not torch.are_deterministic_algorithms_enabled() and os.environ == environment
