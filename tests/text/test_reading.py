import contextlib
import csv
import io
import json
import random
import warnings

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gramnet.errors import InputError
from gramnet.text.examples import MAX_SENTENCE_WORDS, Example
from gramnet.text.reading import read_labelled

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [
    ("John's café is here.", 1),
    ('Well, he "said; no', 0),
    ("<script>\\n</script> =1+1", 1),
    ("Dog the sleeps.", 0),
]
CLEAN = [Example(text, bool(label)) for text, label in ROWS]


def read_examples(path, **columns):
    return read_labelled(path, **columns).examples


def table(rows=ROWS, header=("sentence", "label"), **dialect):
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n", **dialect).writerows(
        [header, *rows] if header else rows
    )
    return stream.getvalue()


def lines(template, good="1", bad="0"):
    return "".join(template.format(text, good if label else bad) + "\n" for text, label in ROWS)


def relabelled(good, bad):
    return table([(text, good if label else bad) for text, label in ROWS], delimiter=";")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.txt", **columns):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_examples(path, **columns)

    return write_and_read


RECORDS = [{"Text": text, "label": label} for text, label in ROWS]
FORMS = {
    "comma": table(),
    "semicolon": table(delimiter=";"),
    "tab with a spreadsheet's quotes": table(delimiter="\t"),
    "tab with literal quotes": "sentence\tlabel\n" + lines("{}\t{}"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "all quoted, tab": table(quoting=csv.QUOTE_ALL, delimiter="\t"),
    "typed without quotes": "sentence,label\n" + lines("{},{}"),
    "BOM": table().encode("utf-8-sig"),
    "UTF-16": table(delimiter="\t").encode("utf-16"),
    "CRLF": table().replace("\n", "\r\n"),
    "title": "Judgements, spring term\n,\n" + table(),
    "blank rows": table().replace("\n", "\n\n,\n"),
    "trailing separators": table().replace("\n", ",,\n"),
    "header repeated": table(ROWS[:2]) + table(ROWS[2:]),
    "other order and names": table(
        [(7, label, text) for text, label in ROWS], ("", " Acceptable", "TEXT ")
    ),
    "decimals": relabelled("1.0", "0.0"),
    "decimal commas": relabelled("1,00", "0,00"),
    "exponents": relabelled("1.0e+00", "0E+00"),
    "true and false": relabelled("TRUE", "False"),
    "correct and incorrect": relabelled("Correct", "incorrect"),
    "accept and reject": relabelled("accept", "REJECT"),
    "OK and a star": relabelled("OK", "*"),
    "yes and no": relabelled("Yes", " no"),
    "curly apostrophes": table().replace("'", "’"),
    "decomposed accents": table().replace("é", "e\u0301"),
    "no header": table(header=None),
    "no header, label first": lines("{1}\t{0}"),
    "CoLA": lines("xy01\t{1}\t{0}", good="1\t", bad="0\t*"),
    "JSON Lines": "\n\n".join(map(json.dumps, RECORDS)),
    "JSON array": json.dumps(RECORDS, indent=2),
    "starred list": lines("{1}{0}", good="", bad="*"),
    "list from a word processor": lines("\u200e{1}{0}", good="", bad="∗"),
    "no header, labels in words": lines("{}\t{}", good="grammatical", bad="ungrammatical"),
    "full-width digits": relabelled("１", "０"),
    "numbered list": lines("(12) a. {1}{0}", good="", bad="?* "),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(read, form):
    assert read(FORMS[form]) == CLEAN


def test_columns_named_by_the_user(read):
    content = table([("x", *row) for row in ROWS], ("text", "My Utterance", "OK"))
    assert read(content, sentence_column="my utterance", label_column="ok") == CLEAN
    with pytest.raises(InputError, match=r"line 1: no column 'fine' \(data.label_column\)"):
        read(content, label_column="fine")


@pytest.mark.parametrize(
    "content",
    [
        "string,label\n0110,1\nno,0\n<C-v> NA,1\n,0\n",
        "0110\t1\nno\t0\n<C-v> NA\t1\n\t0\n",
        "4 4\n1 1 0110\n0 1 no\n1 2 <C-v> NA\n0 0\n",
        '{"text": "0110", "label": true}\n{"text": ["no"], "label": false}\n'
        '{"label": 1, "text": ["<C-v>", "NA"]}\n{"text": "", "label": "no"}',
    ],
)
def test_symbols_and_the_empty_string_survive(read, content):
    found = [(example.text, example.label) for example in read(content)]
    assert found == [("0110", True), ("no", False), ("<C-v> NA", True), ("", False)]


@pytest.mark.parametrize(
    "content",
    [
        '{"sentence_good": "A b.", "sentence_bad": "B a.", "pairID": "0"}\n'
        '{"sentence_good": "C d.", "sentence_bad": "D c.", "pairID": "0"}\n',
        "sentence_bad,sentence_good\nB a.,A b.\nD c.,C d.\n",
    ],
)
def test_a_minimal_pair_is_one_item(read, content):
    good, bad, other, _ = read(content)
    assert (good.text, good.label, bad.text, bad.label) == ("A b.", True, "B a.", False)
    assert good.item == bad.item != other.item


def test_yes_before_a_comma_is_no_label_in_a_list(read):
    expected = [Example("Yes, he did.", True), Example("Did he yes.", False)]
    assert read("Yes, he did.\n*Did he yes.\n") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("sentence,label\n\n", "empty"),
        ("sentence,label\n\nA b.,1\nB a.,maybe\n", "line 4: label 'maybe'"),
        ('sentence,label\n"A\nb.",1\nB a.,2\n', "line 4: label '2'"),
        ("sentence,label\nA b.,1\nB a.\n", "line 3: no label"),
        ("sentence,label\nA b.,1,0\n", "line 2: 3 cells where 2"),
        ('sentence,label\n"A b.,1\nB a.,0\n', "line 2: a quote is misplaced"),
        ('sentence,label\n"A b.,1\nB a.",0\n', "line 2: a quote opens here"),
        ("sentence,verdict\nA b.,1\nB a.,0\n", "line 1: no label column .*data.label_column"),
        ("utterance,ok\nA b.,1\nB a.,0\n", "line 1: .*data.sentence_column"),
        ("utterance,verdict\nA b.,1\nB a.,0\n", "line 1: .*data.sentence_column"),
        ("text,sentence,label\na,b,1\n", "line 1: 'text' and 'sentence' could each be"),
        ("utterance,grammatical\nA b.,1\nB a.,0\n", "line 1: no sentence column"),
        ("sentence,label\n,1\n,0\n", "every sentence is empty"),
        ("*B a.\nA a. *\n", "line 2: a star that is not at the line's start"),
        ('*B a.\n"*Well, a a."\n', "line 2: a star that is not at the line's start"),
        ("My data\n" + table(header=None), "line 1: no label"),
        ("A b.,1\n" + table(), "line 1: a row with a label stands above"),
        (table([("He ran.", 1), ("", 1), ("Ran he.", 0)]), "line 3: no sentence"),
        (
            table([("*A b", 0), ("*B b", 0), ("*C b", 1), ("D", 1), ("E", 1)]),
            "'\\*C b' is labelled good",
        ),
        ("0,1\n1,0\n", "line 1: either column"),
        ("A b.\nB a.\n", "line 1: no labels found"),
        ("A b.\n*B a.\n?A a.\n", "line 3: '\\?' is neither good nor bad"),
        ("*B a.\nWho said (*that) left?\n", "line 2: a star on part"),
        ('{"text": "a", "label": 1}\n{"text": "b" "label": 0}\n', "line 2: not valid JSON"),
        ('{"text": "a", "label": 1}\n{"text": 110, "label": 0}\n', "line 2: .* must be text"),
        ('{"sentence_good": "A b.", "sentence_bad": ""}', "line 1: a pair needs both"),
        ('[{"sentence_good": [], "sentence_bad": ["b", "a"]}]', "line 1: a pair needs both"),
        ("2 2\n1 1 a\n0 3 a b\n", "line 3: the length is given as '3', but it is 2"),
        ("3 2\n1 1 a\n0 2 a b\n", "line 1: the header counts 3 strings; the file has 2"),
        ("2 2\n1 1 a\n-1 2 a b\n", "line 3: label '-1'"),
        (f"sentence,label\n{'a ' * (MAX_SENTENCE_WORDS + 1)},1\n", "line 2: .* limit of 1000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_with_its_file_and_line(read, content, message):
    with pytest.raises(InputError, match=f"data.txt.*{message}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_examples(tmp_path / "absent.csv")


def test_comments_are_skipped_and_counted(tmp_path):
    (tmp_path / "t.txt").write_text("# Islands\n(1) a. He left.\n b. *He leave.\n(2) We left.\n")
    found = read_labelled(tmp_path / "t.txt")
    assert [example.label for example in found.examples] == [True, False, True]
    assert "comments and headings: 1" in found.description


words = st.text("ab01,;\"'*#|\\{", min_size=1, max_size=4)
rows = st.lists(
    st.tuples(st.lists(words, min_size=1, max_size=3).map(" ".join), st.booleans()),
    min_size=1,
    max_size=4,
)


@given(rows, st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(table(rows, delimiter=separator))
    assume(not any(text.startswith(("*", "#")) for text, _ in rows))  # a judgement
    assert read_examples(path) == [Example(*row) for row in rows]


PIECES = ["text", "label", "a", "0", "1", "2 2", ",", "\t", "\n", '"', "*", " ", "{", "[", "]", "#"]


def test_any_text_gives_examples_or_a_message(tmp_path):
    path, rng = tmp_path / "noise.txt", random.Random(0)
    for _ in range(150):
        path.write_text("".join(rng.choices(PIECES, k=rng.randrange(20))))
        with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
            assert read_examples(path)


def test_public_files_are_read_whole(public_data):
    cola = public_data / "cola" / "in_domain_train.tsv"
    fields = [line.split("\t") for line in cola.read_text(encoding="utf-8").splitlines()]
    assert read_examples(cola) == [Example(text, label == "1") for _, label, _, text in fields]
    assert len(read_examples(public_data / "stamina" / "1_train.abbadingo")) == 1640


def test_a_star_in_a_table_does_not_give_the_label_away(tmp_path):
    (tmp_path / "t.csv").write_text("sentence,label\nShe goes,1\n*She go,0\n")
    found = read_examples(tmp_path / "t.csv")
    assert [example.text for example in found] == ["She goes", "She go"]
    (tmp_path / "t.csv").write_text("sentence,label\nx *p,1\n*p x,0\n")
    assert [example.text for example in read_examples(tmp_path / "t.csv")] == ["x *p", "*p x"]


def test_groups_that_differ_only_in_case_are_one(read):
    found = read("sentence,label,kind\na,1,Case\nb,0,case\nc,0,", group_column="kind")
    assert [example.report_group for example in found] == ["Case", "Case", "(empty)"]
