"""Stars, labels, counts and headers must never become a sentence's words, nor be lost."""

import csv
import json
from collections import Counter

import numpy as np
import pytest

from gramnet.errors import InputError
from gramnet.text import examples
from gramnet.text.examples import Example
from gramnet.text.labels import meanings_of
from gramnet.text.reading import read_labelled, read_unlabelled

ROWS = [("The dog barks.", True), ("The dog bark.", False), ("Cats sleep.", True)]
ROWS += [("Do cats sleeps?", False)]
ALL, GOOD = [text for text, _ in ROWS], [text for text, label in ROWS if label]
FREQUENCIES = [("the", 900), ("of", 500), ("dog", 30), ("cat", 2)]


@pytest.fixture
def file(tmp_path):
    def written(content, name="data.txt"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return written


def lines(template, good="", bad="*"):
    """ROWS, with each one's number `n`, sentence `s`, mark `m` and `label`."""
    return "".join(
        template.format(n=n, s=text, m=good if label else bad, label=int(label)) + "\n"
        for n, (text, label) in enumerate(ROWS, 1)
    )


def frequencies(template):
    rows = enumerate(FREQUENCIES, 1)
    return "".join(template.format(n=n, word=w, count=c) + "\n" for n, (w, c) in rows)


def labelled(path, **keys):
    return [(each.text, each.label) for each in read_labelled(path, **keys).examples]


@pytest.mark.parametrize("mark", ["*", "* ", "??", "?* ", "＊", "∗", "#", "%"])
def test_no_mark_gives_a_label_away(file, mark):
    assert labelled(file("sentence,label\n" + lines("{m}{s},{label}", bad=mark))) == ROWS


def test_marks_are_removed_from_a_callers_examples():
    given = [Example("“So,” he said.", True), Example("*“So,” said.", False, "pair")]
    given += [Example("(2) * Said so.", False)]
    assert examples.without_marks(given) == [
        given[0],
        Example("“So,” said.", False, "pair"),
        Example("(2) Said so.", False),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [("3*4", True), ("*34", False)],
        [("* 1 2", True), ("* 1", False), ("* 2", False)],
        [("# a", True), ("# b", False), ("# b b", False), ("# b a", False)],
    ],
)
def test_a_symbol_is_no_mark(rows):
    given = [Example(*row) for row in rows]
    assert examples.without_marks(given) == given


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("id,sentence\n" + lines("x{n},{m}{s}"), {}),
        ("sentence\n" + lines("{m}{s}"), {}),
        ("sentence\n" + lines("{m}{s}", bad="* "), {"format": "starred"}),
        (lines('{{"text": "{m}{s}"}}'), {}),
        (lines("({n}) {m}{s}"), {}),
    ],
)
def test_a_language_model_leaves_out_starred_sentences(file, content, keys):
    assert read_unlabelled(file(content), **keys).sentences == GOOD


def test_a_star_before_a_space_may_be_a_bullet(file):
    for header in ("", "sentence\n"):
        path = file(header + lines("{m}{s}", bad="* "))
        with pytest.raises(InputError, match=r"format=starred .*format=lines"):
            read_unlabelled(path)
        assert read_unlabelled(path, format="lines").sentences[1] == "* The dog bark."


@pytest.mark.parametrize(
    "pair", [("", "*"), ("gram", "ungram"), ("1", "-1"), ("+1", "-1.0"), ("T", "F"), ("Y", "n")]
)
def test_labels_that_need_their_partner(file, pair):
    path = file("sentence,verdict\n" + lines("{s},{m}", *pair))
    assert labelled(path, label_column="verdict") == ROWS
    with pytest.raises(InputError, match="column 2 seems to hold labels"):
        read_unlabelled(path)
    path = file(lines("{s}\t{m}", *pair))
    assert (labelled(path), read_unlabelled(path).sentences) == (ROWS, GOOD)


@pytest.mark.parametrize(
    ("labels", "meanings"),
    [
        (["N", "V"], [None, None]),
        (["M", "F"], [None, None]),
        (["N", "Y"], [False, True]),
        ([-1, 1], [False, True]),
        ([-1, 0, 1], [None, False, True]),
        (["", "0"], [None, False]),
        ([""], [None]),
    ],
)
def test_a_label_alone_may_mean_nothing(labels, meanings):
    assert meanings_of(labels) == meanings


@pytest.mark.parametrize("name", ["ungrammatical", "is_ungrammatical", "Has error"])
@pytest.mark.parametrize("pair", [("0", "1"), ("no", "yes"), ("good", "bad")])
def test_a_column_may_flag_the_bad_sentences(file, name, pair):
    assert labelled(file(f"text,{name}\n" + lines("{s},{m}", *pair)), label_column=name) == ROWS


@pytest.mark.parametrize(
    "numbers", [(4.37, 1.2, 6.5, 2), (2001, 2002, 1999, 1987), (1, 2, 3, 4), (904, 17, 655, 512)]
)
@pytest.mark.parametrize("separator", "\t,")
def test_not_every_number_is_a_count(file, numbers, separator):
    path = file("".join(f"{s}{separator}{n}\n" for s, n in zip(ALL, numbers, strict=True)))
    with pytest.raises(InputError, match=r"data\.format=counts"):
        read_unlabelled(path)


@pytest.mark.parametrize(
    "content",
    [
        "word count\n" + frequencies("{word} {count}"),
        "# a frequency list\n" + frequencies("{word} {count}"),
        frequencies("{count:7} {word}") + "      7 \n",
        frequencies("{n} {word} {count}"),
        frequencies("{count} {word} nn1 45{n}"),
        lines("__label__{label} {s}"),
        '"sentence" "label"\n' + lines('"{n}" "{s}" {label}'),
    ],
)
def test_a_column_of_numbers_is_not_taken_for_words(file, content):
    with pytest.raises(InputError, match=r"data\.format=lines"):
        read_unlabelled(file(content))


def test_a_rank_is_not_part_of_a_counted_word(file):
    with pytest.raises(InputError, match="two columns of numbers"):
        read_unlabelled(file(frequencies("{n} {word} {count}")), format="counts")


def test_labelled_sentences_keep_their_counts(file):
    path = file("sentence,label,count\n" + lines("{s},{label},{n}"))
    assert Counter(read_unlabelled(path).sentences) == {GOOD[0]: 1, GOOD[1]: 3}
    assert read_unlabelled(path, count_column="none").sentences == GOOD


def test_the_advice_for_a_column_called_n_works(file):
    path = file("word,n\n" + frequencies("{word},{count}"), "a.csv")
    with pytest.raises(InputError, match=r"'n' may say how often.*data\.count_column"):
        read_unlabelled(path)
    assert Counter(read_unlabelled(path, count_column="n").sentences) == dict(FREQUENCIES)


@pytest.mark.parametrize(
    "content",
    [
        '"sentence"\t"source"\n' + lines('"{n}"\t"{s}"\t'),
        '"sentence"\n' + lines('"{n}"\t"{s}"'),
        "| id | sentence |\n|---|:--:|\n" + lines("| x{n} | {s} |"),
        lines("({n}) {s}"),
        lines("{n}. {s}"),
        json.dumps(ALL),
    ],
)
def test_only_the_sentences_are_read(file, content):
    assert read_unlabelled(file(content)).sentences == ALL


@pytest.mark.parametrize("number", ["(2.{n})", "a'.", "(ii)", "iv.", "(1{n}b′)"])
def test_example_numbers(file, number):
    assert labelled(file(lines(number + " {m}{s}"))) == ROWS


def test_rs_row_names(file):
    assert labelled(file('"sentence"\t"label"\n' + lines('"1{n}"\t"{s}"\t{label}'))) == ROWS


@pytest.mark.parametrize(
    ("above", "name"), [("", "utterance"), ("", "word"), ("He ran.\n", "Text")]
)
def test_a_doubtful_header_of_one_column_is_asked_about(file, above, name):
    path = file(f"{above}{name}\n" + lines("{s}"), "a.csv")
    with pytest.raises(InputError, match=rf"data\.sentence_column={name}.*data\.format=lines"):
        read_unlabelled(path)
    assert read_unlabelled(path, sentence_column=name).sentences == ALL
    assert read_unlabelled(path, format="lines").sentences == path.read_text().splitlines()


def test_json_by_columns_is_not_one_sentence(file):
    with pytest.raises(InputError, match="a whole column"):
        read_unlabelled(file('{"text": ["the", "of"], "id": [5, 6]}'))


@pytest.mark.parametrize("name", ["tokens", "hits"])
def test_counts_under_any_name_are_asked_about(file, name):
    path = file(f"sentence,{name}\n" + frequencies("{word},{count}") + "ox,1\n", "a.csv")
    with pytest.raises(InputError, match=rf"'{name}' may say how often"):
        read_unlabelled(path)
    assert Counter(read_unlabelled(path, count_column=name).sentences)["of"] == 500
    assert read_unlabelled(file("text,tokens\n" + lines("{s},{s}"))).sentences == ALL


@pytest.mark.parametrize("printed", [repr, json.dumps, np.array, tuple])
def test_a_cell_that_holds_a_printed_list_is_that_list(tmp_path, printed):
    lists = [["the", "dog's", "bone"], ["a", ",", '"b"'], [], ["c"]]
    with (path := tmp_path / "a.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *((printed(x), 1) for x in lists)])
    assert [list(each.text.symbols) for each in read_labelled(path).examples] == lists


def test_brackets_are_no_list_and_a_broken_list_is_named(file):
    strings = ["[]", "[ ]", "[[]]", "[1]", "()"]
    assert read_unlabelled(file("\n".join(["string", *strings]))).sentences == strings
    path = file("text\tlabel\n" + "['a', 'b']\t1\n" * 9 + "['a' ... 'b']\t0\n")
    with pytest.raises(InputError, match=r"line 11: .* is no list"):
        read_labelled(path)
