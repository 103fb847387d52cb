"""Which labels a data set has, in Python and in files."""

import pytest

from gramnet.errors import InputError
from gramnet.text.examples import LabelSet
from gramnet.text.reading import read_labelled, read_unlabelled


@pytest.fixture
def file(tmp_path):
    def written(counts, header="sentence,label"):
        labels = [label for label, count in counts.items() for _ in range(count)]
        rows = [f"word {number},{label}" for number, label in enumerate(labels)]
        (tmp_path / "data.csv").write_text("\n".join([header, *rows]))
        return tmp_path / "data.csv"

    return written


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        ("incorrect", "correct"),
        ("reject", "accept"),
        ("bad", "OK"),
        ("Not OK", "OK"),
        ("ill-formed", "Well formed"),
        ("invalid", "valid"),
        ("weird", "grammatical"),
        ("wrong", "fine"),
        ("-", "+"),
        (-1, 1),
        (False, True),
    ],
)
def test_labels_mean_what_they_say(bad, good):
    assert LabelSet.of([bad, good]) == LabelSet.of([good, bad]) == LabelSet((bad, good), True)


@pytest.mark.parametrize("names", [("spam", "ham"), (1, 2), ("good", "bad", "maybe"), (0, 1, 2)])
def test_other_labels_mean_neither_good_nor_bad(names):
    labels = LabelSet.of(names)
    assert not labels.are_good_and_bad
    assert [labels.names[number] for number in labels.numbers(names)] == list(names)


@pytest.mark.parametrize(
    ("counts", "names", "are_good_and_bad"),
    [
        ({"Good": 9, "good": 1, "bad": 5}, ("bad", "Good"), True),
        ({"1.0": 3, "0": 3}, (0, 1), True),
        ({"good": 30, "ok": 1, "bad": 30}, ("bad", "good"), True),
        ({"spam": 5, " SPAM": 1, "ham": 5}, ("ham", "spam"), False),
        ({"10": 3, "2.0": 3, "-1": 3}, (-1, 2, 10), False),
        ({"1": 3, "2": 3, "other": 3}, ("1", "2", "other"), False),
        ({"true": 3, "false": 3, "unknown": 3}, ("false", "true", "unknown"), False),
        ({"007": 3, "7": 3}, ("7", "007"), False),
        ({"pos": 9, "neg": 9, "neutral": 3}, ("neg", "neutral", "pos"), False),
        ({"noun": 90, "verb": 50, "adverb": 8, "x": 2}, ("adverb", "noun", "verb", "x"), False),
    ],
)
def test_a_file_keeps_its_own_labels(file, counts, names, are_good_and_bad):
    found = read_labelled(file(counts))
    assert found.labels == LabelSet(names, are_good_and_bad, are_good_and_bad)
    assert [*map(type, found.labels.names)] == [*map(type, names)]
    assert len({example.label for example in found.examples}) == len(names)


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({"good": 50, "bad": 50, "godo": 3}, "line 102: label 'godo' is rare among"),
        ({"0": 50, "1": 50, "-1": 2}, "label '-1' is rare among"),
        ({"spam": 50, "ham": 50, "spma": 2}, "slip for 'spam'"),
        ({"red": 5, "blue": 5, "teal": 1}, "line 12: label 'teal' has only one sentence"),
        ({"red": 5, "blue": 5, "NA": 5}, "'NA' stands for no label"),
        ({"0": 9, "1": 9, "?": 5}, "stands for no label"),
        ({"good": 5, "ok": 5, "bad": 5}, "one of three"),
        ({"1.5": 5, "2": 5, "6.25": 5}, "'1.5' looks like a rating"),
        ({str(number): 9 for number in range(30)}, "ids or ratings"),
        ({f"item {number}": 2 for number in range(30)}, "ids or ratings"),
    ],
)
def test_a_doubtful_label_is_refused_unless_all_are_taken_as_written(file, counts, cause):
    with pytest.raises(InputError, match=rf"{cause}.*data\.labels=as_written"):
        read_labelled(file(counts))
    assert len(read_labelled(file(counts), as_written=True).labels) == len(counts)


def test_a_test_sets_labels_are_those_of_training(file):
    three = LabelSet.of([0, 1, 2])
    assert [e.label for e in read_labelled(file({"2.0": 1, "1": 1}), three).examples] == [2, 1]
    with pytest.raises(InputError, match="line 3: the label 3 is not one of training's: 0, 1, 2"):
        read_labelled(file({"1": 1, "3": 1}), three)
    words = LabelSet.of(["good", "bad"])
    assert [e.label for e in read_labelled(file({"0": 1, "yes": 1}), words).examples] == [0, 1]
    assert read_labelled(file({"HAM": 1}), LabelSet.of(["ham", "spam"])).examples[0].label == 1


def test_a_column_that_flags_errors_keeps_its_names_and_their_meaning(file):
    found = read_labelled(file({"1": 2, "0": 2}, "text,has_error"), label_column="has_error")
    assert found.labels == LabelSet((1, 0), True) and not found.examples[0].label


def test_no_row_is_lost_and_no_mark_is_kept_among_many_labels(tmp_path):
    rows = ["He ran.,good", "*Ran he.,bad", "?He he ran.,marginal"] * 2
    (path := tmp_path / "a.csv").write_text("\n".join(["sentence,label", *rows]))
    assert [e.text for e in read_labelled(path).examples[:3]] == [
        "He ran.",
        "Ran he.",
        "He he ran.",
    ]
    with pytest.raises(InputError, match="line 4: label 'marginal' means neither"):
        read_unlabelled(path)
    for content, cause in [
        ('sentence,label\n"a,red\nb",blue\nc,red\nd,blue', "line 2: a quote opens"),
        ("a,red\nsentence,label\nb,blue\nc,red\nd,blue", "line 1: a row with a label"),
    ]:
        path.write_text(content)
        with pytest.raises(InputError, match=cause):
            read_labelled(path)
