"""A folder of files, in place of one file."""

from collections import Counter

import pytest

from gramnet import Classifier, LanguageModel
from gramnet.errors import InputError
from gramnet.text.examples import inseparable_blocks
from gramnet.text.reading import read_labelled, read_unlabelled

FILES = {
    "agreement.csv": "sentence,label\nHe runs.,1\nHe run.,0\n",
    "islands/wh.jsonl": '{"sentence_good": "Who left?", "sentence_bad": "Left who?"}',
    "case.txt": "We saw him.\n*We saw he.\n",
    "README.md": "These are judgements.",
    "prep.py": "import csv",
    "LICENSE": "Free.",
    ".DS_Store": "\0",
    ".git/config": "[core]",
    "outputs/first/run.json": "{}",
}


@pytest.fixture
def folder(tmp_path):
    def written(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return tmp_path

    return written


def test_files_of_any_format_are_read_and_each_is_a_group(folder):
    found = read_labelled(folder(FILES))
    assert [(e.report_group, e.label) for e in found.examples] == [
        (name, label) for name in ("agreement", "case", "islands/wh") for label in (True, False)
    ]
    assert (
        "3 files, without LICENSE, README.md, outputs/first, prep.py; agreement.csv as a table"
        in found.description
    )
    good = read_unlabelled(folder({}), format="starred")
    assert good.sentences == ["He runs.", "We saw him.", "Who left?"]
    assert good.report_groups == ["agreement", "case", "islands/wh"]


def test_a_test_file_inside_the_training_folder_is_not_trained_on(folder):
    path = folder(FILES)
    found = read_labelled(path, apart=str(path / "islands"))
    assert (
        len(found.examples) == 4
        and "README.md, islands/wh.jsonl, outputs/first and 1 more;" in found.description
    )


@pytest.mark.parametrize("paths", [("", "b.csv"), ("a.csv", "")])
def test_no_task_tests_on_a_file_that_it_trains_on(folder, paths):
    rows = {x: "".join(f"{x} {x} {n},{n % 2}\n" for n in range(20)) for x in "ab"}
    path = folder({f"{x}.csv": f"text,label\n{own}" for x, own in rows.items()})
    files = {"train": str(path / paths[0]), "test": str(path / paths[1])}
    for model in (Classifier("strings"), LanguageModel()):
        settings = model._settings()
        settings = settings.model_copy(update={"data": settings.data.model_copy(update=files)})
        data = model._data_class.read(settings)
        parts = getattr(data, "corpus", None) or data.texts
        for part, letter in ((parts.train, "a"), (parts.test, "b")):
            assert {getattr(each, "text", each)[0] for each in part} == {letter}


def test_files_of_one_label_each_mean_what_they_would_in_one_file(folder):
    for name, labels in (("numbers", (1, 0, -1)), ("words", ("good", "ok", "bad"))):
        path = folder({f"{name}/{x}.csv": f"text,label\n{x} a,{x}\n{x} b,{x}" for x in labels})
    assert read_labelled(path / "numbers").labels.names == (-1, 0, 1)
    with pytest.raises(InputError, match="one of three"):
        read_labelled(path / "words")


def test_items_stay_together_across_files_and_a_group_column_outranks_the_files(folder):
    header = "item,kind,text,label\n"
    path = folder({"a.csv": header + "1,x,a,1\n2,y,b,1", "a.tsv": header + "1,X,c,0\n2,y,d,0"})
    examples = read_labelled(path, item_column="item").examples
    assert inseparable_blocks(examples) == [[0, 2], [1, 3]]
    assert {example.report_group for example in examples} == {"a.csv", "a.tsv"}
    assert [e.report_group for e in read_labelled(path, group_column="kind").examples] == [*"xyxy"]


def test_each_label_may_have_a_file_and_counts_keep_their_shares_between_files(folder):
    path = folder({f"by_label/{x}.csv": f"text,label\n{x} a,{x}\n{x} b,{x}" for x in "pqr"})
    assert read_labelled(path / "by_label").labels.names == ("p", "q", "r")
    folder({f"counts/{n}.csv": f"word,count\nw{n},{n}000000" for n in (1, 3)})
    assert Counter(read_unlabelled(path / "counts").sentences) == {"w1": 25_000, "w3": 75_000}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"README": "Nothing."}, "no files of data in .*README"),
        (FILES | {"notes.txt": "Ask again.\n"}, r"notes\.txt, line 1: no labels"),
        (FILES | {"book.xlsx": "PK\3\4\0\0\0"}, r"book\.xlsx: not text"),
        (
            FILES | {"z.csv": "text,label\n" + "a,red\nb,blue\n" * 2},
            "shares no label with .*agreement",
        ),
    ],
)
def test_a_file_that_does_not_belong_is_named(folder, files, cause):
    with pytest.raises(InputError, match=cause):
        read_labelled(folder(files))


def test_all_of_blimp(public_data):
    found = read_unlabelled(public_data / "blimp")
    assert len(found.pairs) == 8000 and set(Counter(found.report_groups).values()) == {1000}
