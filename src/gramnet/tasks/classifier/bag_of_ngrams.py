"""A classifier's baseline: a logistic regression on which runs of one to three tokens it sees."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from gramnet.tasks.classifier.data import ClassifierData
from gramnet.tasks.classifier.encoded import Encoded
from gramnet.tasks.classifier.label_metrics import balanced_accuracy
from gramnet.text.examples import Example

_MOST_SENTENCES = 20_000  # that the n-grams are fitted to
_STRENGTHS = (1.0, 0.1, 10.0)  # scikit-learn's C; without validation data, the first


def baseline_verdicts(data: ClassifierData) -> dict[str, np.ndarray]:
    """On the test sentences: from their words, and from the tags or classes that a network gets.

    The second tells how much of the network's lead is the tagger's.
    """
    corpus, by_characters = data.corpus, data.settings.data.by_characters

    def as_written(examples: Sequence[Example]) -> Encoded:
        words = (example.text.split() for example in examples)
        tokens = [tuple("".join(each) if by_characters else each) for each in words]
        return Encoded(tokens, [example.label for example in examples], [*range(len(examples))])

    found = {"ngram": _verdicts(*map(as_written, (corpus.train, corpus.validation, corpus.test)))}
    if data.encoder.kind in ("tags", "windows"):
        found["tag_ngram"] = _verdicts(data.train, data.validation, data.test)
    return found


def _verdicts(train: Encoded, validation: Encoded, test: Encoded) -> np.ndarray:
    order = np.random.default_rng(0).permutation(len(train.labels))[:_MOST_SENTENCES]
    labels = np.array(train.labels)[order]
    if labels.all() or not labels.any():
        return test.by_sentence(np.full(len(test.labels), labels[0]))
    bag = CountVectorizer(
        tokenizer=lambda tokens: ["", *tokens, ""],
        token_pattern=None,
        lowercase=False,
        ngram_range=(1, 3),
        binary=True,
    )
    counts = bag.fit_transform([train.encodings[index] for index in order])
    options = {"solver": "liblinear", "class_weight": "balanced", "random_state": 0}
    models = [
        LogisticRegression(C=strength, **options).fit(counts, labels)
        for strength in _STRENGTHS[: None if validation.labels else 1]
    ]
    if validation.labels:
        held, wanted = bag.transform(validation.encodings), np.array(validation.labels)
        models.sort(key=lambda model: -balanced_accuracy(model.predict(held), wanted))
    return test.by_sentence(models[0].predict(bag.transform(test.encodings)))
