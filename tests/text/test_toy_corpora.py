import re
import runpy
from collections import Counter
from pathlib import Path

from gramnet.grammar.language import recognises
from gramnet.grammar.reading import read_grammar
from gramnet.text.english.classes import encodings
from gramnet.text.examples import Example
from gramnet.text.toy_corpora import CORPUS, standin

TRAIN, TEST = standin()
GRAMMAR = read_grammar(CORPUS / "fragment.cfg")


def words_of(example):
    words = re.findall(r"'s|\w+", example.text)
    return words if words[0] in GRAMMAR.terminals else [words[0].lower(), *words[1:]]


def labelled_encodings(examples):
    return {(classes, e.label) for e in examples for classes in encodings(e.text)}


def test_the_sizes_are_the_papers():
    assert Counter(example.label for example in TRAIN) == {True: 184, False: 181}
    assert Counter(example.label for example in TEST) == {True: 96, False: 39}
    assert len({example.text for example in TRAIN + TEST}) == 500
    assert max(len(classes) for classes, _ in labelled_encodings(TRAIN + TEST)) <= 15


def test_each_label_is_the_grammars():
    assert [e for e in TRAIN + TEST if recognises(GRAMMAR, words_of(e)) != e.label] == []


def test_a_bad_sentence_is_one_word_from_a_good_one():
    def neighbours(words):
        for cut in reversed(range(len(words))):
            yield words[:cut] + words[cut + 1 :]
            for word in ("for", "of", "to"):
                yield [*words[:cut], word, *words[cut:]]
            for word in ("believe", "believes"):
                yield [*words[:cut], word, *words[cut + 1 :]]

    for example in TRAIN + TEST:
        if not example.label:
            assert any(recognises(GRAMMAR, words) for words in neighbours(words_of(example)))


def test_no_encoding_is_in_both_sets_or_has_both_labels():
    train, test = labelled_encodings(TRAIN), labelled_encodings(TEST)
    assert len({classes for classes, _ in train | test}) == len(train) + len(test)


def test_table_1_is_in_the_training_set():
    assert {
        Example("I am eager for John to be here", True),
        Example("I am eager John to be here", False),
        Example("I am eager to be here", True),
    } <= set(TRAIN)


def test_the_script_draws_the_shipped_files():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_standin.py"))
    for rows, shipped in zip(script["make"](seed=0).values(), (TRAIN, TEST), strict=True):
        assert [Example(row.sentence, row.label) for row in rows] == shipped
        assert {row.violation for row in rows if not row.label} == set(script["VIOLATIONS"])
