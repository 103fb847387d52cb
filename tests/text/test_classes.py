import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramnet.text.english import lexicon
from gramnet.text.english.classes import CLASSES, class_vector, encodings


def written(text):
    return [" ".join(encoding) for encoding in encodings(text)]


def test_table_1():
    assert written("I am eager for John to be here") == [
        "n4 v2 a2 c n4 v2 adv",
        "n4 v2 a2 c n4 p1 v2 adv",
    ]
    assert written("I am eager John to be here") == ["n4 v2 a2 n4 v2 adv", "n4 v2 a2 n4 p1 v2 adv"]
    assert written("I am eager to be here") == ["n4 v2 a2 v2 adv", "n4 v2 a2 p1 v2 adv"]


def test_the_papers_values():
    assert len({class_vector(name) for name in CLASSES}) == 9 + 4 + 4 + 2 + 4
    assert class_vector("n1") + class_vector("v1") == (0.5, *[0] * 8, 0.5, *[0] * 6)
    nouns = [class_vector(f"n{rank}")[0] for rank in (1, 2, 3, 4)]
    assert nouns == pytest.approx([0.5, 0.667, 0.833, 1], abs=1e-3)
    for position, name in enumerate(["n4", "v9", "a4", "p2", "c", "det", "adv", "mrkr"]):
        assert class_vector(name) == tuple(float(index == position) for index in range(8))


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("She gave her book to John’s sister.", "n4 v6 det n2 p1 n4 mrkr n2"),
        ("Who do you think that left?", "n1 v1 n4 v9 c v4"),
        ("What did John eat?", "n1 v1 n4 v5"),
        ("John ate, quickly.", "n4 v4 adv"),
        ("John zorbled that dog for her.", "n4 v5 det n2 p2 n4"),
        ("There is a cat there.", "n3 v2 det n2 adv"),
        ("It's obvious that I have a dog.", "n3 v2 a4 c n4 v5 det n2"),
        ("This hasn't happened.", "n4 v1 adv v3"),
        ("n4  V2 p1 a2", "n4 v2 p1 a2"),
        ("", ""),
    ],
)
def test_sentences_with_one_encoding(text, classes):
    assert written(text) == [classes]


sentences = st.lists(st.sampled_from([*lexicon.CLOSED_CLASS, "eat", "like", "John", "dog", ","]))


@given(st.text() | sentences.map(" ".join))
def test_any_text_has_one_or_two_encodings(text):
    found = encodings(text)
    assert len(set(found)) == len(found) in (1, 2)
    assert {name for encoding in found for name in encoding} <= set(CLASSES)
