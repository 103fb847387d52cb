"""Labels that are not just good and bad, from Python and through the commands."""

import csv
import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as peer

import gramnet
from gramnet import Classifier, InputError, MooreMachine
from gramnet.cli import main
from gramnet.text.toy_corpora import standin

THREE_LABELS = Path(__file__).parents[2] / "inputs" / "three_labels.csv"
STRINGS = [" ".join(s) for length in range(9) for s in product("ab", repeat=length)]
QUICK = {"units": 8, "epochs": 2, "attempts": 1}


def test_four_labels_over_a_regular_property_give_their_exact_moore_machine():
    names = ("even", "odd", "even, with bb", "odd, with bb")  # by the number of a
    table = [[1, 2], [0, 3], [1, 4], [0, 5], [5, 4], [4, 5]]
    target, rng = MooreMachine("ab", table, [0, 1, 0, 1, 2, 3], names), np.random.default_rng(0)
    drawn = [rng.choice(["a", "b"], rng.integers(16), p=[0.7, 0.3]).tolist() for _ in range(1000)]
    model = Classifier("strings", units=32, learning_rate=0.01, epochs=40)
    model.fit(drawn, [*map(target.output, drawn)])
    labels = [target.output(string.split()) for string in STRINGS]
    found = model.extract()
    assert found.automaton == target and set(found.label_fidelity) <= set(names)
    chances = model.predict_proba(STRINGS)
    assert model.classes_[chances.argmax(1)].tolist() == model.predict(STRINGS).tolist() == labels
    assert model.score(STRINGS, labels) == 1 and model.predict_proba([]).shape == (0, 4)
    with pytest.raises(InputError, match="a grammar derives the good sentences"):
        model.extract_grammar()


@pytest.mark.filterwarnings("ignore:symbols that training never")
def test_a_file_of_three_labels(train, tmp_path, capsys):
    metrics = train(tmp_path, "experiment=strings", f"data.train={THREE_LABELS}", "report=true")
    assert "Confusions between the labels" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "labelled many" in capsys.readouterr().out
    wanted = MooreMachine("ab", [[0, 1], [1, 2], [2, 2]], [0, 1, 2], ["none", "one", "many"])
    assert gramnet.load_run(tmp_path).automaton == wanted and metrics["automaton/states"] == 3
    for using in ("network", "automaton"):
        assert (
            main(["classify", str(tmp_path), "abab", "a b", "a x", "--json", "--with", using]) == 0
        )
        *answers, foreign = map(json.loads, capsys.readouterr().out.splitlines())
        assert [(x["label"], x["grammatical"]) for x in answers] == [("many", None), ("one", None)]
        assert answers[1]["score"] == answers[1]["scores"]["one"] > 0.5
        assert foreign["unfamiliar"] and (foreign["label"] is None) == (using == "automaton")
    assert main(["classify", str(tmp_path), "a b", "x", "--with", "automaton"]) == 0
    said = capsys.readouterr().out
    assert said.startswith("one ") and "'x' is not in the machine's alphabet" in said


@pytest.mark.parametrize("experiment", ["window2", "sentences"])
def test_a_folders_figures_agree_with_scikit_learn(train, tmp_path, experiment):
    (data := tmp_path / "data").mkdir()
    for name, examples in zip(("first", "second"), standin(), strict=True):
        rows = [(e.text, len(e.text.split()) % 3 + 1) for e in examples[:120]]
        with (data / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("sentence", "label"), *rows])
    keys = ["training.epochs=8", "extract.max_units=10", "extract.rounds=0"]
    metrics = train(tmp_path / "run", f"experiment={experiment}", f"data.train={data}", *keys)
    with (tmp_path / "run" / "predictions.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    wanted, given, traced = (
        [int(r[k]) for r in rows] for k in ("label", "prediction", "automaton")
    )
    assert metrics["test/mcc"] == pytest.approx(peer.matthews_corrcoef(wanted, given))
    recalls = peer.recall_score(wanted, given, average=None)
    assert [metrics[f"test/accuracy_of/{label}"] for label in (1, 2, 3)] == pytest.approx(recalls)
    assert metrics["test/balanced_accuracy"] == pytest.approx(recalls.mean())
    assert metrics["automaton/test_fidelity"] == peer.accuracy_score(given, traced)
    assert metrics["test/count_by/first"] + metrics["test/count_by/second"] == len(rows)
    run, texts = gramnet.load_run(tmp_path / "run"), [row["sentence"] for row in rows]
    assert [each.label for each in run.classify(texts)] == given
    assert [each.label for each in run.classify(texts, "automaton")] == traced


@pytest.mark.parametrize("names", [("ham", "spam"), (2, 1), (2.0, 1.0)])
def test_two_labels_that_mean_neither_good_nor_bad_get_a_moore_machine(tmp_path, names):
    labels = np.where([string.endswith("b") for string in STRINGS], *names)
    model = Classifier("tomita", units=8, epochs=12, learning_rate=0.05).fit(STRINGS, labels)
    machine = model.extract(max_units=10).automaton
    assert (machine.output("ab"), machine.output("ba"), len(machine)) == (*names, 2)
    model.save(tmp_path, report=False)
    for using in ("network", "automaton"):
        (judged,) = gramnet.load_run(tmp_path).classify(["a b"], using)
        assert (judged.label, judged.grammatical) == (names[0], None)
        assert judged.score == judged.scores[names[0]] > 0.5
    stored = json.loads((tmp_path / "data.json").read_text())  # As format 2 had it, and scored it:
    del stored["good_and_bad"], stored["favours_second"]
    (tmp_path / "data.json").write_text(json.dumps(stored))
    (judged,) = gramnet.load_run(tmp_path).classify(["a b"])
    assert (judged.label, judged.score) == (names[0], judged.scores[names[1]])


@pytest.mark.parametrize(("slip", "cause"), [("godo", "is rare"), ("Good", "is another spelling")])
def test_a_slip_among_a_callers_labels_is_refused(slip, cause):
    labels = [slip, *["good", "bad"] * (len(STRINGS) // 2)]
    with pytest.raises(InputError, match=f"label 1, '{slip}', {cause}"):
        Classifier("tomita", **QUICK).fit(STRINGS, labels)
    model = Classifier("tomita", **QUICK, labels="as_written").fit(STRINGS, labels)
    assert slip in model.classes_
