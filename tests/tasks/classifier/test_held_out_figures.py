"""Intervals, baselines, folds, groups, and saying when a sentence is unfamiliar."""

import csv
import json
import re
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import gramnet
from gramnet.cli import main
from gramnet.run.results import share_interval
from gramnet.run.terminal import cells
from gramnet.tasks.classifier.corpus import load_corpus
from gramnet.tasks.classifier.data import ClassifierData
from gramnet.tasks.classifier.results import held_out_figures
from gramnet.tasks.classifier.settings import DataSettings
from gramnet.text.examples import Corpus, Example, fold_of
from gramnet.text.toy_corpora import standin

FOREIGN = [
    "Der Hund schläft heute im Garten",
    "?!...",
    "The company said on Tuesday that its quarterly profit fell, hurt by higher costs in Europe.",
]


@given(st.integers(1, 40), st.integers(0, 40))
def test_the_interval_is_clopper_and_pearsons_and_counts_a_twin_once(count, hits):
    right = np.arange(count) < hits
    wanted = binomtest(int(right.sum()), count).proportion_ci()
    assert share_interval(right, 1) == pytest.approx(tuple(wanted))
    assert share_interval(2 * right, 2) == pytest.approx(tuple(wanted))


def test_the_interval_covers_the_truth_on_minimal_pairs():
    rng = np.random.default_rng(0)
    draws = rng.random((300, 60, 2)) < rng.choice([0.1, 1.0], (300, 60, 1), p=[1 / 3, 2 / 3])
    ends = np.array([share_interval(right.sum(axis=1), 2) for right in draws])
    assert 0.93 <= np.mean((ends[:, 0] <= 0.7) & (ends[:, 1] >= 0.7)) <= 0.99


def test_the_interval_covers_the_truth_on_trees_of_many_sizes():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 30, (300, 80))
    matched = rng.binomial(sizes, rng.beta(4, 1, sizes.shape))  # Some trees are hard throughout.
    ends = np.array([*map(share_interval, matched, sizes)])
    assert 0.92 <= np.mean((ends[:, 0] <= 0.8) & (ends[:, 1] >= 0.8)) <= 0.99


def test_an_item_column_keeps_rows_together(tmp_path):
    rows = [f"Item {n};{'a ' * n}{end};{int(end == 'b')}" for end in "bc" for n in range(1, 21)]
    (tmp_path / "long.csv").write_text("\n".join(["Item;Sentence;Grammatical", *rows]))
    data = gramnet.Classifier("strings")._settings().data
    data = data.model_copy(update={"train": str(tmp_path / "long.csv"), "item_column": "item"})
    corpus = load_corpus(data, seed=0)
    for part in (corpus.train, corpus.validation, corpus.test):
        assert set(Counter(len(example.text) for example in part).values()) == {2}
    for content, cause in [
        ("item,sentence,label\n1,a,1\n,b,0", "line 3: no item"),
        ("pair,sentence,label\n1,a,1", "data.item_column=item must be exactly one of 'pair'"),
        ("a,1\nb,0", "it has no header"),
    ]:
        (tmp_path / "long.csv").write_text(content)
        with pytest.raises(gramnet.InputError, match=cause):
            load_corpus(data, seed=0)


def test_a_run_says_when_it_is_no_better_than_its_baselines():
    strings = [" ".join(s) for s in product("ab", repeat=8)]
    examples = [Example(s, "a a a" in s, report_group=s[0]) for s in strings]
    corpus = Corpus(examples[::3], examples[1::3], examples[2::3], "")
    labels = np.array([e.label for e in corpus.test])
    data = ClassifierData.of(gramnet.Classifier("strings")._settings(), corpus)
    metrics, (majority, ngrams) = held_out_figures(data, np.zeros(len(labels), bool))
    assert metrics["test/ngram_accuracy"] > 0.95 and "does better than the network" in ngrams
    assert "can't be told from" in majority
    assert "is below" in held_out_figures(data, ~labels)[1][0]
    metrics, notes = held_out_figures(data, labels ^ (np.arange(len(labels)) == 0))
    assert metrics["test/accuracy_by/a"] == 41 / 42 and metrics["test/accuracy_by/b"] == 1
    assert not any("commonest label" in note for note in notes)


def test_what_only_the_tags_give_away_shows_in_their_baseline():
    verbs = ["sleep", "arrive", "laugh", "smile"]
    pairs = [[Example(f"He {v}s.", True), Example(f"He {v}.", False)] for v in verbs]
    corpus = Corpus([*pairs[0], *pairs[1], *pairs[2]], [], pairs[3], "")
    data = ClassifierData.of(gramnet.Classifier()._settings(), corpus)
    metrics, notes = held_out_figures(data, np.ones(2, bool))
    assert (metrics["test/ngram_accuracy"], metrics["test/tag_ngram_accuracy"]) == (0.5, 1)
    assert "tags' n-grams does better" in notes[-1]
    assert data.counts["data/test_encoding_overlap"] == 2


@given(st.lists(st.tuples(st.booleans(), st.none() | st.sampled_from("xyz")), min_size=30))
def test_the_folds_part_the_examples_and_no_group(rows):
    examples = [Example(str(number), *row) for number, row in enumerate(rows)]
    examples += [Example(f"lone {number}", True) for number in range(3)]
    folds = [fold_of(examples, 3, fold, seed=1) for fold in range(3)]
    assert sorted(e.text for _, held in folds for e in held) == sorted(e.text for e in examples)
    for rest, held in folds:
        assert len(rest) + len(held) == len(examples)
        assert {e.item for e in rest} & {e.item for e in held} <= {None}


def test_folds_are_a_sweep_that_gather_sums_up(tmp_path, capsys, recwarn):
    keys = ["data.folds=2", "data.fold=0,1", "data.group_column=Violation", "training.epochs=5"]
    assert main(["train", "-m", *keys, "extract.enabled=false", f"hydra.sweep.dir={tmp_path}"]) == 0
    assert re.search(r"95% interval .*% to .*%(?s:.*) raising \(\d+\)", capsys.readouterr().out)
    assert "<td>raising</td>" in next(tmp_path.glob("0*/report.html")).read_text()
    assert main(["gather", str(tmp_path), "--csv"]) == 0
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert row["runs"] == "2" and float(row["test/accuracy_by/raising mean"]) <= 1

    run = next(tmp_path.glob("0*"))
    assert main(["gather", str(run)]) == 0
    assert re.search("majority_accuracy(?s:.*) 1 of 2 ", capsys.readouterr().out)
    assert main(["classify", str(run), "John sleeps"]) == 0
    said = capsys.readouterr().out
    assert "stand-in corpus" in said and "unfamiliar: a length of 2, where training had" in said
    assert main(["classify", str(run), *FOREIGN, "--json", "--with", "network"]) == 0
    said = capsys.readouterr()
    assert all(json.loads(line)["unfamiliar"] for line in said.out.splitlines())
    assert "stand-in corpus" in said.err
    assert not any("stand-in" in str(warning.message) for warning in recwarn)  # It is said once.
    for judge in (gramnet.load_run(run).classify, gramnet.Classifier.load(run).predict):
        with pytest.warns(UserWarning, match="stand-in corpus"):
            judge(["John sleeps"])


def test_few_held_out_sentences_are_flagged_and_all_foreign_ones(public_data):
    lines = (public_data / "blimp" / "anaphor_number_agreement.jsonl").read_text().splitlines()
    texts = [json.loads(line)[f"sentence_{kind}"] for line in lines for kind in ("good", "bad")]
    model = gramnet.Classifier(epochs=2, attempts=1)
    model.fit(texts[:1000], [1, 0] * 500, groups=np.arange(1000) // 2)
    assert np.mean(list(map(bool, model.doubts(texts[1000:])))) <= 0.05
    assert all(model.doubts(FOREIGN)) and "unknown words ('der'" in model.doubts(FOREIGN)[0][0]


def test_a_new_run_of_tags_counts_and_a_new_kind_of_verb_in_it_does_not():
    train, test = standin()
    model = gramnet.Classifier(epochs=1, attempts=1)
    model.fit([each.text for each in train], [each.label for each in train])
    assert np.mean(list(map(bool, model.doubts([each.text for each in test])))) <= 0.05
    texts = ["Mary will sleep here.", "I is eager to be here", "Bill gives Susan a letter."]
    (modal,), (agreement,), usual = model.doubts(texts)
    assert "('will V.base')" in modal and "('i is')" in agreement and not usual


def test_a_one_off_sentence_does_not_make_all_others_familiar():
    strings = [" ".join(s) for s in product("ab", repeat=5)] + ["u v w x y"]
    model = gramnet.Classifier("tomita", epochs=1, validation_share=0.0)
    model.fit(strings, [s[0] == "a" for s in strings])
    assert "unknown words ('c', 'd', 'e')" in model.doubts(["a b c d e"])[0][0]


def test_an_empty_training_string_leaves_new_sequences_unfamiliar():
    strings = [" ".join(s) for n in range(9) for s in product("ab", repeat=n)]
    strings = [s for s in strings if "b b" not in s]
    model = gramnet.Classifier("tomita", epochs=1, validation_share=0.0)
    model.fit(strings, [s.startswith("a") for s in strings])
    assert "('b b')" in model.doubts(["a b b a b a"])[0][0]


def test_the_terminal_rounds_no_miss_away():
    assert cells({"test/a": 1999 / 2000}, "test/a", "test/b") == [">99.9%", ""]


def test_each_sign_of_an_unfamiliar_string_is_named():
    strings = [" ".join(s) for n in (6, 7, 8) for s in product("ab", repeat=n)]
    strings = [s for s in strings if "b b" not in s]
    model = gramnet.Classifier("tomita", epochs=1).fit(strings, [s[0] == "a" for s in strings])
    usual, word, order, short = model.doubts(["a b a b a b", "a b a b a c", "a b b a b a", "a b"])
    assert not usual and "unknown words ('c')" in word[0] and "('b b')" in order[0]
    assert "a length of 2, where training had 6 to 8" in short[0]
    model.network_.cell.input.bias.data += 5
    assert model.doubts(["a b a b a b"]) == [("hidden states far from those of training",)]


@pytest.mark.parametrize("language", ["1", "2", "5", "brackets"])
def test_drawn_validation_strings_are_not_trained_on(language):
    unset = dict.fromkeys(["train", "test", "sentence_column", "label_column", "target"])
    sizes = {"strings": 1000, "max_length": 19, "test_strings": 10, "test_lengths": None}
    shares = {"test_share": 0.2, "validation_share": 0.1}
    data = DataSettings(encoding="symbols", language=language, **unset, **sizes, **shares)
    corpus = load_corpus(data, seed=0)
    trained = {example.text for example in corpus.train}
    assert trained.isdisjoint(example.text for example in corpus.validation) and "" in trained
    for label in (True, False):
        assert 25 <= sum(example.label == label for example in corpus.validation) <= 120
