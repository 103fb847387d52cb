"""Runs of formats 2 and 3 give the answers that their `predictions.tsv` holds."""

import csv
from pathlib import Path

import pytest

import gramnet

STORED = Path(__file__).parents[1] / "stored_runs"
pytestmark = pytest.mark.filterwarnings("ignore:.*(toy|stand-in|sample|never showed)")


def opened(name):
    with (STORED / name / "predictions.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return gramnet.load_run(STORED / name), {key: [row[key] for row in rows] for key in rows[0]}


def test_a_classifier():
    run, stored = opened("release_0_2/classifier")
    scores = [judgement.score for judgement in run.classify(stored["sentence"])]
    assert scores == pytest.approx([*map(float, stored["score"])], abs=1e-4)
    traced = run.classify(stored["sentence"], "automaton")
    assert [str(int(judgement.grammatical)) for judgement in traced] == stored["automaton"]


@pytest.mark.parametrize("name", ["format_2_language_model", "release_0_2/language_model"])
def test_a_language_model(name):
    model, stored = opened(name)
    for using, column in (("network", "log_probability"), ("automaton", "automaton")):
        found = model.log_probability(stored["sentence"], using=using)
        assert found == pytest.approx([*map(float, stored[column])], abs=1e-3)


def test_a_classifier_of_three_labels():
    run, stored = opened("version_3/three_labels")
    judgements = run.classify(stored["sentence"])
    assert [judgement.label for judgement in judgements] == stored["prediction"]
    scores = [judgement.score for judgement in judgements]
    assert scores == pytest.approx([*map(float, stored["score"])], abs=1e-4)
    traced = run.classify(stored["sentence"], "automaton")
    assert [judgement.label for judgement in traced] == stored["automaton"]


@pytest.mark.parametrize(("name", "is_coupled"), [("release_0_2", True), ("version_3", False)])
def test_a_parser(name, is_coupled):
    parser, stored = opened(f"{name}/treebank")
    trees = parser.predict([sentence.split() for sentence in stored["sentence"]])
    assert [*map(str, trees)] == stored["tree"] and bool(parser.couplings_) == is_coupled
