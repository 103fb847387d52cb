import csv
import json
import shutil

import numpy as np
import pytest
from scipy.stats import binomtest

from gramnet.cli import main
from gramnet.tasks.language_model.estimator import LanguageModel
from gramnet.text.toy_corpora import ELMAN_CAVEAT

QUICK = (
    *("experiment=language_model", "model.units=16", "training.epochs=2"),
    *("training.learning_rate=0.02", "extract.initial_units=12", "extract.max_units=12"),
)
PAIRS = [
    ("dog eat bread", "bread eat dog"),
    ("man sleep", "sleep man"),
    ("cat sleep sleep", "cat sleep"),
    ("okapi sleep", "zebra sleep"),
]


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("language") / "run"
    train(folder, *QUICK)
    return folder


def scores(capsys, *arguments):
    capsys.readouterr()
    assert main(["score", *map(str, arguments), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("using", "column", "metric"),
    [
        ("network", "log_probability", "test/perplexity"),
        ("automaton", "automaton", "automaton/test_perplexity"),
    ],
)
def test_score_predictions_and_metrics_agree(run, capsys, tmp_path, using, column, metric):
    with (run / "predictions.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    (tmp_path / "in.txt").write_text("\n".join(row["sentence"] for row in rows))
    found = scores(capsys, run, "--input", tmp_path / "in.txt", "--with", using)
    wanted = [float(row[column]) for row in rows]
    assert [each["log_probability"] for each in found] == pytest.approx(wanted, abs=1e-4)
    surprisals = np.concatenate([each["surprisals"] for each in found])
    metrics = json.loads((run / "metrics.json").read_text())
    assert np.exp(surprisals.mean()) == pytest.approx(metrics[metric], rel=1e-5)
    assert metrics[metric] < 1.05 * metrics["test/trigram_perplexity"]


def test_score_for_people_and_its_refusals(run, capsys, refusal, tmp_path):
    assert main(["score", str(run), "okapi sleep", ""]) == 0
    shown = capsys.readouterr().out
    assert "okapi (as <unk>)" in shown and "(the empty string)" in shown
    for command in ("classify", "parse"):
        assert "use it with gramnet score" in refusal(command, run, "dog sleep")
    assert "sentence 2" in refusal("score", run, "a", "a " * 1001)
    damaged = shutil.copytree(run, tmp_path / "damaged")
    (damaged / "data.json").write_text('{"origin": "x", "train": 3}')
    assert "data.json: damaged" in refusal("score", damaged, "a")


def test_a_model_of_the_built_in_language_says_so(run, capsys, recwarn):
    for flags, counts in ([], (1, 0)), (["--json"], (0, 1)):
        capsys.readouterr()
        assert main(["score", str(run), "dog sleep", "cat sleep", *flags]) == 0
        assert tuple(text.count(ELMAN_CAVEAT) for text in capsys.readouterr()) == counts
    assert ELMAN_CAVEAT not in [str(warning.message) for warning in recwarn]
    model = LanguageModel.load(run)
    with pytest.warns(UserWarning, match="toy language") as caught:
        model.log_probability(["dog sleep"])
        model.perplexity(["dog sleep"])
    assert len(caught) == 1


def test_minimal_pairs_test_an_earlier_network(run, train, tmp_path):
    lines = (
        json.dumps({"sentence_good": good, "sentence_bad": bad, "UID": f"kind {row > 0}"})
        for row, (good, bad) in enumerate(PAIRS)
    )
    (tmp_path / "pairs.jsonl").write_text("\n".join(lines))
    asked = [f"from_run={run}", f"data.test={tmp_path / 'pairs.jsonl'}", *QUICK[-2:]]
    metrics = train(
        tmp_path / "pairs", "report=true", *asked, "extract.max_states=4", "data.group_column=UID"
    )
    ends = metrics["test/pair_accuracy_low"], metrics["test/pair_accuracy_high"]
    assert ends == pytest.approx(tuple(binomtest(2, 4).proportion_ci()))
    assert metrics["test/pair_accuracy_by/kind True"] == 1 / 3
    assert metrics["test/count_by/kind True"] == 3
    page = (tmp_path / "pairs" / "report.html").read_text()
    assert "<td>kind True</td>" in page and "told from the 50.0% of guessing" in page
    assert (metrics["test/pair_accuracy"], metrics["test/pair_ties"]) == (0.5, 0.25)
    assert metrics["automaton/states"] == 4 and metrics["automaton/test_pair_accuracy"] == 0.5
    with (tmp_path / "pairs" / "predictions.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [(row["sentence"], row["bad_sentence"]) for row in rows] == PAIRS
    model = LanguageModel.load(tmp_path / "pairs")
    for using, column in [("network", "bad_log_probability"), ("automaton", "bad_automaton")]:
        expected = model.log_probability([bad for _, bad in PAIRS], using=using)
        assert [float(row[column]) for row in rows] == pytest.approx(expected, abs=1e-4)


def test_unspaced_text_is_not_sent_to_a_classifier(refusal, tmp_path):
    corpus = tmp_path / "chinese.txt"
    corpus.write_text("\n".join(f"我爱{word}。" for word in "你他她猫狗鱼鸟马牛羊"), "utf-8")
    message = refusal("train", *QUICK, f"data.train={corpus}", f"hydra.run.dir={tmp_path / 'run'}")
    assert "use experiment=language_model data.split=characters" in message


def test_a_loaded_run_is_saved_whole(run, tmp_path):
    model = LanguageModel.load(run)
    stored = model.metrics_
    model.save(tmp_path / "copy")
    copy = LanguageModel.load(tmp_path / "copy")
    assert (
        copy.automaton_ == model.automaton_ and len(copy.automaton_) == stored["automaton/states"]
    )
    assert copy.recipe == "strings"
    assert copy.metrics_["test/perplexity"] == stored["test/perplexity"]


def test_no_model_prefers_a_pairs_sentence_for_its_unknown_word(train, tmp_path):
    corpus = [f"the rare{number} runs" for number in range(60)] + ["the dog runs"] * 8
    (tmp_path / "corpus.txt").write_text("\n".join(corpus))
    (tmp_path / "pair.csv").write_text("good,bad\nthe dog runs,the qqqq runs\n")
    files = f"data.train={tmp_path / 'corpus.txt'}", f"data.test={tmp_path / 'pair.csv'}"
    metrics = train(tmp_path / "run", *QUICK, *files)
    for name in ("test/", "test/trigram_", "automaton/test_"):
        assert metrics[f"{name}pair_accuracy"] == 1


def test_a_folders_perplexity_is_broken_down_by_file(train, tmp_path, capsys):
    texts = {"usual": ["a b"] * 30, "odd": ["b a a"] * 10}
    for name, lines in texts.items():
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data" / f"{name}.txt").write_text("\n".join(lines))
    files = [f"data.{key}={tmp_path / 'data'}" for key in ("train", "test")]
    keys = ["experiment=language_model", "training.epochs=2", "extract.enabled=false"]
    metrics, model = train(tmp_path / "run", *keys, *files), LanguageModel.load(tmp_path / "run")
    for name, lines in texts.items():
        assert metrics[f"test/perplexity_by/{name}"] == pytest.approx(model.perplexity(lines))
    assert "usual (30)" in capsys.readouterr().out
