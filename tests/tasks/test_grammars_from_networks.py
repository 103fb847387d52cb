"""A grammar from a classifier, from a language model, and in a run."""

import json
import re

import nltk
import numpy as np
import pytest
from nltk.parse.generate import generate

import gramnet
from gramnet.cli import main
from gramnet.grammar.reading import grammar_from_text
from gramnet.text.languages import source_of

PAIRS = {("boy", "walks"), ("boys", "walk")}


def language_of(path):
    return {tuple(s) for s in generate(nltk.CFG.fromstring(path.read_text("utf-8")), depth=6)}


def test_a_run_reads_its_networks_grammar_and_reports_it(tmp_path):
    (target := tmp_path / "target.cfg").write_text("S -> 'x' | '(' S ')'")
    small = ["data.strings=600", "data.test_strings=40", "data.max_length=7", "model.units=16"]
    quick = ["training.updates=200", "training.learning_rate=0.02", "training.attempts=1"]
    limits = ["extract.max_length=7", "extract.rounds=0", "extract.max_units=10"]
    run = tmp_path / "run"
    given = [f"data.target={target}", f"hydra.run.dir={run}", *small, *quick, *limits]
    assert main(["train", "experiment=grammar", *given]) == 0
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["grammar/rules"], metrics["grammar/test_accuracy"]) == (2, 1)
    assert metrics["grammar/test_fidelity"] == pytest.approx(metrics["test/accuracy"])
    assert ("(", "(", "x", ")", ")") in language_of(run / "grammar.cfg")
    report = (run / "report.html").read_text("utf-8")
    assert all(part in report for part in ("The target", "Accuracy by length", "Boltzmann"))
    model = gramnet.Classifier.load(run)
    found = gramnet.compare(model, run / "grammar.cfg", "x()", max_length=2)
    assert found.by_length[1] == (0, 3)


def test_a_language_model_gives_a_grammar_without_labels(tmp_path):
    sentences = [
        f"{'big ' * count}{noun} {verb}" for noun, verb in sorted(PAIRS) for count in range(10)
    ]
    model = gramnet.LanguageModel(units=16, updates=150, learning_rate=0.03).fit(sentences * 10)
    found = model.extract_grammar(max_length=11)
    assert found.accepts(["big"] * 30 + ["boys", "walk"])
    assert not found.accepts("big big boys walks")
    model.save(tmp_path / "first", report=False)
    gramnet.LanguageModel.load(tmp_path / "first").save(tmp_path / "again", report=False)
    assert {string[-2:] for string in language_of(tmp_path / "again/grammar.cfg")} == PAIRS


def test_a_long_rule_is_drawn_though_few_trees_have_it():
    source = source_of(
        grammar_from_text("S -> A | A S\nA -> 'a' | 'b' | 'c' | '(' '+' '+' '+' ')'"), 12
    )
    good = source.draw(True, 200, range(12, 13), np.random.default_rng(0))
    assert sum("(" in string for string in good) > 50  # Of all trees, 1 in 30 has it.


def test_bad_strings_from_a_grammar_are_often_right_at_every_joint():
    source = source_of(grammar_from_text("S -> 'a' S 'b' | 'a' 'b'"), 20)
    bad = ["".join(s) for s in source.draw(False, 200, range(10, 21), np.random.default_rng(0))]
    miscounted = [string for string in bad if re.fullmatch("a+b+", string)]
    assert len(miscounted) > 60  # Of random strings, about 1 in 500 would be.
    assert all(string.count("a") != string.count("b") for string in miscounted)
