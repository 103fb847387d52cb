"""Files from other tools and corpora: read whole, or refused by their cause."""

from collections import Counter
from pathlib import Path

import pytest

from gramnet.errors import InputError
from gramnet.text import reading
from gramnet.text.reading import read_labelled, read_unlabelled

pytestmark = pytest.mark.filterwarnings("error")

INPUTS = Path(__file__).parents[1] / "inputs"
KETTLE = [("The kettle whistles.", True), ("The kettle whistle.", False)]
OTTERS = [("Two otters swim.", True), ("Two otters swims.", False)]
PROSE = "The rain fell.\nWe waited, and waited.\nNobody came.\nIt grew dark.\n"


@pytest.fixture
def file(tmp_path):
    def written(content, name="data.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return written


def rows(path, **columns):
    return [(example.text, example.label) for example in read_labelled(path, **columns).examples]


@pytest.mark.parametrize("name", ["pairs_good_sentence.csv", "pairs_wrong_header.csv"])
def test_minimal_pairs_under_other_names(name):
    assert rows(INPUTS / name) == KETTLE + OTTERS


@pytest.mark.parametrize(
    "header",
    ["good,bad", "Grammatical,Ungrammatical", "sent_correct,sent_wrong", "goodText,badText"],
)
def test_more_names_of_a_pair(file, header):
    assert rows(file(f"{header}\nThe kettle whistles.,The kettle whistle.\n")) == KETTLE


def test_keys_name_any_two_columns_as_a_pair(file):
    path = file("n,kind,1.10,text\n7,grammatical,The kettle whistle.,The kettle whistles.\n")
    assert rows(path, good_column="text", bad_column="1.10") == KETTLE
    with pytest.raises(InputError, match=r"line 1: .*'kind'.*data.good_column and data.bad_column"):
        rows(path)
    with pytest.raises(InputError, match=r"no column 'x' \(data.bad_column\)"):
        rows(path, good_column="text", bad_column="x")
    with pytest.raises(InputError, match="no use for"):
        rows(path, good_column="text", label_column="kind")
    json = file('{"a": "The kettle whistles.", "b": "The kettle whistle."}')
    assert rows(json, good_column="a", bad_column="b") == KETTLE


def test_a_row_of_data_is_not_taken_for_a_header(file):
    content = "dog,grammatical\ntext,grammatical\ncat,ungrammatical\n"
    assert rows(file(content)) == [("dog", True), ("text", True), ("cat", False)]


def test_flexfringes_and_staminas_strings(file):
    expected = [("p q", True), ("q", False), ("", True)]
    assert rows(INPUTS / "header_attribute.dat") == expected
    assert rows(file("+ p q\n- q\n+\n")) == rows(file("3 2\n+ 2 p q\n- 1 q\n+ 0\n")) == expected
    assert rows(file("+ 1 0 0\n- 0\n")) == [("1 0 0", True), ("0", False)]
    assert rows(file("3:s/t 2:s/x\n1:4 2 p:0.5 q:1/z\n0:2 1 q:3\n1:0 0\n")) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((INPUTS / "sections.txt").read_text(), "line 1: 'Ungrammatical:' heads a section"),
        ("GOOD\nA b.\nBAD\nB a.\n", "line 1: 'GOOD' heads a section"),
        ("# Acceptable\nA b.\n# Unacceptable (2)\nB a.\n*A a.\n", "line 3: .* heads a section"),
        ("== Bad examples ==\n*B a.\nA a.\n", "line 1: .* heads a section"),
        ("Falsche Sätze:\nB a.\n*A a.\n", "line 1: .* may be a heading"),
        ("A b.\n" * 200 + "*B a.\n", "line 201: only 1 of 201 lines are starred"),
        ("A b.\tDET\n*B a.\tAGR\n", "line 1: a tab starts a second column"),
        ("Yes, he did.\nNo, he didn't.\n", "no labels found"),
        ("item,good,bad\nA b.,9,1\nB a.,2,8\n", "hold no sentences"),
        ("good,good_text,bad\nA b.,C d.,B a.\n", "could each be the good sentence"),
        ((INPUTS / "unlabelled_spice.txt").read_text(), "line 2: .*experiment=language_model"),
        ("2 2\n1 0\n2 1 0\n", "experiment=language_model"),
        ("2 2\n-1 1 a\n-1 0\n", "experiment=language_model"),
        ("? 1 0\n? 1\n", "experiment=language_model"),
        (PROSE, "experiment=language_model"),
        ("1 1 a\n0 2 a b\n1 3 a a a\n", "the header is missing"),
        ("+ a\n- b\n" * 5 + "? c\n", r"line 11: label '\?'"),
        ((INPUTS / "unnumbered.txt").read_text(), "line 3: 'the heron waits' .*=starred"),
        ('{"text": "a", "label": 1}\n{"text": "b\\ud83d", "label": 0}', r"line 2: .*\\ud83d"),
        ('{"text": "a", "label": 1, "label": 0}', "'label' twice"),
    ],
    ids=lambda value: value[:20],
)
def test_labels_are_never_guessed(file, content, message):
    with pytest.raises(InputError, match=message):
        rows(file(content))


def test_headings_that_agree_with_the_stars_are_skipped(file):
    found = rows(file("Grammatical:\nThe kettle whistles.\nBad:\n*The kettle whistle.\n"))
    assert found == KETTLE


def test_a_description_says_how_a_file_was_read(file):
    path = file("Survey\nid;Text;label\n1;é;1\n2;b;0\n3;c;0\n".encode("utf-16"))
    assert read_labelled(path).description == (
        f"Read {path} as a table separated by semicolons, with its header on line 2 (sentences in "
        "'Text', labels in 'label'), in UTF-16: 1 grammatical and 2 ungrammatical."
    )
    assert "(sentences in column 2, labels in column 1)" in read_labelled(file("1\ta")).description


def test_the_limit_on_lines(file, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINES", 2)
    assert len(rows(file("a,1\nb,0\n"))) == 2
    with pytest.raises(InputError, match="limit of 2 lines"):
        rows(file("a,1\nb,0\nc,1"))


@pytest.mark.parametrize(
    "content",
    [
        PROSE,
        "Yes, he did.\nNo, he didn't.\nYes, she did.\n",
        "I said, no\nShe said, yes\n",
        "It was, good, bad, and all between.\nRead the label, text, and all.\n",
        '"Well," he said, "1,000 it is."\nGood\nThe end:\n',
        "- a dash\n- another\n",
        "* a b\na * b\nb a *\n",
        "0 1\n0\n1 0 1\n0 0\n1 1 1 0\n",
        "yes\nno\ngood\nbad\nok\ntext\n",
        "we met\nyes, text\nso, then\n",
        "3-5\n(7)*3\n(0)\n",
        "(1) A number stays.\n# So does this.\n",
    ],
)
def test_plain_text_is_read_line_for_line(file, content):
    found = read_unlabelled(file(content))
    assert (found.sentences, found.pairs) == (content.splitlines(), [])
    assert "plain text" in found.description


def test_a_stray_star_stays_text(file):
    assert read_unlabelled(file(f"{PROSE * 30}*Sigh.\n")).sentences[-1] == "*Sigh."


def test_whole_lines_stand_under_a_lone_header():
    found = read_unlabelled(INPUTS / "tabs_under_header.txt").sentences
    assert found == ["AAA: more soup .", "BBB: here it is .", "AAA: all gone ."]


def test_the_format_key_chooses_between_two_readings():
    path = INPUTS / "prefix_notation.txt"
    with pytest.raises(InputError, match=r"data\.format=stamina .* or data\.format=lines"):
        read_unlabelled(path)
    assert read_unlabelled(path, format="lines").sentences == path.read_text().splitlines()
    assert read_unlabelled(path, format="stamina").sentences == ["1 1", "1 2", "2 1", "2 2"]
    found = rows(INPUTS / "unnumbered.txt", format="starred")
    assert len(found) == 5 and found[2] == ("the heron waits", True)
    # A header outranks it, so that the training file's format leaves the test file alone.
    assert len(read_unlabelled(INPUTS / "pairs_good_sentence.csv", format="lines").pairs) == 2


COUNTS = {"p a": 90, "t a": 5, "p i k": 3, "k a t": 2}


@pytest.mark.parametrize(
    ("header", "row", "keys"),
    [
        ("", "{0},{1}", {}),
        ("Word;Frequency\n", "{0};{1}.0", {}),
        ("rank\tform\tper_million\n", "1\t{0}\t{1}", {"count_column": "per million"}),
        ("", '{{"text": "{0}", "count": {1}}}', {}),
        ("", "{0} {1}", {"format": "counts"}),
        ("", "{1:7} {0}", {"format": "counts"}),
        ("", "{1}\t{0}", {"format": "counts"}),
    ],
)
def test_a_sentence_comes_as_often_as_its_count(file, header, row, keys):
    path = file(header + "\n".join(row.format(*each) for each in COUNTS.items()))
    assert Counter(read_unlabelled(path, **keys).sentences) == COUNTS


def test_word_lists_with_counts():
    for name in ("counts.tsv", "counts_named.csv"):
        assert Counter(read_unlabelled(INPUTS / name).sentences) == COUNTS
    once = read_unlabelled(INPUTS / "counts_named.csv", count_column="none")
    assert once.sentences == list(COUNTS)


@pytest.mark.parametrize("mark", ",. \xa0'")
def test_a_spreadsheets_counts(file, mark):
    content = f"a\t3{mark}000{mark}000\n\t\nb\t1{mark}000{mark}000\nTotal\t4{mark}000{mark}000\n"
    found = read_unlabelled(file(f"word\tcount\n{content}"))
    assert Counter(found.sentences) == {"a": 75_000, "b": 25_000}
    assert "2 sentences, whose counts sum to 4,000,000" in found.description


def test_a_blank_cell_among_prose_is_no_empty_string(file):
    found = read_unlabelled(file("id,text\n1,He ran.\n2,\n3,We left.\n"))
    assert found.sentences == ["He ran.", "We left."]


def test_counts_in_the_millions_keep_their_shares(file):
    counts = {f"w{rank}": 10**9 // rank**2 + 1 for rank in range(1, 3001)} | {"text": 7}
    found = read_unlabelled(file("".join(f"{word}\t{n}\n" for word, n in counts.items())))
    copies, scale = Counter(found.sentences), 100_000 / sum(counts.values())
    assert all(abs(copies[word] - scale * count) <= 1 for word, count in counts.items())
    rare = [word for word, count in counts.items() if scale * count < 0.5]
    assert sum(copies[w] for w in rare) == pytest.approx(scale * sum(map(counts.get, rare)), abs=1)
    assert "scaled to 100,000" in found.description


def test_symbols_in_a_json_list_stay_as_they_are(file):
    (sentence,) = read_unlabelled(file('[{"text": ["p\u2019", "y?"]}]')).sentences
    assert sentence.symbols == ("p\u2019", "y?")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", (INPUTS / "unlabelled_spice.txt").read_text()),
        ("a.txt", "3 2\n-1 3 0 1 1\n-1 2 1 0\n-1 0\n"),
        ("a.txt", "4 2\n1 3 0 1 1\n0 1 1\n1 2 1 0\n1 0\n"),
        ("a.txt", "? 0 1 1\n? 1 0\n?\n"),
        ("a.txt", "0 1 1\t1\n1\t0\n1 0\t1\n\t1\n"),
        ("a.csv", 'string\n0 1 1\n"1\n0"\n""\n'),
        ("a.csv", ",text,source\n0,0 1 1,x\n1,1 0,y\n2,,z\n"),
        ("a.jsonl", '{"text": "0 1 1"}\n{"text": [1, 0]}\n{"text": ""}\n'),
    ],
)
def test_strings_for_a_language_model(file, name, content):
    assert read_unlabelled(file(content, name)).sentences == ["0 1 1", "1 0", ""]


def test_a_labelled_file_gives_its_good_sentences_and_its_pairs(file):
    found = read_unlabelled(INPUTS / "pairs_good_sentence.csv")
    assert found.sentences == [KETTLE[0][0], OTTERS[0][0]]
    assert found.pairs == [(KETTLE[0][0], KETTLE[1][0]), (OTTERS[0][0], OTTERS[1][0])]
    assert found.description.endswith("2 sentences labelled grammatical, without 2 others.")
    assert read_unlabelled(file("A b.\n*B a.\nC d.\n*D c.\n")).sentences == ["A b.", "C d."]
    verdicts = file("sentence,verdict\nA b.,1\nB a.,0\n")
    assert read_unlabelled(verdicts, label_column="verdict").sentences == ["A b."]
    assert read_unlabelled(verdicts, sentence_column="sentence").sentences == ["A b.", "B a."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", (INPUTS / "sections.txt").read_text(), "heads a section"),
        ("a.txt", PROSE * 8 + "*B a.\n" * 3, "line 33: .*format=starred .*format=lines"),
        ("a.txt", "you 2878\nthe 2276\n", "format=counts .*format=lines"),
        ("a.txt", "     90 p a\n      5 t a\n", "format=counts .*format=lines"),
        ("a.txt", "A b.\t2\nB a.\t0\n", "format=counts .*format=lines"),
        ("a.csv", "text,word_count\nA b.,2\n", "'word_count' may say how often"),
        ("a.csv", 'word,count\na,"1,200"\n', "line 2: count '1,200'"),
        ("a.csv", "word;count\na;1.200\nb;90\n", "line 2: count '1.200'"),
        ("a.csv", "word,count\na,3\nb,\n", "line 3: count ''"),
        ("a.csv", "word,count\na,0\n", "sum to 0"),
        ("a.txt", "sentence,verdict\nA b.,1\nB a.,0\n", "column 2 seems to hold labels"),
        ("a.csv", 'text\n"A b.\nB a.\n', "line 2: a quote opens here"),
        ("a.txt", "```\nA b.\n```\n", "Markdown's fence"),
        ("a.txt", '{"text": "a\\u0000"}', "NUL"),
        ("a.txt", "17\tA b.\n18\tB a.\n", "no sentence column"),
        ("a.csv", "17,A b.\n18,B a.\n", "no sentence column"),
        ("a.txt", "4 2\n3 0 1 1\n2 1 0\n0\n", "the header counts 4 strings; the file has 3"),
        ("a.txt", "3 2\n3 0 1 1\n2 1\n0\n", "line 3: the length is given as '2', but it is 1"),
        ("a.txt", "3 0 1 1\n2 1 0\n0\n", "the header is missing"),
        ("a.txt", "2 2\n1 0\n1 0\n", "a label, or with a length"),
        ("a.txt", "sentence,label\nB a.,0\n", "none is left"),
        ("a.txt", '{"text": "a"}\n{"text": "b", "label": 0}', "line 2: some objects have a label"),
    ],
    ids=lambda value: value[:20],
)
def test_a_language_model_is_never_fed_a_guess(file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_unlabelled(file(content, name))


def test_pautomacs_files_are_read_whole(public_data):
    path = public_data / "pautomac" / "1.pautomac.test"
    expected = [" ".join(line.split()[1:]) for line in path.read_text().splitlines()[1:]]
    assert read_unlabelled(path).sentences == expected
