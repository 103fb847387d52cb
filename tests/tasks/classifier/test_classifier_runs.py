"""Whole runs, through the command line."""

import csv
import json
import re
import shutil
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import gramnet
from gramnet.cli import main
from gramnet.tasks.classifier.results import label_metrics
from gramnet.text.examples import LabelSet

QUICK = ("training.epochs=5", "extract.enabled=false")
FEW_STRINGS = ("data.strings=600", "data.max_length=12", "data.test_strings=100")
INTERFACE_METRICS = """
    train/accuracy train/error test/accuracy test/balanced_accuracy test/mcc test/majority_accuracy
    test/grammatical_accuracy test/ungrammatical_accuracy gng/units gng/quantization_error
    nfa/states nfa/train_accuracy nfa/test_accuracy automaton/states automaton/test_accuracy
    automaton/test_fidelity time/train_s time/extract_s
"""


@pytest.fixture(scope="module")
def window2(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("window2")
    return folder, train(folder, "experiment=window2", "extract.max_units=200", "report=true")


def predictions(folder):
    with (folder / "predictions.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_the_papers_recipe_fits_the_stand_in(window2):
    folder, metrics = window2
    assert set(INTERFACE_METRICS.split()) <= set(metrics)
    assert metrics["train/accuracy"] == 1 and metrics["train/error"] < 0.001
    assert metrics["test/accuracy"] > metrics["test/majority_accuracy"] == 96 / 135
    assert metrics["nfa/states"] <= 200 and metrics["gng/units"] <= 200
    for name in ("automaton.dot", "automaton.att", "nfa.json", "nfa.dot", "report.html", ".hydra"):
        assert (folder / name).exists()
    for name in ("best", "last"):
        assert torch.load(folder / "checkpoints" / f"{name}.ckpt", weights_only=True)["state_dict"]


def test_the_first_run_prints_a_short_table_beside_the_papers_figures(window2, capsys):
    assert main(["train", f"resume={window2[0]}"]) == 0
    *table, on_the_paper, caveat, report = capsys.readouterr().out.splitlines()
    ours = f"{window2[1]['test/accuracy']:.1%}"
    assert re.search(rf"test accuracy\W+{ours}\W+63.7%\W+71.1%", "\n".join(table))
    assert len(table) <= 15 and "stand-in" in caveat and report.endswith("report.html")
    assert "from its own corpus" in on_the_paper


def test_metrics_predictions_and_classify_agree(window2):
    folder, metrics = window2
    rows, run = predictions(folder), gramnet.load_run(folder)
    for using, column in (("network", "prediction"), ("automaton", "automaton")):
        judged = run.classify([row["sentence"] for row in rows], using)
        assert [str(int(j.grammatical)) for j in judged] == [row[column] for row in rows]
    for name, one, other in [
        ("test/accuracy", "label", "prediction"),
        ("automaton/test_accuracy", "label", "automaton"),
        ("automaton/test_fidelity", "prediction", "automaton"),
    ]:
        assert metrics[name] == np.mean([row[one] == row[other] for row in rows])


def test_tensorboard_has_curves_pictures_and_hparams(window2):
    folder, metrics = window2
    events = EventAccumulator(str(folder)).Reload()
    assert {"lr", "gng_growth/units", *metrics} <= set(events.Tags()["scalars"])
    assert set(events.Tags()["images"]) == {path.stem for path in folder.glob("figures/*.svg")}
    assert {"automaton", "confusion_matrix", "hidden_states", "scores"} <= set(
        events.Tags()["images"]
    )
    last_rate = events.Scalars("lr")[-1]
    assert (last_rate.step, last_rate.value) == (4000, pytest.approx(0.2 / (1 + 3999 / 500)))
    stored = events.PluginTagToContent("hparams")
    assert metadata.EXPERIMENT_TAG not in stored  # It would fix the columns of a whole sweep.
    started = metadata.parse_session_start_info_plugin_data(stored[metadata.SESSION_START_INFO_TAG])
    assert started.hparams["data/window"].number_value == 2


def test_classify_for_people_and_as_json(window2, capsys):
    good, bad = "I am eager to be here", "I am eager John to be here"
    assert main(["classify", str(window2[0]), good, "--json", bad, ""]) == 0
    answers = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    keys = ["sentence", "label", "grammatical", "score", "unfamiliar"]
    assert [list(answer) for answer in answers] == [[*keys]] * 2 + [[*keys, "doubts"]]
    assert [answer["grammatical"] for answer in answers[:2]] == [True, False]
    assert main(["classify", str(window2[0]), good, "--with", "automaton"]) == 0
    assert "path: 0 -n4-> " in capsys.readouterr().out


def test_the_terminal_says_when_extraction_ran_out_of_time(window2, train, tmp_path, capsys):
    train(tmp_path, f"from_run={window2[0]}", "extract.seconds=0.01")
    assert "Extraction ran out of time" in capsys.readouterr().out


def test_the_seed_fixes_the_run(train, timeless, tmp_path):
    runs = [
        timeless(
            train(
                tmp_path / name, f"seed={seed}", *QUICK, "extract.enabled=true", "extract.dfa=false"
            )
        )
        for name, seed in (("a", 0), ("b", 0), ("c", 1))
    ]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("options", [[], ["training.bptt=truncated", "data.sliding=true"]])
def test_a_run_on_the_kernel_ends_where_one_on_autograd_does(
    train, few_sentences, tmp_path, options
):
    for kernel in ("true", "false"):
        overrides = ["training.epochs=2", "extract.enabled=false", f"training.kernel={kernel}"]
        train(tmp_path / kernel, few_sentences, *overrides, *options)
    fused, plain = (gramnet.load_run(tmp_path / name).network for name in ("true", "false"))
    torch.testing.assert_close(fused.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)


def test_tomita_gives_the_minimal_automaton_and_the_word_that_dooms(train, tmp_path, capsys):
    metrics = train(tmp_path, "experiment=tomita", "data.language=4", *FEW_STRINGS)
    assert (metrics["automaton/equivalent"], metrics["automaton/states"]) == (1, 4)
    best, last = (torch.load(tmp_path / "checkpoints" / f"{n}.ckpt") for n in ("best", "last"))
    torch.testing.assert_close(best["state_dict"], last["callbacks"]["supervisor"]["best_weights"])
    with pytest.raises(gramnet.InputError, match="split"):
        gramnet.load_run(tmp_path).automaton.accepts("1 0")
    assert re.search(r"exactly the target .* yes", capsys.readouterr().out)
    with pytest.warns(UserWarning, match="never showed"):
        late, foreign, empty = gramnet.load_run(tmp_path).classify(
            ["1 0 0 0 1", "1 x", ""], "automaton"
        )
    for using in ("network", "automaton"):  # Each symbol is one character, so spaces may go.
        unspaced = gramnet.load_run(tmp_path).classify(["0011", "10001"], using)
        assert [each.grammatical for each in unspaced] == [True, False]
    assert (late.grammatical, late.doomed_after, late.doomed_word) == (False, 4, "0")
    assert (foreign.grammatical, foreign.doomed_word, empty.grammatical) == (False, "x", True)


def test_a_teacher_gets_a_network_to_count(train, tmp_path, capsys):
    lines = [f"{s} {(s + 1) % 5} a a\n{s} {s} b b\n" for s in range(5)]
    (tmp_path / "mod5.att").write_text("".join(lines) + "0\n")
    overrides = ["experiment=strings", f"data.target={tmp_path / 'mod5.att'}", "data.strings=2000"]
    metrics = train(tmp_path / "run", *overrides, "training.epochs=8", "extract.enabled=false")
    assert metrics["train/taught"] == 1 and metrics["val/balanced_accuracy"] > 0.9
    assert "training.teacher=false" in capsys.readouterr().out


def test_awkward_symbols_survive_and_the_run_outlives_its_files(train, tmp_path, timeless):
    symbols = ["0110", "no", "<C-v>", '=1+"1"', "l'é"]
    strings = [s for length in range(5) for s in product(symbols, repeat=length)]
    path = tmp_path / "données d'été.csv"
    with path.open("w", encoding="utf-16", newline="") as file:
        rows = [["yes" if "no" in string else "no", " ".join(string)] for string in strings]
        csv.writer(file, delimiter=";").writerows([["My strings"], ["Label", "Text"], *rows])
    overrides = [
        "experiment=strings",
        f"data.train={path}",
        "training.epochs=30",
        "training.teacher=false",
    ]
    first = train(tmp_path / "run", *overrides)
    assert first["automaton/states"] == 2 and first["test/accuracy"] == 1
    cells = [row["sentence"] for row in predictions(tmp_path / "run")]
    assert any(cell.startswith("'=1+") for cell in cells) and not any(
        c.startswith("=") for c in cells
    )

    decomposed, composed = gramnet.load_run(tmp_path / "run").classify(["l’e\u0301", "l'é"])
    assert decomposed.score == composed.score > 0

    path.unlink()
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    for suffix in ("json", "dot", "att"):
        assert set(gramnet.Automaton.load(moved / f"automaton.{suffix}").alphabet) == set(symbols)
    again = train(tmp_path / "again", f"from_run={moved}")
    assert timeless(again) == timeless(first) and again["time/train_s"] == 0


def test_from_run_takes_a_new_test_set_and_reports_the_overlap(window2, train, tmp_path, capsys):
    (tmp_path / "new.txt").write_text("I am eager to be here\n*Sleeps John the.\n")
    overrides = [f"data.test={tmp_path / 'new.txt'}", "extract.dfa=false", "extract.nfa_data=all"]
    metrics = train(tmp_path / "run", f"from_run={window2[0]}", *overrides)
    assert metrics["train/error"] == window2[1]["train/error"]
    assert (metrics["data/test_overlap"], len(predictions(tmp_path / "run"))) == (1, 2)
    printed = capsys.readouterr().out
    assert "in both train and test" in printed and "has seen the test set" in printed


@pytest.mark.parametrize(
    "overrides",
    [
        ("experiment=window1", "training.batch_size=8", "training.epochs=2"),
        ("experiment=window15", "training.epochs=2"),
        ("experiment=sentences", "model.cell=gru", "training.epochs=1"),
        ("experiment=strings", "model.cell=lstm", "training.epochs=1", *FEW_STRINGS),
    ],
)
def test_every_experiment_runs_and_extracts(train, tmp_path, overrides):
    metrics = train(
        tmp_path, *overrides, "extract.max_units=20", "extract.rounds=1", "training.attempts=1"
    )
    assert len(gramnet.load_run(tmp_path).automaton) == metrics["automaton/states"] <= 21


def test_pretrained_gets_an_automaton_over_tags_and_caches_its_vectors(
    train, tmp_path, monkeypatch
):
    transformers = pytest.importorskip("transformers")
    model, words = tmp_path / "model", ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "to", "who", "that"]
    shape = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=7, intermediate_size=8, **shape)
    transformers.BertModel(config).save_pretrained(model)
    transformers.BertTokenizer({w: i for i, w in enumerate(words)}).save_pretrained(model)
    overrides = ["experiment=pretrained", f"data.model={model}", f"data.cache={tmp_path / 'cache'}"]
    first = train(
        tmp_path / "a", *overrides, "training.epochs=2", "extract.seconds=1", "extract.max_states=9"
    )
    assert first["automaton/states"] <= 9 and first["automaton/queries"] > 0
    assert len(list((tmp_path / "cache").iterdir())) <= 6  # three sets, and samples of them
    rows = predictions(tmp_path / "a")
    traced = gramnet.load_run(tmp_path / "a").classify([r["sentence"] for r in rows], "automaton")
    assert [str(int(j.grammatical)) for j in traced] == [row["automaton"] for row in rows]
    assert traced[0].symbols[:3] == ("who", "does", "the")
    judged = gramnet.load_run(tmp_path / "a").classify([row["sentence"] for row in rows[:5]])
    np.testing.assert_allclose(
        [j.score for j in judged], [float(r["score"]) for r in rows[:5]], atol=0.01
    )
    monkeypatch.setattr(transformers.BertModel, "forward", None)
    second = train(tmp_path / "b", *overrides, *QUICK, "training.epochs=2")
    assert second["train/error"] == first["train/error"]


def test_cola_runs(train, tmp_path, public_data):
    files = [
        f"data.{k}={public_data}/cola/in_domain_{n}.tsv"
        for k, n in (("train", "train"), ("test", "dev"))
    ]
    metrics = train(tmp_path, *files, *QUICK, "training.epochs=1")
    assert metrics["data/contradictions_removed"] > 0 and len(predictions(tmp_path)) == 527


@pytest.mark.cuda
@pytest.mark.parametrize("experiment", ["window2", "sentences"])
def test_a_run_on_cuda_opens_on_the_cpu(train, tmp_path, experiment):
    overrides = [f"experiment={experiment}", "device=cuda", "training.epochs=2"]
    metrics = train(tmp_path, *overrides, "extract.max_units=20")
    assert len(gramnet.load_run(tmp_path).automaton) == metrics["automaton/states"]


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=30))
def test_label_metrics_match_scikit_learn(pairs):
    labels, verdicts = np.array([*pairs, (True, True), (False, True)], int).T
    found = label_metrics(verdicts, labels, LabelSet())
    assert found["test/mcc"] == pytest.approx(peer.matthews_corrcoef(labels, verdicts))
    wanted = peer.balanced_accuracy_score(labels, verdicts)
    assert found["test/balanced_accuracy"] == pytest.approx(wanted)
    assert found["test/grammatical_accuracy"] == peer.recall_score(labels, verdicts)
