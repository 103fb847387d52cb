import pytest

from gramnet.errors import InputError
from gramnet.tasks.classifier.corpus import bad_and_good, load_corpus, refuse_without_meaning
from gramnet.tasks.classifier.settings import DataSettings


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
    assert bad_and_good([bad, good]) == bad_and_good([good, bad]) == (bad, good)


def test_labels_without_a_meaning_get_none_from_their_spelling():
    assert bad_and_good(["ham", "spam"]) == ("spam", "ham")
    assert bad_and_good(["zam", "spam"]) == ("spam", "zam")
    with pytest.raises(InputError, match="labels == 'ham'"):
        refuse_without_meaning(("spam", "ham"))
    refuse_without_meaning(("weird", "ok"))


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
